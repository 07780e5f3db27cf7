"""Choose the questions of a decision stump or tree."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.kernels.cuts import LBP_CODES, best_cuts
from vj.model.cascade import Node
from vj.model.flatten import LBP, feature_at
from vj.training.samples import Candidates, Classes, Weights

Cells = list[NDArray[np.intp]]
"""For each class, the leaf or bin that each sample falls in."""


class Cut(NamedTuple):
    cost: float
    node: Node
    goes_left: NDArray[np.bool_]
    """For the positives and then the negatives."""


def best_cut(classes: Classes, weights: Weights, batches: Iterable[Candidates], impurity: int) -> Cut:
    """The exact best over every threshold, or every subset of codes, of every candidate."""
    positive = np.concatenate([weights[0], np.zeros_like(weights[1])])
    negative = np.concatenate([np.zeros_like(weights[0]), weights[1]])

    def best_of(candidates: Candidates) -> Cut:
        values = np.hstack([samples.values(candidates) for samples in classes])
        if candidates.features["shape"][0] == LBP:
            return _best_subset(candidates, values.astype(np.intp), positive, negative, impurity)
        costs, thresholds = np.empty(len(values)), np.empty(len(values), np.float32)
        classes[0].space.workers.split(
            lambda part: best_cuts(
                values[part], values[part].argsort(), positive, negative, impurity, costs[part], thresholds[part]
            ),
            len(values),
        )
        best = costs.argmin()
        return Cut(
            costs[best],
            Node(feature_at(candidates.features[best]), float(thresholds[best])),
            values[best] < thresholds[best],
        )

    return min(map(best_of, batches), key=lambda cut: cut.cost)


def _best_subset(
    candidates: Candidates,
    codes: NDArray[np.intp],
    positive: NDArray[np.float64],
    negative: NDArray[np.float64],
    impurity: int,
) -> Cut:
    """With codes ranked by their share of positives, the best subset is a threshold on that share."""
    cuts = []
    for feature, own in zip(candidates.features, codes, strict=True):
        p, n = np.bincount(own, positive, LBP_CODES), np.bincount(own, negative, LBP_CODES)
        shares, cost, threshold = (p / (p + n + 1e-300)).astype(np.float32)[None], np.empty(1), np.empty(1, np.float32)
        best_cuts(shares, shares.argsort(), p, n, impurity, cost, threshold)
        is_left = shares[0] < threshold
        words = np.packbits(is_left, bitorder="little").view("<i4")
        cuts.append(Cut(cost[0], Node(feature_at(feature), subset=tuple(words.tolist())), is_left[own]))
    return min(cuts, key=lambda cut: cut.cost)


def grow_tree(weights: Weights, depth: int, find_cut: Callable[[Weights], Cut]) -> tuple[tuple[Node, ...], Cells]:
    """Breadth first. A branch ends at `depth`, or when it holds only one class."""
    count = len(weights[0])
    cells = np.zeros(count + len(weights[1]), np.intp)
    branches, nodes, leaves = [(np.ones(len(cells), bool), 1)], [], 0
    for members, level in branches:
        cut, children = find_cut((weights[0] * members[:count], weights[1] * members[count:])), []
        for side in (members & cut.goes_left, members & ~cut.goes_left):
            if level < depth and min(weights[0] @ side[:count], weights[1] @ side[count:]) > 1e-6:
                children.append(len(branches))
                branches.append((side, level + 1))
            else:
                children.append(-leaves)
                cells[side] = leaves
                leaves += 1
        nodes.append(replace(cut.node, left=children[0], right=children[1]))
    return tuple(nodes), [cells[:count], cells[count:]]
