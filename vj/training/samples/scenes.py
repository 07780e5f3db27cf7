"""Pictures to scan, with the boxes of their objects. Small ones are laid side by side, so that one scan covers many."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.dataset_folder import ZOOM, Dataset
from vj.formats.images import Pixels
from vj.model.boxes import overlaps, shares_inside
from vj.training.by_class import Array

NEGATIVE_OVERLAP = 0.25
_SHARE_INSIDE_IGNORED = 0.5


class Scene(NamedTuple):
    """A picture, and the places in it that are not background."""

    pixels: Pixels
    boxes: Array
    """(N, 4): x, y, width and height."""
    is_ignored: NDArray[np.bool_]
    """(N,): the box marks a region, such as a crowd, in which even a small window may be an object."""

    def are_background(self, windows: Array | NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which of these (M, 4) boxes may serve as negatives, or count as false positives."""
        overlap = overlaps(windows, self.boxes).max(axis=1, initial=0)
        share_inside = shares_inside(windows, self.boxes[self.is_ignored]).max(axis=1, initial=0)
        return (overlap < NEGATIVE_OVERLAP) & (share_inside < _SHARE_INSIDE_IGNORED)


def background_scene(dataset: Dataset, number: int) -> Scene:
    """One of the data set's backgrounds."""
    entry = dataset.index.backgrounds[number]
    boxes = np.array([*entry.objects, *entry.ignored], float).reshape(-1, 4)
    is_ignored = np.arange(len(boxes)) >= len(entry.objects)
    return Scene(dataset.background(number), boxes, is_ignored)


def patch_sheet(patches: Pixels, window: tuple[int, int]) -> Scene:
    """A grid of positives' patches. Any cells left over are black."""
    count, height, width, *planes = patches.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    cells = np.zeros((rows * columns, height, width, *planes), np.uint8)
    cells[:count] = patches
    grid = cells.reshape(rows, columns, height, width, *planes).swapaxes(1, 2)
    pixels = np.ascontiguousarray(grid.reshape(rows * height, columns * width, *planes))

    row, column = np.divmod(np.arange(count), columns)
    centres = (np.column_stack([column, row]) + 0.5) * (width, height)
    sizes = np.tile(np.multiply(window, ZOOM), (count, 1))
    return Scene(pixels, np.hstack([centres - sizes / 2, sizes]), is_ignored=np.zeros(count, bool))


def background_sheet(pictures: list[Pixels], side: int) -> Pixels:
    """Fill a square with rows of the pictures, taken round and round. A row is cut to its first picture's height."""
    planes = pictures[0].shape[2:]
    sheet = np.empty((side, side, *planes), np.uint8)
    taken = 0
    top = 0
    while top < side:
        height = min(len(pictures[taken % len(pictures)]), side - top)
        left = 0
        while left < side:
            piece = pictures[taken % len(pictures)][:height, : side - left]
            if len(piece) < height:
                padding = [(0, height - len(piece))] + [(0, 0)] * (piece.ndim - 1)
                piece = np.pad(piece, padding, "symmetric")
            width = piece.shape[1]
            sheet[top : top + height, left : left + width] = piece
            left += width
            taken += 1
        top += height
    return sheet
