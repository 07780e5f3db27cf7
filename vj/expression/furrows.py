"""How much the skin has creased since the neutral frame: the transient features of Tian, Kanade and Cohn (2001).

A furrow is a dark line with lighter skin on both sides. The black top-hat, a closing less the picture, answers to
that, and not to the edge of a shadow.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.expression import geometry
from vj.expression.geometry import Points
from vj.formats.images import Pixels

FURROWS = ("brow_furrows", "nose_furrows", "cheek_furrows")

Furrows = NDArray[np.float64]
"""(3,): depths on a logarithmic scale, or their changes, in the order of FURROWS."""

NO_FURROWS = np.zeros(len(FURROWS))

_WIDEST_FURROW = 7
_UPRIGHT = np.ones((1, _WIDEST_FURROW), np.uint8)
_LEVEL = _UPRIGHT.T
_GRAIN = 2.0
"""In grey levels: what smooth skin measures."""


def furrows_of(face: Pixels, points: Points) -> Furrows:
    """For an evenly lit, level face whose eyes are 60 pixels apart, and its points in those pixels."""
    brows = _depth(face, points[geometry.INNER_BROWS].mean() - 4j, (15, 17), _UPRIGHT)
    bridge = _depth(face, points[geometry.INNER_EYE_CORNERS].mean() + 5j, (29, 13), _LEVEL)
    cheeks = [_depth(face, lid + 12j, (21, 11), _LEVEL) for lid in points[geometry.LID_BOTTOMS]]
    return np.array([brows, bridge, np.mean(cheeks)])


def _depth(face: Pixels, centre: complex, size: tuple[int, int], across_furrows: Pixels) -> float:
    """A tenth of the logarithm, so that its changes are about as large as those of the points."""
    margin = _WIDEST_FURROW // 2
    width, height = size
    patch = cv2.getRectSubPix(face, (width + 2 * margin, height + 2 * margin), (centre.real, centre.imag))
    depths = cv2.morphologyEx(patch, cv2.MORPH_BLACKHAT, across_furrows)[margin:-margin, margin:-margin]
    return float(np.log(np.sqrt(np.mean(np.square(depths, dtype=np.float64))) + _GRAIN) / 10)
