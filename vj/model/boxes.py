"""Geometry of x, y, width, height boxes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def _areas(first: NDArray[np.number], second: NDArray[np.number]) -> tuple[NDArray[np.float64], ...]:
    """For m and n boxes, the areas that they share, (m, n), and their own, (m, 1) and (1, n)."""
    a = first[:, None].astype(np.float64)
    b = second[None].astype(np.float64)
    corners_a, sizes_a = a[..., :2], a[..., 2:]
    corners_b, sizes_b = b[..., :2], b[..., 2:]
    near = np.maximum(corners_a, corners_b)
    far = np.minimum(corners_a + sizes_a, corners_b + sizes_b)
    return _area((far - near).clip(min=0)), _area(sizes_a), _area(sizes_b)


def _area(sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    return sizes[..., 0] * sizes[..., 1]


def overlaps(first: NDArray[np.number], second: NDArray[np.number]) -> NDArray[np.float64]:
    """Intersection over union of every box of `first` with every box of `second`."""
    shared, first_areas, second_areas = _areas(first, second)
    return shared / np.maximum(first_areas + second_areas - shared, 1e-12)


def shares_inside(first: NDArray[np.number], second: NDArray[np.number]) -> NDArray[np.float64]:
    """How much of every box of `first` lies in every box of `second`."""
    shared, first_areas, _ = _areas(first, second)
    return shared / np.maximum(first_areas, 1e-12)


def around(box: Sequence[float], margin: float) -> tuple[slice, slice]:
    """The rows and columns of a box, with that share of its size on each side."""
    x, y, width, height = box[:4]
    return _widened(y, height, margin), _widened(x, width, margin)


def _widened(start: float, size: float, margin: float) -> slice:
    first = round(start - margin * size)
    stop = round(start + (1 + margin) * size)
    return slice(max(first, 0), max(stop, 0))


def clipped(boxes: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.int32]:
    """In whole pixels, and cut to a picture of that height and width. One outside it gets a side of 0 or less."""
    whole = np.rint(boxes)
    corners = whole[:, :2]
    far = np.minimum(corners + whole[:, 2:], shape[1::-1])
    near = np.maximum(corners, 0)
    return np.concatenate([near, far - near], axis=1).astype(np.int32)


def resized(boxes: NDArray[np.float64], factors: Sequence[float]) -> NDArray[np.float64]:
    """With width and height multiplied, about the same centres."""
    sizes = boxes[:, 2:] * factors
    return np.concatenate([boxes[:, :2] + (boxes[:, 2:] - sizes) / 2, sizes], axis=1)
