"""Cut the verifier's crops out of pictures, in integers only, and standardise them.

A pixel is one int32: blue in the lowest byte, then green and red. The highest byte is never read. Two colours that lie
16 bits apart are interpolated by one multiplication.
"""

import math

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, gather, load, select, splat, store, to_float32
from vj.kernels.products import Floats

Packed = NDArray[np.int32]

FRACTION_BITS = 12
"""Positions are in 4096ths of a pixel."""
COLOURS = 3
OUTSIDE = 0x808080
"""The grey of what lies beyond the picture."""

WARP = np.dtype(
    [("start", np.int64)]
    + [(name, np.int32) for name in ("width", "height", "x", "y", "xx", "xy", "yx", "yy")]
    + [(name, np.int32) for name in ("left", "top", "right", "bottom")],
)
"""Where a crop comes from: an octave's start and size; the position (x, y) of the crop's first pixel; how far x and y
move for each column (xx, yx) and row (xy, yy); and the bounds of the positions that are inside the picture."""

_BLUE_AND_RED = 0x00FF00FF
_GREEN = 0x0000FF00
_DEVIATION_FLOOR = 6.0
_MEAN_UNIT = 96.0


@kernel
def halve_octaves(pixels: Packed, octaves: NDArray[np.int64]) -> None:
    """Fill each of the (start, width, height) `octaves` from the one before, with rounded means of 2x2 pixels.

    Sizes are rounded up: an odd last row or column counts twice.
    """
    for octave in range(1, len(octaves)):
        source, width, height = octaves[octave - 1, 0], octaves[octave - 1, 1], octaves[octave - 1, 2]
        half_width = octaves[octave, 1]
        for y in range(octaves[octave, 2]):
            upper = pixels[source + 2 * y * width :]
            lower = pixels[source + min(2 * y + 1, height - 1) * width :]
            out = pixels[octaves[octave, 0] + y * half_width :]
            for x in range(width // 2):
                out[x] = _mean_of_four(upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1])
            if width % 2:
                last = width - 1
                out[half_width - 1] = _mean_of_four(upper[last], upper[last], lower[last], lower[last])


@inlined
def _mean_of_four(a: int, b: int, c: int, d: int) -> int:
    outer = (a & _BLUE_AND_RED) + (b & _BLUE_AND_RED) + (c & _BLUE_AND_RED) + (d & _BLUE_AND_RED) + 0x00020002
    green = (a & _GREEN) + (b & _GREEN) + (c & _GREEN) + (d & _GREEN) + 0x00000200
    return (outer >> 2 & _BLUE_AND_RED) | (green >> 2 & _GREEN)


@inlined
def clamped(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """Each lane moved into the range from `low` to `high`."""
    value = select(value < low, low, value)
    return select(value > high, high, value)


@inlined
def interpolated(first: Lanes, second: Lanes, weight: Lanes) -> Lanes:
    """For each colour, (first x (256 - weight) + second x weight + 128) >> 8."""
    rest = splat(256) - weight
    outer = (first & _BLUE_AND_RED) * rest + (second & _BLUE_AND_RED) * weight + 0x00800080
    green = (first & _GREEN) * rest + (second & _GREEN) * weight + 0x00008000
    return (outer >> 8 & _BLUE_AND_RED) | (green >> 8 & _GREEN)


@kernel
def cut_crops(pixels: Packed, warps: NDArray[np.void], columns: Packed, rows: Packed, crops: Packed) -> None:
    """Sample (warps, area) `crops` bilinearly. `columns` and `rows`, both (area,), place each pixel within a crop."""
    area = crops.shape[1]
    zero = splat(0)
    for number in range(len(warps)):
        warp = warps[number]
        last_x = splat((warp.width - 1) << FRACTION_BITS)
        last_y = splat((warp.height - 1) << FRACTION_BITS)
        for pixel in range(0, area, LANES):
            column = load(columns, pixel)
            row = load(rows, pixel)
            x = column * warp.xx + row * warp.xy + warp.x
            y = column * warp.yx + row * warp.yy + warp.y
            is_inside = (x >= warp.left) & (x < warp.right) & (y >= warp.top) & (y < warp.bottom)
            x = clamped(x, zero, last_x)
            y = clamped(y, zero, last_y)
            weight_x = x >> (FRACTION_BITS - 8) & 255
            weight_y = y >> (FRACTION_BITS - 8) & 255
            above = (y >> FRACTION_BITS) * warp.width + (x >> FRACTION_BITS)
            below = select(y < last_y, above + warp.width, above)
            # The neighbour of a row's last pixel has no weight, but is read: `pixels` ends with a spare one.
            upper = interpolated(gather(pixels, warp.start, above), gather(pixels, warp.start + 1, above), weight_x)
            lower = interpolated(gather(pixels, warp.start, below), gather(pixels, warp.start + 1, below), weight_x)
            store(crops, number * area + pixel, select(is_inside, interpolated(upper, lower, weight_y), splat(OUTSIDE)))


@kernel
def standardise(crops: Packed, width: int, out: Floats, line: Floats) -> None:
    """Write crops to `out`, which is (crops, COLOURS, height + 2, width + 2) and keeps its border of zeros.

        out = (value - the colour's mean) / (deviation + 6) + (the colour's mean - 128) / 96

    The deviation is over all colours, each about its own mean. So faint detail is raised even under a strong tint,
    while brightness and tint can still be told. `line` is scratch for one colour of a crop.
    """
    area = crops.shape[1]
    for number in range(len(crops)):
        crop = crops[number]
        blue = green = red = squares = 0
        for pixel in range(area):
            value = crop[pixel]
            blue += value & 255
            green += value >> 8 & 255
            red += value >> 16 & 255
            squares += (value & 255) ** 2 + (value >> 8 & 255) ** 2 + (value >> 16 & 255) ** 2
        variance = (squares * area - blue * blue - green * green - red * red) / (COLOURS * area * area)
        gain = 1 / (math.sqrt(variance) + _DEVIATION_FLOOR)
        for colour, total in enumerate((blue, green, red)):
            mean = total / area
            shift = (mean - 128) / _MEAN_UNIT - mean * gain
            for pixel in range(0, area, LANES):
                store(line, pixel, to_float32(load(crop, pixel) >> 8 * colour & 255) * gain + shift)
            for y in range(area // width):
                source = line[y * width :]
                target = out[number, colour, y + 1, 1:]
                for x in range(width):
                    target[x] = source[x]
