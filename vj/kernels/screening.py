"""Rank many Haar features quickly, by eight-bin histograms of each class's weight."""

import math

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, last_lane, load, running_sum, select, splat, store
from vj.kernels.samples import BLOCK, Integrals, Weights, sample_values, weights_of

BINS = 8
SPREAD = 2.0
"""Bins reach this many deviations to either side of a feature's mean."""
_FOR_MOMENTS = 64

# What it costs to leave weights p and n of the two classes together.
ERROR, GINI, EXPONENTIAL = range(3)


@inlined
def impurity(kind: int, p: float, n: float) -> float:
    if kind == ERROR:
        return min(p, n)
    if kind == GINI:
        return 2 * p * n / (p + n + 1e-300)
    return 2 * math.sqrt(max(p * n, 0.0))


@inlined
def _above(place: Lanes, edge: int, weight: Lanes) -> Lanes:
    return select(place >= edge, weight, splat(0))


@kernel
def feature_ranges(
    integrals: Integrals, inverse_deviations: NDArray[np.float32], corners: NDArray[np.uint32], weights: Weights,
    positive_blocks: int, scratch: NDArray[np.float32], ranges: NDArray[np.float32],
) -> None:  # fmt: skip
    """Each feature's lowest bin edge and bins per unit, from the first few samples of each class."""
    for feature in range(len(weights)):
        own = weights_of(weights, feature)
        total, squares = splat(np.float32(0)), splat(np.float32(0))
        for block in (0, positive_blocks):
            for lane in range(0, _FOR_MOMENTS, LANES):
                value = sample_values(integrals, inverse_deviations, block, lane, corners, feature, own)
                total += value
                squares += value * value
        store(scratch, 0, total)
        store(scratch, LANES, squares)
        mean, mean_square = 0.0, 0.0
        for lane in range(LANES):
            mean += scratch[lane] / (2 * _FOR_MOMENTS)
            mean_square += scratch[LANES + lane] / (2 * _FOR_MOMENTS)
        deviation = math.sqrt(max(mean_square - mean * mean, 1e-12))
        ranges[feature, 0], ranges[feature, 1] = mean - SPREAD * deviation, BINS / (2 * SPREAD * deviation)


@kernel
def weight_above_edges(
    integrals: Integrals, inverse_deviations: NDArray[np.float32], sample_weights: NDArray[np.int32],
    corners: NDArray[np.uint32], weights: Weights, ranges: NDArray[np.float32], first: int, stop: int,
    above: NDArray[np.int32],
) -> None:  # fmt: skip
    """Add to above[feature, k] the weight of these blocks' samples in bin k or higher, for k from 1 to 7."""
    for block in range(first, stop):
        for feature in range(len(weights)):
            own = weights_of(weights, feature)
            low, scale = ranges[feature, 0], ranges[feature, 1]
            s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for lane in range(0, BLOCK, LANES):
                value = sample_values(integrals, inverse_deviations, block, lane, corners, feature, own)
                place, weight = (value - low) * scale, load(sample_weights, block * BLOCK + lane)
                s1, s2, s3 = s1 + _above(place, 1, weight), s2 + _above(place, 2, weight), s3 + _above(place, 3, weight)
                s4, s5, s6 = s4 + _above(place, 4, weight), s5 + _above(place, 5, weight), s6 + _above(place, 6, weight)
                s7 += _above(place, 7, weight)
            for edge, lanes in enumerate((s1, s2, s3, s4, s5, s6, s7)):
                above[feature, edge + 1] += last_lane(running_sum(lanes))


@kernel
def histogram_costs(
    positive: NDArray[np.int32], negative: NDArray[np.int32], kind: int, one_cut: bool, costs: NDArray[np.float64]
) -> None:
    """From the weight above each edge: the impurity of all bins, or of the best single cut."""
    for feature in range(len(costs)):
        p, n = positive[feature], negative[feature]
        cost = impurity(kind, float(p[0]), float(n[0])) if one_cut else impurity(kind, float(p[-1]), float(n[-1]))
        for edge in range(1, BINS):
            if one_cut:
                below = impurity(kind, float(p[0] - p[edge]), float(n[0] - n[edge]))
                cost = min(cost, below + impurity(kind, float(p[edge]), float(n[edge])))
            else:
                cost += impurity(kind, float(p[edge - 1] - p[edge]), float(n[edge - 1] - n[edge]))
        costs[feature] = cost
