"""Compare one picture's labels with what a network sees there."""

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vj.kernels.merging import SCORE
from vj.kernels.verdicts import FIRST_CLASS, FIT, NEAR, Verdicts
from vj.model.boxes import overlaps, shares_inside
from vj.training.verifier.pictures import Boxes, LabelledPicture

_SAME_OBJECT = (0.2, 0.5)
"""From the first overlap to the second, a label comes to explain a detection."""
_WELL_PLACED = (0.45, 0.75)
"""From the first overlap to the second, a label comes to agree with its correction."""


class Problem(enum.Enum):
    """What may be wrong."""

    MISSING = "missing"
    MISPLACED = "misplaced"
    WRONG_CLASS = "wrong class"


class Label(NamedTuple):
    """A box, and its class."""

    box: Boxes
    name: str


class Suspect(NamedTuple):
    """A label that may be wrong, or none that may be needed."""

    problem: Problem
    suspicion: float
    """From 0 to 1."""
    given: Label | None
    suggested: Label


def suspects_in(
    picture: LabelledPicture, names: Sequence[str], groups: Verdicts, first: Verdicts, last: Verdicts
) -> Iterator[Suspect]:
    """`groups` are the objects that were found. `first` is a look at each label, and `last` at its correction.

    The powers put the three kinds of suspicion on about one scale.
    """
    classes = (first[:, FIRST_CLASS:] + last[:, FIRST_CLASS:]) / 2
    corrected = last[:, :4]
    misplacements = np.empty(len(picture.boxes))
    for number, (box, class_number) in enumerate(zip(picture.boxes, picture.classes.tolist(), strict=True)):
        given = Label(box, names[class_number])
        agreement = np.interp(overlaps(box[None], corrected[None, number]).item(), _WELL_PLACED, (0, 1))
        doubt = np.sqrt((1 - first[number, FIT] ** 2) * last[number, NEAR])
        misplacements[number] = np.sqrt(doubt * (1 - agreement))
        yield Suspect(Problem.MISPLACED, misplacements[number], given, Label(corrected[number], given.name))

        likeliest = int(classes[number].argmax())
        if likeliest != class_number:
            lead = 1 - classes[number, class_number] / classes[number, likeliest]
            suspicion = lead**4 * np.sqrt(classes[number, likeliest] * first[number, NEAR])
            yield Suspect(Problem.WRONG_CLASS, suspicion, given, Label(box, names[likeliest]))

    # A misplaced label's object has been named above, and is not missing too.
    labelled = np.concatenate([picture.boxes, corrected[misplacements > 0.5], picture.ignored])
    explained = np.interp(overlaps(groups[:, :4], labelled).max(axis=1, initial=0), _SAME_OBJECT, (0, 1))
    is_ignored = shares_inside(groups[:, :4], picture.ignored).max(axis=1, initial=0) > 0.5
    suspicions = groups[:, SCORE] * (1 - explained) * ~is_ignored
    for group, suspicion in zip(groups, suspicions.tolist(), strict=True):
        yield Suspect(Problem.MISSING, suspicion, None, Label(group[:4], names[group[FIRST_CLASS:].argmax()]))
