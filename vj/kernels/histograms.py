"""Rank features whose values are already small whole numbers."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import kernel
from vj.kernels.screening import NEGATIVE, POSITIVE, impurity


@kernel
def coded_costs(
    codes: NDArray[np.uint8],
    features: NDArray[np.intp],
    positives: int,
    weights: NDArray[np.float64],
    kind: int,
    sums: NDArray[np.float64],
    costs: NDArray[np.float64],
) -> None:
    """For each of the chosen `features`, the impurity of a table with one bin for each code.

    codes     (all features, samples); the first `positives` samples are the positives
    weights   (samples,)
    sums      (2, bins), scratch
    costs     (len(features),), output
    """
    for number in range(len(features)):
        row = codes[features[number]]
        for code in range(sums.shape[1]):
            sums[POSITIVE, code] = 0.0
            sums[NEGATIVE, code] = 0.0
        for sample in range(len(row)):
            label = POSITIVE if sample < positives else NEGATIVE
            sums[np.uintp(label), row[sample]] += weights[sample]
        costs[number] = 0.0
        for code in range(sums.shape[1]):
            costs[number] += impurity(kind, sums[POSITIVE, code], sums[NEGATIVE, code])
