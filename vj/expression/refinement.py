"""Correct the points by supervised descent (Xiong and De la Torre 2013).

A point's own detector knows nothing of the others' surroundings, and its peak is a pixel or two off. Each step here
describes the gradients around all points as one vector, and moves them all by a linear map of it:

    points = points + describe(points) @ weights + biases
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.expression import geometry
from vj.expression.geometry import FaceFrame, Points, as_pairs, as_points
from vj.expression.point_model import CELLS, ORIENTATIONS, RefinementStep
from vj.formats.images import Pixels

SIDE = 160
EYE_DISTANCE = FaceFrame(0j, 1, SIDE).eye_distance

Floats = NDArray[np.float32]

_CELL_OFFSETS = np.arange(CELLS) - (CELLS - 1) / 2
_GRID = (_CELL_OFFSETS + 1j * _CELL_OFFSETS[:, None]).ravel()
_FAINT_GRADIENTS = 5.0
"""Is added to a patch's summed gradients before they are divided by it, so that noise on flat skin stays faint."""
_SHAPE_WEIGHT = 2.0


def orientation_planes(face: Pixels) -> Floats:
    """(SIDE, SIDE, ORIENTATIONS): each pixel's gradient, in the directions within 60 degrees of its own."""
    grey = np.sqrt(face.astype(np.float32) + 4)
    gradients = np.dstack([cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)])
    angles = np.arange(ORIENTATIONS) * 2 * np.pi / ORIENTATIONS
    along = gradients @ np.array([np.cos(angles), np.sin(angles)], np.float32)
    magnitudes = np.hypot(gradients[..., :1], gradients[..., 1:])
    return np.asarray(np.maximum(along - magnitudes / 2, 0), np.float32)


def _places(points: Points) -> Points:
    """The points, then the middles of the brows and of the mouth, and the nose."""
    brows = (points[..., geometry.OUTER_BROWS] + points[..., geometry.INNER_BROWS]) / 2 - 0.06j * EYE_DISTANCE
    mouth = points[..., geometry.MOUTH].mean(axis=-1, keepdims=True)
    between_eyes = points[..., geometry.INNER_EYE_CORNERS].mean(axis=-1, keepdims=True)
    nose = (2 * points[..., [geometry.LIP_TOP]] + between_eyes) / 3
    return np.concatenate([points, brows, mouth, nose], axis=-1)


def describe(planes: Floats, shapes: Points, cell: float) -> Floats:
    """(shapes, DESCRIPTION) for (shapes, 16) points: gradients in a grid of cells around each place, and the shape."""
    pooled = cv2.GaussianBlur(planes, (0, 0), 0.45 * cell)
    cells = (_places(shapes)[..., None] + cell * _GRID).reshape(-1, len(_GRID))
    patches = geometry.sampled(pooled, cells).reshape(len(cells), -1).clip(min=0)
    shares = patches / (patches.sum(axis=1, keepdims=True) + _FAINT_GRADIENTS)
    coordinates = _SHAPE_WEIGHT * (as_pairs(shapes) - SIDE / 2) / EYE_DISTANCE
    parts = [part.reshape(len(shapes), -1) for part in (np.sqrt(shares), coordinates)]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def moves_by(step: RefinementStep, descriptions: Floats) -> Points:
    """(shapes, 16): how far the step moves the points of each shape."""
    return as_points((descriptions @ step.matrix + step.biases).reshape(len(descriptions), -1, 2))


def refined(grey: Pixels, points: Points, steps: Sequence[RefinementStep]) -> Points:
    """The points after all the steps. The mirror image errs in other ways, so its result is averaged in."""
    if not steps or abs(geometry.eye_line(points)) < 1:
        return points
    frame = FaceFrame.on_points(points, SIDE)
    face = frame.cut(grey)
    start = frame.inside(points)
    as_it_is = _descend(face, start, steps)
    in_mirror = _descend(face[:, ::-1], geometry.mirrored(start, SIDE), steps)
    return frame.outside((as_it_is + geometry.mirrored(in_mirror, SIDE)) / 2)


def _descend(face: Pixels, start: Points, steps: Sequence[RefinementStep]) -> Points:
    planes = orientation_planes(face)
    shapes = start[None]
    for step in steps:
        shapes = shapes + moves_by(step, describe(planes, shapes, step.cell))
    return np.asarray(shapes[0])
