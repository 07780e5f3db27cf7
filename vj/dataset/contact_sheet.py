"""Many small windows in one picture, to look at."""

import math

import cv2
import numpy as np

from vj.formats.images import Pixels, as_bgr

_WIDTH = 1200
_MOST = 240
_GAP = 2


def enlarged(pixels: Pixels, zoom: float) -> Pixels:
    """With sharp-edged pixels."""
    size = max(round(pixels.shape[1] * zoom), 1), max(round(pixels.shape[0] * zoom), 1)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)


def tiled(cells: list[Pixels]) -> Pixels:
    """Pictures of one size in rows, on white."""
    cell_height, cell_width, *planes = cells[0].shape
    height = cell_height + _GAP
    width = cell_width + _GAP
    columns = min(max(_WIDTH // width, 1), len(cells))
    rows = math.ceil(len(cells) / columns)
    sheet = np.full((rows * height + _GAP, columns * width + _GAP, *planes), 255, np.uint8)
    for number, cell in enumerate(cells):
        row, column = divmod(number, columns)
        sheet[row * height + _GAP :, column * width + _GAP :][:cell_height, :cell_width] = cell
    return sheet


def contact_sheet(windows: Pixels, zoom: float = 2.0) -> Pixels:
    """Their mean first, then an even choice of them."""
    chosen = windows[np.unique(np.linspace(0, len(windows) - 1, _MOST - 1).astype(int))]
    cells = windows.mean(axis=0).round().astype(np.uint8), *chosen
    return tiled([enlarged(as_bgr(window), zoom) for window in cells])
