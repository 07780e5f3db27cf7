"""Objects that are labelled with several classes. The verifier learns each such set as one more class.

That is the label powerset of Tsoumakas and Katakis (2007). In detection, a set's probability counts for each member.
"""

import collections
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vj.detection.suppression import suppressors_of
from vj.model.classes import MAX_CLASSES
from vj.training.verifier.pictures import LabelledPicture

Combination = tuple[int, ...]

_SAME_OBJECT = 0.7
"""Intersection over union above which two boxes are taken to be drawn around one object."""
_FEWEST = 2
"""A set that occurs once is more likely a slip."""


def _classes_by_object(picture: LabelledPicture) -> tuple[NDArray[np.intp], dict[int, Combination]]:
    """For each box, the first box of its object; and that object's classes."""
    firsts = suppressors_of(picture.boxes, _SAME_OBJECT)
    classes = collections.defaultdict(set)
    for first, label in zip(firsts.tolist(), picture.classes.tolist(), strict=True):
        classes[first].add(label)
    return firsts, {first: tuple(sorted(labels)) for first, labels in classes.items()}


def find_combinations(pictures: Sequence[LabelledPicture]) -> tuple[Combination, ...]:
    """The commonest first."""
    sets = (labels for picture in pictures for labels in _classes_by_object(picture)[1].values())
    counts = collections.Counter(labels for labels in sets if len(labels) > 1)
    return tuple(labels for labels, count in counts.most_common(MAX_CLASSES) if count >= _FEWEST)


def with_combinations(picture: LabelledPicture, combinations: Sequence[Combination], first: int) -> LabelledPicture:
    """All boxes of an object that has one of the `combinations` get its number, counted from `first`."""
    if not combinations:
        return picture
    numbers = {labels: number for number, labels in enumerate(combinations, first)}
    firsts, classes = _classes_by_object(picture)
    pairs = zip(firsts.tolist(), picture.classes.tolist(), strict=True)
    return picture._replace(classes=np.array([numbers.get(classes[box], label) for box, label in pairs], np.intp))
