"""What data would help most, in plain words."""

import collections
import math

from vj.formats.dataset_folder import Dataset
from vj.training.calibration import Figures
from vj.training.held_out import HeldOut
from vj.training.stopping import Reason

_ENOUGH_OBJECTS = 500
_ENOUGH_HELD_OUT = 50
_GOOD_RECALL = 0.95
_GOOD_PRECISION = 0.9
_CLASSES_NAMED = 3
_ALL_IS_WELL = "Held-out results are good. Check them on pictures from another day or place with vj-eval."
_OUT_OF_NEGATIVES = (Reason.NEGATIVES_EXHAUSTED, Reason.STAGE_NEGATIVES_EXHAUSTED, Reason.CONVERGED)
_CUT_SHORT = (Reason.LEARNER_LIMIT, Reason.TIME_LIMIT)


def advice(dataset: Dataset, reason: Reason, figures: Figures) -> list[str]:
    """Next steps, the most useful first, from why training stopped and from the balanced preset's figures."""
    held_out = HeldOut.of(dataset)
    checked_objects = len(dataset.positive_numbers(held_out=True))
    lines = []
    if figures.recall < _GOOD_RECALL:
        remedy = _remedy_for_misses(len(dataset.patches))
        lines.append(f"{1 - figures.recall:.0%} of {held_out.object_side} objects are missed. {remedy}")
    if reason in _OUT_OF_NEGATIVES or figures.false_alarms > figures.images / 2:
        lines.append(
            "The backgrounds have taught all they can. Add pictures of the places where the detector will work, "
            "or feed its mistakes back with vj-eval --save-false."
        )
    if reason in _CUT_SHORT:
        lines.append("It was still improving: more time or a higher max_learners would lower the false alarms.")
    if not held_out.is_complete:
        lines.append(
            f"There was too little to hold out, so the figures are on {held_out.description}, and flatter the model; "
            "test on other pictures with vj-eval."
        )
    elif checked_objects < _ENOUGH_HELD_OUT:
        lines.append(f"The held-out figures rest on {checked_objects} objects; test on other pictures with vj-eval.")
    return lines or [_ALL_IS_WELL]


def _remedy_for_misses(objects: int) -> str:
    if objects < _ENOUGH_OBJECTS:
        return f"More pictures of the object would help most: go from {objects} to {max(2 * objects, 300)}."
    return (
        "If they vary much in pose or shape, label boxes in whole pictures, for a verifier; else try a larger --window."
    )


def verifier_advice(dataset: Dataset, precisions: list[float], checked: int) -> list[str]:
    """The same for a model with a verifier, from each class's held-out average precision, which may be NaN."""
    names = dataset.index.classes or ("the object",)
    pictures = dataset.index.backgrounds
    examples = collections.Counter(item.label for entry in pictures for item in entry.truth)
    measured = sorted((precision, label) for label, precision in enumerate(precisions) if not math.isnan(precision))
    if not measured:
        return ["There was too little to hold out, so nothing is known of the model; test it with vj-eval."]

    lines = []
    if weak := [(precision, label) for precision, label in measured if precision < _GOOD_PRECISION][:_CLASSES_NAMED]:
        named = ", ".join(
            f"{names[label]} ({precision:.2f}, from {examples[label]:,} examples)" for precision, label in weak
        )
        lines.append(f"More pictures would help most of {named}. Look for wrong labels with vj audit.")
        lines.append("A longer training, such as --minutes 10, usually gains a little too.")
    if checked < _ENOUGH_HELD_OUT:
        lines.append(f"The held-out figures rest on {checked} objects; test on other pictures with vj-eval.")
    return lines or [_ALL_IS_WELL]
