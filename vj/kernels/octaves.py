"""Pictures as the verifier reads them, and their halvings, which are called octaves.

A pixel is one int32: blue in the lowest byte, then green and red. The highest byte is never read. Two colours that lie
16 bits apart are added and multiplied together.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, last_lane, load, load_every, load_words, select, splat, store

Packed = NDArray[np.int32]

OCTAVES = 10

_BLUE_AND_RED = 0x00FF00FF
_GREEN = 0x0000FF00


@kernel
def pack_pixels(picture: NDArray[np.uint8], colours: int, pixels: Packed, start: int) -> None:
    """Write a flat picture of one or three `colours` to pixels[start:]."""
    area = len(picture) // colours
    in_vectors = max(area - 2 * LANES, 0) // LANES * LANES  # A vector's load reaches past its own pixels.
    for pixel in range(0, in_vectors, LANES):
        if colours == 1:
            store(pixels, start + pixel, load(picture, pixel) * 0x010101)
        else:
            store(pixels, start + pixel, load_words(picture, 3 * pixel, 3) & 0xFFFFFF)
    for pixel in range(in_vectors, area):
        first, step = pixel * colours, colours // 3
        pixels[start + pixel] = picture[first] + 256 * picture[first + step] + 65536 * picture[first + 2 * step]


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
    """Write the first `area` pixels to the starts of the `planes`: as YCrCb in OpenCV's fixed point, or as Y alone."""
    lowest, highest = splat(0), splat(255 << 14)
    for pixel in range(0, area, LANES):
        value = load(pixels, pixel)
        blue, green, red = value & 255, value >> 8 & 255, value >> 16 & 255
        grey = (red * 4899 + green * 9617 + blue * 1868 + (1 << 13)) >> 14
        store(planes, pixel, grey)
        if len(planes) == 1:
            continue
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
    outer, green = first & _BLUE_AND_RED, first & _GREEN
    outer = (outer << 8) + ((second & _BLUE_AND_RED) - outer) * weight + 0x00800080
    green = (green << 8) + ((second & _GREEN) - green) * weight + 0x00008000
    return (outer >> 8 & _BLUE_AND_RED) | (green >> 8 & _GREEN)
