"""Late in a cascade few lanes of a group live, so survivors are packed into full groups with integrals of their own.

Those are stored as [plane][y][x][lane]; the planes are grey, the gradients and the colours.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.channels import gradient_terms
from vj.kernels.evaluate import evaluate
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, gather_words, load, splat, store
from vj.kernels.program import COLOUR_PLANES, COLOURS, GRADIENT_PLANES, GRADIENTS, Buffers, Groups, Layout, Program

PLANES = 1 + GRADIENT_PLANES + COLOUR_PLANES


def packed_size(window: tuple[int, int]) -> int:
    """Of the integrals, and of the pixels after them, which are stored as [y][x // 4][lane], four to an item."""
    return (PLANES * (window[0] + 1) * (window[1] + 1) + window[1] * window[0] + 4) * LANES


@inlined
def _pixel(packed: NDArray[np.int32], row: int, x: int) -> Lanes:
    return (load(packed, row + (x >> 2) * LANES) >> 8 * (x & 3)) & 255


@inlined
def _extend(packed: NDArray[np.int32], corner: int, pitch: int, row_sum: Lanes) -> Lanes:
    store(packed, corner + pitch, load(packed, corner) + row_sum)
    return row_sum


@inlined
def _integrate(
    pixels: NDArray[np.uint8], source: int, stride: int, starts: NDArray[np.int32], first: int, layout: Layout,
    packed: NDArray[np.int32], plane: int,
) -> None:  # fmt: skip
    """Row 0 is left as found: it cancels out of every rectangle."""
    width, height = layout.window_width, layout.window_height
    pitch, words = (width + 1) * LANES, (width + 3) // 4 * LANES
    for y in range(height):
        row, corner = PLANES * (height + 1) * pitch + y * words, (plane * (height + 1) + y) * pitch + LANES
        for x in range(0, width, 16):
            quarters = gather_words(pixels, source + y * stride + x, starts, first)
            for number in range(4):
                store(packed, row + (x // 4 + number) * LANES, quarters[number])
        total = _extend(packed, corner - LANES, pitch, splat(0))
        for word in range(width // 4):
            four = load(packed, row + word * LANES)
            for x in range(4):
                total = _extend(packed, corner + (4 * word + x) * LANES, pitch, total + ((four >> 8 * x) & 255))
        for x in range(width // 4 * 4, width):
            total = _extend(packed, corner + x * LANES, pitch, total + _pixel(packed, row, x))


@inlined
def _integrate_gradients(layout: Layout, packed: NDArray[np.int32]) -> None:
    """From the pixels of the last `_integrate`. No feature reads a gradient on its window's rim."""
    width, height = layout.window_width, layout.window_height
    pitch, words = (width + 1) * LANES, (width + 3) // 4 * LANES
    plane = (height + 1) * pitch
    for y in range(1, height - 1):
        row = PLANES * plane + y * words
        left, centre = _pixel(packed, row, 0), _pixel(packed, row, 1)
        a = b = c = d = e = splat(0)
        for number in range(1, 1 + GRADIENT_PLANES):
            _extend(packed, number * plane + y * pitch + LANES, pitch, a)
        for x in range(1, width - 1):
            right, corner = _pixel(packed, row, x + 1), y * pitch + (x + 1) * LANES
            terms = gradient_terms(right - left, _pixel(packed, row + words, x) - _pixel(packed, row - words, x))
            a = _extend(packed, corner + plane, pitch, a + terms[0])
            b = _extend(packed, corner + 2 * plane, pitch, b + terms[1])
            c = _extend(packed, corner + 3 * plane, pitch, c + terms[2])
            d = _extend(packed, corner + 4 * plane, pitch, d + terms[3])
            e = _extend(packed, corner + 5 * plane, pitch, e + terms[4])
            left, centre = centre, right


@kernel
def evaluate_packed(
    program: Program, first_run: int, stop_run: int, kinds: int, stride: int, layout: Layout, groups: Groups,
    buffers: Buffers, count: int,
) -> tuple[int, int]:  # fmt: skip
    """Take `count` waiting windows through some runs, and close ranks. Returns how many remain, and the learners."""
    starts, inverse_deviations, totals = (
        buffers.waiting_starts,
        buffers.waiting_inverse_deviations,
        buffers.waiting_totals,
    )
    kept, evaluated = 0, 0
    for spare in range(count, count + LANES):
        starts[spare] = starts[0]
    for first in range(0, count, LANES):
        for colour in range(COLOUR_PLANES if kinds & COLOURS else 0, -1, -1):
            source, plane = colour * (len(buffers.pixels) // 3), colour + GRADIENT_PLANES if colour else 0
            _integrate(buffers.pixels, source, stride, starts, first, layout, buffers.packed, plane)
        if kinds & GRADIENTS:
            _integrate_gradients(layout, buffers.packed)
        groups.origins[0], groups.active[0], groups.alive[0] = 0, 0, (1 << min(count - first, LANES)) - 1
        store(groups.inverse_deviations, 0, load(inverse_deviations, first))
        store(groups.totals, 0, load(totals, first))
        evaluated += evaluate(program, first_run, stop_run, buffers.packed, groups, np.intp(1))[1]
        for lane in range(LANES):
            starts[kept], inverse_deviations[kept], totals[kept] = (
                starts[first + lane],
                inverse_deviations[first + lane],
                groups.totals[lane],
            )
            kept += groups.alive[0] >> lane & 1
    return kept, evaluated
