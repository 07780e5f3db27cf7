"""Cut the verifier's crops out of pictures, in integers only, and standardise them.

A pixel is one int32: blue in the lowest byte, then green and red. The highest byte is never read. Two colours that lie
16 bits apart are interpolated by one multiplication.
"""

import math

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import (
    LANES,
    Lanes,
    gather_neighbours,
    last_lane,
    load,
    load_every,
    running_sum,
    select,
    splat,
    store,
)
from vj.kernels.steps import CROP_COLOURS, Intake

Packed = NDArray[np.int32]

FRACTION_BITS = 12
"""Positions are in 4096ths of a pixel."""
OCTAVES = 10
OCTAVE_REACH = 1.5
"""An octave serves until a crop's pixels are this many of its own apart."""
GAIN_BITS = 12
OUTSIDE = 0x808080
"""The grey of what lies beyond the picture."""

WARP = np.dtype(
    [("start", np.int64)]
    + [(name, np.int32) for name in ("width", "height", "x", "y", "xx", "xy", "yx", "yy")]
    + [(name, np.int32) for name in ("left", "top", "right", "bottom")],
)
"""Where a crop comes from: an octave's start and size; the position (x, y) of the crop's first pixel; how far x and y
move for each column (xx, yx) and row (xy, yy); and the bounds of the positions that are inside the picture."""

VIEW = np.dtype(
    [("picture", np.intp)]
    + [(name, np.float64) for name in ("x", "y", "xx", "xy", "yx", "yy", "left", "top", "right", "bottom", "blur")]
)
"""The same in a picture's pixels, with (x, y) at the crop's centre. A `blur` above 1 leans to smaller octaves."""

_BLUE_AND_RED = 0x00FF00FF
_GREEN = 0x0000FF00
_GREY = 128


@kernel
def halve_octaves(pixels: Packed, octaves: NDArray[np.int64]) -> None:
    """Fill each of the (start, width, height) `octaves` from the one before, with rounded means of 2x2 pixels.

    Sizes are rounded up: an odd last row or column counts twice. Whole vectors may spill past an octave's end.
    """
    for octave in range(1, len(octaves)):
        source, width, height = octaves[octave - 1, 0], octaves[octave - 1, 1], octaves[octave - 1, 2]
        half_width = octaves[octave, 1]
        for y in range(octaves[octave, 2]):
            upper = source + 2 * y * width
            lower = source + min(2 * y + 1, height - 1) * width
            out = octaves[octave, 0] + y * half_width
            for x in range(0, width // 2, LANES):
                above = load_every(pixels, upper + 2 * x, 2), load_every(pixels, upper + 2 * x + 1, 2)
                below = load_every(pixels, lower + 2 * x, 2), load_every(pixels, lower + 2 * x + 1, 2)
                store(pixels, out + x, _mean_of_four(above[0], above[1], below[0], below[1]))
            if width % 2:
                last_above, last_below = splat(pixels[upper + width - 1]), splat(pixels[lower + width - 1])
                pixels[out + half_width - 1] = last_lane(_mean_of_four(last_above, last_above, last_below, last_below))


@inlined
def _mean_of_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    outer = (a & _BLUE_AND_RED) + (b & _BLUE_AND_RED) + (c & _BLUE_AND_RED) + (d & _BLUE_AND_RED) + 0x00020002
    green = (a & _GREEN) + (b & _GREEN) + (c & _GREEN) + (d & _GREEN) + 0x00000200
    return (outer >> 2 & _BLUE_AND_RED) | (green >> 2 & _GREEN)


@kernel
def split_colours(pixels: Packed, area: int, planes: NDArray[np.uint8]) -> None:
    """Write the first `area` pixels to the starts of three `planes`, as YCrCb in OpenCV's fixed point."""
    lowest, highest = splat(0), splat(255 << 14)
    for pixel in range(0, area, LANES):
        value = load(pixels, pixel)
        blue, green, red = value & 255, value >> 8 & 255, value >> 16 & 255
        grey = (red * 4899 + green * 9617 + blue * 1868 + (1 << 13)) >> 14
        store(planes, pixel, grey)
        store(planes, planes.shape[1] + pixel, clamped((red - grey) * 11682 + (257 << 13), lowest, highest) >> 14)
        store(planes, 2 * planes.shape[1] + pixel, clamped((blue - grey) * 9241 + (257 << 13), lowest, highest) >> 14)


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


@inlined
def aim(view: np.void, places: NDArray[np.int64], width: int, height: int, warp: np.void) -> None:
    """Fill the `warp` for a crop of that size. `places` is (pictures, OCTAVES, 3): starts, widths and heights."""
    pixel_area = abs(view["xx"] * view["yy"] - view["xy"] * view["yx"]) * view["blur"]
    octave = 0
    while octave + 1 < OCTAVES and OCTAVE_REACH**2 * (1 << 2 * octave) < pixel_area:
        octave += 1
    warp["start"] = places[view["picture"], octave, 0]
    warp["width"] = places[view["picture"], octave, 1]
    warp["height"] = places[view["picture"], octave, 2]

    unit = 1 << (FRACTION_BITS - octave)
    half_pixel = 1 << (FRACTION_BITS - 1)  # Positions count from the centre of the first pixel.
    half_width, half_height = (width - 1) / 2, (height - 1) / 2
    warp["x"] = np.rint((view["x"] - view["xx"] * half_width - view["xy"] * half_height) * unit) - half_pixel
    warp["y"] = np.rint((view["y"] - view["yx"] * half_width - view["yy"] * half_height) * unit) - half_pixel
    warp["xx"], warp["xy"] = np.rint(view["xx"] * unit), np.rint(view["xy"] * unit)
    warp["yx"], warp["yy"] = np.rint(view["yx"] * unit), np.rint(view["yy"] * unit)
    warp["left"], warp["top"] = np.rint(view["left"] * unit) - half_pixel, np.rint(view["top"] * unit) - half_pixel
    warp["right"] = np.rint(view["right"] * unit) - half_pixel
    warp["bottom"] = np.rint(view["bottom"] * unit) - half_pixel


@kernel
def cut_crops(
    pixels: Packed,
    places: NDArray[np.int64],
    views: NDArray[np.void],
    grid: Packed,
    warps: NDArray[np.void],
    crops: Packed,
) -> None:
    """Sample (views, area) `crops` bilinearly. `grid` has each pixel's column and row, and `warps` is scratch."""
    area = crops.shape[1]
    zero = splat(0)
    warp = warps[0]
    for number in range(len(views)):
        aim(views[number], places, grid[0, area - 1] + 1, grid[1, area - 1] + 1, warp)
        # Read before the loop, since LLVM cannot know that its stores leave the warp alone.
        start, pitch, first_x, first_y = warp["start"], warp["width"], warp["x"], warp["y"]
        xx, xy, yx, yy = warp["xx"], warp["xy"], warp["yx"], warp["yy"]
        left, top, right, bottom = warp["left"], warp["top"], warp["right"], warp["bottom"]
        last_x = splat((warp["width"] - 1) << FRACTION_BITS)
        last_y = splat((warp["height"] - 1) << FRACTION_BITS)
        for pixel in range(0, area, LANES):
            column = load(grid, pixel)
            row = load(grid, area + pixel)
            x = column * xx + row * xy + first_x
            y = column * yx + row * yy + first_y
            is_inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
            x = clamped(x, zero, last_x)
            y = clamped(y, zero, last_y)
            weight_x = x >> (FRACTION_BITS - 8) & 255
            weight_y = y >> (FRACTION_BITS - 8) & 255
            # Past the last column or row, a neighbour has no weight but is read: `pixels` ends with a spare row.
            places_above = (y >> FRACTION_BITS) * pitch + (x >> FRACTION_BITS)
            above, above_right = gather_neighbours(pixels, start, places_above)
            below, below_right = gather_neighbours(pixels, start + pitch, places_above)
            upper = interpolated(above, above_right, weight_x)
            lower = interpolated(below, below_right, weight_x)
            store(crops, number * area + pixel, select(is_inside, interpolated(upper, lower, weight_y), splat(OUTSIDE)))


@inlined
def _total(lanes: Lanes) -> int:
    return last_lane(running_sum(lanes)) & 0xFFFF_FFFF


@inlined
def _standardise(crop: Packed, intake: Intake) -> None:
    """In place, by the formula of `model.network.Standardising`."""
    area = len(crop)
    blues = greens = reds = squares = splat(0)
    for pixel in range(0, area, LANES):
        value = load(crop, pixel)
        blue, green, red = value & 255, value >> 8 & 255, value >> 16 & 255
        blues, greens, reds = blues + blue, greens + green, reds + red
        squares += blue * blue + green * green + red * red
    totals = _total(blues), _total(greens), _total(reds)
    spread = _total(squares) * area - totals[0] * totals[0] - totals[1] * totals[1] - totals[2] * totals[2]
    deviation = math.sqrt(spread / (CROP_COLOURS * area * area))
    gain = np.rint(intake.steps / (deviation + intake.deviation_floor) * (1 << GAIN_BITS))
    means = totals[0] / area, totals[1] / area, totals[2] / area
    shifts = _shift(means[0], gain, intake), _shift(means[1], gain, intake), _shift(means[2], gain, intake)

    lowest, highest = splat(0), splat(255 << GAIN_BITS)
    for pixel in range(0, area, LANES):
        value = load(crop, pixel)
        result = lowest
        for colour in range(CROP_COLOURS):
            scaled = (value >> 8 * colour & 255) * int(gain) + shifts[colour]
            result = result | clamped(scaled, lowest, highest) >> GAIN_BITS << 8 * colour
        store(crop, pixel, result)


@inlined
def _shift(mean: float, gain: float, intake: Intake) -> int:
    """What is added to a colour's value x gain. It includes the half that rounds the byte."""
    level = _GREY + 0.5 + intake.steps * (mean - _GREY) / intake.mean_unit
    return int(np.rint(level * (1 << GAIN_BITS) - mean * gain))


@kernel
def take_in(crops: Packed, intake: Intake, slab: int, memory: Packed) -> None:
    """Standardise (count, area) `crops` in place, and put each in its slab of `memory`, inside a grey border."""
    for number in range(len(crops)):
        crop = crops[number]
        if intake.steps:
            _standardise(crop, intake)
        border = memory[(number * slab + intake.border_start) // 4 :]
        for pixel in range(intake.border_size // 4):
            border[pixel] = OUTSIDE
        for y in range(intake.height):
            source = crop[y * intake.width :]
            target = memory[(number * slab + intake.corner + y * intake.pitch) // 4 :]
            for x in range(intake.width):
                target[x] = source[x]
