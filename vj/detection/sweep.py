"""Several models, angles and the mirror image in one run, merged."""

import copy
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vj.detection.detector import Detections, Detector
from vj.detection.grouping import NESTED, SAME_OBJECT, suppressors_of
from vj.detection.windows import clipped
from vj.errors import SettingError, VjError
from vj.formats.files import PathLike
from vj.formats.images import Pixels, as_planes, grey_of

MAX_ANGLES = 360
_MAX_TURNED_SIDE = 32_000
_SCORE, _ANGLE, _MODEL = 4, 5, 6

Rows = NDArray[np.float64]
"""x, y, width, height, score, angle and the model's number."""


def parse_angles(text: str) -> list[float]:
    """FROM:TO:STEP, or a list with commas, in degrees."""
    try:
        numbers = [float(word) for word in text.split(":" if ":" in text else ",")]
        if ":" not in text:
            return numbers
        first, last, step = numbers
        if step > 0 and 0 <= (last - first) / step <= MAX_ANGLES:
            return [first + step * number for number in range(int((last - first) / step + 1e-9) + 1)]
    except ValueError:
        pass
    raise SettingError(f"angles are FROM:TO:STEP, such as -60:60:20, in at most {MAX_ANGLES} steps; not '{text}'")


class Sweep:
    """Used like a Detector. Of overlapping boxes the best stays, with its angle and its model's number.

    An angle is the object's turn, anticlockwise in degrees. With `votes`, an object needs so many of the models,
    and has the score of the last of those.
    """

    def __init__(
        self, detectors: Sequence[Detector], *, mirror: bool = False, angles: Sequence[float] = (0,), votes: int = 1
    ) -> None:
        if not 1 <= votes <= len(detectors):
            raise SettingError(f"votes must be from 1 to the number of models, {len(detectors)}; not {votes}")
        if not len(angles) or not all(map(math.isfinite, angles)):
            raise SettingError(f"angles must be numbers, not {angles}")
        self.detectors, self.mirror, self.votes = tuple(detectors), mirror, votes
        self.angles = tuple(dict.fromkeys(round(180 - (180 - angle) % 360, 6) for angle in angles))

    def with_settings(self, **settings: float | str) -> "Sweep":
        other = copy.copy(self)
        other.detectors = tuple(own.with_settings(**settings) for own in self.detectors)
        return other

    def with_jobs(self, jobs: int | None) -> "Sweep":
        other = copy.copy(self)
        other.detectors = tuple(own.with_jobs(jobs) for own in self.detectors)
        return other

    @property
    def needs_colour(self) -> bool:
        return any(own.needs_colour for own in self.detectors)

    @property
    def threshold(self) -> float | None:
        """The one that all models share, if any."""
        first, *others = {own.threshold for own in self.detectors}
        return None if others else first

    def detect(self, image: Pixels | PathLike) -> Detections:
        planes = as_planes(image, self.needs_colour)
        rows, windows, evaluated = [np.empty((0, 7))], 0, 0
        for angle in self.angles if planes.size else ():
            turned = _turned(planes, angle)
            for is_mirrored in (False, True)[: 1 + self.mirror]:
                for number, detector in enumerate(self.detectors):
                    view = turned if detector.needs_colour else grey_of(turned)
                    found = detector.detect_planes(view[:, ::-1] if is_mirrored else view)
                    boxes = _turned_back(found.boxes, view.shape, planes.shape, angle, is_mirrored)
                    rows.append(np.column_stack([boxes, found.scores, np.tile([angle, number], (len(boxes), 1))]))
                    windows, evaluated = windows + found.windows, evaluated + found.learners_evaluated
        best = self._merged(np.concatenate(rows), planes.shape)
        angles, models = best[:, _ANGLE], best[:, _MODEL].astype(np.intp)
        return Detections(clipped(best[:, :4], planes.shape), best[:, _SCORE], windows, evaluated, angles, models)

    def _merged(self, rows: Rows, shape: tuple[int, ...]) -> Rows:
        centres = rows[:, :2] + rows[:, 2:4] / 2
        rows = _best_first(rows[((centres >= 0.5) & (centres <= np.subtract(shape[1::-1], 0.5))).all(axis=1)])
        # One model's box may lie inside another's, as an eye does in a face, but not inside its own.
        apart = [
            _local_maxima(_local_maxima(rows[rows[:, _MODEL] == own], False), True)
            for own in range(len(self.detectors))
        ]
        rows = _best_first(np.concatenate(apart))
        voters: dict[int, dict[float, float]] = {}
        for row, suppressor in zip(rows, suppressors_of(rows[:, :4].copy(), SAME_OBJECT).tolist(), strict=True):
            voters.setdefault(suppressor, {}).setdefault(row[_MODEL], row[_SCORE])
        elected = {suppressor: list(own.values()) for suppressor, own in voters.items() if len(own) >= self.votes}
        rows = rows[list(elected)]
        rows[:, _SCORE] = [scores[self.votes - 1] for scores in elected.values()]
        return _best_first(rows)


Finder = Detector | Sweep


def combined(detectors: Sequence[Detector], mirror: bool, angles: str | None, votes: int | None) -> Finder:
    """A lone detector stays itself."""
    if len(detectors) == 1 and not mirror and angles is None and votes is None:
        return detectors[0]
    turns = [0.0] if angles is None else parse_angles(angles)
    return Sweep(detectors, mirror=mirror, angles=turns, votes=1 if votes is None else votes)


def _best_first(rows: Rows) -> Rows:
    return rows[np.argsort(-rows[:, _SCORE], kind="stable")]


def _local_maxima(rows: Rows, nested: bool) -> Rows:
    return rows[suppressors_of(rows[:, :4].copy(), NESTED if nested else SAME_OBJECT, nested) == np.arange(len(rows))]


def _rotation(angle: float) -> NDArray[np.float64]:
    """From the turned picture to the original."""
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return np.array([[cosine, sine], [-sine, cosine]])


def _turned(planes: Pixels, angle: float) -> Pixels:
    """The whole picture, turned so that objects at that angle stand upright."""
    if angle % 90 == 0:
        return np.rot90(planes, -int(angle // 90))
    import cv2

    back, size = _rotation(angle), np.array(planes.shape[1::-1])
    canvas = np.ceil(np.abs(back) @ size).astype(int)
    if max(*canvas, *size) > _MAX_TURNED_SIDE or canvas.prod() > 4 * size.prod() + 2**26:
        raise VjError(f"the picture is too long to turn by {angle:g} degrees")
    matrix = np.column_stack([back, (size - 1) / 2 - back @ (canvas - 1) / 2])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return np.asarray(cv2.warpAffine(planes, matrix, canvas.tolist(), None, flags, cv2.BORDER_REPLICATE), np.uint8)


def _turned_back(
    boxes: NDArray[np.int32], view: tuple[int, ...], shape: tuple[int, ...], angle: float, is_mirrored: bool
) -> NDArray[np.float64]:
    """Upright boxes around the ellipses that fill the turned ones: a square keeps its size at any angle."""
    back, offsets = _rotation(angle), boxes[:, :2] + boxes[:, 2:] / 2 - np.divide(view[1::-1], 2)
    centres = (offsets * (-1 if is_mirrored else 1, 1)) @ back.T + np.divide(shape[1::-1], 2)
    sizes = np.sqrt(boxes[:, 2:].astype(float) ** 2 @ back**2)
    return np.hstack([centres - sizes / 2, sizes])
