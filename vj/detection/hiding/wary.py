"""Search one picture harder than a listing does: at a lower threshold, on its side, and from further away."""

import copy
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.detection.detector import Detector
from vj.detection.suppression import suppressors_of
from vj.detection.sweep import Finder, Sweep, as_sweep
from vj.detection.tracking.weak import least_scores, with_lower_thresholds
from vj.detection.turning import turned, turned_back
from vj.detection.zones import Region
from vj.formats.frames import Frame
from vj.formats.images import Pixels
from vj.model.boxes import clipped, shares_inside
from vj.model.detections import Detection, Detections

_THRESHOLD_SHARE = 0.1
"""Of the thorough preset's own."""
_LARGE_AREAS = (0.03, 0.15)
_LEAST_WHEN_LARGE = 0.4
"""From the first share of the picture to the second, a box needs up to this share of the threshold. A large object is
seldom so hard to see, and a large false alarm spoils the picture."""
_TURNS = (90, 270, 180)
_SURE_WHEN_TURNED = 1.3
"""In thresholds. Most pictures are upright, so another view must show more."""
_SURE_WHEN_CLOSE = 1.2
_CLOSE_UP_SIDE = 64
_CLOSE_UP_SHARE = 0.7
_BORDER_GREYS = (64, 255)
"""A cascade looks for an outline, which a border of the object's own brightness would not give."""
_SAME = 0.7


class WaryFinder:
    """The same models and flags, with the thorough preset, and a lower threshold unless the flags give one."""

    def __init__(self, finder: Finder) -> None:
        sweep = as_sweep(finder)
        self._is_sweep = isinstance(finder, Sweep)
        self._usual = self._like(sweep, [detector.with_preset("thorough") for detector in sweep.detectors])
        self._quick = self._like(sweep, [detector.with_preset("balanced") for detector in sweep.detectors])
        is_given = any(detector.given.threshold is not None for detector in sweep.detectors)
        self.eager = self._usual if is_given else with_lower_thresholds(self._usual, _THRESHOLD_SHARE)
        self.needs_colour = finder.needs_colour

    def _like(self, sweep: Sweep, detectors: list[Detector]) -> Finder:
        return Sweep(detectors, mirror=sweep.mirror, angles=sweep.angles) if self._is_sweep else detectors[0]

    def with_jobs(self, jobs: int | None) -> "WaryFinder":
        """The same on another number of threads."""
        other = copy.copy(self)
        other.eager, other._quick = self.eager.with_jobs(jobs), self._quick.with_jobs(jobs)
        return other

    def strengths(self, found: Detections) -> NDArray[np.float64]:
        """Each score over its usual threshold."""
        return _strengths(self._usual, found)

    def find(self, frame: Frame, region: Region | None = None, turns: bool = True) -> Detections:
        """With `turns`, the picture may also lie on its side or upside down."""
        parts = []
        for pixels in _views(frame):
            upright = self._searched_hard(pixels, region)
            parts += [upright, *(self._close_up(pixels, grey) for grey in _BORDER_GREYS)]
            if turns:
                parts += [self._turned(pixels, angle, upright) for angle in _TURNS]
        first, others = parts[0], Detections.joined(parts[1:]).best_first()
        is_new = suppressors_of(others.boxes, _SAME) == np.arange(len(others))
        is_new &= ~np.array([_is_within_a_surer(thing, first) for thing in others], bool)
        return Detections.joined([first, others[is_new]]).best_first().replace(lacked_colour=first.lacked_colour)

    def _searched_hard(self, pixels: Pixels, region: Region | None) -> Detections:
        found = self.eager.detect_near(pixels, region)
        areas = found.boxes[:, 2:].prod(axis=1, dtype=np.float64) / max(pixels.shape[0] * pixels.shape[1], 1)
        return found[self.strengths(found) >= np.interp(areas, _LARGE_AREAS, (_THRESHOLD_SHARE, _LEAST_WHEN_LARGE))]

    def _turned(self, pixels: Pixels, angle: int, upright: Detections) -> Detections:
        """If this view shows more than the upright one, it is searched as hard."""
        view = turned(pixels, angle)
        found = self._quick.detect_near(view, None)
        strengths = _strengths(self._quick, found)
        if np.sum(strengths[strengths >= _SURE_WHEN_TURNED] - 1) > np.sum((self.strengths(upright) - 1).clip(min=0)):
            found = self._searched_hard(view, None)
        else:
            found = found[strengths >= _SURE_WHEN_TURNED]
        return _in_picture(found, turned_back(found.boxes, view.shape, pixels.shape, angle, False), pixels)

    def _close_up(self, pixels: Pixels, grey: int) -> Detections:
        """An object that is larger than the picture fits no window, until the picture is given a border."""
        scale = _CLOSE_UP_SIDE / min(pixels.shape[:2])
        if max(pixels.shape[:2]) * scale > 4 * _CLOSE_UP_SIDE:
            return _in_picture(Detections.of(), np.empty((0, 4)), pixels)
        scale = min(scale, 1)
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        border = min(small.shape[:2]) // 2
        padded = cv2.copyMakeBorder(small, border, border, border, border, cv2.BORDER_CONSTANT, value=[grey] * 3)
        found = self.eager.detect_near(np.asarray(padded, np.uint8), None)
        is_close = found.boxes[:, 2:].max(axis=1) >= _CLOSE_UP_SHARE * 2 * border
        found = found[is_close & (self.strengths(found) >= _SURE_WHEN_CLOSE)]
        return _in_picture(found, (found.boxes - (border, border, 0, 0)) / scale, pixels)


def _strengths(finder: Finder, found: Detections) -> NDArray[np.float64]:
    least = least_scores(finder, found)
    return np.divide(found.scores, least, out=np.full(len(found), 1e6), where=least > 0)


def _is_within_a_surer(thing: Detection, found: Detections) -> bool:
    """A weaker box does not count, since one from the wrong view may cover only a part of the object."""
    surer = found.boxes[found.scores >= thing.score]
    return bool(shares_inside(np.array([thing.box]), surer).max(initial=0) >= _SAME)


def _in_picture(found: Detections, boxes: NDArray[np.float64], pixels: Pixels) -> Detections:
    whole = clipped(boxes, pixels.shape)
    return found.replace(boxes=whole)[whole[:, 2:].min(axis=1) > 0]


def _views(frame: Frame) -> Iterator[Pixels]:
    """The ways in which a copy can be seen: on white, and if it is not opaque also on black and without its opacity."""
    yield frame.pixels
    if frame.with_opacity is not None and frame.with_opacity[..., 3].min() < 255:
        for pixels in (cv2.cvtColor(frame.with_opacity, cv2.COLOR_RGBA2mRGBA), frame.with_opacity):
            yield np.ascontiguousarray(pixels[..., :3])
