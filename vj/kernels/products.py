"""The one matrix product behind the verifier's convolutions, their gradients and their optimiser.

    out[out_rows[i] + j] += sum over k of left[left_rows[i] + left_columns[k]] x right[k, j]

The left matrix is given by two tables of offsets into a flat array. With pixels for rows and a filter's taps for
columns, that is a convolution with no copy of its patches (Dukhan 2019, "The indirect convolution algorithm"). With
the tables swapped, it is the transposed matrix. Each sum runs in the order of k, so no result depends on LANES.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, load, splat, store

Floats = NDArray[np.float32]
Offsets = NDArray[np.uint32]

COLUMN_MULTIPLE = 16
"""The right matrix has a multiple of this many columns, which fills the lanes of any processor."""
_TILE_ROWS = 4
_DEPTH = 144
"""So many terms are added at a time, so that their part of the right matrix stays in the first cache."""


@inlined
def _add_tile(
    out: Floats,
    out_rows: Offsets,
    left: Floats,
    left_rows: Offsets,
    left_columns: Offsets,
    right: Floats,
    row: int,
    column: int,
    is_added: bool,
) -> None:
    """Four rows by two vectors, in eight registers. Rows past the end repeat the last, and so store the same sums."""
    last = len(left_rows) - 1
    row_b = min(row + 1, last)
    row_c = min(row + 2, last)
    row_d = min(row + 3, last)
    left_a = left[left_rows[row] :]
    left_b = left[left_rows[row_b] :]
    left_c = left[left_rows[row_c] :]
    left_d = left[left_rows[row_d] :]
    out_a = out_rows[row] + column
    out_b = out_rows[row_b] + column
    out_c = out_rows[row_c] + column
    out_d = out_rows[row_d] + column
    # Where only one vector of columns is left, the second repeats it.
    second = LANES if column + LANES < right.shape[1] else 0

    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(np.float32(0))
    if is_added:
        a0, a1 = load(out, out_a), load(out, out_a + second)
        b0, b1 = load(out, out_b), load(out, out_b + second)
        c0, c1 = load(out, out_c), load(out, out_c + second)
        d0, d1 = load(out, out_d), load(out, out_d + second)
    place = column
    for term in range(len(left_columns)):
        offset = left_columns[term]
        right0 = load(right, place)
        right1 = load(right, place + second)
        place += right.shape[1]
        a0 += right0 * left_a[offset]
        a1 += right1 * left_a[offset]
        b0 += right0 * left_b[offset]
        b1 += right1 * left_b[offset]
        c0 += right0 * left_c[offset]
        c1 += right1 * left_c[offset]
        d0 += right0 * left_d[offset]
        d1 += right1 * left_d[offset]
    store(out, out_a, a0)
    store(out, out_a + second, a1)
    store(out, out_b, b0)
    store(out, out_b + second, b1)
    store(out, out_c, c0)
    store(out, out_c + second, c1)
    store(out, out_d, d0)
    store(out, out_d + second, d1)


@kernel
def multiply(
    out: Floats,
    out_rows: Offsets,
    left: Floats,
    left_rows: Offsets,
    left_columns: Offsets,
    right: Floats,
    accumulate: bool,
) -> None:
    """Write the product to the flat array `out`, or with `accumulate` add it. Rows of `out` must not overlap."""
    for first in range(0, len(left_columns), _DEPTH):
        columns = left_columns[first : first + _DEPTH]
        terms = right[first : first + _DEPTH]
        for column in range(0, right.shape[1], 2 * LANES):
            for row in range(0, len(left_rows), _TILE_ROWS):
                _add_tile(out, out_rows, left, left_rows, columns, terms, row, column, accumulate or first > 0)
