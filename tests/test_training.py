import cv2
import msgspec
import numpy as np
import pytest
import reference
from tiny_training import tiny_config

import vj
from vj.dataset.patches import plain_windows
from vj.formats.dataset_folder import open_dataset
from vj.formats.model_json import encode_model
from vj.kernels import screening
from vj.model.config import Jitter, MiningSettings
from vj.model.flatten import feature_at
from vj.parallel import Workers
from vj.training.features.pairs import PairPool
from vj.training.samples import Samples, SampleSpace
from vj.training.samples.jitter import Jitterer, looks_symmetric
from vj.training.samples.mining import Miner, MiningRequest
from vj.training.stopping import Reason, Stop


def test_trained_model_finds_signs(problem):
    figures = vj.evaluate(problem / "test" / "truth.csv", detector=vj.Detector(problem / "model.json")).summary()
    assert figures["average_precision"] > 0.95
    assert figures["at_threshold"]["recall"] > 90
    assert figures["at_threshold"]["false_positives"] <= 3


def test_model_records_presets_and_origin(problem):
    model = vj.load_model(problem / "model.json")
    assert all(model.presets[name].threshold >= 0 for name in ("fast", "balanced", "thorough"))
    assert model.presets["thorough"].step < model.presets["fast"].step
    assert (model.training["seed"], model.training["data"]["positives"]) == (0, 100)
    assert model.training["stopped"] and model.training["config"]["cascade"]["max_learners"] == 40


def test_same_seed_same_bytes_at_any_jobs(problem):
    def trained(seed, jobs, **boosting):
        return vj.train(problem / "dataset", config=tiny_config(boosting=boosting), seed=seed, jobs=jobs)

    # With the channels left open, the pilots run too.
    assert encode_model(trained(0, 1, gradients=None)) == encode_model(trained(0, 3, gradients=None))
    assert trained(0, 1).cascade != trained(1, 1).cascade


def test_stops_by_itself_on_an_easy_problem(problem):
    model = vj.train(problem / "dataset", config=tiny_config(cascade={"max_learners": 2000}))
    assert len(model.cascade.learners) < 500
    assert Stop.from_sentence(model.training["stopped"]).reason in (Reason.NEGATIVES_EXHAUSTED, Reason.CONVERGED)


def test_blank_backgrounds_are_named(problem, tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((300, 300), np.uint8))
    dataset = vj.prepare(problem / "signs", tmp_path / "blank.png", tmp_path / "set")
    with pytest.raises(vj.VjError, match="backgrounds give no negatives"):
        vj.train(dataset, config=tiny_config(mining={"object_parts": 0}))


def test_mined_windows_pass_the_cascade(problem, rng):
    cascade = vj.load_model(problem / "model.json").cascade
    cascade = msgspec.structs.replace(cascade, stages=cascade.stages[:2])
    miner = Miner(open_dataset(problem / "dataset"), MiningSettings(), Workers(2))
    windows = miner.mine(cascade, MiningRequest(wanted=60), rng).windows
    assert len(windows) == 60
    assert all(reference.window_sum(cascade, window) is not None for window in windows)


def test_without_jitter_a_view_is_the_plain_window(problem, rng):
    dataset = open_dataset(problem / "dataset")
    still = Jitter(shift=0, scale=1, stretch=1, angle=0, blur=0, gamma=1, shading=0, noise=0, mirror=False)
    views = Jitterer(dataset, still, Workers(2)).windows(list(range(20)), 20, rng)
    assert np.array_equal(views, plain_windows(dataset.patches[:20], dataset.window))


def test_only_symmetric_sets_are_mirrored():
    wedge = np.tril(np.full((24, 24), 200, np.uint8))
    assert not looks_symmetric(np.array([wedge] * 10))
    assert looks_symmetric(np.array([wedge, wedge[:, ::-1]] * 5))


def test_screening_equals_reference(rng):
    space = SampleSpace((10, 8), Workers(1))
    samples, candidates = Samples(space, 512), space.candidates(PairPool(space.window).draw(50, rng)[:12])
    values = samples.fill(rng.integers(0, 256, (512, 8, 10), np.uint8)).values(candidates)
    first = samples.windows[0]
    expected = [
        reference.feature_value(feature_at(row), first, reference.inverse_deviation(first)[0])
        for row in candidates.features
    ]
    assert values[:, 0].tolist() == expected

    arrays, weights = (samples.integrals, samples.inverse_deviations), rng.integers(0, 1000, 512).astype(np.int32)
    ranges, above = np.empty((12, 2), np.float32), np.zeros((2, 12, 8), np.int32)
    screening.feature_ranges(
        *arrays, candidates.corners.ravel(), candidates.weights, 1, np.empty(32, np.float32), ranges
    )
    some = values[:, np.r_[:64, 256:320]]
    np.testing.assert_allclose(ranges[:, 0], some.mean(axis=1) - screening.SPREAD * some.std(axis=1), rtol=1e-3)
    bins = ((values - ranges[:, :1]) * ranges[:, 1:]).clip(0, 7).astype(int)
    histograms = []
    for side, part in enumerate((slice(256), slice(256, 512))):
        above[side, :, 0] = weights[part].sum()
        screening.weight_above_edges(
            *arrays, weights, candidates.corners.ravel(), candidates.weights, ranges, side, side + 1, above[side]
        )
        histograms.append(np.array([np.bincount(row[part], weights[part], 8) for row in bins]))
    costs = np.empty(12)
    screening.histogram_costs(above[0], above[1], screening.EXPONENTIAL, False, costs)
    np.testing.assert_allclose(costs, 2 * np.sqrt(histograms[0] * histograms[1]).sum(axis=1))
