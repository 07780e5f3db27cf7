"""Rules for when a detection has found an object, and for the average precision."""

import abc
import itertools
import math
from typing import ClassVar

import numpy as np

from vj.errors import SettingError, VjError, suggest
from vj.evaluation import matching
from vj.evaluation.curve import Curve
from vj.evaluation.matching import Array, Kind, Numbers, Outcomes, Pairs, at_least, places_among_equals, row_by_row
from vj.evaluation.records import Found, Truth
from vj.formats.annotations.records import Annotation
from vj.formats.images import image_size
from vj.model.boxes import overlaps, shares_inside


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

    def __init__(self, least: float = matching.USUAL_OVERLAP) -> None:
        self.least = least

    @property
    def description(self) -> str:
        """For a report's title."""
        return self.rule.format(least=f"{self.least:g}")

    @abc.abstractmethod
    def fits(self, boxes: Array, truth: Truth, targets: Numbers) -> Array:
        """For each box and the object that it is tried with: above 0 for a hit, and higher for a better one."""

    def kinds(self, truth: Truth) -> Numbers:
        """What a detection on each object counts as."""
        return np.select([truth.is_crowd, truth.is_ignored], [Kind.IGNORED, Kind.IGNORED_ONCE], Kind.COUNTED)

    def ranked(self, found: Found) -> Found:
        """Those that are scored, by picture and best first. Ties go by position, not by their order in a file."""
        x, y, width, height = found.detections.boxes.T
        return found.pick(np.lexsort((height, width, y, x, found.detections.scores, -found.picture_numbers))[::-1])

    def pairs(self, truth: Truth, found: Found) -> Pairs:
        """Of any classes. A detection fits a crowd by its share that lies inside."""

        def fits(detections: Numbers, targets: Numbers) -> Array:
            boxes = found.detections.boxes.take(detections, axis=0).astype(np.float64)
            is_crowd = truth.is_crowd[targets]
            if not is_crowd.any():
                return self.fits(boxes, truth, targets)
            result = np.zeros(len(targets))
            result[~is_crowd] = self.fits(boxes[~is_crowd], truth, targets[~is_crowd])
            shares = row_by_row(shares_inside, boxes[is_crowd], truth.boxes(targets[is_crowd]))
            result[is_crowd] = at_least(shares, self.least)
            return result

        return matching.find_pairs(fits, found.picture_numbers, truth.picture_numbers)

    def assign(self, pairs: Pairs, truth: Truth, detections: int) -> Outcomes:
        """Which of the pairs hold."""
        return matching.take_best_free(pairs, detections, self.kinds(truth))

    def average_precision(self, curve: Curve) -> float:
        """Of one class."""
        return curve.average_precision


def _in_order_of_scores(found: Found) -> Found:
    """By picture, and then best first. Equal scores keep their order."""
    return found.pick(np.lexsort((-found.detections.scores, found.picture_numbers)))


def _centres(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:] / 2


class Overlap(Protocol):
    """The default for boxes."""

    name = "overlap"
    rule = "intersection over union of {least} or more"
    compares_boxes = True

    def fits(self, boxes: Array, truth: Truth, targets: Numbers) -> Array:
        return at_least(row_by_row(overlaps, boxes, truth.boxes(targets)), self.least)

    def kinds(self, truth: Truth) -> Numbers:
        return np.where(truth.is_ignored, Kind.IGNORED, Kind.COUNTED)


class Voc(Overlap):
    """The Pascal VOC devkit, from 2010."""

    name = "voc"
    rule = "the devkit's matching, at an overlap of {least} or more"
    ranks_one_by_one = True
    takes_labels_as_written = True

    def fits(self, boxes: Array, truth: Truth, targets: Numbers) -> Array:
        true_boxes = truth.boxes(targets)
        true_boxes[truth.counts_from_one[targets]] += (-1, -1, 1, 1)
        return at_least(row_by_row(overlaps, boxes, true_boxes), self.least)

    def ranked(self, found: Found) -> Found:
        return _in_order_of_scores(found)

    def assign(self, pairs: Pairs, truth: Truth, detections: int) -> Outcomes:
        return matching.take_best(pairs, detections, self.kinds(truth))


class Coco(Overlap):
    """pycocotools, which ignores nothing but crowds."""

    name = "coco"
    rule = "pycocotools' matching and 101 points, at an overlap of {least} or more"
    ranks_one_by_one = True
    takes_labels_as_written = True
    _MOST_OF_A_CLASS = 100

    def kinds(self, truth: Truth) -> Numbers:
        return np.where(truth.is_crowd, Kind.IGNORED, Kind.COUNTED)

    def ranked(self, found: Found) -> Found:
        found = _in_order_of_scores(found)
        is_kept = np.ones(len(found.detections), bool)
        for label in set(found.detections.labels):
            is_of_class = found.detections.labels == label
            is_kept[is_of_class] = places_among_equals(found.picture_numbers[is_of_class]) < self._MOST_OF_A_CLASS
        return found.pick(is_kept)

    def average_precision(self, curve: Curve) -> float:
        return curve.sampled_average_precision


class MitCmu(Protocol):
    """Upright faces."""

    name = "mit-cmu"
    rule = "centre within 30% of the face's side, and size within 50%"
    false_positives: ClassVar[tuple[int, ...]] = (0, 10, 31, 50, 65, 78, 95, 167)
    takes_overlap = False

    def fits(self, boxes: Array, truth: Truth, targets: Numbers) -> Array:
        true_boxes = truth.boxes(targets)
        sides = np.sqrt(true_boxes[:, 2] * true_boxes[:, 3])
        offsets = np.linalg.norm(_centres(boxes) - _centres(true_boxes), axis=1) / sides
        sizes = np.sqrt(boxes[:, 2] * boxes[:, 3]) / sides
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

    def fits(self, boxes: Array, truth: Truth, targets: Numbers) -> Array:
        true_boxes = truth.boxes(targets)
        centre_errors = (_centres(boxes) - _centres(true_boxes)) / (true_boxes[:, 2:] / 4)
        width_errors = (boxes[:, 2] - true_boxes[:, 2]) / (true_boxes[:, 2] / 4)
        distances = (centre_errors**2).sum(axis=1) + width_errors**2
        return np.where(distances <= 1, 2 - distances, 0)


class Fddb(Protocol):
    """Heads as ellipses (Jain and Learned-Miller 2010)."""

    name = "fddb"
    rule = "overlap with the ellipse above {least}"
    false_positives = (20, 100, 200, 400, 500, 1000)

    def fits(self, boxes: Array, truth: Truth, targets: Numbers) -> Array:
        result = np.zeros(len(targets))
        for picture, its_targets in itertools.groupby(np.unique(targets).tolist(), truth.picture_of):
            size = image_size(picture.path)
            for target in its_targets:
                is_tried = targets == target
                result[is_tried] = _overlaps_with_ellipse(boxes[is_tried], truth.objects[target], size)
        return np.where(result > self.least, result, 0)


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
    return kind(overlap or matching.USUAL_OVERLAP)
