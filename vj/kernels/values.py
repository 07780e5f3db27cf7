"""Feature values of LANES windows at once. The scanner and the trainer both compute them here, so they agree.

`origin` is the first window's top left corner in `integrals`, and a feature's offsets from it begin at corners[first].
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined
from vj.kernels.lanes import (
    LANES,
    SMALL_TABLE,
    Lanes,
    load,
    look_up_wide,
    select,
    splat,
    square_root,
    to_float32,
    to_int32,
)


@inlined
def _four_corners(corners: NDArray[np.uint32], first: int) -> tuple[int, int, int, int]:
    at = np.uintp(first)
    return corners[at], corners[at + np.uintp(1)], corners[at + np.uintp(2)], corners[at + np.uintp(3)]


@inlined
def rectangle_sum(integrals: NDArray[np.int32], origin: int, corners: NDArray[np.uint32], first: int) -> Lanes:
    """The sum of a rectangle's pixels, from four items of the integral image, whatever its size."""
    top_left, top_right, bottom_left, bottom_right = _four_corners(corners, first)
    return (
        load(integrals, origin + top_left)
        - load(integrals, origin + top_right)
        - load(integrals, origin + bottom_left)
        + load(integrals, origin + bottom_right)
    )


@inlined
def haar_corners(corners: NDArray[np.uint32], first: int) -> tuple[int, ...]:
    """One feature's corners. Unlike the array, the tuple need not be read again after every store."""
    return _four_corners(corners, first) + _four_corners(corners, first + 4) + _four_corners(corners, first + 8)


@inlined
def haar_value(
    integrals: NDArray[np.int32],
    origin: int,
    corners: NDArray[np.uint32],
    first: int,
    weight_a: float,
    weight_b: float,
    weight_c: float,
    factor: Lanes,
) -> Lanes:
    """The weighted sum of two or three rectangles, times the `normaliser`.

    It is computed in float32 and in OpenCV's order, so that a value next to a threshold falls on the same side.
    """
    value = to_float32(rectangle_sum(integrals, origin, corners, first)) * weight_a
    value += to_float32(rectangle_sum(integrals, origin, corners, first + 4)) * weight_b
    if weight_c != 0:
        value += to_float32(rectangle_sum(integrals, origin, corners, first + 8)) * weight_c
    return value * factor


@inlined
def normaliser(inverse_deviation: Lanes, is_colour: bool) -> Lanes:
    """What a feature is multiplied by. Colour is left alone: it means the same in a window of any contrast."""
    return splat(np.float32(1)) if is_colour else inverse_deviation


@inlined
def inverse_deviation_of(total: Lanes, squares: Lanes, area: float) -> Lanes:
    """1 / (area x standard deviation), from float64 sums of the pixels and their squares; 0 for a constant window.

    The variance is squares / area - (total / area)^2. Scaling a feature by the result does what normalising the
    window's pixels would (Viola and Jones 2001), at one division a window.
    """
    spread = squares * area - total * total
    return to_float32(select(spread > 0.0, splat(1.0) / square_root(spread), splat(0.0)))


@inlined
def _column_sums(
    integrals: NDArray[np.int32], origin: int, corners: NDArray[np.uint32], first: int
) -> tuple[Lanes, Lanes, Lanes]:
    """For one line of an LBP feature's grid, the sums above it in the three columns of cells."""
    edge_0 = load(integrals, origin + corners[np.uintp(first)])
    edge_1 = load(integrals, origin + corners[np.uintp(first + 1)])
    edge_2 = load(integrals, origin + corners[np.uintp(first + 2)])
    edge_3 = load(integrals, origin + corners[np.uintp(first + 3)])
    return edge_1 - edge_0, edge_2 - edge_1, edge_3 - edge_2


@inlined
def _flag(cell: Lanes, centre: Lanes, bit: int) -> Lanes:
    return select(cell >= centre, splat(bit), splat(0))


@inlined
def lbp_code(integrals: NDArray[np.int32], origin: int, corners: NDArray[np.uint32], first: int) -> Lanes:
    """The multi-block local binary pattern (Liao and others 2007) of a 3x3 grid of cells.

    Each outer cell that is at least as bright as the centre sets its bit:

        128  64  32
          1   .  16
          2   4   8
    """
    left_0, middle_0, right_0 = _column_sums(integrals, origin, corners, first)
    left_1, middle_1, right_1 = _column_sums(integrals, origin, corners, first + 4)
    left_2, middle_2, right_2 = _column_sums(integrals, origin, corners, first + 8)
    left_3, middle_3, right_3 = _column_sums(integrals, origin, corners, first + 12)
    centre = middle_2 - middle_1
    return (
        _flag(left_1 - left_0, centre, 128)
        | _flag(middle_1 - middle_0, centre, 64)
        | _flag(right_1 - right_0, centre, 32)
        | _flag(right_2 - right_1, centre, 16)
        | _flag(right_3 - right_2, centre, 8)
        | _flag(middle_3 - middle_2, centre, 4)
        | _flag(left_3 - left_2, centre, 2)
        | _flag(left_2 - left_1, centre, 1)
    )


@inlined
def table_bin(value: Lanes, low: float, scale: float, last_bin: float) -> Lanes:
    """floor((value - low) x scale), kept from 0 to `last_bin`. The comparisons are so ordered that even a NaN is."""
    place = (value - low) * scale
    place = select(place > 0.0, place, splat(np.float32(0)))
    return to_int32(select(place < last_bin, place, splat(last_bin)))


@inlined
def small_entries(tables: NDArray[np.float32], start: int, bins: Lanes) -> Lanes:
    """tables[start + bins] for bins below SMALL_TABLE. Such a table fits in registers, which spares a gather."""
    if LANES == SMALL_TABLE:
        return look_up_wide(tables, start, bins)
    lower_half = look_up_wide(tables, start, bins & 7)
    upper_half = look_up_wide(tables, start + LANES, bins & 7)
    return select(bins < LANES, lower_half, upper_half)
