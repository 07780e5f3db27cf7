"""Follow one face's points through frames with Lucas-Kanade, and find them afresh when the track is lost."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vj.expression.furrows import Furrows, furrows_of
from vj.expression.gabor import evenly_lit
from vj.expression.geometry import FaceFrame, Points, as_pairs, as_points, eye_line
from vj.expression.point_finder import Face, PointFinder
from vj.formats.images import Pixels

Status = Literal["found", "tracked", "lost"]

_SIDE = 192
_WINDOW = 15
_STILL_ALIKE = 0.8
"""A point whose surroundings correlate less with the frame before is lost."""
_AS_IN_NEUTRAL = 0.93
_FAR_FROM_NEUTRAL = 4.0
"""In pixels of the face's frame."""
_LEAST_EYE_DISTANCE = 5.5
_NARROWEST = 60
"""In pixels of the neutral face's frame: a lost face is not sought below about 40% of its former width."""
_UPPER_FACE_ROWS = 110
_SAME_PERSON = 0.6
"""Upper faces correlate more for 95% of London's sitters, neutral and smiling, and for 2% of pairs of strangers."""


class Sighting(NamedTuple):
    """What is measured of a face in one frame."""

    points: Points
    furrows: Furrows


class _View(NamedTuple):
    """A face cut out and evenly lit, so that neither the head's pose nor the light matters to the flow."""

    frame: FaceFrame
    pixels: Pixels
    points: Points
    """In its own pixels."""

    @classmethod
    def around(cls, grey: Pixels, points: Points) -> "_View":
        frame = FaceFrame.on_points(points, _SIDE)
        smooth = np.asarray(cv2.GaussianBlur(frame.cut(grey), (5, 5), 0.9), np.uint8)
        pixels = (evenly_lit(smooth) * 40 + 128).clip(0, 255).astype(np.uint8)
        return cls(frame, pixels, frame.inside(points))

    def patches(self) -> NDArray[np.float64]:
        """(points, pixels): each point's surroundings, less their mean."""
        x, y = (np.rint(as_pairs(self.points)).astype(int) - _WINDOW // 2).clip(0, _SIDE - _WINDOW).T
        patches = sliding_window_view(self.pixels, (_WINDOW, _WINDOW))[y, x].reshape(len(x), -1)
        return patches - patches.mean(axis=1, keepdims=True)

    def upper_face(self) -> NDArray[np.float64]:
        """The part that a smile leaves alone, less its mean."""
        rows = self.pixels[:_UPPER_FACE_ROWS]
        return rows - rows.mean()


def _flow(old: _View, new: _View, levels: int) -> tuple[Points, NDArray[np.float64]]:
    """Where the old points are in the new view, starting from its own, and how alike their surroundings are."""
    ends, is_found, _ = cv2.calcOpticalFlowPyrLK(
        prevImg=old.pixels,
        nextImg=new.pixels,
        prevPts=as_pairs(old.points).astype(np.float32),
        nextPts=as_pairs(new.points).astype(np.float32),
        winSize=(_WINDOW, _WINDOW),
        maxLevel=levels,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    points = as_points(np.asarray(ends, np.float64))
    before = old.patches()
    after = new._replace(points=points).patches()
    floor = 300 * _WINDOW**2  # Two flat patches are alike, whatever their noise.
    likeness = (2 * (before * after).sum(axis=1) + floor) / ((before**2 + after**2).sum(axis=1) + floor)
    return points, np.where(is_found.ravel(), likeness, 0.0)


class Tracker:
    """Follows the `face`th largest face. The first frame in which it is found is taken as neutral."""

    def __init__(self, finder: PointFinder, face: int = 1) -> None:
        self._finder = finder
        self._rank = face
        self._neutral: _View | None = None
        self._latest: _View | None = None
        self._last_tracked: _View | None = None
        self._centre = 0j
        self._other_centres: list[complex] = []

    def step(self, grey: Pixels) -> tuple[Status, Sighting | None]:
        """The face in the next frame, unless it is lost there, and how its points were got."""
        status: Status = "tracked"
        points = self._followed(grey)
        if points is None or not _are_within(points, grey):
            status = "found"
            points = self._found_afresh(grey)
        if points is None or not _are_within(points, grey):
            self._latest = None
            return "lost", None
        view = _View.around(grey, points)
        self._neutral = self._neutral or view
        self._latest = _pinned(view, self._neutral)
        self._last_tracked = view if status == "tracked" else self._last_tracked
        self._centre = points.mean()
        return status, Sighting(view.frame.outside(self._latest.points), furrows_of(view.pixels, self._latest.points))

    def _followed(self, grey: Pixels) -> Points | None:
        if not self._latest:
            return None
        view = _View.around(grey, self._latest.frame.outside(self._latest.points))
        points, likeness = _flow(self._latest, view, levels=2)
        return view.frame.outside(points) if likeness.min() >= _STILL_ALIKE else None

    def _found_afresh(self, grey: Pixels) -> Points | None:
        narrowest = _NARROWEST * abs(self._neutral.frame.unit) if self._neutral else 0
        face = self._chosen(self._finder.faces(grey, wanted=self._rank, narrowest=narrowest))
        if not face:
            return None
        points = self._finder.points_of(grey, face)
        return None if self._is_stranger(face, _View.around(grey, points)) else points

    def _is_stranger(self, face: Face, view: _View) -> bool:
        """A face that turns up in another place, or after a cut, must look like the neutral or the last tracked one.

        Between stills, an expression can change a face as much as a cut does, so there only the place tells.
        """
        if not self._neutral or (not self._last_tracked and abs(face.centre - self._centre) < face.width):
            return False
        seen = view.upper_face()
        known = [earlier.upper_face() for earlier in (self._neutral, self._last_tracked) if earlier]
        return all((seen * rows).sum() < _SAME_PERSON * np.linalg.norm(seen) * np.linalg.norm(rows) for rows in known)

    def _chosen(self, faces: list[Face]) -> Face | None:
        """The nearest, but never a face that lies nearer to where somebody else was."""
        if not self._neutral:
            chosen = faces[self._rank - 1] if len(faces) >= self._rank else None
        else:
            candidates = [face for face in faces if self._is_nearest_to_us(face)]
            chosen = min(candidates, key=lambda face: abs(face.centre - self._centre), default=None)
        if chosen:
            self._other_centres = [face.centre for face in faces if face != chosen]
        return chosen

    def _is_nearest_to_us(self, face: Face) -> bool:
        distance = abs(face.centre - self._centre)
        return all(distance < abs(face.centre - other) for other in self._other_centres)


def _pinned(view: _View, neutral: _View) -> _View:
    """Points that look as they did in the neutral frame are matched straight to it, so their errors cannot add up."""
    if view is neutral:
        return view
    points, likeness = _flow(neutral, view, levels=0)
    is_sure = (likeness >= _AS_IN_NEUTRAL) & (np.abs(points - view.points) < _FAR_FROM_NEUTRAL)
    return view._replace(points=np.where(is_sure, points, view.points))


def _are_within(points: Points, grey: Pixels) -> bool:
    pairs = as_pairs(points)
    are_in_picture = (pairs >= 0).all() and (pairs < grey.shape[::-1]).all()
    return bool(are_in_picture and abs(eye_line(points)) > _LEAST_EYE_DISTANCE)
