"""Non-maximum suppression: merge the overlapping windows that one object fires.

Comparing all pairs of boxes would take quadratic time, so they are indexed in a grid. Each box has a point, such as its
centre, and is compared only with the boxes whose points lie in the cells that it reaches.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel

Boxes = NDArray[np.float64]
Scores = NDArray[np.float64]
Indices = NDArray[np.intp]

# Columns of boxes, and of a grid's reaches.
X, Y, WIDTH, HEIGHT = range(4)
LEFT, TOP, RIGHT, BOTTOM, POINT_X, POINT_Y = range(6)
CELLS_A_BOX = 4
LEAST_WEIGHT = 1e-6
"""So that a group whose scores are all 0 still has a mean."""


class Grid(NamedTuple):
    """Room to index so many boxes, or fewer."""

    reaches: NDArray[np.float64]
    """(boxes, 6): the edges of what each box reaches, and its point. `lay_grid` turns them from pixels into cells."""
    starts: Indices
    """For each cell, row by row, where its boxes begin in `by_cell`. The last item is the number of columns."""
    by_cell: Indices

    @classmethod
    def of(cls, count: int) -> "Grid":
        """An empty one."""
        return cls(np.empty((count, 6)), np.empty(3 * CELLS_A_BOX * count + 4, np.intp), np.empty(count, np.intp))


@inlined
def overlap(boxes: Boxes, a: int, b: int, of_smaller: bool) -> float:
    """The area that two boxes share, over that of their union or else of the smaller."""
    left = max(boxes[a, X], boxes[b, X])
    top = max(boxes[a, Y], boxes[b, Y])
    right = min(boxes[a, X] + boxes[a, WIDTH], boxes[b, X] + boxes[b, WIDTH])
    bottom = min(boxes[a, Y] + boxes[a, HEIGHT], boxes[b, Y] + boxes[b, HEIGHT])
    shared = max(right - left, 0.0) * max(bottom - top, 0.0)
    area_a = boxes[a, WIDTH] * boxes[a, HEIGHT]
    area_b = boxes[b, WIDTH] * boxes[b, HEIGHT]
    return shared / (min(area_a, area_b) if of_smaller else area_a + area_b - shared)


@kernel
def lay_grid(grid: Grid, count: int) -> None:
    """Sort the first `count` boxes into square cells, by counting. Their reaches must be filled in, and finite."""
    reaches, starts = grid.reaches, grid.starts
    left = top = np.inf
    right = bottom = -np.inf
    for box in range(count):
        left, right = min(left, reaches[box, POINT_X]), max(right, reaches[box, POINT_X])
        top, bottom = min(top, reaches[box, POINT_Y]), max(bottom, reaches[box, POINT_Y])
    width, height = max(right - left, 0.0), max(bottom - top, 0.0)
    wanted = CELLS_A_BOX * max(count, 1)
    side = max(math.sqrt(width * height / wanted), width / wanted, height / wanted, 8.0)
    columns, rows = int(width / side) + 1, int(height / side) + 1
    starts[-1] = columns

    for cell in range(columns * rows + 1):
        starts[cell] = 0
    for box in range(count):
        for edge in range(0, 6, 2):
            reaches[box, edge] = min(max((reaches[box, edge] - left) / side, 0.0), columns - 1.0)
            reaches[box, edge + 1] = min(max((reaches[box, edge + 1] - top) / side, 0.0), rows - 1.0)
        starts[int(reaches[box, POINT_Y]) * columns + int(reaches[box, POINT_X])] += 1
    for cell in range(columns * rows):
        starts[cell + 1] += starts[cell]
    for box in range(count):
        cell = int(reaches[box, POINT_Y]) * columns + int(reaches[box, POINT_X])
        starts[cell] -= 1
        grid.by_cell[starts[cell]] = box


@inlined
def reached_rows(grid: Grid, box: int) -> tuple[int, int]:
    """The range of the rows of cells that a box reaches."""
    return int(grid.reaches[box, TOP]), int(grid.reaches[box, BOTTOM]) + 1


@inlined
def reached_in_row(grid: Grid, box: int, row: int) -> tuple[int, int]:
    """The stretch of `by_cell` whose points lie in the cells that a box reaches in that row."""
    first = row * grid.starts[-1]
    start = grid.starts[first + int(grid.reaches[box, LEFT])]
    return start, grid.starts[first + int(grid.reaches[box, RIGHT]) + 1]


@inlined
def lay_grid_of_centres(boxes: Boxes, margin: float, grid: Grid) -> None:
    """Each box reaches the centres that lie in it, or outside it by that share of its size."""
    for box in range(len(boxes)):
        for axis in range(2):
            start, size = boxes[box, X + axis], boxes[box, WIDTH + axis]
            grid.reaches[box, LEFT + axis] = start - margin * size
            grid.reaches[box, RIGHT + axis] = start + size + margin * size
            grid.reaches[box, POINT_X + axis] = start + size / 2
    lay_grid(grid, len(boxes))


@kernel
def suppress_non_maxima(boxes: Boxes, least: float, nested: bool, grid: Grid, suppressors: Indices) -> None:
    """For boxes sorted best first, set each one's suppressor: a better box that overlaps it by more than `least`.

    A local maximum is its own suppressor. Overlap is over the union, and only local maxima suppress. With `nested` it
    is over the smaller box, `least` is a half or more, and the worse of any such pair is suppressed.
    """
    # A box that overlaps this one by more than t is under 1 / t times as wide, which bounds how far its centre is.
    lay_grid_of_centres(boxes, max(0.5 / least - 1, 0.0), grid)
    for box in range(len(boxes)):
        suppressors[box] = box
    for box in range(len(boxes)):
        if suppressors[box] != box and not nested:
            continue
        for row in range(*reached_rows(grid, box)):
            start, stop = reached_in_row(grid, box, row)
            for other in grid.by_cell[start:stop]:
                better, worse = min(box, other), max(box, other)
                # A small box may not reach the centre of a large one around it, so nested pairs count from both sides.
                is_open = (suppressors[worse] == worse) & (nested | (other > box))
                if is_open and overlap(boxes, box, other, nested) > least:
                    suppressors[worse] = better


@kernel
def rank(scores: Scores, order: Indices, spare: Indices) -> None:
    """Sort the indices in `order` from the highest score down, by merging. Equal scores keep their order."""
    count = len(order)
    length = 1
    while length < count:
        for start in range(0, count, 2 * length):
            middle, stop = min(start + length, count), min(start + 2 * length, count)
            first, second = start, middle
            for place in range(start, stop):
                a, b = order[np.uintp(min(first, count - 1))], order[np.uintp(min(second, count - 1))]
                takes_first = (first < middle) & ((second == stop) | (scores[np.uintp(a)] >= scores[np.uintp(b)]))
                spare[np.uintp(place)] = a if takes_first else b
                first += takes_first
                second += not takes_first
        for place in range(count):
            order[place] = spare[place]
        length *= 2


@kernel
def merge_groups(
    boxes: Boxes,
    scores: NDArray[np.float64],
    suppressors: Indices,
    votes: int,
    box_sums: Boxes,
    weights: NDArray[np.float64],
    score_sums: NDArray[np.float64],
    counts: Indices,
) -> None:
    """For boxes sorted best first, add each to its suppressor's row of the last four arrays, which start at 0.

    They receive the boxes weighted by score, those weights, the best `votes` scores, and the number of boxes.
    """
    for box in range(len(boxes)):
        group = suppressors[box]
        weight = scores[box] + LEAST_WEIGHT
        for column in range(4):
            box_sums[group, column] += weight * boxes[box, column]
        weights[group] += weight
        if counts[group] < votes:
            score_sums[group] += scores[box]
        counts[group] += 1
