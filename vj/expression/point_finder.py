"""From a picture to its faces, their irises and mouths, and their 16 points."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from vj.detection.detector import Detector
from vj.detection.sweep import Sweep
from vj.expression.gabor import SIDE, response_planes
from vj.expression.geometry import MOUTH, FaceFrame, Points
from vj.expression.point_model import PointModel, load_point_model
from vj.expression.refinement import refined
from vj.expression.shape_fit import ShapeFit
from vj.formats.files import PathLike
from vj.formats.images import Pixels, as_planes

_SMALLEST_FACE = 48
_WINDOW = 24
_SEARCH_SIDES = (480, 1600, math.inf)
"""Faces are sought in a picture shrunk to the first of these, and while there are too few, to the next."""
_EYES_IN_BOX = np.array([-0.2 - 0.2j, 0.2 - 0.2j])
"""From a face box's centre, in its widths."""


class Face(NamedTuple):
    """A detected box. Its angle is in degrees."""

    centre: complex
    width: float
    angle: float

    @property
    def eyes(self) -> Points:
        """Where the left and the right eye usually are in such a box."""
        return self.centre + _EYES_IN_BOX * self.width * cmath.exp(-1j * math.radians(self.angle))


def laid_out(places: Points, mouth: complex) -> Points:
    """The centres of the search regions, in a frame on the irises."""
    layout = places.copy()
    layout[MOUTH] += mouth - places[MOUTH].mean()
    return layout


class PointFinder:
    """Finds faces and their points, with the bundled model unless given another. Threads may share one."""

    def __init__(self, model: PointModel | PathLike | None = None) -> None:
        model = model if isinstance(model, PointModel) else load_point_model(model)
        self._anchors = ShapeFit(model.anchors)
        self._points = ShapeFit(model.points)
        self._refinement = model.refinement
        self._sweep = Sweep([Detector("face", jobs=1)], angles=(0, -30, 30))

    def faces(self, grey: Pixels, wanted: int = 1, narrowest: float = 0) -> list[Face]:
        """The largest first. A finer search only adds to the end, so a face's rank does not depend on `wanted`.

        None is made once faces of the `narrowest` width have been sought.
        """
        if not grey.size:
            return []
        faces: list[Face] = []
        for side in _SEARCH_SIDES:
            zoom = max(min(side / max(grey.shape), 1), 1 / min(grey.shape))
            faces += [face for face in self._faces_at(grey, zoom) if _is_new(face, faces)]
            if len(faces) >= wanted or zoom == 1 or narrowest * zoom >= _WINDOW:
                break
        return faces

    def _faces_at(self, grey: Pixels, zoom: float) -> list[Face]:
        small = np.asarray(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), np.uint8)
        found = self._sweep.with_settings(min_size=max(_SMALLEST_FACE * zoom, _WINDOW)).detect(small)
        assert found.angles is not None
        faces = []
        for (x, y, width, height), angle, score in zip(found.boxes.tolist(), found.angles, found.scores, strict=True):
            if score >= found.scores[0] / 3:  # A large, doubtful box must not win by its size.
                centre = complex(x + width / 2, y + height / 2)
                faces.append(Face(centre / zoom, max(width, height) / zoom, angle))
        return sorted(faces, key=lambda face: -face.width)

    def points_of(self, grey: Pixels, face: Face) -> Points:
        """The face's 16 points. Its box places the irises and the mouth, and those place the rest."""
        rough = FaceFrame.on_eyes(face.eyes, SIDE)
        anchors = self._anchors(response_planes(rough.cut(grey)), self._anchors.places)
        left_iris, right_iris, mouth = rough.outside(anchors)

        are_apart = abs(right_iris - left_iris) > 1
        frame = FaceFrame.on_eyes(np.array([left_iris, right_iris]) if are_apart else face.eyes, SIDE)
        layout = laid_out(self._points.places, frame.inside(np.array(mouth)).item())
        points = frame.outside(self._points(response_planes(frame.cut(grey)), layout))
        return refined(grey, points, self._refinement)

    def find(self, image: Pixels | PathLike, face: int = 1) -> Points | None:
        """The 16 points of the largest face, or of the `face`th largest, if there is one."""
        grey = as_planes(image)
        faces = self.faces(grey, wanted=face)
        return self.points_of(grey, faces[face - 1]) if 1 <= face <= len(faces) else None


def _is_new(face: Face, known_faces: list[Face]) -> bool:
    return all(abs(face.centre - known.centre) > known.width / 2 for known in known_faces)
