"""Merge the overlapping windows that one object fires."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel

Boxes = NDArray[np.float64]
Indices = NDArray[np.intp]


@inlined
def overlap(boxes: Boxes, a: int, b: int, of_smaller: bool) -> float:
    width = min(boxes[a, 0] + boxes[a, 2], boxes[b, 0] + boxes[b, 2]) - max(boxes[a, 0], boxes[b, 0])
    height = min(boxes[a, 1] + boxes[a, 3], boxes[b, 1] + boxes[b, 3]) - max(boxes[a, 1], boxes[b, 1])
    shared, area_a, area_b = max(width, 0.0) * max(height, 0.0), boxes[a, 2] * boxes[a, 3], boxes[b, 2] * boxes[b, 3]
    return shared / (min(area_a, area_b) if of_smaller else area_a + area_b - shared)


@inlined
def first_at_least(keys: NDArray[np.int64], key: int) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def lay_grid(points: Boxes, near: Boxes, far: Boxes, cells: NDArray[np.int64], keys: NDArray[np.int64]) -> None:
    """Set the key of each point's cell, and the cells from `near` to `far`. A cell is about the least box's size."""
    for axis in range(2):
        origin, least, most = np.inf, np.inf, 0.0
        for box in range(len(points)):
            origin = min(origin, near[box, axis], points[box, axis])
            least, most = min(least, far[box, axis] - near[box, axis]), max(most, far[box, axis] - near[box, axis])
        cell = max(least, most / 256, 1.0)
        for box in range(len(points)):
            cells[box, axis], cells[box, 2 + axis] = (near[box, axis] - origin) / cell, (far[box, axis] - origin) / cell
            own = int((points[box, axis] - origin) / cell)
            keys[box] = own << 32 | keys[box] if axis else own


@kernel
def suppress_non_maxima(
    boxes: Boxes, cells: NDArray[np.int64], keys: NDArray[np.int64], by_key: Indices, least: float, nested: bool,
    suppressors: Indices,
) -> None:  # fmt: skip
    """For boxes sorted best first, set each one's suppressor: the best box that overlaps it by more than `least`.

    A box looks only at the grid `cells` (left, top, right, bottom) that it covers. `keys` are the sorted cells of
    the boxes' centres, as row << 32 | column. Overlap is over the union, and only suppressors gather boxes; with
    `nested` it is over the smaller box, and the worse of any such pair follows the better.
    """
    for box in range(len(boxes)):
        if suppressors[box] != box and not nested:
            continue
        for row in range(cells[box, 1], cells[box, 3] + 1):
            start = first_at_least(keys, row << 32 | cells[box, 0])
            for position in range(start, first_at_least(keys, (row << 32 | cells[box, 2]) + 1)):
                other = by_key[position]
                better, worse = min(box, other), max(box, other)
                if (
                    suppressors[worse] == worse
                    and (nested or other > box)
                    and overlap(boxes, box, other, nested) > least
                ):
                    suppressors[worse] = better


@kernel
def merge_groups(boxes: Boxes, scores: NDArray[np.float64], suppressors: Indices, votes: int, merged: Boxes) -> None:
    """Add up, in each suppressor's row: the score-weighted box, the weight, the best `votes` scores and the count."""
    for box in range(len(boxes)):
        suppressor, weight = suppressors[box], scores[box] + 1e-6
        for column in range(4):
            merged[suppressor, column] += weight * boxes[box, column]
        merged[suppressor, 4] += weight
        if merged[suppressor, 6] < votes:
            merged[suppressor, 5] += scores[box]
        merged[suppressor, 6] += 1
