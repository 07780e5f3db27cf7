"""The stump search: the best way to split weighted samples in two by one feature."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import kernel
from vj.kernels.screening import NEGATIVE, POSITIVE, impurity

LBP_CODES = 256


@kernel
def best_cuts(
    values: NDArray[np.float32],
    order: NDArray[np.intp],
    positive: NDArray[np.float64],
    negative: NDArray[np.float64],
    kind: int,
    costs: NDArray[np.float64],
    thresholds: NDArray[np.float32],
) -> None:
    """For each feature, find the threshold of least impurity in one pass over its sorted values (Viola and Jones 2004).

    With the classes' weights S+ and S- below a threshold, and T+ and T- in all, it costs

        impurity(S+, S-) + impurity(T+ - S+, T- - S-)

    values, order        (features, samples); each row of `order` sorts that row of `values`
    positive, negative   (samples,): a sample's weight in its class's array, and 0 in the other
    costs, thresholds    (features,), outputs
    """
    all_positive = 0.0
    all_negative = 0.0
    for number in range(len(positive)):
        all_positive += positive[number]
        all_negative += negative[number]

    for feature in range(len(values)):
        # Begin with no sample below the threshold.
        least = impurity(kind, all_positive, all_negative)
        thresholds[feature] = values[feature, order[feature, 0]]
        positive_below = 0.0
        negative_below = 0.0
        for rank in range(len(positive) - 1):
            sample = np.uintp(order[feature, rank])
            following = np.uintp(order[feature, rank + 1])
            positive_below += positive[sample]
            negative_below += negative[sample]
            positive_above = max(all_positive - positive_below, 0.0)
            negative_above = max(all_negative - negative_below, 0.0)
            cost = impurity(kind, positive_below, negative_below) + impurity(kind, positive_above, negative_above)

            below = values[feature, sample]
            above = values[feature, following]
            if cost < least and below < above:  # No threshold parts equal values.
                least = cost
                # Between adjacent floats, the middle may round down onto the lower one.
                middle = np.float32((below + above) / 2)
                thresholds[feature] = middle if middle > below else above
        costs[feature] = least


@kernel
def subset_costs(
    codes: NDArray[np.float32],
    weights: NDArray[np.int32],
    kind: int,
    sums: NDArray[np.float64],
    costs: NDArray[np.float64],
) -> None:
    """For each LBP feature, the impurity of splitting its codes by which class favours them.

    codes     (features, 2 x half): the positives, then as many negatives
    weights   (2, half)
    sums      (2, LBP_CODES), scratch
    costs     (features,), output
    """
    half = weights.shape[1]
    for feature in range(len(codes)):
        for label in range(2):
            for code in range(LBP_CODES):
                sums[label, code] = 0
            for sample in range(half):
                sums[label, np.uintp(codes[feature, label * half + sample])] += weights[label, sample]

        all_positive = 0.0
        all_negative = 0.0
        for code in range(LBP_CODES):
            all_positive += sums[POSITIVE, code]
            all_negative += sums[NEGATIVE, code]

        # The subset is the codes that hold a larger share of the positives than of the negatives.
        positive = 0.0
        negative = 0.0
        for code in range(LBP_CODES):
            if sums[POSITIVE, code] * all_negative > sums[NEGATIVE, code] * all_positive:
                positive += sums[POSITIVE, code]
                negative += sums[NEGATIVE, code]
        outside = impurity(kind, all_positive - positive, all_negative - negative)
        costs[feature] = impurity(kind, positive, negative) + outside
