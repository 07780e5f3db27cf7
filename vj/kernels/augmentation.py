"""Vary the verifier's training crops, and match their boxes with the true ones. Pixels are as in `crops.py`."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.grouping import HEIGHT, WIDTH, Boxes, Indices, X, Y
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, load, select, splat, store, to_float32, to_int32
from vj.kernels.octaves import Packed, clamped, interpolated
from vj.kernels.products import Floats
from vj.kernels.steps import CROP_COLOURS

LIGHT = np.dtype(
    [("mixing", np.float32, (CROP_COLOURS, CROP_COLOURS))]
    + [(name, np.float32) for name in ("offset", "bend", "slope_x", "slope_y", "noise")]
    + [("noise_start", np.int32)]
)
"""A matrix on the colours, a number added, a curve like gamma's, shading across the crop, and the noise's size."""

PASTE = np.dtype([(name, np.int32) for name in ("donor", "left", "top", "right", "bottom", "inside", "outside")])
"""Another crop's number, a rectangle, and that crop's weight in 256ths inside and outside of the rectangle."""


@kernel
def paste(crops: Packed, pastes: NDArray[np.void], columns: Packed, rows: Packed, out: Packed) -> None:
    """Blend each of the (count, area) `crops` with its donor, into `out`."""
    area = crops.shape[1]
    for number in range(len(crops)):
        patch = pastes[number]
        for pixel in range(0, area, LANES):
            x = load(columns, pixel)
            y = load(rows, pixel)
            is_inside = (x >= patch.left) & (x < patch.right) & (y >= patch.top) & (y < patch.bottom)
            weight = select(is_inside, splat(patch.inside), splat(patch.outside))
            blend = interpolated(load(crops, number * area + pixel), load(crops, patch.donor * area + pixel), weight)
            store(out, number * area + pixel, blend)


@inlined
def _exposed(value: Lanes, bend: float, noise: Lanes) -> Lanes:
    """v + bend v (1 - v / 255), with noise, as a byte."""
    black = splat(np.float32(0))
    white = splat(np.float32(255))
    value = clamped(value, black, white)
    value = value + value * (white - value) * (bend / 255) + noise
    return to_int32(clamped(value + 0.5, black, white))


@kernel
def relight(crops: Packed, lights: NDArray[np.void], columns: Packed, rows: Packed, noise: Floats) -> None:
    """Change the colours of (count, area) `crops` in place. `noise` has an area to spare after any `noise_start`."""
    area = crops.shape[1]
    middle_x = columns[area - 1] / 2
    middle_y = rows[area - 1] / 2
    for number in range(len(crops)):
        light = lights[number]
        for pixel in range(0, area, LANES):
            value = load(crops, number * area + pixel)
            shade_x = (to_float32(load(columns, pixel)) - middle_x) * (light.slope_x / middle_x)
            shade_y = (to_float32(load(rows, pixel)) - middle_y) * (light.slope_y / middle_y)
            shade = shade_x + shade_y + 1
            blue = to_float32(value & 255) * shade
            green = to_float32(value >> 8 & 255) * shade
            red = to_float32(value >> 16 & 255) * shade
            grain = load(noise, light.noise_start + pixel) * light.noise
            result = splat(0)
            for colour in range(CROP_COLOURS):
                mixed = blue * light.mixing[colour, 0] + green * light.mixing[colour, 1] + red * light.mixing[colour, 2]
                result = result | _exposed(mixed + light.offset, light.bend, grain) << 8 * colour
            store(crops, number * area + pixel, result)


@kernel
def match_boxes(
    boxes: Boxes,
    pictures: Indices,
    others: Boxes,
    starts: Indices,
    of_union: bool,
    nearest: Indices,
    overlaps: NDArray[np.float64],
) -> None:
    """For each box, the one of others[starts[picture] : starts[picture + 1]] that it overlaps most.

    Overlap is a share of their union, or else of the box. `nearest` and `overlaps` start at 0, and stay so for a box
    that touches none.
    """
    for number in range(len(boxes)):
        box = boxes[number]
        area = box[WIDTH] * box[HEIGHT]
        for candidate in range(starts[pictures[number]], starts[pictures[number] + 1]):
            other = others[candidate]
            width = min(box[X] + box[WIDTH], other[X] + other[WIDTH]) - max(box[X], other[X])
            height = min(box[Y] + box[HEIGHT], other[Y] + other[HEIGHT]) - max(box[Y], other[Y])
            shared = max(width, 0.0) * max(height, 0.0)
            overlap = shared / (area + other[WIDTH] * other[HEIGHT] - shared if of_union else area)
            if overlap > overlaps[number]:
                overlaps[number] = overlap
                nearest[number] = candidate
