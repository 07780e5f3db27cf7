"""What follows boosting: pruning, and the choice of scan settings."""

import numpy as np
import pytest
from msgspec.structs import replace
from tiny_training import tiny_config

import vj
from vj.formats.dataset_folder import Dataset, open_dataset
from vj.model.cascade import TABLE_UNIT, Cascade, Stage
from vj.model.config import Config, Presets, Prune
from vj.model.scan_settings import ScanSettings
from vj.parallel import Workers
from vj.progress import SILENT
from vj.training import calibration
from vj.training.calibration import OperatingPoint, calibrate, operating_point, smallest_size
from vj.training.pruning import prune_presets, pruned_thresholds, running_sums
from vj.training.schedules.rejection import RejectionBudget

JUST_BELOW = TABLE_UNIT / 2


@pytest.fixture
def model(problem):
    return vj.load_model(problem / "model.json")


@pytest.fixture
def dataset(problem):
    return open_dataset(problem / "dataset")


@pytest.fixture
def large_dataset(dataset):
    """The 15 held-out objects, 14 times each: enough to prune by, and to compare scans."""
    numbers = [*dataset.positive_numbers(held_out=False), *14 * dataset.positive_numbers(held_out=True)]
    index = replace(dataset.index, positives=[dataset.index.positives[number] for number in numbers])
    return Dataset(index, dataset.patches[numbers], dataset.background)


def test_rejection_budget_counts_what_is_already_lost():
    budget = RejectionBudget(miss_rate=0.1, early_share=0.5, late_share=0.5, late_learners=72)
    sums = np.arange(1000.0)[::-1]
    # After 24 learners it has spent 0.5 / 2 + 0.5 / 4 of 100 objects.
    assert budget.lowest_kept_sum(sums, objects=1000, learners=24) == 37
    assert budget.lowest_kept_sum(sums[:990], objects=1000, learners=24) == 37
    assert budget.lowest_kept_sum(sums[:900], objects=1000, learners=24) == 100


def test_pruning_keeps_one_window_of_each_object_that_ends_high():
    """Object n has a good window, with sums n and 2n, and one that starts higher but ends too low to matter."""
    first = Stage((None,) * 24, threshold=-5.0)
    second = Stage((None,) * 276, threshold=-5.0, carries=True)
    cascade = Cascade((24, 24), (first, second), 0.0)
    sums = np.full((2, 1001, 4), -50.0)
    sums[:, :, 0] = np.arange(1001), 2 * np.arange(1001)
    sums[0, :, 1] = 5000

    assert pruned_thresholds(cascade, sums, Prune(give_up=0)) == (-JUST_BELOW, -JUST_BELOW)
    # 100 are given up. Of the other 901, 5% x 0.41 may go by the first stage's end, and 5% x 0.84 by the second's.
    assert pruned_thresholds(cascade, sums, Prune(give_up=0.1)) == (118 - JUST_BELOW, 2 * 137 - JUST_BELOW)
    assert pruned_thresholds(cascade, sums, Prune(give_up=0, learners=100)) == (5000 - JUST_BELOW,)
    tight = replace(cascade, stages=(first, replace(second, threshold=400.0)))
    assert pruned_thresholds(tight, sums, Prune(give_up=0.1))[1] == 400


def test_pruned_presets_lose_what_they_may(model, dataset, large_dataset):
    config = Config()
    assert prune_presets(model.cascade, dataset, config, Workers(1)) == {}
    pruned = prune_presets(model.cascade, large_dataset, config, Workers(1))
    assert list(pruned) == ["fast", "balanced"]

    sums = running_sums(model.cascade, large_dataset, config, Workers(1))

    def recall(thresholds):
        return (sums >= np.array(thresholds)[:, None, None]).all(axis=0).any(axis=1).mean()

    trained = recall([stage.threshold for stage in model.cascade.stages])
    assert trained - 1.5 * 0.04 <= recall(pruned["fast"]) <= 0.96
    assert trained - 1.5 * 0.005 <= recall(pruned["balanced"]) <= 0.995


def test_operating_point_lies_inside_the_gap():
    point = operating_point(np.linspace(20, 60, 100), np.array([1.0, 4.0]), objects_worth=50)
    assert 8 < point.threshold < 16
    assert (point.recall, point.false_alarms) == (1, 0)


def test_each_preset_takes_the_sparsest_scan_that_it_can_afford(model, dataset, large_dataset, monkeypatch):
    errors = {(1.1, 1): 0, (1.15, 1): 0.003, (1.1, 2): 0.01, (1.15, 2): 0.03, (1.2, 2): 0.019, (1.25, 2): 0.021}
    errors |= {(1.25, 3): 0.07, (1.35, 3): 0.072}

    def measure(_trials, _preset, settings):
        return OperatingPoint(settings.step, 1.0, 0, errors[settings.scale_factor, settings.step])

    def scans(dataset, config):
        settings = calibrate(model, dataset, config, Workers(1), SILENT).settings
        return [(scan.scale_factor, scan.step, scan.threshold) for scan in settings.values()]

    monkeypatch.setattr(calibration._Trials, "measure", measure)
    assert scans(large_dataset, Config()) == [(1.25, 3, 3), (1.2, 2, 2), (1.1, 1, 1)]
    assert scans(dataset, Config()) == [(1.25, 2, 2), (1.1, 2, 2), (1.1, 1, 1)]
    given = Config(presets=Presets(thorough=ScanSettings(scale_factor=1.15)))
    assert scans(large_dataset, given)[2] == (1.15, 1, 1)


def test_recorded_false_alarms_are_the_detectors(model, dataset):
    one_learner = Stage(tuple(model.cascade.learners[:1]), threshold=0.0)
    weak = replace(model, cascade=replace(model.cascade, stages=(one_learner,)), presets={})
    calibrated = calibrate(weak, dataset, tiny_config(), Workers(1), SILENT)
    detector = vj.Detector(replace(weak, presets=calibrated.settings), jobs=1)
    backgrounds = [dataset.background(number) for number in dataset.background_numbers(held_out=True)]
    figures = calibrated.figures["balanced"]
    assert figures.false_alarms == sum(len(detector.detect(pixels)) for pixels in backgrounds) > 0
    assert (figures.images, figures.measured_on) == (len(backgrounds), None)


def test_coarsest_scale_factor_can_be_calibrated(model, dataset):
    calibrated = calibrate(model, dataset, tiny_config(scan={"scale_factor": 8}), Workers(1), SILENT)
    assert calibrated.settings["fast"].scale_factor == 8


def test_smallest_size_follows_the_labelled_boxes(dataset):
    assert smallest_size(dataset) is None
    boxed = [replace(entry, width=50, picture_side=500) for entry in dataset.index.positives]
    index = replace(dataset.index, positives=boxed, box=(0.8, 1.0))
    assert smallest_size(Dataset(index, dataset.patches, dataset.background)) == (24, 0.048)
