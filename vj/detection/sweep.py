"""Several models, angles and the mirror image in one run, merged."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vj.detection.detector import Detector, warning_if_grey
from vj.detection.pyramid import Pyramid
from vj.detection.suppression import NESTED, SAME_OBJECT, suppressors_of
from vj.detection.turning import parse_angles, turned, turned_back
from vj.detection.zones import Region
from vj.errors import SettingError
from vj.formats.images import AnyImage, Pixels, as_image, as_planes
from vj.model.boxes import clipped
from vj.model.detections import Detections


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
        self.detectors = tuple(detectors)
        self.mirror = mirror
        self.votes = votes
        self.angles = tuple(dict.fromkeys(round(180 - (180 - angle) % 360, 6) for angle in angles))

    def with_detectors(self, detectors: Iterable[Detector]) -> "Sweep":
        """The same sweep, with others in the places of its detectors."""
        return Sweep(list(detectors), mirror=self.mirror, angles=self.angles, votes=self.votes)

    def with_settings(self, **settings: float | str) -> "Sweep":
        """With those scan settings changed in every detector."""
        return self.with_detectors(detector.with_settings(**settings) for detector in self.detectors)

    def with_jobs(self, jobs: int | None) -> "Sweep":
        """The same sweep on another number of threads."""
        return self.with_detectors(detector.with_jobs(jobs) for detector in self.detectors)

    @property
    def needs_colour(self) -> bool:
        """Whether any model reads more than grey."""
        return any(detector.needs_colour for detector in self.detectors)

    @property
    def threshold(self) -> float | None:
        """The threshold that all the detectors share, or None if they differ."""
        first, *others = {detector.threshold for detector in self.detectors}
        is_by_class = any(detector.class_thresholds for detector in self.detectors)
        return None if others or (is_by_class and not self.class_thresholds) else first

    @property
    def class_thresholds(self) -> dict[str, float]:
        """Each class's threshold, if all the detectors agree on them. Otherwise it is empty."""
        first, *others = (detector.class_thresholds for detector in self.detectors)
        return first if all(other == first for other in others) else {}

    def detect(self, image: AnyImage, *, rgb: bool = False) -> Detections:
        """As `Detector.detect`."""
        return warning_if_grey(self.detect_near(as_image(image, self.needs_colour, rgb), None))

    def detect_all(self, images: Iterable[AnyImage], *, rgb: bool = False) -> Iterator[Detections]:
        """As `Detector.detect_all`."""
        from vj.detection.many import scan_all

        return scan_all(self, images, rgb, self.detectors[0].jobs)

    def detect_near(self, pixels: Pixels, region: Region | None) -> Detections:
        """As `Detector.detect_near`. Turned and mirrored views are scanned whole."""
        pixels = pixels if self.needs_colour else as_planes(pixels)
        found = Detections.joined(list(self._found_in_each_view(pixels, region)))
        centres = found.boxes[:, :2] + found.boxes[:, 2:] / 2
        is_inside = ((centres >= 0.5) & (centres <= np.subtract(pixels.shape[1::-1], 0.5))).all(axis=1)
        best = self._elected(_one_for_each_model(found.pick(is_inside).best_first()))
        return best.replace(boxes=clipped(best.boxes, pixels.shape))

    def _found_in_each_view(self, pixels: Pixels, region: Region | None) -> Iterator[Detections]:
        for angle in self.angles if pixels.size else ():
            upright = turned(pixels, angle)
            for is_mirrored in (False, True) if self.mirror else (False,):
                pyramid = Pyramid.of(upright[:, ::-1] if is_mirrored else upright, self.needs_colour)
                pyramid.region = None if angle or is_mirrored else region
                for number, detector in enumerate(self.detectors):
                    found = detector.detect_in(pyramid)
                    yield found.replace(
                        boxes=turned_back(found.boxes, pyramid.shape, pixels.shape, angle, is_mirrored),
                        angles=np.full(len(found), float(angle)),
                        models=np.full(len(found), number, np.intp),
                    )

    def _elected(self, found: Detections) -> Detections:
        """Each box votes for the best one that it overlaps, once for each model."""
        ballots: dict[int, dict[int, float]] = {}
        suppressors = suppressors_of(found.boxes, SAME_OBJECT).tolist()
        for number, suppressor in enumerate(suppressors):
            # A model that reports two classes in one place means both.
            is_other_class = (
                found.models[number] == found.models[suppressor] and found.labels[number] != found.labels[suppressor]
            )
            ballot = ballots.setdefault(number if is_other_class else suppressor, {})
            ballot.setdefault(found.models[number], found.scores[number])
        winners = {number: list(ballot.values()) for number, ballot in ballots.items() if len(ballot) >= self.votes}
        scores = np.array([votes[self.votes - 1] for votes in winners.values()], np.float64)
        return found.pick(np.array(list(winners), np.intp)).replace(scores=scores).best_first()


def _one_for_each_model(found: Detections) -> Detections:
    """One model's or class's box may lie inside another's, as an eye does in a face, but not inside its own."""
    kept = [np.empty(0, np.intp)]
    for model, label in sorted(set(zip(found.models.tolist(), found.labels, strict=True))):
        members = np.flatnonzero((found.models == model) & (found.labels == label))
        for overlap, nested in ((SAME_OBJECT, False), (NESTED, True)):
            members = members[suppressors_of(found.boxes[members], overlap, nested) == np.arange(len(members))]
        kept.append(members)
    return found.pick(np.concatenate(kept)).best_first()


Finder = Detector | Sweep


def combined(detectors: Sequence[Detector], mirror: bool, angles: str | None, votes: int | None) -> Finder:
    """What a command's flags ask for. A lone detector stays itself."""
    if len(detectors) == 1 and not mirror and angles is None and votes is None:
        return detectors[0]
    turns = [0.0] if angles is None else parse_angles(angles)
    return Sweep(detectors, mirror=mirror, angles=turns, votes=1 if votes is None else votes)


def as_sweep(finder: Finder) -> Sweep:
    """For those who ask about the models, however many there are."""
    return finder if isinstance(finder, Sweep) else Sweep([finder])
