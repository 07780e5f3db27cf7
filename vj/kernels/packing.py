"""Late in a cascade few lanes of a group live, so survivors are packed into full groups with integrals of their own.

`Buffers.packed` holds those as [plane][y][x][lane]; the planes are grey, the gradients and the colours. After them
come the windows' pixels, as [y][x // 4][lane], four to an int32 word. As in `integral`, row 0 is never cleared.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.evaluate import evaluate
from vj.kernels.gradients import gradient_terms
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, gather_words, load, splat, store
from vj.kernels.program import (
    COLOUR_KIND,
    COLOUR_PLANES,
    GRADIENT_KIND,
    GRADIENT_PLANES,
    Buffers,
    Groups,
    Layout,
    Program,
)

PLANES = 1 + GRADIENT_PLANES + COLOUR_PLANES


def packed_size(window: tuple[int, int]) -> int:
    """The items that `Buffers.packed` needs."""
    width, height = window
    integrals = PLANES * (width + 1) * (height + 1)
    pixels = width * height + 4
    return (integrals + pixels) * LANES


@inlined
def _pixel(packed: NDArray[np.int32], row: int, x: int) -> Lanes:
    word = load(packed, row + (x >> 2) * LANES)
    return (word >> 8 * (x & 3)) & 255


@inlined
def _extend(packed: NDArray[np.int32], corner: int, pitch: int, row_sum: Lanes) -> Lanes:
    """Write the integral's item below `corner`, and hand `row_sum` back."""
    store(packed, corner + pitch, load(packed, corner) + row_sum)
    return row_sum


@inlined
def _integrate(
    pixels: NDArray[np.uint8],
    source: int,
    stride: int,
    starts: NDArray[np.int32],
    first: int,
    layout: Layout,
    packed: NDArray[np.int32],
    plane: int,
) -> None:
    """Copy and integrate the LANES windows that begin at source + starts[first:]."""
    width, height = layout.window_width, layout.window_height
    pitch = (width + 1) * LANES
    pixel_pitch = (width + 3) // 4 * LANES
    for y in range(height):
        row = PLANES * (height + 1) * pitch + y * pixel_pitch
        corner = (plane * (height + 1) + y) * pitch + LANES
        # One load fetches 16 pixels of a window, where a gather would fetch one.
        for x in range(0, width, 16):
            words = gather_words(pixels, source + y * stride + x, starts, first)
            for number in range(4):
                store(packed, row + (x // 4 + number) * LANES, words[number])

        row_sum = _extend(packed, corner - LANES, pitch, splat(0))
        for word in range(width // 4):
            four_pixels = load(packed, row + word * LANES)
            for x in range(4):
                pixel = (four_pixels >> 8 * x) & 255
                row_sum = _extend(packed, corner + (4 * word + x) * LANES, pitch, row_sum + pixel)
        for x in range(width // 4 * 4, width):
            row_sum = _extend(packed, corner + x * LANES, pitch, row_sum + _pixel(packed, row, x))


@inlined
def _integrate_gradients(layout: Layout, packed: NDArray[np.int32]) -> None:
    """From the pixels of the last `_integrate`. No feature reads a gradient on its window's rim."""
    width, height = layout.window_width, layout.window_height
    pitch = (width + 1) * LANES
    pixel_pitch = (width + 3) // 4 * LANES
    plane = (height + 1) * pitch
    for y in range(1, height - 1):
        row = PLANES * plane + y * pixel_pitch
        left = _pixel(packed, row, 0)
        centre = _pixel(packed, row, 1)
        edges_sum = across_sum = down_sum = falling_sum = rising_sum = splat(0)
        for number in range(1, 1 + GRADIENT_PLANES):
            _extend(packed, number * plane + y * pitch + LANES, pitch, edges_sum)
        for x in range(1, width - 1):
            right = _pixel(packed, row, x + 1)
            below = _pixel(packed, row + pixel_pitch, x)
            above = _pixel(packed, row - pixel_pitch, x)
            edges, across, down, falling, rising = gradient_terms(left, right, above, below)
            corner = y * pitch + (x + 1) * LANES
            edges_sum = _extend(packed, corner + plane, pitch, edges_sum + edges)
            across_sum = _extend(packed, corner + 2 * plane, pitch, across_sum + across)
            down_sum = _extend(packed, corner + 3 * plane, pitch, down_sum + down)
            falling_sum = _extend(packed, corner + 4 * plane, pitch, falling_sum + falling)
            rising_sum = _extend(packed, corner + 5 * plane, pitch, rising_sum + rising)
            left = centre
            centre = right


@kernel
def evaluate_packed(
    program: Program,
    first_run: int,
    stop_run: int,
    kinds: int,
    stride: int,
    layout: Layout,
    groups: Groups,
    buffers: Buffers,
    count: int,
) -> tuple[int, int]:
    """Take `count` waiting windows through some runs, which read those `kinds` of channel.

    The survivors move to the front of the waiting list. Returns how many they are, and the learners evaluated.
    """
    starts = buffers.waiting_starts
    inverse_deviations = buffers.waiting_inverse_deviations
    totals = buffers.waiting_totals
    # The last group's idle lanes are read too, so they must point at real pixels.
    for spare in range(count, count + LANES):
        starts[spare] = starts[0]

    kept = 0
    evaluated = 0
    for first in range(0, count, LANES):
        # Grey, number 0, comes last, since the gradients need its pixels.
        for colour in range(COLOUR_PLANES if kinds & COLOUR_KIND else 0, -1, -1):
            source = colour * (len(buffers.pixels) // 3)
            plane = colour + GRADIENT_PLANES if colour else 0
            _integrate(buffers.pixels, source, stride, starts, first, layout, buffers.packed, plane)
        if kinds & GRADIENT_KIND:
            _integrate_gradients(layout, buffers.packed)

        groups.origins[0] = 0
        groups.active[0] = 0
        groups.alive[0] = (1 << min(count - first, LANES)) - 1
        store(groups.inverse_deviations, 0, load(inverse_deviations, first))
        store(groups.totals, 0, load(totals, first))
        _, learners = evaluate(program, first_run, stop_run, buffers.packed, groups, np.intp(1))
        evaluated += learners

        # Without a branch: a rejected window is copied too, and the next overwrites it.
        for lane in range(LANES):
            starts[kept] = starts[first + lane]
            inverse_deviations[kept] = inverse_deviations[first + lane]
            totals[kept] = groups.totals[lane]
            kept += groups.alive[0] >> lane & 1
    return kept, evaluated
