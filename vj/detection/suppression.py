"""From the windows that passed to one box an object: our way, OpenCV's and the paper's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.components import connect, drop_enclosed, drop_overshadowed
from vj.kernels.grouping import Boxes, Grid, Indices, Scores, lay_grid, merge_groups, suppress_non_maxima

SAME_OBJECT = 0.35
"""Intersection over union above which a window joins a better one."""
NESTED = 0.65
"""The share of the smaller of two objects inside the other above which the weaker is dropped."""
VOTES = 8
"""How many of a group's best windows add up to its score."""
OPENCV_EPS = 0.2


class Grouped(NamedTuple):
    """One row for each object. Boxes are x, y, width and height."""

    boxes: Boxes
    scores: Scores
    counts: Indices
    """Of the windows behind each box."""

    def pick(self, chosen: NDArray[np.bool_] | Indices) -> "Grouped":
        """The rows that a mask or a list of indices chooses."""
        return Grouped(self.boxes[chosen], self.scores[chosen], self.counts[chosen])


def ungrouped(boxes: Boxes, scores: Scores) -> Grouped:
    """Every window as a group of one."""
    return Grouped(boxes, scores, np.ones(len(boxes), np.intp))


def _grid(points: Boxes, near: Boxes, far: Boxes) -> Grid:
    """For boxes that look for `points` from their `near` to their `far` corner."""
    grid = Grid.of(len(points))
    np.concatenate([near, far, points], axis=1, out=grid.reaches)
    lay_grid(grid, len(points))
    return grid


def _corners_and_sizes(boxes: Boxes) -> tuple[Boxes, Boxes]:
    return boxes[:, :2], boxes[:, 2:]


def suppressors_of(boxes: Boxes, least: float, nested: bool = False) -> Indices:
    """Non-maximum suppression. For boxes sorted best first, the better box that suppresses each, or else itself.

    That takes an overlap of more than `least`: of their union, or with `nested` of the smaller box.
    """
    suppressors = np.arange(len(boxes))
    if len(boxes) > 1:
        suppress_non_maxima(np.ascontiguousarray(boxes, np.float64), least, nested, Grid.of(len(boxes)), suppressors)
    return suppressors


def group_by_score(boxes: Boxes, scores: Scores) -> Grouped:
    """The best window gathers those that overlap it, and so on; then the weaker of two nested groups is dropped.

    A group's box is its windows' mean by score, and its score the sum of the best VOTES. Scores must not be negative.
    """
    if not len(boxes):
        return ungrouped(boxes, scores)
    order = (-scores).argsort(kind="stable")
    boxes = boxes[order]
    scores = scores[order]
    box_sums = np.zeros((len(boxes), 4))
    weights = np.zeros(len(boxes))
    score_sums = np.zeros(len(boxes))
    counts = np.zeros(len(boxes), np.intp)
    merge_groups(boxes, scores, suppressors_of(boxes, SAME_OBJECT), VOTES, box_sums, weights, score_sums, counts)

    maxima = counts.nonzero()[0]
    maxima = maxima[(-score_sums[maxima]).argsort(kind="stable")]
    groups = Grouped(box_sums[maxima] / weights[maxima, None], score_sums[maxima], counts[maxima])
    is_kept = suppressors_of(groups.boxes, NESTED, nested=True) == np.arange(len(maxima))
    return groups.pick(is_kept)


def _connected_sets(boxes: Boxes, scores: Scores, *, reach: Boxes, by_edges: bool, limit: float) -> Grouped:
    """Each connected set's summed box, best score and count, in the order of their first members.

    A box is compared with those whose top left corners lie within its `reach` of its own.
    """
    corners, _ = _corners_and_sizes(boxes)
    parents = np.arange(len(boxes))
    connect(boxes, _grid(corners, corners - reach, corners + reach), by_edges, limit, parents)
    _, labels, counts = np.unique(parents, return_inverse=True, return_counts=True)
    best_scores = np.full(len(counts), -np.inf)
    np.maximum.at(best_scores, labels, scores)
    return Grouped(np.column_stack([np.bincount(labels, column) for column in boxes.T]), best_scores, counts)


def group_like_opencv(boxes: Boxes, scores: Scores, threshold: int, eps: float = OPENCV_EPS) -> Grouped:
    """cv2.groupRectangles, to the last rounding, for sets of more than `threshold` boxes, with their best scores."""
    if not len(boxes):
        return ungrouped(boxes, scores)
    _, sizes = _corners_and_sizes(boxes)
    reach = np.maximum(eps * sizes.mean(axis=1, keepdims=True), 0) + 1e-6
    sets = _connected_sets(boxes, scores, reach=reach, by_edges=True, limit=eps)
    # OpenCV multiplies by a float32 reciprocal, which can round otherwise than a division.
    shares = np.float32(1) / sets.counts.astype(np.float32)
    means = np.rint(sets.boxes.astype(np.float32) * shares[:, None]).astype(np.float64)
    return _without_enclosed(sets._replace(boxes=means).pick(sets.counts > threshold), eps)


def _without_enclosed(groups: Grouped, eps: float) -> Grouped:
    kept = np.ones(len(groups.counts), bool)
    if len(kept):
        corners, sizes = _corners_and_sizes(groups.boxes)
        margins = np.rint(sizes * eps)
        near = corners - margins
        far = corners + sizes + margins
        drop_enclosed(groups.boxes, _grid(corners, near, far), np.hstack([near, far]), groups.counts, kept)
    return groups.pick(kept)


def group_by_overlap(boxes: Boxes, scores: Scores, least: float) -> Grouped:
    """Viola and Jones's merging: overlapping windows form one set, whose box is the mean of their corners."""
    if not len(boxes):
        return ungrouped(boxes, scores)
    _, sizes = _corners_and_sizes(boxes)
    sets = _connected_sets(boxes, scores, reach=sizes, by_edges=False, limit=least)
    return sets._replace(boxes=sets.boxes / sets.counts[:, None])


def without_overshadowed(groups: Grouped, least: float) -> Grouped:
    """Drop a group that overlaps one twice as strong, as a chin does its face (Rowley, Baluja and Kanade 1998).

    They must share more than `least` of the smaller box. Scores must not be negative.
    """
    kept = np.ones(len(groups.scores), bool)
    if len(kept):
        corners, sizes = _corners_and_sizes(groups.boxes)
        drop_overshadowed(groups.boxes, _grid(corners, corners - sizes, corners + sizes), groups.scores, least, kept)
    return groups.pick(kept)
