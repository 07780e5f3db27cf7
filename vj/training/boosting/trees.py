"""Decision stumps and trees. A stump asks whether one feature's value lies below a threshold.

The stump search is that of Viola and Jones (2004, section 3.1). Sort the samples by the feature's value, and walk
along them, adding up the weights S+ and S- of the positives and negatives passed so far. If T+ and T- are the totals,
a threshold at that place costs

    impurity(S+, S-) + impurity(T+ - S+, T- - S-)

where impurity(p, n) is min(p, n) for discrete AdaBoost, which makes the cost the weighted error. One pass thus tries
every threshold of a feature.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.kernels.cuts import LBP_CODES, best_cuts
from vj.model.cascade import Node
from vj.model.flatten import feature_at
from vj.parallel import Workers
from vj.training.boosting.weights import Cells
from vj.training.by_class import Array, ByClass
from vj.training.samples import ReadyFeatures, Samples

_NEGLIGIBLE_WEIGHT = 1e-6


class Split(NamedTuple):
    """A question, and how it divides the samples."""

    cost: float
    node: Node
    goes_left: NDArray[np.bool_]
    """(samples,): the positives and then the negatives."""


class _Branch(NamedTuple):
    members: NDArray[np.bool_]
    depth: int


def best_split(
    classes: ByClass[Samples], weights: ByClass[Array], batches: Iterable[ReadyFeatures], impurity: int
) -> Split:
    """The exact best over every threshold, or every subset of codes, of every candidate."""
    # Both rows span all samples, and are 0 for those of the other class.
    padded = ByClass(
        positive=np.concatenate([weights.positive, np.zeros_like(weights.negative)]),
        negative=np.concatenate([np.zeros_like(weights.positive), weights.negative]),
    )

    def best_in(candidates: ReadyFeatures) -> Split:
        values = np.hstack([samples.values(candidates) for samples in classes])
        if candidates.are_lbp:
            return _best_subset(candidates, values.astype(np.intp), padded, impurity)
        return _best_threshold(candidates, values, padded, impurity, classes.positive.space.workers)

    return min(map(best_in, batches), key=lambda split: split.cost)


def _best_threshold(
    candidates: ReadyFeatures, values: NDArray[np.float32], weights: ByClass[Array], impurity: int, workers: Workers
) -> Split:
    """`values` is (features, samples)."""
    costs = np.empty(len(values))
    thresholds = np.empty(len(values), np.float32)

    def search(part: slice) -> None:
        order = values[part].argsort()
        best_cuts(values[part], order, weights.positive, weights.negative, impurity, costs[part], thresholds[part])

    workers.split(search, len(values))
    best = costs.argmin()
    node = Node(feature_at(candidates.features[best]), float(thresholds[best]))
    return Split(costs[best], node, goes_left=values[best] < thresholds[best])


def _best_subset(candidates: ReadyFeatures, codes: NDArray[np.intp], weights: ByClass[Array], impurity: int) -> Split:
    """LBP codes have no order. Ranked by their share of positives, the best subset is a threshold on that share.

    `codes` is (features, samples).
    """
    splits = []
    cost = np.empty(1)
    threshold = np.empty(1, np.float32)
    for feature, feature_codes in zip(candidates.features, codes, strict=True):
        positive = np.bincount(feature_codes, weights.positive, LBP_CODES)
        negative = np.bincount(feature_codes, weights.negative, LBP_CODES)
        shares = (positive / (positive + negative + 1e-300)).astype(np.float32)
        best_cuts(shares[None], shares[None].argsort(), positive, negative, impurity, cost, threshold)
        is_left = shares < threshold
        words = np.packbits(is_left, bitorder="little").view("<i4")
        node = Node(feature_at(feature), subset=tuple(words.tolist()))
        splits.append(Split(cost.item(), node, goes_left=is_left[feature_codes]))
    return min(splits, key=lambda split: split.cost)


def grow_tree(
    weights: ByClass[Array], depth: int, find_split: Callable[[ByClass[Array]], Split]
) -> tuple[tuple[Node, ...], Cells]:
    """A tree's nodes, breadth first, and each sample's leaf. A branch ends at `depth`, or with only one class."""
    positives = slice(len(weights.positive))
    negatives = slice(len(weights.positive), None)
    leaves = np.zeros(len(weights.positive) + len(weights.negative), np.intp)
    leaf_count = 0
    nodes = []
    branches = [_Branch(members=np.ones(len(leaves), bool), depth=1)]
    for branch in branches:  # The list grows as it is read.
        members = branch.members
        split = find_split(ByClass(weights.positive * members[positives], weights.negative * members[negatives]))
        children = []
        for side in (members & split.goes_left, members & ~split.goes_left):
            if branch.depth < depth and _is_mixed(weights, ByClass(side[positives], side[negatives])):
                children.append(len(branches))
                branches.append(_Branch(side, branch.depth + 1))
            else:
                children.append(-leaf_count)
                leaves[side] = leaf_count
                leaf_count += 1
        left, right = children
        nodes.append(replace(split.node, left=left, right=right))
    return tuple(nodes), ByClass(leaves[positives], leaves[negatives])


def _is_mixed(weights: ByClass[Array], members: ByClass[NDArray[np.bool_]]) -> bool:
    lighter_class = min(weights.positive @ members.positive, weights.negative @ members.negative)
    return bool(lighter_class > _NEGLIGIBLE_WEIGHT)
