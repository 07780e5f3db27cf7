"""Non-maximum suppression: merge the overlapping windows that one object fires.

Comparing all pairs of boxes would take quadratic time, so they are indexed in a grid. Each box has a point, such as its
centre, and is compared only with the boxes whose points lie in the cells that it reaches:

    cells    (boxes, 4): the LEFT, TOP, RIGHT and BOTTOM cell that each box reaches
    keys     (boxes,): the cells of the points, as row << 32 | column, sorted; a row of cells is then one stretch
    by_key   (boxes,): the box behind each key
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel

Boxes = NDArray[np.float64]
Cells = NDArray[np.int64]
Indices = NDArray[np.intp]

# Columns of boxes, and of cells or corners.
X, Y, WIDTH, HEIGHT = range(4)
LEFT, TOP, RIGHT, BOTTOM = range(4)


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


@inlined
def _first_at_least(keys: NDArray[np.int64], key: int) -> int:
    """Where `key` belongs among sorted keys, by bisection."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def reached_in_row(cells: Cells, keys: Cells, box: int, row: int) -> tuple[int, int]:
    """The stretch of `keys` whose points lie in the cells that a box reaches in that row."""
    start = _first_at_least(keys, row << 32 | cells[box, LEFT])
    stop = _first_at_least(keys, (row << 32 | cells[box, RIGHT]) + 1)
    return start, stop


@kernel
def lay_grid(points: Boxes, near: Boxes, far: Boxes, cells: Cells, keys: Cells) -> None:
    """Fill the unsorted `keys` from `points`, and `cells` from the corners `near` and `far`, all (boxes, 2)."""
    for axis in range(2):
        origin = np.inf
        least = np.inf
        most = 0.0
        for box in range(len(points)):
            origin = min(origin, near[box, axis], points[box, axis])
            reach = far[box, axis] - near[box, axis]
            least = min(least, reach)
            most = max(most, reach)
        # A cell is the least box's size, unless the largest would then have too many rows to look through.
        cell_size = max(least, most / 256, 1.0)
        for box in range(len(points)):
            cells[box, LEFT + axis] = (near[box, axis] - origin) / cell_size
            cells[box, RIGHT + axis] = (far[box, axis] - origin) / cell_size
            cell = int((points[box, axis] - origin) / cell_size)
            keys[box] = cell << 32 | keys[box] if axis == Y else cell


@kernel
def suppress_non_maxima(
    boxes: Boxes,
    cells: Cells,
    keys: Cells,
    by_key: Indices,
    least: float,
    nested: bool,
    suppressors: Indices,
) -> None:
    """For boxes sorted best first, set each one's suppressor: a better box that overlaps it by more than `least`.

    Every box starts as its own suppressor, and a local maximum stays so. Overlap is over the union, and only local
    maxima suppress. With `nested` it is over the smaller box, and the worse of any such pair is suppressed.
    """
    for box in range(len(boxes)):
        if suppressors[box] != box and not nested:
            continue
        for row in range(cells[box, TOP], cells[box, BOTTOM] + 1):
            start, stop = reached_in_row(cells, keys, box, row)
            for position in range(start, stop):
                other = by_key[position]
                better, worse = min(box, other), max(box, other)
                # A small box may not reach the centre of a large one around it, so nested pairs count from both sides.
                is_open = suppressors[worse] == worse and (nested or other > box)
                if is_open and overlap(boxes, box, other, nested) > least:
                    suppressors[worse] = better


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
        weight = scores[box] + 1e-6  # So that a group whose scores are all 0 still has a mean.
        for column in range(4):
            box_sums[group, column] += weight * boxes[box, column]
        weights[group] += weight
        if counts[group] < votes:
            score_sums[group] += scores[box]
        counts[group] += 1
