"""Hide objects for good. `detection/hiding/` decides which."""

import cv2
import numpy as np

from vj.formats.images import Pixels
from vj.model.boxes import around, resized
from vj.model.detections import Detections

_HEAD = (1.25, 1.35)
"""The ellipse of a head with its hair and ears, in widths and heights of the face's box."""
_HEAD_RISE = 0.08
_BOX_MARGIN = 0.05
_CELLS = 3
_UNSEEN = 8
"""Up to this opacity of 255, nobody who checks a copy would notice a face that was missed."""


def blur_boxes(image: Pixels, found: Detections) -> Pixels:
    """On a copy, each box and the head around it become a wash of nine mean colours, which holds no detail.

    Transparent pixels lose their colours, which any program that drops the opacity would show.
    """
    canvas = image.copy()
    boxes = found.boxes.astype(np.float64)
    heads = resized(boxes, _HEAD)
    heads[:, 1] -= _HEAD_RISE * boxes[:, 3]
    for box, head in zip(boxes.tolist(), heads.tolist(), strict=True):
        rows, columns = around(head, 0)
        part = canvas[rows, columns]
        if not part.size:
            continue
        means = cv2.resize(part, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        wash = cv2.resize(means, part.shape[1::-1], interpolation=cv2.INTER_LINEAR)

        x, y, width, height = head
        across = (np.arange(part.shape[1]) + columns.start + 0.5 - x) / width - 0.5
        down = (np.arange(part.shape[0]) + rows.start + 0.5 - y) / height - 0.5
        is_hidden = across**2 <= 0.25 - down[:, None] ** 2
        is_hidden[around((box[0] - columns.start, box[1] - rows.start, *box[2:]), _BOX_MARGIN)] = True
        part[:] = cv2.copyTo(wash, is_hidden.view(np.uint8), part.copy()).reshape(part.shape)
    if canvas.shape[2:] == (4,):
        canvas[canvas[..., 3] <= _UNSEEN, :3] = 0
    return canvas
