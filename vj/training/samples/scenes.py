"""Lay small pictures side by side, so that one scan covers many, and windows can straddle them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.dataset_folder import ZOOM, Dataset
from vj.formats.images import Pixels
from vj.model.boxes import overlaps, shares_inside

NEGATIVE_OVERLAP = 0.25


class Scene(NamedTuple):
    pixels: Pixels
    objects: NDArray[np.float64]
    """(N, 5): a box, and 1 if even windows that lie inside it are no background."""

    def are_background(self, boxes: NDArray[np.float64] | NDArray[np.int32]) -> NDArray[np.bool_]:
        regions = self.objects[self.objects[:, 4] > 0]
        is_apart = overlaps(boxes, self.objects[:, :4]).max(axis=1, initial=0) < NEGATIVE_OVERLAP
        return is_apart & (shares_inside(boxes, regions[:, :4]).max(axis=1, initial=0) < 0.5)


def background_scene(dataset: Dataset, number: int) -> Scene:
    entry = dataset.index.backgrounds[number]
    rows = [(*box, 0) for box in entry.objects] + [(*box, 1) for box in entry.ignored]
    return Scene(dataset.background(number), np.array(rows, float).reshape(-1, 5))


def patch_sheet(patches: Pixels, window: tuple[int, int]) -> Scene:
    """A grid of patches. Any cells left over are black."""
    count, height, width, *planes = patches.shape
    columns = math.ceil(math.sqrt(count))
    cells = np.zeros((-(-count // columns) * columns, height, width, *planes), np.uint8)
    cells[:count] = patches
    pixels = cells.reshape(-1, columns, height, width, *planes).swapaxes(1, 2).reshape(-1, columns * width, *planes)
    boxes, size = np.zeros((count, 5)), np.multiply(window, ZOOM)
    boxes[:, :2] = (np.column_stack(np.divmod(np.arange(count), columns)[::-1]) + 0.5) * (width, height) - size / 2
    boxes[:, 2:4] = size
    return Scene(np.ascontiguousarray(pixels), boxes)


def background_sheet(pictures: list[Pixels], side: int) -> Pixels:
    """Fill a square with rows of the pictures, taken round and round. A row is cut to its first picture's height."""
    sheet, top, taken = np.empty((side, side, *pictures[0].shape[2:]), np.uint8), 0, 0
    while top < side:
        left, height = 0, min(pictures[taken % len(pictures)].shape[0], side - top)
        while left < side:
            piece = pictures[taken % len(pictures)][:height, : side - left]
            if len(piece) < height:
                piece = np.pad(piece, [(0, height - len(piece))] + [(0, 0)] * (piece.ndim - 1), "symmetric")
            sheet[top : top + height, left : left + piece.shape[1]] = piece
            left, taken = left + piece.shape[1], taken + 1
        top += height
    return sheet
