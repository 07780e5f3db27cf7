"""Follow a box by its pixels into a neighbouring frame, earlier or later, in which the model has missed it."""

from typing import NamedTuple

import cv2
import numpy as np

from vj.detection.tracking.motion import Array
from vj.detection.tracking.scene import shift_between
from vj.formats.images import Pixels
from vj.model.boxes import resized

_PATCH = 24
_SEARCH = 18
"""In pixels of the patch, to each side."""
_LEAST_LIKENESS = 0.6
_LEAST_CONTRAST = 1.0
_MOST_BLIND_STEPS = 5
_GROWTH = 1.08
_SAME_SHOT = 0.6


class Lead(NamedTuple):
    """Where an object is thought to be, some steps away from a frame in which it was found."""

    box: Array
    move: Array
    """Of its last step."""
    steps_left: int
    blind_steps: int = 0


def is_cut(before: Array, after: Array) -> bool:
    """Whether two thumbnails are of different shots: they are not alike, and no shift makes them so."""
    if _are_alike(before, after):
        return False
    if (shift := shift_between(before, after)) is None:
        return True
    x, y = np.rint(shift * len(before)).astype(int).tolist()
    return not _are_alike(_moved_part(before, -x, -y), _moved_part(after, x, y))


def _moved_part(small: Array, x: int, y: int) -> Array:
    return small[max(y, 0) : len(small) + min(y, 0), max(x, 0) : len(small) + min(x, 0)]


def _are_alike(first: Array, second: Array) -> bool:
    first, second = first - first.mean(), second - second.mean()
    return bool((first * second).sum() >= _SAME_SHOT * np.sqrt(np.square(first).sum() * np.square(second).sum()))


def _patch(pixels: Pixels, box: Array, margin: int) -> Pixels:
    """The box at _PATCH pixels a side, with so many more around it."""
    steps = box[2:] / _PATCH
    matrix = np.column_stack([np.diag(steps / 2), box[:2] - margin * steps])
    side = _PATCH + 2 * margin
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    fine = cv2.warpAffine(pixels, matrix, (2 * side, 2 * side), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


def next_lead(lead: Lead, source: Pixels, target: Pixels) -> Lead | None:
    """By normalised cross-correlation. If that fails, the box moves on blindly and grows. None once it is lost."""
    box = lead.box + np.append(lead.move, (0, 0))
    patch = _patch(source, lead.box, 0)
    likenesses = cv2.matchTemplate(_patch(target, box, _SEARCH), patch, cv2.TM_CCOEFF_NORMED)
    _, likeness, _, place = cv2.minMaxLoc(likenesses)
    if likeness >= _LEAST_LIKENESS and patch.std(axis=(0, 1)).max() >= _LEAST_CONTRAST:
        box[:2] += (np.array(place) - _SEARCH) * box[2:] / _PATCH
        lead = Lead(box, box[:2] - lead.box[:2], lead.steps_left - 1, lead.blind_steps)
    else:
        lead = Lead(resized(box[None], (_GROWTH, _GROWTH))[0], lead.move, lead.steps_left - 1, lead.blind_steps + 1)
    is_in_view = (lead.box[:2] < np.subtract(target.shape[1::-1], 1)).all() and (lead.box[:2] + lead.box[2:] > 1).all()
    return lead if is_in_view and lead.steps_left >= 0 and lead.blind_steps <= _MOST_BLIND_STEPS else None
