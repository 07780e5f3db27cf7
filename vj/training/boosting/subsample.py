"""A few thousand samples, drawn by weight, that stand for all of them while features are ranked."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels import screening
from vj.kernels.cuts import LBP_CODES, subset_costs
from vj.kernels.lanes import LANES
from vj.kernels.samples import BLOCK
from vj.training.by_class import Array, ByClass
from vj.training.samples import ReadyFeatures, Samples, SampleSpace

_WEIGHT_UNITS = 2**29
_LBP_BATCH = 256


class _Drawn(NamedTuple):
    """The samples drawn from one class."""

    numbers: NDArray[np.intp]
    stands_for: Array
    """One over each one's chance. Weights times this estimate the whole class's without bias."""


def _chances(weights: Array, count: int) -> Array:
    """Chances in proportion to weight, but at most 1, that add up to nearly `count`."""
    chances = weights / max(weights.sum(), 1e-300) * count
    for _ in range(4):  # What the heavy samples cannot use goes to the others.
        is_sure = chances >= 1
        unsure = chances.sum(where=~is_sure)
        if unsure == 0 or not is_sure.any():
            break
        chances = np.minimum(chances * max((count - is_sure.sum()) / unsure, 1), 1)
    return np.minimum(chances, 1)


def _systematic_sample(weights: Array, count: int, rng: np.random.Generator) -> _Drawn:
    """Lay the chances end to end from a random start, and take each sample in which a whole number falls."""
    chances = _chances(weights, count)
    ticks = np.floor(np.cumsum(chances) + rng.random())
    numbers = rng.permutation(np.flatnonzero(np.diff(ticks, prepend=0)))[:count]
    return _Drawn(numbers, 1 / chances[numbers])


class WeightedSubsample:
    """About `count` samples in one set: its first half positives, its second half negatives."""

    def __init__(self, space: SampleSpace, count: int) -> None:
        self._blocks_per_class = max(count // (2 * BLOCK), 1)
        self._per_class = self._blocks_per_class * BLOCK
        self._samples = Samples(space, 2 * self._per_class)
        self._drawn: list[_Drawn] = []
        self._weights = np.zeros((2, self._per_class), np.int32)

    def redraw(self, classes: ByClass[Samples], weights: ByClass[Array], rng: np.random.Generator) -> None:
        """Choose new samples. A half that is not full is padded with repeats, which get no weight."""
        self._drawn = [_systematic_sample(class_weights, self._per_class, rng) for class_weights in weights]
        windows = [
            samples.windows[np.resize(drawn.numbers, self._per_class)]
            for samples, drawn in zip(classes, self._drawn, strict=True)
        ]
        self._samples.fill(np.concatenate(windows))

    def reweigh(self, weights: ByClass[Array]) -> None:
        """Take up the current weights as whole numbers, whose sums do not depend on the order of adding."""
        total = weights.positive.sum() + weights.negative.sum()
        for row, class_weights, drawn in zip(self._weights, weights, self._drawn, strict=True):
            estimates = class_weights[drawn.numbers] * drawn.stands_for
            class_units = _WEIGHT_UNITS * class_weights.sum() / total
            row[:] = 0
            row[: len(estimates)] = estimates * (class_units / max(estimates.sum(), 1e-300))

    def costs(self, candidates: ReadyFeatures, impurity: int, one_split: bool) -> Array:
        """(features,): the impurity left by a coarse histogram of each, or with `one_split` by its best edge."""
        costs = np.empty(len(candidates.features))
        if len(costs) and candidates.are_lbp:
            return self._lbp_costs(candidates, impurity)
        class_totals = self._weights.sum(axis=1)

        def screen(part: slice) -> None:
            # One channel of a block fits in the processor's cache, and all of them do not.
            order = part.start + np.argsort(candidates.features["channel"][part], kind="stable")
            above = self._weight_above_edges(candidates.corners[order].ravel(), candidates.weights[order], class_totals)
            ordered_costs = np.empty(len(order))
            screening.histogram_costs(above.positive, above.negative, impurity, one_split, ordered_costs)
            costs[order] = ordered_costs

        self._samples.space.workers.split(screen, len(costs))
        return costs

    def _weight_above_edges(
        self, corners: NDArray[np.uint32], rectangle_weights: NDArray[np.float32], class_totals: NDArray[np.int64]
    ) -> ByClass[NDArray[np.int32]]:
        """(features, bins) for each class: its weight in that bin and all higher ones."""
        integrals = self._samples.integrals
        inverse_deviations = self._samples.inverse_deviations
        blocks = self._blocks_per_class
        ranges = np.empty((len(rectangle_weights), 2), np.float32)
        scratch = np.empty(2 * LANES, np.float32)
        screening.feature_ranges(integrals, inverse_deviations, corners, rectangle_weights, blocks, scratch, ranges)

        above = np.zeros((2, len(rectangle_weights), screening.BINS), np.int32)
        for half, total in enumerate(class_totals):
            above[half, :, 0] = total
            screening.weight_above_edges(
                integrals,
                inverse_deviations,
                self._weights,
                corners,
                rectangle_weights,
                ranges,
                half * blocks,
                (half + 1) * blocks,
                above[half],
            )
        return ByClass(*above)

    def _lbp_costs(self, candidates: ReadyFeatures, impurity: int) -> Array:
        costs = np.empty(len(candidates.features))
        scratch = np.empty((2, LBP_CODES))
        for start in range(0, len(costs), _LBP_BATCH):
            part = slice(start, start + _LBP_BATCH)
            codes = self._samples.values(candidates.pick(part))
            subset_costs(codes, self._weights, impurity, scratch, costs[part])
        return costs
