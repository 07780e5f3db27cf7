"""A few thousand samples that stand for all of them, on which features are ranked quickly."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels import screening
from vj.kernels.cuts import LBP_CODES, subset_costs
from vj.kernels.lanes import LANES
from vj.kernels.samples import BLOCK
from vj.model.flatten import LBP
from vj.training.samples import Candidates, Classes, Samples, SampleSpace, Weights

_WEIGHT_UNITS = 2**29
_LBP_BATCH = 256


def _chances(weights: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Chances in proportion to weight, but at most 1, that add up to nearly `count`."""
    chances = weights / max(weights.sum(), 1e-300) * count
    for _ in range(4):
        is_sure = chances >= 1
        unsure = chances.sum(where=~is_sure)
        if unsure == 0 or not is_sure.any():
            break
        chances = np.minimum(chances * max((count - is_sure.sum()) / unsure, 1), 1)
    return np.minimum(chances, 1)


class Draw:
    """A few thousand samples, drawn by weight, that stand for all of them."""

    def __init__(self, space: SampleSpace, count: int) -> None:
        self._half = max(count // (2 * BLOCK), 1) * BLOCK
        self._samples = Samples(space, 2 * self._half)
        self._chosen: list[tuple[NDArray[np.intp], NDArray[np.float64]]] = []
        self._weights = np.zeros((2, self._half), np.int32)

    def redraw(self, classes: Classes, weights: Weights, rng: np.random.Generator) -> None:
        self._chosen, windows = [], []
        for samples, own in zip(classes, weights, strict=True):
            chances = _chances(own, self._half)
            ticks = np.floor(np.cumsum(chances) + rng.random())
            chosen = rng.permutation(np.flatnonzero(np.diff(ticks, prepend=0)))[: self._half]
            self._chosen.append((chosen, 1 / chances[chosen]))
            windows.append(samples.windows[np.resize(chosen, self._half)])
        self._samples.fill(np.concatenate(windows))

    def reweigh(self, weights: Weights) -> None:
        """Whole numbers, whose sums do not depend on the order of adding."""
        totals = [own.sum() for own in weights]
        for row, own, total, (chosen, stands_for) in zip(self._weights, weights, totals, self._chosen, strict=True):
            drawn = own[chosen] * stands_for
            row[:] = 0
            row[: len(chosen)] = drawn * (_WEIGHT_UNITS * total / sum(totals) / max(drawn.sum(), 1e-300))

    def costs(self, candidates: Candidates, impurity: int, one_cut: bool) -> NDArray[np.float64]:
        samples, blocks, costs = self._samples, self._half // BLOCK, np.empty(len(candidates.features))
        totals = self._weights.sum(axis=1)
        if len(costs) and candidates.features["shape"][0] == LBP:
            return self._lbp_costs(candidates, impurity)

        def screen(part: slice) -> None:
            # One channel of a block fits in the processor's cache, and all of them do not.
            order = part.start + np.argsort(candidates.features["channel"][part], kind="stable")
            corners, weights, own = candidates.corners[order].ravel(), candidates.weights[order], np.empty(len(order))
            ranges, scratch = np.empty((len(weights), 2), np.float32), np.empty(2 * LANES, np.float32)
            screening.feature_ranges(samples.integrals, samples.inverses, corners, weights, blocks, scratch, ranges)
            above = np.zeros((2, len(weights), screening.BINS), np.int32)
            for side in range(2):
                above[side, :, 0] = totals[side]
                screening.weight_above_edges(
                    samples.integrals, samples.inverses, self._weights, corners, weights, ranges,
                    side * blocks, (side + 1) * blocks, above[side],
                )  # fmt: skip
            screening.histogram_costs(above[0], above[1], impurity, one_cut, own)
            costs[order] = own

        samples.space.workers.split(screen, len(costs))
        return costs

    def _lbp_costs(self, candidates: Candidates, impurity: int) -> NDArray[np.float64]:
        costs, sums = np.empty(len(candidates.features)), np.empty((2, LBP_CODES))
        for start in range(0, len(costs), _LBP_BATCH):
            part = slice(start, start + _LBP_BATCH)
            subset_costs(self._samples.values(candidates.pick(part)), self._weights, impurity, sums, costs[part])
        return costs
