"""Score a model on labelled pictures by vj-eval's default rule, and choose each class's threshold."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vj.evaluation.assessment import Matched, curves_by_class, pooled_curve
from vj.evaluation.curve import Curve
from vj.evaluation.protocols import Overlap
from vj.evaluation.records import Found, Truth
from vj.formats.annotations.records import Annotation, Picture
from vj.model.detections import Detections
from vj.training.verifier.geometry import Array
from vj.training.verifier.pictures import LabelledPicture

EXPECTED_THRESHOLD = 0.45

_THRESHOLDS = np.linspace(0.1, 0.8, 71)
_NEARLY_BEST = 0.01
_OBJECTS_TO_TRUST = 50
"""With so many held-out objects, a threshold lies half way between their best and what was expected."""


class Scores:
    """`found` has each picture's detections, labelled with their classes' numbers as text."""

    def __init__(self, pictures: Iterable[LabelledPicture], found: Iterable[Detections], class_count: int) -> None:
        rule = Overlap()
        results = Matched.of(Truth(list(map(_truth, pictures))), Found.joined(list(found)), rule)
        curves = curves_by_class(results, rule)
        self._pooled = pooled_curve(results, rule)
        self._curves = [curves.get(str(label)) for label in range(class_count)]

    @property
    def average_precisions(self) -> Array:
        """NaN for a class with no objects."""
        return np.array([curve.average_precision if curve else np.nan for curve in self._curves])

    @property
    def mean(self) -> float:
        """Of the average precisions."""
        return float(np.nanmean(self.average_precisions))

    @property
    def thresholds(self) -> Array:
        """For each class, about the threshold with the best F1 score. Rare classes lean on that of all classes."""
        common = _cautious_threshold(self._pooled, EXPECTED_THRESHOLD)
        return np.round([_cautious_threshold(curve, common) if curve else common for curve in self._curves], 3)


def _truth(picture: LabelledPicture) -> Picture:
    pairs = zip(picture.boxes.tolist(), picture.classes.tolist(), strict=True)
    objects = [Annotation("", tuple(box), label=str(label)) for box, label in pairs]
    return Picture(Path(), "", objects + [Annotation("", tuple(box), ignored=True) for box in picture.ignored.tolist()])


def _cautious_threshold(curve: Curve, expected: float) -> float:
    trust = curve.objects / (curve.objects + _OBJECTS_TO_TRUST)
    return expected + trust * (_best_threshold(curve) - expected)


def _best_threshold(curve: Curve) -> float:
    """The middle one of those whose F1 is nearly the best, which is the least likely to be an accident."""
    recalls, false_positives = np.array([curve.at_threshold(threshold) for threshold in _THRESHOLDS]).T
    hits = recalls * curve.objects
    f1_scores = 2 * hits / np.maximum(hits + false_positives + curve.objects, 1)
    return float(np.median(_THRESHOLDS[f1_scores >= f1_scores.max() - _NEARLY_BEST]))
