"""The pictures that levels are resampled from, and the batches of work that a scan plan cuts them into.

An octave is the image halved some number of times. Bilinear resampling skips pixels when it shrinks by more than
two, so a plan can take each level from the octave just above it.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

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


class Work(NamedTuple):
    """All that a plan scans in an image of one shape."""

    octaves: list[Octave]
    batches: list[Batch]


def row_count(height: int, window_height: int, step: float) -> int:
    """How many rows of windows fit in a level."""
    last = int((height - window_height) / step) + 1
    return last + 1 if place(last, step) + window_height <= height else last


class _Band(NamedTuple):
    """The fields of BAND, in its order."""

    source: int
    source_width: int
    source_height: int
    left: int
    top: int
    width: int
    first_row: int
    rows: int
    ratio_x: float
    ratio_y: float
    scale: float


def octaves_of(shape: tuple[int, ...], count: int) -> list[Octave]:
    """Up to `count` octaves of an image of that shape, the image itself first."""
    start = 0
    height, width = shape[:2]
    octaves = [(start, width, height)]
    while len(octaves) < count and min(width, height) >= 2:
        start += width * height + SLACK
        width, height = width // 2, height // 2
        octaves.append((start, width, height))
    return octaves


def stack_octaves(image: Pixels, octaves: list[Octave]) -> Pixels:
    """The image and its halvings in one flat array. With colour, that is three equal parts."""
    planes = np.atleast_3d(image)
    pictures = room_for_octaves(planes.shape[2], octaves)
    shape = image.shape[:2]
    for number, part in enumerate(pictures):
        part[: math.prod(shape)].reshape(shape)[:] = planes[..., number]
    return with_halvings(pictures, octaves)


def room_for_octaves(planes: int, octaves: list[Octave]) -> Pixels:
    """A row for each plane."""
    last_start, last_width, last_height = octaves[-1]
    return np.empty((planes, last_start + last_width * last_height + SLACK), np.uint8)


def with_halvings(pictures: Pixels, octaves: list[Octave]) -> Pixels:
    """Fill that room from its first octaves, and flatten it."""
    resample.halve(pictures, np.array(octaves, np.int64))
    return pictures.ravel()


def batches_of(levels: Iterable[Level], step: float) -> list[Batch]:
    """Large levels are cut into bands and small ones share a batch, so that batches are about equal work."""
    batches: list[list[_Band]] = []
    pixels = 0
    for level in levels:
        for band in _bands_of(level, step):
            if not batches or pixels >= _BATCH_PIXELS:
                batches.append([])
                pixels = 0
            batches[-1].append(band)
            pixels += band.width * place(band.rows, step)
    return [
        Batch(
            bands=np.array(bands, BAND),
            step=step,
            scratch_size=max(resample.scratch_size(band.source_width, band.width) for band in bands),
            most_pixels=max(band.width * (place(band.rows, step) + 1) for band in bands),
            widest=max(band.width for band in bands),
        )
        for bands in batches
    ]


def _bands_of(level: Level, step: float) -> list[_Band]:
    """Bands of about _BAND_PIXELS, in whole rows of tiles."""
    source, source_width, source_height = level.octave
    rows_per_band = TILE_ROWS * max(int(_BAND_PIXELS / (level.width * step * TILE_ROWS)), 1)
    return [
        _Band(
            source=source,
            source_width=source_width,
            source_height=source_height,
            left=level.left,
            top=level.top,
            width=level.width,
            first_row=first_row,
            rows=min(rows_per_band, level.rows - first_row),
            ratio_x=level.ratio_x,
            ratio_y=level.ratio_y,
            scale=level.scale,
        )
        for first_row in range(0, level.rows, rows_per_band)
    ]


def boxes_of(batch: Batch, hits: NDArray[np.void], window: tuple[int, int]) -> NDArray[np.float64]:
    """Where hits lie in the image, as rows of x, y, width and height."""
    on_level = np.empty((len(hits), 4))
    on_level[:, 0] = hits["x"]
    on_level[:, 1] = hits["y"]
    on_level[:, 2:] = window
    scales = batch.bands["scale"][hits["band"]]
    return on_level * scales[:, None]


def windows_of(
    pictures: Pixels, batch: Batch, hits: NDArray[np.void], window: tuple[int, int], colour: bool = False
) -> Pixels:
    """The very pixels that the scanner saw at each hit: (hits, height, width), and a last axis of 3 for colour."""
    width, height = window
    hits = np.ascontiguousarray(hits)
    size = len(hits) * width * height
    out = np.empty((3 if colour else 1, size + SLACK), np.uint8)
    scratch = np.empty(batch.scratch_size, np.int32)
    for number, part in enumerate(out):
        resample.cut_windows(pictures, number * len(pictures) // 3, batch.bands, hits, width, height, scratch, part)
    planes = out[:, :size].reshape(len(out), -1, height, width)
    return np.stack(list(planes), axis=3) if colour else planes[0]
