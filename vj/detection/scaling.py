"""Enlarge a detector in place of shrinking the image (Viola and Jones 2004, section 5.5)."""

import math

import numpy as np
from numpy.typing import NDArray


def rounded(value: float) -> int:
    """Halves go up."""
    return math.floor(value + 0.5)


def scaled_window(window: tuple[int, int], scale: float) -> tuple[int, int]:
    """Width and height in whole pixels."""
    width, height = window
    return rounded(width * scale), rounded(height * scale)


def scaled_features(features: NDArray[np.void], window: tuple[int, int], scale: float) -> NDArray[np.void]:
    """Edges are rounded, and each rectangle reweighted for the area that it then has, so its mean counts as before."""
    corners = features["rectangles"][..., :2]
    sizes = features["rectangles"][..., 2:]
    near = np.floor(corners * scale + 0.5)
    far = np.floor((corners + sizes) * scale + 0.5)
    # Features are divided by the area of the window less its border, which grows too.
    inner_area = math.prod(side - 2 * rounded(scale) for side in scaled_window(window, scale))
    growth = inner_area / math.prod(side - 2 for side in window)

    scaled = features.copy()
    scaled["rectangles"] = np.concatenate([near, far - near], axis=2)
    scaled["weights"] *= growth * sizes.prod(axis=2) / np.maximum((far - near).prod(axis=2), 1)
    return scaled
