"""From the windows that passed to one box an object: our way, OpenCV's and the paper's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.components import Cells, connect, drop_enclosed
from vj.kernels.grouping import Boxes, Indices, suppress_non_maxima, lay_grid, merge_groups

SAME_OBJECT = 0.35
"""Intersection over union above which a window joins a better one."""
NESTED = 0.65
"""The share of the smaller of two objects inside the other above which the weaker is dropped."""
VOTES = 8
OPENCV_EPS = 0.2

Scores = NDArray[np.float64]


class Grouped(NamedTuple):
    boxes: Boxes
    scores: Scores
    counts: Indices
    """Of the windows behind each box."""

    def pick(self, chosen: NDArray[np.bool_] | Indices) -> "Grouped":
        return Grouped(self.boxes[chosen], self.scores[chosen], self.counts[chosen])


def ungrouped(boxes: Boxes, scores: Scores) -> Grouped:
    return Grouped(boxes, scores, np.ones(len(boxes), np.intp))


def _grid(points: Boxes, near: Boxes, far: Boxes) -> tuple[Cells, Cells, Indices]:
    """Index the points, and give the cells from each box's `near` to its `far` corner."""
    cells, keys = np.empty((len(points), 4), np.int64), np.empty(len(points), np.int64)
    lay_grid(*(np.ascontiguousarray(own) for own in (points, near, far)), cells, keys)
    by_key = keys.argsort()
    return cells, keys[by_key], by_key


def suppressors_of(boxes: Boxes, least: float, nested: bool = False) -> Indices:
    """For boxes sorted best first, the better box that each gives way to, or itself."""
    suppressors, corners, sizes = np.arange(len(boxes)), boxes[:, :2], boxes[:, 2:]
    if len(boxes):
        suppress_non_maxima(boxes, *_grid(corners + sizes / 2, corners, corners + sizes), least, nested, suppressors)
    return suppressors


def group_by_score(boxes: Boxes, scores: Scores) -> Grouped:
    """The best window gathers those that overlap it.

    Their box is their mean by score, and their score the sum of the best VOTES. Scores must not be negative.
    """
    order = np.argsort(-scores, kind="stable")
    boxes, scores = boxes[order], scores[order]
    merged = np.zeros((len(boxes), 7))
    merge_groups(boxes, scores, suppressors_of(boxes, SAME_OBJECT), VOTES, merged)
    merged = merged[merged[:, 6] > 0]
    merged = merged[np.argsort(-merged[:, 5], kind="stable")]
    groups = Grouped(merged[:, :4] / merged[:, 4:5], merged[:, 5], merged[:, 6].astype(np.intp))
    return groups.pick(suppressors_of(groups.boxes, NESTED, nested=True) == np.arange(len(merged)))


def _sets(boxes: Boxes, scores: Scores, near: Boxes, far: Boxes, by_edges: bool, limit: float) -> Grouped:
    """Each connected set's summed box, best score and count, in the order of their first members."""
    parents = np.arange(len(boxes))
    connect(boxes, *_grid(boxes[:, :2], near, far), by_edges, limit, parents)
    _, labels, counts = np.unique(parents, return_inverse=True, return_counts=True)
    best = np.full(len(counts), -np.inf)
    np.maximum.at(best, labels, scores)
    return Grouped(np.column_stack([np.bincount(labels, column) for column in boxes.T]), best, counts)


def group_like_opencv(boxes: Boxes, scores: Scores, threshold: int, eps: float = OPENCV_EPS) -> Grouped:
    """cv2.groupRectangles, to the last rounding, for sets of more than `threshold` boxes, with their best scores."""
    if not len(boxes):
        return ungrouped(boxes, scores)
    reach = np.maximum(eps * boxes[:, 2:].mean(axis=1, keepdims=True), 0) + 1e-6
    sets = _sets(boxes, scores, boxes[:, :2] - reach, boxes[:, :2] + reach, True, eps)
    shares = np.float32(1) / sets.counts.astype(np.float32)
    means = np.rint(sets.boxes.astype(np.float32) * shares[:, None]).astype(np.float64)
    groups = sets._replace(boxes=means).pick(sets.counts > threshold)
    kept, corners, sizes = np.ones(len(groups.counts), bool), groups.boxes[:, :2], groups.boxes[:, 2:]
    if len(kept):
        near, far = corners - np.rint(sizes * eps), corners + sizes + np.rint(sizes * eps)
        drop_enclosed(groups.boxes, *_grid(corners, near, far), np.hstack([near, far]), groups.counts, kept)
    return groups.pick(kept)


def group_by_overlap(boxes: Boxes, scores: Scores, least: float) -> Grouped:
    """Viola and Jones's merging: overlapping windows form one set, whose box is the mean of their corners."""
    if not len(boxes):
        return ungrouped(boxes, scores)
    sets = _sets(boxes, scores, boxes[:, :2] - boxes[:, 2:], boxes[:, :2] + boxes[:, 2:], False, least)
    return sets._replace(boxes=sets.boxes / sets.counts[:, None])
