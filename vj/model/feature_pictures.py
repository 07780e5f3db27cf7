"""What a feature looks like."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.model.cascade import Feature, Lbp


def drawn_feature(base: NDArray[np.uint8], feature: Feature, zoom: int) -> NDArray[np.uint8]:
    """Over a BGR window that is enlarged by `zoom`: red counts for its value, and blue against."""
    if isinstance(feature, Lbp):
        x, y, w, h = feature.cell
        rectangles = [(x + i * w, y + j * h, w, h, 1.0 if i == j == 1 else -1.0) for i in range(3) for j in range(3)]
    else:
        rectangles = list(feature.rectangles)
    weights = np.zeros(base.shape[:2])
    is_tilted = not isinstance(feature, Lbp) and feature.tilted
    for x, y, w, h, weight in rectangles:
        mask = np.zeros(weights.shape, np.uint8)
        if is_tilted:
            corners = np.array([(x, y), (x + w, y + w), (x + w - h, y + w + h), (x - h, y + h)], np.int32)
            cv2.fillConvexPoly(mask, corners * zoom, (1,))
        else:
            mask[y * zoom : (y + h) * zoom, x * zoom : (x + w) * zoom] = 1
        weights += weight * mask
    paint = np.where(weights[..., None] > 0, (40, 40, 255), (255, 110, 20))
    return np.where(weights[..., None] != 0, 0.45 * base + 0.55 * paint, base).astype(np.uint8)
