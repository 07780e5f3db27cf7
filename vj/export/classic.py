"""Rewrite any model as OpenCV needs it: trees only, in stages that each start from zero."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.model.cascade import Cascade, Learner, Node, Stage, Table, Tree
from vj.model.model import Model

_GROWTH = 2.0
"""Each exported stage is this much longer than the last, so that all of them together repeat the sum only twice."""
_MARGIN_PER_THRESHOLD = 0.3
"""The share of a group's score threshold that a single window must reach to be counted."""


def for_counting(model: Model) -> Cascade:
    """The cascade with its last threshold raised to where counting neighbours, as OpenCV does, makes a good detector.

    Our own scan lets weak windows through and weighs them by their sums, which a count cannot do.
    """
    cascade = model.cascade_for("balanced")
    settings = model.settings("balanced")
    *earlier, last = cascade.stages
    if settings.plan != "pyramid" or not last.carries or isinstance(settings.threshold, str | dict | None):
        return cascade
    raised = replace(last, threshold=last.threshold + max(settings.threshold, 0) * _MARGIN_PER_THRESHOLD)
    return replace(cascade, stages=(*earlier, raised))


def classic(cascade: Cascade) -> Cascade:
    """The cascade as trees in stages that carry nothing: each repeats the learners whose sum it used to carry.

    Sums stay exact. A carried sum is tested at fewer points, so some windows pass that would not have.
    """
    stages = []
    chain: list[Tree] = []
    tested = 0  # The chain's length at its last test.
    for number, stage in enumerate(cascade.stages):
        if not stage.carries:
            chain = []
            tested = 0
        chain += map(as_tree, stage.learners)
        is_last = number + 1 == len(cascade.stages) or not cascade.stages[number + 1].carries
        if is_last or len(chain) >= _GROWTH * tested:
            stages.append(Stage(tuple(chain), stage.threshold))
            tested = len(chain)
    return replace(cascade, stages=tuple(stages))


def as_tree(learner: Learner) -> Tree:
    """A table becomes a balanced tree on its one feature, with the same output for every float32 value."""
    if isinstance(learner, Tree):
        return learner
    edges = _edges(learner)
    nodes = []
    leaves: list[float] = []
    spans = [(0, len(learner.values))]  # The bins under each node. The loop appends to it, breadth first.
    for first, stop in spans:
        middle = (first + stop) // 2
        children = []
        for start, end in ((first, middle), (middle, stop)):
            if len(set(learner.values[start:end])) == 1:
                children.append(-len(leaves))
                leaves.append(learner.values[start])
            else:
                children.append(len(spans))
                spans.append((start, end))
        left, right = children
        nodes.append(Node(learner.feature, threshold=float(edges[middle - 1]), left=left, right=right))
    return Tree(tuple(nodes), tuple(leaves))


def _edges(table: Table) -> NDArray[np.float32]:
    """For each bin after the first, the least float32 that falls in it.

    low + bin / scale could be a rounding off, so this bisects over all floats, with the scanner's own arithmetic.
    """
    bins = np.arange(1, len(table.values))
    highest_rank = int(np.float32(1e30).view(np.int32))
    below = np.full(len(bins), -highest_rank)
    inside = np.full(len(bins), highest_rank)
    with np.errstate(over="ignore"):
        for _ in range(32):
            middle = (below + inside + 1) // 2
            is_inside = (_floats_at(middle) - np.float32(table.low)) * np.float32(table.scale) >= bins
            below = np.where(is_inside, below, middle)
            inside = np.where(is_inside, middle, inside)
    return _floats_at(inside)


def _floats_at(ranks: NDArray[np.int64]) -> NDArray[np.float32]:
    """The floats so many places from zero. Positive floats are in the order of their bits, read as integers."""
    sizes = np.abs(ranks).astype(np.int32).view(np.float32)
    return np.copysign(sizes, ranks).astype(np.float32)
