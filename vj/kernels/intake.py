"""Standardise crops, and put them where a network reads them."""

import math

import numpy as np

from vj.kernels.crops import OUTSIDE
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, last_lane, load, running_sum, splat, store
from vj.kernels.octaves import Packed, clamped
from vj.kernels.pairs import dot_pairs
from vj.kernels.steps import CROP_COLOURS, Intake

GAIN_BITS = 12
_GREY = 128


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
        blue_and_red, green = value & 0x00FF00FF, value >> 8 & 255
        blues, greens, reds = blues + (value & 255), greens + green, reds + (blue_and_red >> 16)
        squares += dot_pairs(blue_and_red, blue_and_red) + dot_pairs(green, green)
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
        in_vectors = intake.width // LANES * LANES
        for y in range(intake.height):
            source = y * intake.width
            target = (number * slab + intake.corner + y * intake.pitch) // 4
            for x in range(0, in_vectors, LANES):
                store(memory, target + x, load(crop, source + x))
            for x in range(in_vectors, intake.width):
                memory[target + x] = crop[source + x]
