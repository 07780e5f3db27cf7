"""Table learners: a feature's range is cut into even bins, and each bin has an output of its own."""

import numpy as np
from numpy.typing import NDArray

from vj.training.by_class import Array, ByClass

_SPREAD = 2.0
_SAMPLES_FOR_MOMENTS = 20_000


def bins_of(values: NDArray[np.float32], low: float, scale: float, count: int) -> NDArray[np.intp]:
    """The bin of each feature value, computed in float32 as the scanner does it."""
    return ((values - np.float32(low)) * np.float32(scale)).clip(0, count - 1).astype(np.intp)


def even_bins(values: ByClass[NDArray[np.float32]], weights: ByClass[Array], count: int) -> tuple[float, float]:
    """A table's `low` and `scale`, for bins that reach _SPREAD deviations to either side of the weighted mean."""
    some_values = []
    some_weights = []
    for class_values, class_weights in zip(values, weights, strict=True):
        stride = max(len(class_values) // _SAMPLES_FOR_MOMENTS, 1)
        some_values.append(class_values[::stride])
        some_weights.append(class_weights[::stride] * stride)
    pooled = np.concatenate(some_values)
    pooled_weights = np.concatenate(some_weights) + 1e-300

    mean = np.average(pooled, weights=pooled_weights)
    variance = np.average((pooled - mean) ** 2, weights=pooled_weights)
    deviation = max(np.sqrt(variance), 1e-6)
    low = mean - _SPREAD * deviation
    scale = count / (2 * _SPREAD * deviation)
    return float(f"{low:.4g}"), float(f"{scale:.4g}")
