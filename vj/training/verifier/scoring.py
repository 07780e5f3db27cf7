"""Score a verifier on labelled pictures, and choose each class's default threshold."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import Array
from vj.detection.verification import Verified
from vj.model.boxes import overlaps, shares_inside
from vj.training.verifier.pictures import LabelledPicture

USUAL_THRESHOLD = 0.45

_FOUND_OVERLAP = 0.5
_THRESHOLDS = np.linspace(0.1, 0.8, 71)
_NEARLY_BEST = 0.01
_OBJECTS_TO_TRUST = 50
"""With so many held-out objects, a threshold lies half way between their best and what was expected."""


class Outcomes(NamedTuple):
    """All detections in some pictures, best first."""

    scores: Array
    classes: NDArray[np.intp]
    is_hit: NDArray[np.bool_]
    object_counts: NDArray[np.intp]
    """For each class."""


def outcomes_of(pictures: Iterable[LabelledPicture], found: Iterable[Verified], class_count: int) -> Outcomes:
    """Best first, a detection takes the free object of its class that it overlaps most, if by at least half."""
    scores = [np.empty(0)]
    classes = [np.empty(0, np.intp)]
    hits = [np.empty(0, bool)]
    object_counts = np.zeros(class_count, np.intp)
    for picture, detections in zip(pictures, found, strict=True):
        is_hit = _hits(picture, detections)
        ignored_shares = shares_inside(detections.boxes, picture.ignored).max(axis=1, initial=0)
        is_counted = is_hit | (ignored_shares < _FOUND_OVERLAP)
        scores.append(detections.scores[is_counted])
        classes.append(detections.classes[is_counted])
        hits.append(is_hit[is_counted])
        object_counts += np.bincount(picture.classes, minlength=class_count)
    all_scores = np.concatenate(scores)
    order = np.argsort(-all_scores, kind="stable")
    return Outcomes(all_scores[order], np.concatenate(classes)[order], np.concatenate(hits)[order], object_counts)


def _hits(picture: LabelledPicture, detections: Verified) -> NDArray[np.bool_]:
    shared = overlaps(detections.boxes, picture.boxes) * (detections.classes[:, None] == picture.classes)
    is_hit = np.zeros(len(shared), bool)
    for number in np.flatnonzero(shared.max(axis=1, initial=0) >= _FOUND_OVERLAP):
        best = shared[number].argmax()
        if shared[number, best] >= _FOUND_OVERLAP:
            is_hit[number] = True
            shared[:, best] = 0
    return is_hit


def average_precisions(outcomes: Outcomes) -> Array:
    """The area under each class's interpolated curve of precision over recall; NaN for a class with no objects."""
    areas = np.full(len(outcomes.object_counts), np.nan)
    for label in np.flatnonzero(outcomes.object_counts):
        ranks = np.flatnonzero(outcomes.is_hit[outcomes.classes == label]) + 1
        precisions = np.arange(1, len(ranks) + 1) / ranks
        areas[label] = np.maximum.accumulate(precisions[::-1]).sum() / outcomes.object_counts[label]
    return areas


def default_thresholds(outcomes: Outcomes) -> tuple[float, ...]:
    """For each class, about the threshold with the best F1 score. Rare classes lean on that of all classes."""
    common = _cautious_threshold(outcomes.scores, outcomes.is_hit, int(outcomes.object_counts.sum()), USUAL_THRESHOLD)
    thresholds = []
    for label, count in enumerate(outcomes.object_counts.tolist()):
        is_of_class = outcomes.classes == label
        threshold = _cautious_threshold(outcomes.scores[is_of_class], outcomes.is_hit[is_of_class], count, common)
        thresholds.append(round(threshold, 3))
    return tuple(thresholds)


def _cautious_threshold(scores: Array, is_hit: NDArray[np.bool_], objects: int, prior: float) -> float:
    trust = objects / (objects + _OBJECTS_TO_TRUST)
    return trust * _best_threshold(scores, is_hit, objects) + (1 - trust) * prior


def _best_threshold(scores: Array, is_hit: NDArray[np.bool_], objects: int) -> float:
    """The middle one of those whose F1 is nearly the best, which is the least likely to be an accident."""
    reported = np.searchsorted(-scores, -_THRESHOLDS, side="right")
    hits = np.concatenate([[0], is_hit.cumsum()])[reported]
    f1_scores = 2 * hits / np.maximum(reported + objects, 1)
    return float(np.median(_THRESHOLDS[f1_scores >= f1_scores.max() - _NEARLY_BEST]))
