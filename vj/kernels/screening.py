"""Rank many Haar features quickly, by eight-bin histograms of each class's weight.

This spares the sort that the exact search in `cuts` needs. The steps are `feature_ranges`, `weight_above_edges` for
each class, and `histogram_costs`. The arrays of samples and features are described in `samples`.
"""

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
"""Samples of each class from which that mean and deviation are estimated."""

# Kinds of impurity.
ERROR, GINI, EXPONENTIAL = range(3)
# Rows of an array with one row a class.
POSITIVE, NEGATIVE = range(2)
# Columns of `ranges`: the lowest bin edge, and bins per unit.
_LOW, _SCALE = range(2)


@inlined
def impurity(kind: int, positive: float, negative: float) -> float:
    """What it costs to leave the weights p and n of the two classes together in one leaf or bin.

    ERROR         min(p, n)        the weight that a vote gets wrong; discrete AdaBoost (Freund and Schapire 1997)
    GINI          2 p n / (p + n)  half the squared error of the mean label; GentleBoost (Friedman and others 2000)
    EXPONENTIAL   2 sqrt(p n)      the weight left after the best real output; RealBoost (Schapire and Singer 1999)
    """
    if kind == ERROR:
        return min(positive, negative)
    if kind == GINI:
        return 2 * positive * negative / (positive + negative + 1e-300)
    return 2 * math.sqrt(max(positive * negative, 0.0))


@inlined
def _weight_above(place: Lanes, edge: int, weight: Lanes) -> Lanes:
    return select(place >= edge, weight, splat(0))


@kernel
def feature_ranges(
    integrals: Integrals,
    inverse_deviations: NDArray[np.float32],
    corners: NDArray[np.uint32],
    weights: Weights,
    positive_blocks: int,
    scratch: NDArray[np.float32],
    ranges: NDArray[np.float32],
) -> None:
    """Fill `ranges`, (features, 2), with each feature's lowest bin edge and its bins per unit.

    The negatives begin at block `positive_blocks`. `scratch` has 2 x LANES items.
    """
    for feature in range(len(weights)):
        feature_weights = weights_of(weights, feature)
        total = splat(np.float32(0))
        squares = splat(np.float32(0))
        for block in (0, positive_blocks):
            for lane in range(0, _FOR_MOMENTS, LANES):
                value = sample_values(integrals, inverse_deviations, block, lane, corners, feature, feature_weights)
                total += value
                squares += value * value
        store(scratch, 0, total)
        store(scratch, LANES, squares)

        mean = 0.0
        mean_square = 0.0
        for lane in range(LANES):
            mean += scratch[lane] / (2 * _FOR_MOMENTS)
            mean_square += scratch[LANES + lane] / (2 * _FOR_MOMENTS)
        deviation = math.sqrt(max(mean_square - mean * mean, 1e-12))
        ranges[feature, _LOW] = mean - SPREAD * deviation
        ranges[feature, _SCALE] = BINS / (2 * SPREAD * deviation)


@kernel
def weight_above_edges(
    integrals: Integrals,
    inverse_deviations: NDArray[np.float32],
    sample_weights: NDArray[np.int32],
    corners: NDArray[np.uint32],
    weights: Weights,
    ranges: NDArray[np.float32],
    first: int,
    stop: int,
    above: NDArray[np.int32],
) -> None:
    """Add to above[feature, k] the weight of these blocks' samples in bin k or higher, for k from 1 to 7.

    A plain histogram would write to memory lane by lane. This cumulative one takes seven comparisons of whole vectors,
    whose sums stay in registers. Blocks are the outer loop so that each stays in the cache for all features.
    """
    for block in range(first, stop):
        for feature in range(len(weights)):
            feature_weights = weights_of(weights, feature)
            low = ranges[feature, _LOW]
            scale = ranges[feature, _SCALE]
            sum_1 = sum_2 = sum_3 = sum_4 = sum_5 = sum_6 = sum_7 = splat(0)
            for lane in range(0, BLOCK, LANES):
                value = sample_values(integrals, inverse_deviations, block, lane, corners, feature, feature_weights)
                place = (value - low) * scale
                weight = load(sample_weights, block * BLOCK + lane)
                sum_1 += _weight_above(place, 1, weight)
                sum_2 += _weight_above(place, 2, weight)
                sum_3 += _weight_above(place, 3, weight)
                sum_4 += _weight_above(place, 4, weight)
                sum_5 += _weight_above(place, 5, weight)
                sum_6 += _weight_above(place, 6, weight)
                sum_7 += _weight_above(place, 7, weight)
            for edge, lanes in enumerate((sum_1, sum_2, sum_3, sum_4, sum_5, sum_6, sum_7)):
                above[feature, edge + 1] += last_lane(running_sum(lanes))


@kernel
def histogram_costs(
    positive: NDArray[np.int32], negative: NDArray[np.int32], kind: int, one_cut: bool, costs: NDArray[np.float64]
) -> None:
    """Fill `costs` with each feature's impurity as a table of all bins, or with `one_cut` as the best stump.

    `positive` and `negative`, (features, BINS), hold the weight in each bin or higher, so column 0 is the total.
    """
    for feature in range(len(costs)):
        p, n = positive[feature], negative[feature]
        if one_cut:
            cost = impurity(kind, float(p[0]), float(n[0]))
            for edge in range(1, BINS):
                below = impurity(kind, float(p[0] - p[edge]), float(n[0] - n[edge]))
                above = impurity(kind, float(p[edge]), float(n[edge]))
                cost = min(cost, below + above)
        else:
            cost = impurity(kind, float(p[-1]), float(n[-1]))
            for edge in range(1, BINS):
                cost += impurity(kind, float(p[edge - 1] - p[edge]), float(n[edge - 1] - n[edge]))
        costs[feature] = cost
