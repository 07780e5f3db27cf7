"""An assessment's figures, as plain numbers. Recall is in percent, and average precision from 0 to 1."""

import collections
from typing import Any

import numpy as np

from vj.evaluation.assessment import Assessment
from vj.evaluation.curve import Curve
from vj.evaluation.intervals import Interval
from vj.evaluation.matching import NEITHER, Kind


def summarise(assessment: Assessment) -> dict[str, Any]:
    """Figures that make no sense for this assessment are left out."""
    curve = assessment.curve
    figures: dict[str, Any] = {
        "protocol": assessment.protocol.name,
        "images": assessment.picture_count,
        "objects": curve.objects,
        "recall_at_false_positives": {
            str(count): round(100 * curve.recall_at(count), 2) for count in assessment.protocol.false_positives
        },
        "recall_at_equal_error": round(100 * curve.recall_at_equal_error, 2),
        "average_precision": round(assessment.average_precision, 4),
        **_interval(assessment.interval),
        "all": _point(*curve.at_threshold(-np.inf)),
    }
    if assessment.trained_on:
        figures["images_trained_on"] = len(assessment.trained_on.paths)
    if coco := assessment.coco_average_precisions:
        figures["coco_average_precision"] = round(float(np.mean(list(coco.values()))), 4)
    if assessment.threshold is not None or assessment.class_thresholds:
        figures["at_threshold"] = {"threshold": assessment.threshold, **_point(*assessment.at_own_threshold())}
    if assessment.has_scores:
        figures |= _suggested(curve)
    if sizes := _recall_by_width(assessment):
        figures["recall_by_width"] = sizes
    if assessment.has_scores:
        figures |= _by_class(assessment)
    found = assessment.matched.found.detections
    if found.windows:
        figures |= {"windows": found.windows, "features_per_window": round(found.learners_evaluated / found.windows, 2)}
    return figures


def _interval(interval: Interval | None) -> dict[str, Any]:
    return {"average_precision_interval": [round(end, 4) for end in interval]} if interval else {}


def _suggested(curve: Curve) -> dict[str, Any]:
    best = curve.best_threshold
    return {} if best is None else {"suggested": {"threshold": best, **_point(*curve.at_threshold(best))}}


def _point(recall: float, false_positives: int) -> dict[str, float]:
    return {"recall": round(100 * recall, 2), "false_positives": false_positives}


def _recall_by_width(assessment: Assessment) -> list[dict[str, float]]:
    """At the working threshold, for widths from one power of two to the next."""
    bands = collections.defaultdict(list)
    for _, annotation, score in assessment.objects():
        if annotation.box:
            narrowest = 2 ** max(int(annotation.box[2]).bit_length() - 1, 0)
            bands[narrowest].append(score >= assessment.threshold_of(annotation.label) and score > -np.inf)
    return [
        {"from": low, "to": 2 * low, "objects": len(found), "recall": round(100 * sum(found) / len(found), 2)}
        for low, found in sorted(bands.items())
    ]


def _by_class(assessment: Assessment) -> dict[str, Any]:
    count_errors = _count_errors(assessment)
    figures: dict[str, Any] = {"count_error": round(count_errors.total() / assessment.picture_count, 3)}
    if not any(assessment.curves):
        return figures
    figures["classes"] = {}
    for label, curve in assessment.curves.items():
        threshold = assessment.threshold_of(label)
        of_class: dict[str, Any] = {
            "objects": curve.objects,
            "average_precision": round(assessment.average_precisions[label], 4),
            **_interval(assessment.intervals[label]),
        }
        if assessment.coco_average_precisions:
            of_class["coco_average_precision"] = round(assessment.coco_average_precisions[label], 4)
        of_class["threshold"] = threshold if np.isfinite(threshold) else None
        of_class |= _point(*curve.at_threshold(threshold))
        of_class["count_error"] = round(count_errors[label] / assessment.picture_count, 3)
        figures["classes"][label] = of_class | _suggested(curve)
    if len(assessment.curves) > 1:
        figures["confusion"] = _confusion(assessment)
    return figures


def _count_errors(assessment: Assessment) -> collections.Counter[str]:
    """For each class, the sum over the pictures of how far its count is off, at the working threshold."""
    truth, (found, pictures), _, outcomes = assessment.matched
    is_counted = assessment.protocol.kinds(truth) == Kind.COUNTED
    counts = assessment.is_reported & (outcomes != NEITHER)
    errors = collections.Counter[str]()
    for label in {*truth.labels, *found.labels}:
        in_truth = truth.picture_numbers[is_counted & (truth.labels == label)]
        detected = pictures[counts & (found.labels == label)]
        true, reported = (np.bincount(part, minlength=assessment.picture_count) for part in (in_truth, detected))
        errors[label] = int(np.abs(true - reported).sum())
    return errors


def _confusion(assessment: Assessment) -> dict[str, Any]:
    """A row for each true class and a column for each found one. The last row is background, the last column missed."""
    counts = collections.Counter(zip(assessment.verdicts.true_classes, assessment.verdicts.found_classes, strict=True))
    classes = sorted({label for pair in counts for label in pair if label is not None})
    return {
        "classes": classes,
        "counts": [[counts[true, found] for found in (*classes, None)] for true in (*classes, None)],
    }
