"""Distances between samples' feature values, for the stump kernel."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import kernel
from vj.kernels.lanes import LANES, load, select, splat, store


@kernel
def city_block(rows: NDArray[np.float32], columns: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """out[i, j] = the sum over features d of |rows[i, d] - columns[d, j]|.

    Summed over all possible stumps, two samples' agreement is a constant minus this distance (Lin and Li 2008).

    rows      (m, features)
    columns   (features, n), transposed so that LANES samples are one load; n is a multiple of LANES
    out       (m, n)
    """
    count = columns.shape[1]
    for start in range(0, count, LANES):
        for row in range(len(rows)):
            total = splat(np.float32(0))
            for feature in range(len(columns)):
                gap = load(columns, feature * count + start) - rows[row, feature]
                total += select(gap > 0.0, gap, gap * -1.0)
            store(out, row * count + start, total)
