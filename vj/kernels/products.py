"""The one matrix product behind the verifier's training: its convolutions, their gradients and their optimiser.

    out[out_rows[i] + j] += sum over k of left[left_rows[i] + left_columns[k]] x right[k, j]

The left matrix is given by two tables of offsets into a flat array. With pixels for rows and a filter's taps for
columns, that is a convolution with no copy of its patches (Dukhan 2019, "The indirect convolution algorithm"). With
the tables swapped, it is the transposed matrix. Each sum runs in the order of k, so no result depends on LANES.
The right matrix has a multiple of 16 columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, load, multiply_add, splat, store

Floats = NDArray[np.float32]
Offsets = NDArray[np.uint32]

_TILE_ROWS = 6
_DEPTH = 144
"""So many terms are added at a time, so that their part of the right matrix stays in the first cache."""


class Matrix(NamedTuple):
    """A matrix whose item (i, k) is values[rows[i] + columns[k]]."""

    values: Floats
    rows: Offsets
    columns: Offsets


Pair = tuple[Lanes, Lanes]


@inlined
def _load_pair(array: Floats, start: int, gap: int) -> Pair:
    return load(array, start), load(array, start + gap)


@inlined
def _store_pair(array: Floats, start: int, gap: int, pair: Pair) -> None:
    store(array, start, pair[0])
    store(array, start + gap, pair[1])


@inlined
def _plus_product(sums: Pair, pair: Pair, factor: float) -> Pair:
    factors = splat(factor)
    return multiply_add(pair[0], factors, sums[0]), multiply_add(pair[1], factors, sums[1])


@inlined
def _add_tile(
    out: Floats, out_rows: Offsets, left: Matrix, right: Floats, row: int, column: int, is_added: bool
) -> None:
    """Six rows by two vectors, in twelve registers. Rows past the end repeat the last, and store the same sums."""
    last = len(left.rows) - 1
    rows = (row, min(row + 1, last), min(row + 2, last), min(row + 3, last), min(row + 4, last), min(row + 5, last))
    # Where only one vector of columns is left, the second repeats it.
    gap = LANES if column + LANES < right.shape[1] else 0
    zero = splat(np.float32(0))
    a = b = c = d = e = f = (zero, zero)
    if is_added:
        a = _load_pair(out, out_rows[rows[0]] + column, gap)
        b = _load_pair(out, out_rows[rows[1]] + column, gap)
        c = _load_pair(out, out_rows[rows[2]] + column, gap)
        d = _load_pair(out, out_rows[rows[3]] + column, gap)
        e = _load_pair(out, out_rows[rows[4]] + column, gap)
        f = _load_pair(out, out_rows[rows[5]] + column, gap)

    left_a = left.values[left.rows[rows[0]] :]
    left_b = left.values[left.rows[rows[1]] :]
    left_c = left.values[left.rows[rows[2]] :]
    left_d = left.values[left.rows[rows[3]] :]
    left_e = left.values[left.rows[rows[4]] :]
    left_f = left.values[left.rows[rows[5]] :]
    # LLVM would unroll a loop whose length it can tell, and then run out of registers.
    term = 0
    place = column
    while place < right.size:
        offset = left.columns[np.uintp(term)]
        pair = _load_pair(right, place, gap)
        term += 1
        place += right.shape[1]
        a = _plus_product(a, pair, left_a[offset])
        b = _plus_product(b, pair, left_b[offset])
        c = _plus_product(c, pair, left_c[offset])
        d = _plus_product(d, pair, left_d[offset])
        e = _plus_product(e, pair, left_e[offset])
        f = _plus_product(f, pair, left_f[offset])

    _store_pair(out, out_rows[rows[0]] + column, gap, a)
    _store_pair(out, out_rows[rows[1]] + column, gap, b)
    _store_pair(out, out_rows[rows[2]] + column, gap, c)
    _store_pair(out, out_rows[rows[3]] + column, gap, d)
    _store_pair(out, out_rows[rows[4]] + column, gap, e)
    _store_pair(out, out_rows[rows[5]] + column, gap, f)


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
    """Write the product to the flat array `out`. With `accumulate` it adds to `out`, whose rows must then be apart."""
    for first in range(0, len(left_columns), _DEPTH):
        left_part = Matrix(left, left_rows, left_columns[first : first + _DEPTH])
        right_part = right[first : first + _DEPTH]
        for column in range(0, right.shape[1], 2 * LANES):
            for row in range(0, len(left_rows), _TILE_ROWS):
                _add_tile(out, out_rows, left_part, right_part, row, column, accumulate or first > 0)
