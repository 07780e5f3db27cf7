"""Bilinear resampling in 8-bit fixed point, equal to OpenCV's INTER_LINEAR_EXACT on every processor."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, load, load_every, store
from vj.kernels.pairs import dot_pairs, gather_pairs, load_pairs, pick_pairs

SLACK = 4 * LANES
"""Spare items after the source, the output and each part of the scratch array, which whole vectors may touch."""

_SIGNS = -0x7FFF_8000
"""The top bit of both halves. Flipping it takes 32,768 off each, so that they multiply as signed numbers."""
_RESTORE_AND_ROUND = 32768 * 256 + 32768
"""What that took off a sum whose weights add up to 256, and half of the final divisor."""

_FIRST_FOUR_BYTES = 0x03020100
_ONE_HALF_ON = 0x02020202
"""An order for `pick_pairs` names four bytes. This moves all four on by one 16-bit half."""

# Columns of an array of octaves.
_START, _WIDTH, _HEIGHT = range(3)

BAND = np.dtype(
    [
        ("source", np.int64),  # Where the picture that the level is made from starts, in a flat array.
        ("source_width", np.int64),
        ("source_height", np.int64),
        ("left", np.int64),  # Windows cover `width` pixels of the level from (left, top) on, which may lie outside it.
        ("top", np.int64),
        ("width", np.int64),
        ("first_row", np.int64),  # Of windows.
        ("rows", np.int64),
        ("ratio_x", np.float64),  # Pixels of the source to one of the level.
        ("ratio_y", np.float64),
        ("scale", np.float64),  # Pixels of the image to one of the level.
    ]
)
"""Some rows of windows on one level."""


def scratch_size(source_width: int, width: int) -> int:
    """The items of scratch that `resample` needs."""
    return source_width // 2 + 3 * width + 4 * SLACK


@inlined
def _tap(index: int, ratio: float, length: int) -> tuple[int, int]:
    """The first of the two source pixels behind an output pixel, and the second's weight out of 256."""
    place = min(max(ratio * (index + 0.5) - 0.5, 0.0), length - 1.0)
    first = int(place)
    return first, int(np.rint(256 * (place - first)))


@kernel
def resample(
    pictures: NDArray[np.uint8],
    plane: int,
    band: np.void,
    left: int,
    top: int,
    width: int,
    height: int,
    scratch: NDArray[np.int32],
    out: NDArray[np.uint8],
    at: int,
) -> None:
    """Write `width` x `height` pixels from (left, top) of a band's level to out[at:]. The edge repeats outward.

    `plane` is where the pictures' grey, or one of their colours, starts. For each output row, two source rows are
    blended into 16-bit halves at the start of `scratch`. Each output pixel then blends two adjacent halves.
    """
    source = plane + band["source"]
    source_width, source_height = band["source_width"], band["source_height"]

    # The rest of the scratch holds, for each output column: its first half, its two weights, and its byte order.
    starts = source_width // 2 + SLACK
    weights = starts + width + SLACK
    orders = weights + width + SLACK
    first_column, _ = _tap(left, band["ratio_x"], source_width)
    for x in range(width + LANES):
        column, weight = _tap(left + min(x, width - 1), band["ratio_x"], source_width)
        scratch[starts + x] = column - first_column
        scratch[weights + x] = (weight << 16) | (256 - weight)
        past_first_of_four = scratch[starts + x] - scratch[starts + (x & ~3)]
        scratch[orders + x] = _FIRST_FOUR_BYTES + _ONE_HALF_ON * past_first_of_four
    source_columns = scratch[starts + width - 1] + 2
    pairs_are_close = band["ratio_x"] <= 2

    for y in range(height):
        row, weight = _tap(top + y, band["ratio_y"], source_height)
        upper = source + row * source_width + first_column
        lower = upper + source_width if row + 1 < source_height else upper
        for x in range(0, source_columns, 2 * LANES):
            above = load_pairs(pictures, upper + x)
            below = load_pairs(pictures, lower + x)
            # Each half's result fits in 16 bits, so 32-bit arithmetic blends both at once.
            blended = (above << 8) + (below - above) * weight
            store(scratch, x >> 1, blended ^ _SIGNS)
        for x in range(0, width, LANES):
            if pairs_are_close:
                pairs = pick_pairs(scratch, starts + x, load(scratch, orders + x))
            else:
                pairs = gather_pairs(scratch, starts + x)
            total = dot_pairs(pairs, load(scratch, weights + x))
            store(out, at + y * width + x, (total + _RESTORE_AND_ROUND) >> 16)


@kernel
def halve(planes: NDArray[np.uint8], octaves: NDArray[np.int64]) -> None:
    """In each of the `planes`, fill each octave (start, width, height) after the first from the one before."""
    for plane in range(len(planes)):
        _halve(planes[plane], octaves)


@inlined
def _halve(pictures: NDArray[np.uint8], octaves: NDArray[np.int64]) -> None:
    """By rounded means of 2x2 pixels."""
    for octave in range(1, len(octaves)):
        source = octaves[octave - 1, _START]
        source_width = octaves[octave - 1, _WIDTH]
        target = octaves[octave, _START]
        width = octaves[octave, _WIDTH]
        for y in range(octaves[octave, _HEIGHT]):
            for x in range(0, width, LANES):
                upper = source + 2 * (y * source_width + x)
                lower = upper + source_width
                total = load_every(pictures, upper, 2) + load_every(pictures, upper + 1, 2)
                total += load_every(pictures, lower, 2) + load_every(pictures, lower + 1, 2)
                store(pictures, target + y * width + x, (total + 2) >> 2)


@kernel
def cut_windows(
    pictures: NDArray[np.uint8],
    plane: int,
    bands: NDArray[np.void],
    hits: NDArray[np.void],
    width: int,
    height: int,
    scratch: NDArray[np.int32],
    out: NDArray[np.uint8],
) -> None:
    """Write the pixels of each hit to `out`, one window after another."""
    for number in range(len(hits)):
        hit = hits[number]
        at = number * width * height
        resample(pictures, plane, bands[hit["band"]], hit["x"], hit["y"], width, height, scratch, out, at)
