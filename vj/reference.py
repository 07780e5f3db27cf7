"""Viola and Jones's detector (2001) in plain NumPy: the place to start reading.

It is slow, and vj does not run it. The tests hold the kernels to it, bit for bit in a scan, which is why it computes
features in float32 as they do. To try it, on small windows and a few hundred samples:

    stages = train_cascade(positives, backgrounds)
    boxes = detect(stages, image, size=(12, 12))

Images are grey, (height, width). A size is (width, height).
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]
Feature = Sequence[tuple[int, int, int, int, float]]
"""Rectangles, each as x, y, width, height and weight."""


def integral_image(pixels: Array) -> Array:
    """I[y, x] = the sum of the pixels above row y and left of column x. (..., h, w) gives (..., h + 1, w + 1)."""
    *others, height, width = pixels.shape
    integral = np.zeros((*others, height + 1, width + 1), np.int64)
    integral[..., 1:, 1:] = pixels.astype(np.int64).cumsum(axis=-2).cumsum(axis=-1)
    return integral


def rectangle_sum(integral: Array, x: int, y: int, width: int, height: int) -> Array:
    """The sum of a rectangle's pixels in four look-ups, whatever its size."""
    right, bottom = x + width, y + height
    return integral[..., bottom, right] - integral[..., bottom, x] - integral[..., y, right] + integral[..., y, x]


def inverse_deviations(integrals: Array, squares: Array, border: int = 1) -> Array:
    """1 / (area x standard deviation) of windows, or 0 if constant, from the integrals of their pixels and squares.

    The variance is mean(x^2) - mean(x)^2: two rectangle sums. As in OpenCV, the window's rim is left out.
    """
    height, width = np.subtract(integrals.shape[-2:], 1 + 2 * border)
    total = rectangle_sum(integrals, border, border, width, height).astype(np.float64)
    total_of_squares = rectangle_sum(squares, border, border, width, height).astype(np.float64)
    spread = width * height * total_of_squares - total**2
    return (1 / np.sqrt(np.where(spread > 0, spread, np.inf))).astype(np.float32)


class Windows(NamedTuple):
    """n windows of one size, ready for any feature."""

    pixels: Array  # (n, height, width)
    integrals: Array  # (n, height + 1, width + 1)
    inverse_deviations: Array  # (n,)

    def pick(self, chosen: Array) -> "Windows":
        """The windows that a mask or a list of indices chooses."""
        return Windows(self.pixels[chosen], self.integrals[chosen], self.inverse_deviations[chosen])


def as_windows(pixels: Array, border: int = 1) -> Windows:
    """Integrate samples of shape (n, height, width)."""
    integrals = integral_image(pixels)
    squares = integral_image(pixels.astype(np.int64) ** 2)
    return Windows(pixels, integrals, inverse_deviations(integrals, squares, border))


def feature_values(feature: Feature, windows: Windows) -> Array:
    """The weighted sum of a feature's rectangles in each window, (n,), over its deviation so that contrast cancels."""
    total = np.zeros(len(windows.integrals), np.float32)
    for x, y, width, height, weight in feature:
        total += rectangle_sum(windows.integrals, x, y, width, height).astype(np.float32) * np.float32(weight)
    return total * windows.inverse_deviations


def all_features(size: Size) -> Iterator[Feature]:
    """The paper's features of two, three and four rectangles, at every size and place: 162,336 in 24x24 pixels.

    Each is a grid of equal cells, some added and the rest subtracted. Subtracting the whole grid and adding those
    cells twice gives the same sum from fewer rectangles.
    """
    window_width, window_height = size
    added_cells = {(2, 1): [(1, 0)], (1, 2): [(0, 1)], (3, 1): [(1, 0)], (1, 3): [(0, 1)], (2, 2): [(0, 0), (1, 1)]}
    for (across, down), cells in added_cells.items():
        widths = range(1, window_width // across + 1)
        heights = range(1, window_height // down + 1)
        for width, height in itertools.product(widths, heights):
            xs = range(window_width - across * width + 1)
            ys = range(window_height - down * height + 1)
            for x, y in itertools.product(xs, ys):
                added = [(x + column * width, y + row * height, width, height, 2.0) for column, row in cells]
                yield (x, y, across * width, down * height, -1.0), *added


class Stump(NamedTuple):
    """The weak learner: one feature, one threshold, and a vote for the object on one side of it."""

    feature: Feature
    threshold: float
    object_is_below: bool  # The paper's parity.
    vote: float  # The paper's alpha.

    def outputs(self, windows: Windows) -> Array:
        """The vote, or 0, for each window."""
        is_below = feature_values(self.feature, windows) < np.float32(self.threshold)
        return np.where(is_below == self.object_is_below, self.vote, 0.0)


class Split(NamedTuple):
    """A stump's threshold and side, and the weight of the samples that it gets wrong."""

    error: float
    threshold: float
    object_is_below: bool


def best_split(values: Array, is_object: Array, weights: Array) -> Split:
    """The stump search: the threshold on one feature with the least weighted error. All arguments are (samples,).

    In sorted order, running sums give the weights S+ and S- of each class below every threshold. With the totals T+
    and T-, calling the lower side the object gets S- + (T+ - S+) wrong, and calling the upper side so S+ + (T- - S-).
    """
    order = np.argsort(values)
    values = values[order]
    positive = np.where(is_object, weights, 0)[order]
    negative = np.where(is_object, 0, weights)[order]
    positive_below = np.cumsum(positive) - positive
    negative_below = np.cumsum(negative) - negative
    error_if_below = negative_below + (positive.sum() - positive_below)
    error_if_above = positive_below + (negative.sum() - negative_below)
    errors = np.minimum(error_if_below, error_if_above)
    errors[1:][values[1:] == values[:-1]] = np.inf  # No threshold parts equal values.

    best = int(errors.argmin())
    previous = values[max(best - 1, 0)]
    middle = (previous + values[best]) / 2
    threshold = middle if middle > previous else values[best]  # The middle of adjacent floats may round down.
    return Split(float(errors[best]), float(threshold), bool(error_if_below[best] < error_if_above[best]))


def adaboost(features: Sequence[Feature], windows: Windows, is_object: Array) -> Iterator[Stump]:
    """Discrete AdaBoost (Freund and Schapire 1997), as in the paper's table 1. Yields one stump a round, without end.

    Each round takes the stump with the least weighted error e. With beta = e / (1 - e), its vote is log(1 / beta), and
    the samples that it got right become beta times as heavy, so that the next stump attends to the others.
    """
    values = np.array([feature_values(feature, windows) for feature in features])  # (features, samples)
    weights = np.where(is_object, 1 / is_object.sum(), 1 / (~is_object).sum())
    while True:
        weights /= weights.sum()
        splits = [best_split(row, is_object, weights) for row in values]
        best = int(np.argmin([split.error for split in splits]))
        error = max(splits[best].error, 1e-10)  # A perfect stump's vote would be infinite.
        beta = error / (1 - error)
        stump = Stump(features[best], splits[best].threshold, splits[best].object_is_below, float(np.log(1 / beta)))
        yield stump
        is_right = (stump.outputs(windows) > 0) == is_object
        weights[is_right] *= beta


class StrongClassifier(NamedTuple):
    """A stage of the cascade. It rejects a window whose votes add up to less than the threshold."""

    stumps: Sequence[Stump]
    threshold: float


def cascade_sums(stages: Sequence[StrongClassifier], windows: Windows) -> Array:
    """Each window's sum in the last stage, or minus infinity if any stage rejects it.

    A stage sees only what the earlier ones passed. Nearly all windows are background, and cost only a few stumps.
    """
    sums = np.zeros(len(windows.pixels))
    for stage in stages:
        is_alive = sums > -np.inf
        survivors = windows.pick(is_alive)
        votes = sum(stump.outputs(survivors) for stump in stage.stumps)
        sums[is_alive] = np.where(votes >= stage.threshold, votes, -np.inf)
    return sums


def windows_in(image: Array, size: Size, step: float = 1.0) -> tuple[list[tuple[int, int]], Windows]:
    """Every window at multiples of `step`, rounded, and the x and y of its top left corner.

    The image is integrated once. A slice of that serves each window, as what lies outside cancels in every rectangle.
    """
    width, height = size

    def places(last: int) -> list[int]:
        return [place for number in range(last + 1) if (place := int(number * step + 0.5)) <= last]

    corners = [(x, y) for y in places(image.shape[0] - height) for x in places(image.shape[1] - width)]

    def slices(array: Array, extra: int) -> Array:
        return np.array([array[y : y + height + extra, x : x + width + extra] for x, y in corners])

    integrals = slices(integral_image(image), extra=1)
    squares = slices(integral_image(image.astype(np.int64) ** 2), extra=1)
    return corners, Windows(slices(image, extra=0), integrals, inverse_deviations(integrals, squares))


def train_stage(
    positives: Array, negatives: Array, hit_rate: float, false_alarm_rate: float, most_stumps: int
) -> StrongClassifier:
    """Add stumps until a threshold that keeps `hit_rate` of the positives passes `false_alarm_rate` of the negatives.

    AdaBoost's own threshold, half of all votes, would lose objects that no later stage can bring back. The paper sets
    it on held-out samples; for brevity, this uses the training samples.
    """
    windows = as_windows(np.concatenate([positives, negatives]))
    is_object = np.arange(len(windows.pixels)) < len(positives)
    _, height, width = positives.shape
    rounds = adaboost(list(all_features((width, height))), windows, is_object)
    stumps = []
    votes = np.zeros(len(is_object))
    while True:
        stumps.append(next(rounds))
        votes += stumps[-1].outputs(windows)
        threshold = float(np.quantile(votes[is_object], 1 - hit_rate, method="lower"))
        if np.mean(votes[~is_object] >= threshold) <= false_alarm_rate or len(stumps) == most_stumps:
            return StrongClassifier(stumps, threshold)


def train_cascade(
    positives: Array,
    backgrounds: Sequence[Array],
    *,
    most_stages: int = 10,
    hit_rate: float = 0.995,
    false_alarm_rate: float = 0.5,
    most_stumps: int = 50,
) -> list[StrongClassifier]:
    """Train each stage on the positives, (n, height, width), and on as many false alarms of the stages so far.

    The stages' rates multiply: ten that keep 99.5% of objects and half of the background keep 95% and 0.1%.
    """
    _, height, width = positives.shape
    background = as_windows(np.concatenate([windows_in(image, (width, height))[1].pixels for image in backgrounds]))
    rng = np.random.default_rng(0)
    stages: list[StrongClassifier] = []
    while len(stages) < most_stages:
        false_alarms = background.pixels[cascade_sums(stages, background) > -np.inf]
        if not len(false_alarms):
            break
        negatives = rng.permutation(false_alarms)[: len(positives)]
        stages.append(train_stage(positives, negatives, hit_rate, false_alarm_rate, most_stumps))
    return stages


def detect(stages: Sequence[StrongClassifier], image: Array, size: Size, scale_factor: float = 1.25) -> Array:
    """The windows that pass at any place and scale, as rows of x, y, width and height. One object fires several.

    The paper enlarges the features, and then merges windows that overlap. This shrinks the image, as vj does by
    default, and leaves merging to `vj.detection.suppression`.
    """
    width, height = size
    boxes = []
    scale = 1.0
    while image.shape[0] / scale >= height and image.shape[1] / scale >= width:
        rows, columns = (((np.arange(int(side / scale)) + 0.5) * scale).astype(int) for side in image.shape)
        corners, windows = windows_in(image[np.ix_(rows, columns)], size)
        for x, y in itertools.compress(corners, cascade_sums(stages, windows) > -np.inf):
            boxes.append((x * scale, y * scale, width * scale, height * scale))
        scale *= scale_factor
    return np.reshape(boxes, (-1, 4))
