"""How much of a picture an object's crop shows, and at what size."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vj.formats.images import Pixels
from vj.model.boxes import around


class CropShape(NamedTuple):
    """With a size, the box is widened to that shape and never stretched, and the picture's edge is repeated."""

    margin: float = 0.0
    """On each side, as a share of the box's width or height."""
    size: tuple[int, int] | None = None

    def cut(self, picture: Pixels, box: Sequence[float]) -> Pixels:
        """The crop of one box."""
        if self.size is None:
            return picture[around(box, self.margin)]
        x, y, width, height = box
        size = np.array(self.size)
        scale = (1 + 2 * self.margin) * max(width / size[0], height / size[1])
        extent = np.maximum(np.rint(scale * size), 1)
        start = np.rint((x + width / 2, y + height / 2) - extent / 2)
        near = np.maximum(start, 0).astype(int)
        far = np.minimum(start + extent, picture.shape[1::-1]).astype(int)

        # The part inside the picture is resized before it is padded, so that no margin takes much memory.
        before = np.rint((near - start) * size / extent).astype(int).clip(max=size - 1)
        inner = (np.rint((far - start) * size / extent).astype(int) - before).clip(min=1)
        after = size - before - inner
        method = cv2.INTER_AREA if scale > 1 else cv2.INTER_CUBIC
        part = cv2.resize(picture[near[1] : far[1], near[0] : far[0]], inner.tolist(), interpolation=method)
        padded = cv2.copyMakeBorder(part, before[1], after[1], before[0], after[0], cv2.BORDER_REPLICATE)
        return np.asarray(padded, np.uint8)
