"""The pictures that levels are resampled from, and the batches of work that a scan plan cuts them into."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels
from vj.kernels import resample
from vj.kernels.program import place
from vj.kernels.resample import BAND, SLACK

TILE_ROWS = 64
_BAND_PIXELS = 1 << 19
_BATCH_PIXELS = 1 << 18

Octave = tuple[int, int, int]
"""Start in the flat array, width and height."""


class Level(NamedTuple):
    """One scale: the part at (left, top) of an octave shrunk by the ratios. It may reach past the octave's edge."""

    octave: Octave
    ratio_x: float
    ratio_y: float
    left: int
    top: int
    width: int
    rows: int
    """Of windows."""
    scale: float
    """Image pixels to one pixel of the level."""


class Batch(NamedTuple):
    """One kernel call's work."""

    bands: NDArray[np.void]
    step: float
    scratch_size: int
    most_pixels: int
    """Of any band, leaving out the window's height."""
    widest: int
    feature_scale: float = 1.0
    """Of the detector, in the plan that scales it and not the image."""
    skips: bool = False
    """Whether a window that fails the first stage hides the next, as in OpenCV."""


class Plan(NamedTuple):
    octaves: list[Octave]
    batches: list[Batch]


def row_count(height: int, window_height: int, step: float) -> int:
    last = int((height - window_height) / step) + 1
    return last + 1 if place(last, step) + window_height <= height else last


def octaves_of(shape: tuple[int, ...], count: int) -> list[Octave]:
    octaves = [(0, shape[1], shape[0])]
    while len(octaves) < count and min(octaves[-1][1:]) >= 2:
        start, width, height = octaves[-1]
        octaves.append((start + width * height + SLACK, width // 2, height // 2))
    return octaves


def stack_octaves(image: Pixels, octaves: list[Octave]) -> Pixels:
    """The image and its halvings in one flat array. With colour, that is three equal parts."""
    start, width, height = octaves[-1]
    planes = np.atleast_3d(image)
    pictures = np.empty((planes.shape[2], start + width * height + SLACK), np.uint8)
    for number, own in enumerate(pictures):
        own[: math.prod(image.shape[:2])].reshape(image.shape[:2])[:] = planes[..., number]
        resample.halve(own, np.array(octaves, np.int64))
    return pictures.ravel()


def batches_of(levels: Iterable[Level], step: float) -> list[Batch]:
    """Large levels are cut into bands and small ones share a batch, so that batches are about equal work."""
    batches: list[list[tuple[Any, ...]]] = []
    pixels = _BATCH_PIXELS
    for level in levels:
        length = TILE_ROWS * max(int(_BAND_PIXELS / (level.width * step * TILE_ROWS)), 1)
        for first in range(0, level.rows, length):
            if pixels >= _BATCH_PIXELS:
                batches.append([])
                pixels = 0
            rows = min(length, level.rows - first)
            part = level.left, level.top, level.width, first, rows
            batches[-1].append((*level.octave, *part, level.ratio_x, level.ratio_y, level.scale))
            pixels += level.width * place(rows, step)
    return [
        Batch(
            np.array(bands, BAND),
            step,
            max(resample.scratch_size(band[1], band[5]) for band in bands),
            max(band[5] * (place(band[7], step) + 1) for band in bands),
            max(band[5] for band in bands),
        )
        for bands in batches
    ]


def boxes_of(batch: Batch, hits: NDArray[np.void], window: tuple[int, int]) -> NDArray[np.float64]:
    """Where hits lie in the image."""
    boxes = np.empty((len(hits), 4))
    boxes[:, 0], boxes[:, 1] = hits["x"], hits["y"]
    boxes[:, 2:] = window
    return boxes * batch.bands["scale"][hits["band"], None]


def windows_of(
    pictures: Pixels, batch: Batch, hits: NDArray[np.void], window: tuple[int, int], colour: bool = False
) -> Pixels:
    """The very pixels that the scanner saw at each hit."""
    size, hits = len(hits) * window[0] * window[1], np.ascontiguousarray(hits)
    out, scratch = np.empty((3 if colour else 1, size + SLACK), np.uint8), np.empty(batch.scratch_size, np.int32)
    for number, own in enumerate(out):
        resample.cut_windows(pictures, number * len(pictures) // 3, batch.bands, hits, *window, scratch, own)
    planes = out[:, :size].reshape(len(out), -1, window[1], window[0])
    return np.stack(list(planes), axis=3) if colour else planes[0]
