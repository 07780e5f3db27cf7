"""Scale deep pixels to 8 bits by their content.

The file's type says little: a 12-bit camera fills a sixteenth of 16 bits, and a thermal one a few hundred levels
somewhere in the middle.
"""

import numpy as np
from numpy.typing import NDArray

_TOLERATED = 0.25
"""A lone pixel may lie this share of the range outside it, and still count as part of the picture."""
_LARGEST = 1e30


def to_eight_bits(deep: NDArray[np.number]) -> NDArray[np.uint8]:
    """Stretch (height, width) or (height, width, 3) pixels from their darkest to their brightest."""
    with np.errstate(over="ignore"):
        values = deep.astype(np.float32)
    is_missing = ~(np.abs(values) < _LARGEST)
    if is_missing.all():
        return np.zeros(deep.shape, np.uint8)
    values[is_missing] = values.min(where=~is_missing, initial=np.inf)
    low, high = _content_range(values)
    values -= low
    values *= 255 / (high - low) if high > low else 0
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)


def _content_range(values: NDArray[np.float32]) -> tuple[float, float]:
    import cv2

    # A median drops hot and dead pixels, but unlike a percentile keeps a small, bright object.
    smooth = np.asarray(cv2.medianBlur(values, 3))
    low, high = float(smooth.min()), float(smooth.max())
    if low == high:
        return float(values.min()), float(values.max())

    # One level far from all others marks a region without data, such as -9999, or a saturated one.
    is_between = (smooth > low) & (smooth < high)
    next_low = float(smooth.min(where=is_between, initial=high))
    next_high = float(smooth.max(where=is_between, initial=low))
    if (rest := next_high - next_low) > 0:
        low = next_low if next_low - low > 4 * rest else low
        high = next_high if high - next_high > 4 * rest else high

    slack = _TOLERATED * (high - low)
    is_near = (values >= low - slack) & (values <= high + slack)
    return float(values.min(where=is_near, initial=low)), float(values.max(where=is_near, initial=high))
