"""Rules for when a detection has found an object, and for the average precision."""

import abc
import math
from typing import ClassVar

import numpy as np

from vj.errors import SettingError, VjError, suggest
from vj.evaluation import matching
from vj.evaluation.curve import Curve
from vj.evaluation.matching import Array, Kind, Outcomes, Pair, at_least
from vj.formats.annotations.records import Annotation, Picture
from vj.formats.images import image_size
from vj.model.boxes import overlaps, shares_inside
from vj.model.detections import Detections


class Protocol(abc.ABC):
    """The steps of scoring. A published scorer overrides those in which it differs."""

    name: ClassVar[str]
    rule: ClassVar[str]
    """In words; {least} stands for the overlap."""
    false_positives: ClassVar[tuple[int, ...]] = (0, 1, 5, 10, 50, 100)
    """The counts at which results are usually given."""
    takes_overlap: ClassVar[bool] = True
    compares_boxes: ClassVar[bool] = False
    """Whether a hit is a matter of two boxes' overlap, so that COCO's mean makes sense."""
    ranks_one_by_one: ClassVar[bool] = False
    """Whether equal scores count in their file's order, and not together."""
    takes_labels_as_written: ClassVar[bool] = False
    """Whether even a repeated or an empty box is an object to find."""

    def __init__(self, least: float = 0.5) -> None:
        self.least = least

    @property
    def description(self) -> str:
        """For a report's title."""
        return self.rule.format(least=f"{self.least:g}")

    @abc.abstractmethod
    def fits(self, picture: Picture, objects: list[Annotation], boxes: Array) -> Array:
        """(boxes, objects): above 0 for a hit, and higher for a better one."""

    def kind(self, annotation: Annotation) -> Kind:
        """What a detection on it counts as."""
        if annotation.is_crowd:
            return Kind.IGNORED
        return Kind.IGNORED_ONCE if annotation.ignored else Kind.COUNTED

    def ranked(self, found: Detections) -> Detections:
        """Those that are scored, best first. Ties are broken by position, not by their order in a file."""
        x, y, width, height = found.boxes.T
        return found.pick(np.lexsort((height, width, y, x, found.scores))[::-1])

    def pairs(self, picture: Picture, found: Detections) -> list[Pair]:
        """Of any classes. A detection fits a crowd by its share that lies inside."""
        boxes = found.boxes.astype(np.float64)

        def fits(some: slice) -> Array:
            objects = picture.annotations[some]
            if not any(annotation.is_crowd for annotation in objects):
                return self.fits(picture, objects, boxes)
            is_crowd = np.array([annotation.is_crowd for annotation in objects])
            result = np.zeros((len(boxes), len(objects)))
            result[:, ~is_crowd] = self.fits(picture, [item for item in objects if not item.is_crowd], boxes)
            result[:, is_crowd] = at_least(shares_inside(boxes, boxes_of(objects)[is_crowd]), self.least)
            return result

        return matching.find_pairs(fits, len(found), len(picture.annotations))

    def assign(self, pairs: list[Pair], picture: Picture, detections: int) -> Outcomes:
        """Which of the pairs hold."""
        return matching.take_best_free(pairs, detections, list(map(self.kind, picture.annotations)))

    def average_precision(self, curve: Curve) -> float:
        """Of one class."""
        return curve.average_precision


def boxes_of(objects: list[Annotation]) -> Array:
    """(N, 4)."""
    for annotation in objects:
        if annotation.box is None:
            raise VjError(f"{annotation.where}: evaluation needs a box for each object, and this has only points")
    return np.array([annotation.box for annotation in objects], np.float64).reshape(-1, 4)


def _centres(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:] / 2


class Overlap(Protocol):
    """The default for boxes."""

    name = "overlap"
    rule = "intersection over union of {least} or more"
    compares_boxes = True

    def fits(self, picture: Picture, objects: list[Annotation], boxes: Array) -> Array:
        return at_least(overlaps(boxes, boxes_of(objects)), self.least)

    def kind(self, annotation: Annotation) -> Kind:
        return Kind.IGNORED if annotation.ignored else Kind.COUNTED


class Voc(Overlap):
    """The Pascal VOC devkit, from 2010."""

    name = "voc"
    rule = "the devkit's matching, at an overlap of {least} or more"
    ranks_one_by_one = True
    takes_labels_as_written = True

    def fits(self, picture: Picture, objects: list[Annotation], boxes: Array) -> Array:
        truth = boxes_of(objects)
        if picture.counts_from_one:
            truth += np.array([-1, -1, 1, 1])
        return at_least(overlaps(boxes, truth), self.least)

    def ranked(self, found: Detections) -> Detections:
        return found.best_first()

    def assign(self, pairs: list[Pair], picture: Picture, detections: int) -> Outcomes:
        return matching.take_best(pairs, detections, list(map(self.kind, picture.annotations)))


class Coco(Overlap):
    """pycocotools, which ignores nothing but crowds."""

    name = "coco"
    rule = "pycocotools' matching and 101 points, at an overlap of {least} or more"
    ranks_one_by_one = True
    takes_labels_as_written = True
    _MOST_OF_A_CLASS = 100

    def kind(self, annotation: Annotation) -> Kind:
        return Kind.IGNORED if annotation.is_crowd else Kind.COUNTED

    def ranked(self, found: Detections) -> Detections:
        found = found.best_first()
        is_kept = np.ones(len(found), bool)
        for label in set(found.labels) if len(found) > self._MOST_OF_A_CLASS else ():
            is_kept[np.flatnonzero(found.labels == label)[self._MOST_OF_A_CLASS :]] = False
        return found.pick(is_kept)

    def average_precision(self, curve: Curve) -> float:
        return curve.sampled_average_precision


class MitCmu(Protocol):
    """Upright faces."""

    name = "mit-cmu"
    rule = "centre within 30% of the face's side, and size within 50%"
    false_positives: ClassVar[tuple[int, ...]] = (0, 10, 31, 50, 65, 78, 95, 167)
    takes_overlap = False

    def fits(self, picture: Picture, objects: list[Annotation], boxes: Array) -> Array:
        truth = boxes_of(objects)
        sides = np.sqrt(truth[:, 2] * truth[:, 3])
        offsets = np.linalg.norm(_centres(boxes)[:, None] - _centres(truth), axis=2) / sides
        sizes = np.sqrt(boxes[:, 2] * boxes[:, 3])[:, None] / sides
        return np.where((offsets <= 0.3) & (sizes >= 0.5) & (sizes <= 1.5), 1 - offsets, 0)


class Rotated(MitCmu):
    """Faces at any angle."""

    name = "rotated"
    false_positives = (0, 10, 20, 50)


class Uiuc(Protocol):
    """Cars from the side (Agarwal, Awan and Roth 2004)."""

    name = "uiuc"
    rule = "centre and width within a quarter of the object's size"
    false_positives = (0, 2, 5, 10)
    takes_overlap = False

    def fits(self, picture: Picture, objects: list[Annotation], boxes: Array) -> Array:
        truth = boxes_of(objects)
        centre_errors = (_centres(boxes)[:, None] - _centres(truth)) / (truth[:, 2:] / 4)
        width_errors = (boxes[:, 2, None] - truth[:, 2]) / (truth[:, 2] / 4)
        distances = (centre_errors**2).sum(axis=2) + width_errors**2
        return np.where(distances <= 1, 2 - distances, 0)


class Fddb(Protocol):
    """Heads as ellipses (Jain and Learned-Miller 2010)."""

    name = "fddb"
    rule = "overlap with the ellipse above {least}"
    false_positives = (20, 100, 200, 400, 500, 1000)

    def fits(self, picture: Picture, objects: list[Annotation], boxes: Array) -> Array:
        size = image_size(picture.path)
        result = np.array([_overlaps_with_ellipse(boxes, annotation, size) for annotation in objects])
        return np.where(result > self.least, result, 0).reshape(len(objects), len(boxes)).T


def _overlaps_with_ellipse(boxes: Array, annotation: Annotation, size: tuple[int, int]) -> Array:
    """Counted in the picture's pixels."""
    import cv2

    if annotation.ellipse is None:
        raise VjError(f"{annotation.where}: the fddb protocol needs ellipses; use --protocol overlap for boxes")
    major, minor, angle, x, y = annotation.ellipse
    width, height = size
    mask = np.zeros((height, width), np.uint8)
    cv2.ellipse(mask, (round(x), round(y)), (round(major), round(minor)), math.degrees(angle), 0, 360, (1,), cv2.FILLED)
    sums = cv2.integral(mask)
    left, right = np.rint([boxes[:, 0], boxes[:, 0] + boxes[:, 2]]).clip(0, width).astype(int)
    top, bottom = np.rint([boxes[:, 1], boxes[:, 1] + boxes[:, 3]]).clip(0, height).astype(int)
    shared = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return shared / np.maximum(sums[-1, -1] + (right - left) * (bottom - top) - shared, 1)


_PROTOCOLS: dict[str, type[Protocol]] = {kind.name: kind for kind in (Overlap, Voc, Coco, MitCmu, Rotated, Fddb, Uiuc)}


def choose_protocol(name: str, overlap: float | None = None) -> Protocol:
    """By its name, as people type it."""
    if overlap is not None and not 0 < overlap <= 1:
        raise SettingError(f"overlap must be above 0 and at most 1, not {overlap}")
    key = name.lower().replace("+", "-").replace("_", "-")
    if (kind := _PROTOCOLS.get("overlap" if key == "iou" else key)) is None:
        raise SettingError(f"no protocol '{name}'; {suggest(name, _PROTOCOLS)}")
    if overlap is not None and not kind.takes_overlap:
        raise SettingError(f"the {key} protocol has no overlap to set; add --protocol overlap")
    return kind(overlap or 0.5)
