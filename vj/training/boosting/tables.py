"""Choose the bins of a table learner."""

import numpy as np
from numpy.typing import NDArray

from vj.training.samples import Weights

_SPREAD = 2.0
_SAMPLES_FOR_MOMENTS = 20_000


def bins_of(values: NDArray[np.float32], low: float, scale: float, count: int) -> NDArray[np.intp]:
    """In float32, as the scanner does it."""
    return ((values - np.float32(low)) * np.float32(scale)).clip(0, count - 1).astype(np.intp)


def even_bins(values: list[NDArray[np.float32]], weights: Weights, count: int) -> tuple[float, float]:
    """A table's `low` and `scale`, for bins that reach _SPREAD deviations to either side of the weighted mean."""
    some = [slice(None, None, max(len(own) // _SAMPLES_FOR_MOMENTS, 1)) for own in values]
    pooled = np.concatenate([own[part] for own, part in zip(values, some, strict=True)])
    weight = np.concatenate([own[part] * part.step for own, part in zip(weights, some, strict=True)]) + 1e-300
    mean = np.average(pooled, weights=weight)
    deviation = max(np.sqrt(np.average((pooled - mean) ** 2, weights=weight)), 1e-6)
    return float(f"{mean - _SPREAD * deviation:.4g}"), float(f"{count / (2 * _SPREAD * deviation):.4g}")
