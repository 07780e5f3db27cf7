"""The plain 2001 algorithm against brute force, and the stump search, the discrete rule and the scanner against it."""

import itertools

import numpy as np
import pytest
import reference
from test_scanner import scan

from vj import reference as plain
from vj.kernels.cuts import best_cuts
from vj.kernels.screening import ERROR
from vj.model.boxes import overlaps
from vj.model.cascade import Cascade, Haar, Node, Stage, Tree
from vj.model.config import BoostingSettings
from vj.parallel import Workers
from vj.training.boosting.booster import Booster
from vj.training.by_class import ByClass
from vj.training.samples import SampleSpace


def test_feature_values_equal_sums_of_normalised_pixels(rng):
    pixels = rng.integers(0, 256, (20, 6, 7), np.uint8)
    normalised = pixels / (4 * 5 * pixels[:, 1:-1, 1:-1].std(axis=(1, 2), keepdims=True))
    windows = plain.as_windows(pixels)
    for feature in plain.all_features((7, 6)):
        expected = sum(weight * normalised[:, y : y + h, x : x + w].sum(axis=(1, 2)) for x, y, w, h, weight in feature)
        np.testing.assert_allclose(plain.feature_values(feature, windows), expected, atol=1e-6)


def test_the_papers_window_has_all_its_features():
    assert len(set(plain.all_features((24, 24)))) == 162_336


@pytest.mark.parametrize("look", ["distinct", "ties", "constant", "adjacent floats"])
def test_stump_search_equals_reference_and_brute_force(look, rng):
    shape = (30, 80)
    values = {
        "distinct": rng.normal(size=shape),
        "ties": rng.integers(0, 6, shape),
        "constant": np.ones(shape),
        "adjacent floats": 1 + rng.integers(0, 6, shape) * np.finfo(np.float32).eps,
    }[look].astype(np.float32)
    is_object = rng.random(80) < 0.5
    weights = rng.integers(1, 2**20, 80) / 2**26  # Their sums are exact, so both searches break ties alike.
    costs = np.empty(30)
    thresholds = np.empty(30, np.float32)
    positive = np.where(is_object, weights, 0)
    best_cuts(values, values.argsort(), positive, weights - positive, ERROR, costs, thresholds)

    for row, cost, threshold in zip(values, costs, thresholds, strict=True):
        split = plain.best_split(row, is_object, weights)
        assert (cost, threshold) == (split.error, split.threshold)
        is_wrong = ((row < split.threshold) == split.object_is_below) != is_object
        assert weights @ is_wrong == split.error
        errors_of_all_thresholds = ((row < row[:, None]) != is_object) @ weights
        assert split.error == min(errors_of_all_thresholds.min(), weights.sum() - errors_of_all_thresholds.max())


def test_discrete_rule_equals_reference(rng):
    # Classes of coprime sizes, whose first weights differ, keep two stumps from tying.
    pixels = rng.integers(0, 256, (90, 5, 5), np.uint8)
    is_object = np.arange(90) < 37
    space = SampleSpace((5, 5), Workers(1))
    settings = BoostingSettings(features="basic", rule="discrete", learner="tree", search="exact", weight_cap=0)
    booster = Booster(space, settings, rng)
    booster.start(ByClass(space.samples(pixels[is_object]), space.samples(pixels[~is_object])), rng)

    windows = plain.as_windows(pixels)
    for stump in itertools.islice(plain.adaboost(list(plain.all_features((5, 5))), windows, is_object), 8):
        outputs = reference.learner_outputs(booster.add_learner(), windows)
        np.testing.assert_allclose(outputs, stump.outputs(windows), rtol=1e-5)


def as_tree(stump):
    leaves = (stump.vote, 0.0) if stump.object_is_below else (0.0, stump.vote)
    return Tree((Node(Haar(stump.feature), stump.threshold),), leaves)


def test_plain_cascade_finds_an_object_and_the_scanner_agrees(rng):
    def noisy(pattern):
        return (pattern + rng.normal(128, 25, pattern.shape)).clip(0, 255).astype(np.uint8)

    ring = np.full((6, 6), 25)
    ring[1:5, 1:5] = -25
    stages = plain.train_cascade(noisy(np.tile(ring, (200, 1, 1))), [noisy(np.zeros((150, 150)))])
    assert len(stages) > 1

    scene = np.zeros((40, 50))
    scene[10:22, 20:32] = np.kron(ring, np.full((2, 2), 2))
    image = noisy(scene)
    boxes = plain.detect(stages, image, (6, 6))
    assert overlaps(boxes, np.array([[20, 10, 12, 12]])).max() > 0.7
    assert len(boxes) < 30

    # The scanner keeps votes in float32, so a sum that just meets its threshold needs a little room.
    lenient = [stage._replace(threshold=stage.threshold - 1e-4) for stage in stages[:2]]
    cascade = Cascade((6, 6), tuple(Stage(tuple(map(as_tree, stumps)), least) for stumps, least in lenient), 0.0)
    corners, windows = plain.windows_in(image, (6, 6))
    sums = zip(corners, plain.cascade_sums(lenient, windows), strict=True)
    expected = {corner: total for corner, total in sums if total > -np.inf}
    assert expected
    assert scan(cascade, image, 1.0) == pytest.approx(expected)
