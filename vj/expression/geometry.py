"""The 16 points, and the frames of reference that are fixed to a face. A point is the complex number x + iy."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

Points = NDArray[np.complex128]

NAMES = (
    "L_eye_outer",
    "L_eye_inner",
    "L_lid_top",
    "L_lid_bottom",
    "R_eye_inner",
    "R_eye_outer",
    "R_lid_top",
    "R_lid_bottom",
    "L_brow_outer",
    "L_brow_inner",
    "R_brow_inner",
    "R_brow_outer",
    "mouth_L",
    "mouth_R",
    "lip_top",
    "lip_bottom",
)
"""Left and right are as seen in the picture."""
COLUMNS = tuple(f"{name}_{axis}" for name in NAMES for axis in "xy")
MIRRORED = [5, 4, 6, 7, 1, 0, 2, 3, 11, 10, 9, 8, 13, 12, 14, 15]
"""For each point, the one that takes its place in a mirror image."""

# Indices into NAMES. Pairs are the left point and then the right one.
LEFT_EYE = slice(0, 4)
RIGHT_EYE = slice(4, 8)
BROWS = slice(8, 12)
MOUTH = slice(12, 16)
OUTER_EYE_CORNERS = [0, 5]
INNER_EYE_CORNERS = [1, 4]
LID_TOPS = [2, 6]
LID_BOTTOMS = [3, 7]
OUTER_BROWS = [8, 11]
INNER_BROWS = [9, 10]
MOUTH_CORNERS = [12, 13]
LIP_TOP = 14
LIP_BOTTOM = 15

_SIDE_IN_EYE_DISTANCES = 3.2
_LEFT_EYE_IN_FRAME = 1.1 + 1j
"""In eye distances from a frame's top left corner."""
_MOST_OVERSAMPLING = 8


def anchors_of(points: Points) -> Points:
    """(3,): the centres of the left eye, the right eye and the mouth."""
    return np.array([points[LEFT_EYE].mean(), points[RIGHT_EYE].mean(), points[MOUTH].mean()])


def eye_centres(points: Points) -> Points:
    """(2,): the left and the right eye by their corners alone, which no expression moves."""
    return (points[OUTER_EYE_CORNERS] + points[INNER_EYE_CORNERS]) / 2


def eye_line(points: Points) -> complex:
    """From the left eye to the right one."""
    left, right = eye_centres(points)
    return right - left


def mirrored(points: Points, width: int) -> Points:
    """The points of the mirror image of a picture that is so wide."""
    return width - 1 - points[MIRRORED].conj()


def as_pairs(points: Points) -> NDArray[np.float64]:
    """The points with a last axis of x and y."""
    return np.stack([points.real, points.imag], axis=-1)


def as_points(pairs: NDArray[np.floating]) -> Points:
    """The inverse of `as_pairs`."""
    return (pairs[..., 0] + 1j * pairs[..., 1]).astype(np.complex128)


def sampled(image: NDArray[Any], places: NDArray[np.complexfloating]) -> NDArray[Any]:
    """The image's values at a grid of places, interpolated."""
    xs = places.real.astype(np.float32)
    ys = places.imag.astype(np.float32)
    return np.asarray(cv2.remap(image, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), image.dtype)


class FaceFrame(NamedTuple):
    """A square around a face, 3.2 eye distances wide, in which the eyes are level."""

    origin: complex
    unit: complex
    """One of its pixels along x, in the picture."""
    side: int

    @classmethod
    def on_eyes(cls, eyes: Points, side: int) -> "FaceFrame":
        """The frame, `side` pixels wide, of a face with these left and right eyes."""
        left, right = eyes
        across = right - left
        return cls(origin=left - _LEFT_EYE_IN_FRAME * across, unit=across * _SIDE_IN_EYE_DISTANCES / side, side=side)

    @classmethod
    def on_points(cls, points: Points, side: int) -> "FaceFrame":
        """The frame of a face with these 16 points. It is the same whatever the expression."""
        return cls.on_eyes(eye_centres(points), side)

    @property
    def eye_distance(self) -> float:
        """In the frame's pixels."""
        return self.side / _SIDE_IN_EYE_DISTANCES

    def inside(self, points: Points) -> Points:
        """From the picture's pixels to the frame's."""
        return (points - self.origin) / self.unit

    def outside(self, points: Points) -> Points:
        """From the frame's pixels to the picture's."""
        return self.origin + points * self.unit

    def cut(self, image: Pixels) -> Pixels:
        """(side, side): the frame's pixels."""
        # Shrinking straight to size would alias, so a whole multiple is sampled and then averaged.
        fine = min(max(int(abs(self.unit) + 0.6), 1), _MOST_OVERSAMPLING)
        unit = self.unit / fine
        origin = self.origin - unit * (fine - 1) / 2 * (1 + 1j)
        matrix = np.array([[unit.real, -unit.imag, origin.real], [unit.imag, unit.real, origin.imag]])
        size = (self.side * fine, self.side * fine)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        large = cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.resize(large, (self.side, self.side), interpolation=cv2.INTER_AREA), np.uint8)
