"""Integral images of one tile, in the order that `Layout` describes.

The integral image (Viola and Jones 2001, after Crow's summed-area table of 1984) is

    I[y, x] = the sum of the pixels above row y and left of column x,   shape (height + 1, width + 1)

so any rectangle's sum is I[bottom, right] - I[bottom, left] - I[top, right] + I[top, left]. Each row of I is the row
above plus a running sum along a row of pixels.

Only such differences are ever read, which allows two savings. int32 may wrap, as long as the rectangle's sum fits.
And row 0 is never cleared: what it holds is added to its whole column, and cancels.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, last_lane, load, load_every, load_words, running_sum, splat, store
from vj.kernels.program import Layout


@inlined
def _phase(pixels: NDArray[np.uint8], source: int, period: int, words: Lanes, phase: int) -> Lanes:
    """One pixel of each lane's cell. The `words` hold all of a cell of up to four."""
    return (words >> 8 * phase) & 255 if period <= 4 else load_every(pixels, source + phase, period)


@inlined
def _terms(grey: Lanes, high_bytes: bool) -> tuple[Lanes, Lanes]:
    """What a pixel adds to the two planes: itself, or else the high byte of its square; and its square."""
    square = grey * grey
    return (square >> 8 if high_bytes else grey), square


@inlined
def _integrate(
    pixels: NDArray[np.uint8],
    start: int,
    stride: int,
    width: int,
    height: int,
    layout: Layout,
    period: int,
    high_bytes: bool,
    out: NDArray[np.int32],
) -> None:
    """`_integrate_plane` for two planes at once, which share their loads."""
    pitch = period * layout.phase_length
    sums = layout.high_squares if high_bytes else 0
    squares = layout.squares
    for y in range(height):
        sum_before = splat(0)
        square_before = splat(0)
        for chunk in range(0, width // period + 1, LANES):
            source = start + y * stride + chunk * period
            words = load_words(pixels, source, period)
            cell_sum = splat(0)
            cell_square = splat(0)
            for phase in range(period):
                term, square = _terms(_phase(pixels, source, period, words, phase), high_bytes)
                cell_sum += term
                cell_square += square

            sum_through = running_sum(cell_sum)
            square_through = running_sum(cell_square)
            row_sum = sum_before + sum_through - cell_sum
            row_square = square_before + square_through - cell_square
            sum_before += last_lane(sum_through)
            square_before += last_lane(square_through)

            for phase in range(period):
                above = y * pitch + phase * layout.phase_length + chunk
                store(out, sums + above + pitch, load(out, sums + above) + row_sum)
                store(out, squares + above + pitch, load(out, squares + above) + row_square)
                term, square = _terms(_phase(pixels, source, period, words, phase), high_bytes)
                row_sum += term
                row_square += square


@kernel
def integrate_upright(
    pixels: NDArray[np.uint8], start: int, stride: int, width: int, height: int, layout: Layout, out: NDArray[np.int32]
) -> None:
    """Integrate the `width` x `height` pixels from index `start`, whose rows are `stride` apart, and their squares."""
    # Constant periods let LLVM unroll the common cases.
    if layout.period == 1:
        _integrate(pixels, start, stride, width, height, layout, np.intp(1), np.bool_(False), out)
    elif layout.period == 2:
        _integrate(pixels, start, stride, width, height, layout, np.intp(2), np.bool_(False), out)
    elif layout.period == 3:
        _integrate(pixels, start, stride, width, height, layout, np.intp(3), np.bool_(False), out)
    else:
        _integrate(pixels, start, stride, width, height, layout, layout.period, np.bool_(False), out)
    if layout.high_squares:
        _integrate(pixels, start, stride, width, height, layout, layout.period, np.bool_(True), out)


@inlined
def _integrate_plane(
    pixels: NDArray[np.uint8],
    start: int,
    stride: int,
    width: int,
    height: int,
    phase_length: int,
    period: int,
    out: NDArray[np.int32],
    at: int,
) -> None:
    """Each lane takes a cell of `period` adjacent pixels, so one running sum across lanes serves every phase."""
    for y in range(height):
        before = splat(0)  # The sum of this row's earlier chunks.
        for chunk in range(0, width // period + 1, LANES):
            source = start + y * stride + chunk * period
            words = load_words(pixels, source, period)
            cell = splat(0)
            for phase in range(period):
                cell += _phase(pixels, source, period, words, phase)

            through = running_sum(cell)
            row_sum = before + through - cell  # Of the pixels left of each cell.
            before += last_lane(through)

            for phase in range(period):
                above = at + (y * period + phase) * phase_length + chunk
                store(out, above + period * phase_length, load(out, above) + row_sum)
                row_sum += _phase(pixels, source, period, words, phase)


@kernel
def integrate_plane(
    pixels: NDArray[np.uint8],
    start: int,
    stride: int,
    width: int,
    height: int,
    layout: Layout,
    out: NDArray[np.int32],
    at: int,
) -> None:
    """Like `integrate_upright`, but sums alone, with their top left corner at out[at]."""
    if layout.period == 2:
        _integrate_plane(pixels, start, stride, width, height, layout.phase_length, np.intp(2), out, at)
    elif layout.period == 3:
        _integrate_plane(pixels, start, stride, width, height, layout.phase_length, np.intp(3), out, at)
    else:
        _integrate_plane(pixels, start, stride, width, height, layout.phase_length, layout.period, out, at)


def tilted_scratch_size(pitch: int, height: int) -> int:
    """The items that `integrate_tilted` needs after the last plane."""
    return 3 * (pitch + height + 4 * LANES)


@kernel
def integrate_tilted(
    pixels: NDArray[np.uint8], start: int, stride: int, width: int, height: int, layout: Layout, out: NDArray[np.int32]
) -> None:
    """The integral image for rectangles turned by 45 degrees (Lienhart and Maydt 2002).

    T[y, x] is the sum of the triangle that widens upward from the pixel (x - 1, y - 1). It is T[y - 1, x] plus the two
    diagonals that meet in that pixel. The scratch holds one row of triangles and the sums along all diagonals.
    """
    period = layout.period
    pitch = period * layout.phase_length
    part = pitch + height + 4 * LANES
    triangles = layout.size - 3 * part
    falling = triangles + part + height  # Indexed by x - y.
    rising = triangles + 2 * part  # Indexed by x + y.
    for item in range(triangles, layout.size):
        out[item] = 0
    # A tilted rectangle's corners lie in different columns, so here row 0 would not cancel.
    for item in range(pitch):
        out[layout.tilted + item] = 0

    for y in range(height):
        out[triangles] += out[rising + y]
        for x in range(1, width + 1, LANES):
            grey = load(pixels, start + y * stride + x - 1)
            from_left = load(out, falling + x - y) + grey
            from_right = load(out, rising + x + y)  # Without the shared pixel, which must count once.
            store(out, falling + x - y, from_left)
            store(out, rising + x + y, from_right + grey)
            store(out, triangles + x, load(out, triangles + x) + from_left + from_right)
        for phase in range(period):
            row = layout.tilted + (y + 1) * pitch + phase * layout.phase_length
            for chunk in range(0, width // period + 1, LANES):
                store(out, row + chunk, load_every(out, triangles + chunk * period + phase, period))
