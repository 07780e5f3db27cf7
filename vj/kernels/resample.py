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

BAND = np.dtype(
    [
        (name, np.int64)
        for name in ("source", "source_width", "source_height", "left", "top", "width", "first_row", "rows")
    ]
    + [(name, np.float64) for name in ("ratio_x", "ratio_y", "scale")]
)
"""Some rows of windows on one level.

The level is the picture that starts at `source` in a flat array, shrunk by the ratios. Windows cover `width` of its
pixels from (left, top) on, which may lie outside it. `scale` is image pixels to a pixel of the level.
"""


def scratch_size(source_width: int, width: int) -> int:
    return source_width // 2 + 3 * width + 4 * SLACK


@inlined
def _tap(index: int, ratio: float, length: int) -> tuple[int, int]:
    """The first of the two source pixels behind an output pixel, and the second's weight out of 256."""
    place = min(max(ratio * (index + 0.5) - 0.5, 0.0), length - 1.0)
    first = int(place)
    return first, int(np.rint(256 * (place - first)))


@kernel
def resample(
    pictures: NDArray[np.uint8], plane: int, band: np.void, left: int, top: int, width: int, height: int,
    scratch: NDArray[np.int32], out: NDArray[np.uint8], at: int,
) -> None:  # fmt: skip
    """Write `width` x `height` pixels from (left, top) of a band's level to out[at:]. The edge repeats outward.

    `plane` is where the pictures' grey, or one of their colours, starts. `scratch` holds two rows blended into 16
    bits, then for each output column its first half, its two weights and its order for `pick_pairs`.
    """
    source, source_width, source_height = plane + band["source"], band["source_width"], band["source_height"]
    starts = source_width // 2 + SLACK
    weights, orders = starts + width + SLACK, starts + 2 * (width + SLACK)
    first_column = _tap(left, band["ratio_x"], source_width)[0]
    for x in range(width + LANES):
        column, weight = _tap(left + min(x, width - 1), band["ratio_x"], source_width)
        scratch[starts + x], scratch[weights + x] = column - first_column, weight << 16 | 256 - weight
        scratch[orders + x] = 0x03020100 + 0x02020202 * (scratch[starts + x] - scratch[starts + (x & ~3)])
    span, is_gentle = scratch[starts + width - 1] + 2, band["ratio_x"] <= 2
    for y in range(height):
        row, weight = _tap(top + y, band["ratio_y"], source_height)
        upper = source + row * source_width + first_column
        lower = upper + source_width * (row + 1 < source_height)
        for x in range(0, span, 2 * LANES):
            above = load_pairs(pictures, upper + x)
            store(scratch, x >> 1, ((above << 8) + (load_pairs(pictures, lower + x) - above) * weight) ^ _SIGNS)
        for x in range(0, width, LANES):
            if is_gentle:
                pairs = pick_pairs(scratch, starts + x, load(scratch, orders + x))
            else:
                pairs = gather_pairs(scratch, starts + x)
            store(out, at + y * width + x, (dot_pairs(pairs, load(scratch, weights + x)) + 32768 * 257) >> 16)


@kernel
def halve(pictures: NDArray[np.uint8], octaves: NDArray[np.int64]) -> None:
    """Fill each octave (start, width, height) after the first with the 2x2 means of the one before."""
    for octave in range(1, len(octaves)):
        source, source_width = octaves[octave - 1, 0], octaves[octave - 1, 1]
        at, width = octaves[octave, 0], octaves[octave, 1]
        for y in range(octaves[octave, 2]):
            for x in range(0, width, LANES):
                upper = source + 2 * (y * source_width + x)
                total = load_every(pictures, upper, 2) + load_every(pictures, upper + 1, 2)
                total += load_every(pictures, upper + source_width, 2) + load_every(
                    pictures, upper + source_width + 1, 2
                )
                store(pictures, at + y * width + x, (total + 2) >> 2)


@kernel
def cut_windows(
    pictures: NDArray[np.uint8], plane: int, bands: NDArray[np.void], hits: NDArray[np.void], width: int,
    height: int, scratch: NDArray[np.int32], out: NDArray[np.uint8],
) -> None:  # fmt: skip
    """The pixels of each hit, one window after another."""
    for hit in range(len(hits)):
        band, at = bands[hits[hit]["band"]], hit * width * height
        resample(pictures, plane, band, hits[hit]["x"], hits[hit]["y"], width, height, scratch, out, at)
