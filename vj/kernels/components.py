"""Connected sets of boxes, for OpenCV's grouping and the paper's merging. `grouping` explains their grid."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.grouping import (
    BOTTOM,
    HEIGHT,
    LEFT,
    RIGHT,
    TOP,
    WIDTH,
    Boxes,
    Grid,
    Indices,
    X,
    Y,
    overlap,
    reached_in_row,
    reached_rows,
)
from vj.kernels.jit import inlined, kernel


@inlined
def _root(parents: Indices, box: int) -> int:
    """Union-find's search, which halves the path as it goes."""
    while parents[box] != box:
        parents[box] = parents[parents[box]]
        box = parents[box]
    return box


@inlined
def _edges_agree(boxes: Boxes, a: int, b: int, eps: float) -> bool:
    """OpenCV's test: no edge is further from its counterpart than `eps` of the smaller box's size."""
    delta = eps * (min(boxes[a, WIDTH], boxes[b, WIDTH]) + min(boxes[a, HEIGHT], boxes[b, HEIGHT])) * 0.5
    left_gap = boxes[a, X] - boxes[b, X]
    top_gap = boxes[a, Y] - boxes[b, Y]
    right_gap = left_gap + boxes[a, WIDTH] - boxes[b, WIDTH]
    bottom_gap = top_gap + boxes[a, HEIGHT] - boxes[b, HEIGHT]
    return max(abs(left_gap), abs(top_gap), abs(right_gap), abs(bottom_gap)) <= delta


@kernel
def connect(boxes: Boxes, grid: Grid, by_edges: bool, limit: float, parents: Indices) -> None:
    """Set each box's parent, which starts as the box itself, to the first box of its set.

    Boxes are linked if they overlap by more than `limit`; with `by_edges`, if their edges agree within it.
    """
    for box in range(len(boxes)):
        for row in range(*reached_rows(grid, box)):
            start, stop = reached_in_row(grid, box, row)
            for other in grid.by_cell[start:stop]:
                if parents[other] == parents[box]:
                    continue
                if _edges_agree(boxes, box, other, limit) if by_edges else overlap(boxes, box, other, False) > limit:
                    first, second = _root(parents, box), _root(parents, other)
                    parents[max(first, second)] = min(first, second)
    # Parents come before their children, so one pass in order reaches the roots.
    for box in range(len(boxes)):
        parents[box] = parents[parents[box]]


@kernel
def drop_enclosed(boxes: Boxes, grid: Grid, grown: Boxes, counts: Indices, kept: NDArray[np.bool_]) -> None:
    """OpenCV's last step: a box is not `kept` if it lies in another's `grown` corners and has too few windows."""
    for outer in range(len(boxes)):
        for row in range(*reached_rows(grid, outer)):
            start, stop = reached_in_row(grid, outer, row)
            for inner in grid.by_cell[start:stop]:
                left, top = boxes[inner, X], boxes[inner, Y]
                right, bottom = left + boxes[inner, WIDTH], top + boxes[inner, HEIGHT]
                starts_inside = left >= grown[outer, LEFT] and top >= grown[outer, TOP]
                ends_inside = right <= grown[outer, RIGHT] and bottom <= grown[outer, BOTTOM]
                is_weaker = counts[outer] > max(3, counts[inner]) or counts[inner] < 3
                if inner != outer and starts_inside and ends_inside and is_weaker:
                    kept[inner] = False


@kernel
def drop_overshadowed(boxes: Boxes, grid: Grid, scores: Boxes, least: float, kept: NDArray[np.bool_]) -> None:
    """Of two boxes that share more than `least` of the smaller, one with under half the other's score is not `kept`."""
    for box in range(len(boxes)):
        for row in range(*reached_rows(grid, box)):
            start, stop = reached_in_row(grid, box, row)
            for other in grid.by_cell[start:stop]:
                weaker, stronger = (box, other) if scores[box] < scores[other] else (other, box)
                if 2 * scores[weaker] < scores[stronger] and overlap(boxes, box, other, True) > least:
                    kept[weaker] = False
