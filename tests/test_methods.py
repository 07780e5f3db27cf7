"""The published methods."""

import json
import re

import cv2
import msgspec
import numpy as np
import pytest
import reference
from msgspec.structs import replace
from tiny_training import tiny_config

import vj
from vj.detection.pyramid import Pyramid
from vj.detection.scaling import scaled_features, scaled_window
from vj.detection.suppression import group_by_overlap, ungrouped, without_overshadowed
from vj.formats.config_yaml import load_config
from vj.kernels.distances import city_block
from vj.model.boxes import shares_inside
from vj.model.cascade import Cascade, Stage, Table
from vj.model.config import BoostingSettings, Config
from vj.model.flatten import feature_array, feature_at
from vj.model.model import Model
from vj.model.scan_settings import ScanSettings
from vj.parallel import Workers
from vj.training.boosting.boosted_sum import BoostedSum
from vj.training.boosting.booster import Booster
from vj.training.boosting.rules import RULES
from vj.training.boosting.stump_svm import MARGIN, fit_svm
from vj.training.boosting.tables import bins_of
from vj.training.by_class import ByClass
from vj.training.features.families import FAMILIES, FamilyPool
from vj.training.samples import SampleSpace


@pytest.mark.parametrize(("name", "count"), [("basic", 162_336), ("core", 210_400), ("all", 261_600), ("lbp", 8464)])
def test_feature_counts(name, count):
    pool = FamilyPool((24, 24), FAMILIES[name])
    assert len(pool) == len(np.unique(pool.numbered(np.arange(len(pool))).view("V62"))) == count


def test_a_step_of_gentle_boost_follows_its_formula():
    boosted = BoostedSum(RULES["gentle"], ByClass(np.zeros(4), np.zeros(2)))
    assert np.concatenate(boosted.reweigh()) == pytest.approx([1 / 8] * 4 + [1 / 4] * 2)

    # Bin 0 holds W+ = 3/8 and W- = 0, and bin 1 holds W+ = 1/8 and W- = 4/8.
    bins = ByClass(np.array([0, 0, 0, 1]), np.array([1, 1]))
    assert boosted.add_table(bins, bin_count=2, shrinkage=0.5, units=100).tolist() == [0.5, -0.3]
    weights = np.exp([-0.5, -0.5, -0.5, 0.3, -0.3, -0.3]) / [4, 4, 4, 4, 2, 2]
    assert np.concatenate(boosted.reweigh()) == pytest.approx(weights / weights.sum())


def test_exact_search_is_the_papers_adaboost_by_brute_force(rng):
    space, pool = SampleSpace((5, 5), Workers(1)), FamilyPool((5, 5), FAMILIES["basic"])
    windows, labels = rng.integers(0, 256, (50, 5, 5), np.uint8), np.arange(50) < 20
    inverses = [reference.inverse_deviation(window)[0] for window in windows]
    values = np.array(
        [
            [reference.feature_value(feature_at(row), *pair) for pair in zip(windows, inverses, strict=True)]
            for row in pool.numbered(np.arange(len(pool)))
        ]
    )
    settings = BoostingSettings(features="basic", rule="discrete", learner="tree", search="exact", weight_cap=0)
    booster, weights = Booster(space, settings, rng), np.where(labels, 1 / 40, 1 / 60)
    booster.start(ByClass(space.samples(windows[:20]), space.samples(windows[20:])), rng)
    for _ in range(5):
        weights /= weights.sum()
        errors = ((values[:, None] < values[:, :, None]) != labels) @ weights
        least, stump = np.minimum(errors, 1 - errors).min(), booster.add_learner()
        votes = np.array([reference.learner_output(stump, *pair) for pair in zip(windows, inverses, strict=True)])
        beta, is_right = least / (1 - least), (votes > 0) == labels
        assert weights @ ~is_right == pytest.approx(least)
        assert sorted(stump.leaves) == pytest.approx([0, np.log(1 / beta)])
        weights[is_right] *= beta


def test_folded_svm_equals_the_kernel_expansion(rng):
    def samples(count):
        return tuple(rng.normal(mean, 1, (count, 20)).astype(np.float32) for mean in (0.3, -0.3))

    training, unseen = samples(200), np.concatenate(samples(200))
    svm = fit_svm(training, samples(50), (1, 10), Workers(1))
    tables = svm.folded([reference.random_feature(rng, (9, 9), "stump")] * 20, np.concatenate(training))
    sums = sum(
        np.array(table.values)[bins_of(column, table.low, table.scale, len(table.values))]
        for table, column in zip(tables, unseen.T, strict=True)
    )
    assert np.abs(sums / MARGIN - svm.decision(unseen)).max() < 0.01
    assert ((sums > 0) == (np.arange(400) < 200)).mean() > 0.8


def test_distances_equal_reference(rng):
    rows, columns, out = rng.random((5, 7), np.float32), rng.random((7, 32), np.float32), np.empty((5, 32), np.float32)
    city_block(rows, columns, out)
    np.testing.assert_allclose(out, np.abs(rows[..., None] - columns).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("scale", "delta"), [(1.0, 1.0), (1.25, 1.5), (3.07, 1.0), (27.0, 0.5)])
def test_scaled_detector_equals_reference(scale, delta, rng):
    table = reference.random_learner(rng, (12, 9), "table")
    width, height = scaled_window((12, 9), scale)
    step, image = int(scale * delta + 0.5), rng.integers(0, 2, (height + 15, width + 30), np.uint8) * np.uint8(255)
    model, config = Model(Cascade((12, 9), (Stage((table,), -9.0),), 0.0)), Config(scan=ScanSettings(plan="scaled"))
    detector = vj.Detector(model, config=config, step=delta, min_size=12 * scale, max_size=12 * scale)
    passed = detector.pipeline.candidates(Pyramid(image), Workers(1))
    scaled = replace(table, feature=feature_at(scaled_features(feature_array([table.feature]), (12, 9), scale)[0]))
    expected = {}
    for y in range(0, 16, step):
        for x in range(0, 31, step):
            window = image[y : y + height, x : x + width]
            inverse = reference.inverse_deviation(window, int(scale + 0.5))[0]
            expected[x, y, width, height] = reference.learner_output(scaled, window, inverse)
    assert dict(zip(map(tuple, passed.boxes.tolist()), passed.sums.tolist(), strict=True)) == expected


def test_overlapping_windows_merge_to_their_mean_corners():
    boxes = np.array([[0, 0, 10, 10], [4, 0, 10, 10], [8, 0, 10, 10], [50, 0, 10, 10]], float)
    groups = group_by_overlap(boxes, np.ones(4), 0)
    assert (groups.boxes.tolist(), groups.counts.tolist()) == ([[4, 0, 10, 10], [50, 0, 10, 10]], [3, 1])


def test_overshadowed_boxes_equal_reference(rng):
    boxes = np.hstack([rng.uniform(0, 400, (150, 2)), rng.uniform(5, 80, (150, 1)).repeat(2, axis=1)])
    scores = rng.random(150)
    shares = np.maximum(shares_inside(boxes, boxes), shares_inside(boxes, boxes).T)
    is_dropped = ((shares > 0.2) & (2 * scores[:, None] < scores)).any(axis=1)
    assert 20 < is_dropped.sum() < 130
    assert without_overshadowed(ungrouped(boxes, scores), 0.2).scores.tolist() == scores[~is_dropped].tolist()


@pytest.mark.parametrize("name", ["viola-jones-2001", "fasel-2005", "infinite-adaboost"])
def test_named_config_trains_a_working_detector(name, run, problem):
    settings = msgspec.to_builtins(load_config(name))
    settings["cascade"] |= {"positives": 1000, "negatives": 1000, "max_learners": 40}
    settings["boosting"] |= {"candidates": 500, "search_samples": 1024}
    settings["svm"] |= {"front": 9, "samples": 600}
    settings["mining"] |= {"passes": 0.3}
    vj.save_model(vj.train(problem / "dataset", config=msgspec.convert(settings, Config)), "m.json")
    truth = ("eval", "--truth", problem / "test", "--model", "m.json", "--json")
    figures = json.loads(run(*truth).stdout)
    assert figures["average_precision"] > 0.85 and 1 <= figures["features_per_window"] < 20
    assert json.loads(run(*truth, "--paper-roc").stdout)["recall_at_false_positives"]["100"] > 85
    assert "objects kept" in run("inspect", "m.json", "--output", "m.png").stdout
    assert cv2.imread("m.png").std(axis=2).max() > 40


@pytest.mark.parametrize("minutes", [None, 1e-6])
def test_infinite_adaboost_ends_in_an_svm_however_it_stops(problem, minutes):
    config = tiny_config("infinite-adaboost", svm={"front": 3, "samples": 200})
    model = vj.train(problem / "dataset", config=config, minutes=minutes)
    stopped = model.training["stopped"]
    assert stopped.startswith("the time is up") == bool(minutes)
    assert int(re.search(r"an SVM with C = [\d.]+ and (\d+) support vectors", stopped)[1]) >= 2

    front, svm = model.cascade.stages
    assert (len(front.learners), svm.carries, svm.threshold) == (3, False, -MARGIN / 2)
    assert all(isinstance(table, Table) and len(table.values) >= 32 for table in svm.learners)
    assert {table.feature for table in front.learners} <= {table.feature for table in svm.learners}
    if minutes:
        replayed = vj.train(problem / "dataset", config=msgspec.convert(model.training["config"], Config))
        assert replayed.cascade == model.cascade
