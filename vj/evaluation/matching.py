"""Match one picture's detections to its objects. Evaluation and training's calibration both come through here."""

import enum
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.model.boxes import overlaps

Array = NDArray[np.float64]
Outcomes = NDArray[np.intp]
"""For each detection: the number of the object that it found, FALSE or NEITHER."""
FALSE = -1
NEITHER = -2

_MOST_FITS_AT_ONCE = 1 << 20


class Kind(enum.Enum):
    """What a detection on an object counts as."""

    COUNTED = "a hit, and a second one is false"
    IGNORED_ONCE = "nothing, but a second one is false"
    IGNORED = "nothing, however many there are"


class Pair(NamedTuple):
    """A detection that fits an object well enough to have found it."""

    detection: int
    fit: float
    target: int
    """The object's number."""


def find_pairs(fits: Callable[[slice], Array], detections: int, objects: int) -> list[Pair]:
    """By detection. `fits` gives (detections, some objects), above 0 for a pair; a crowded picture goes in parts."""
    pairs: list[Pair] = []
    step = max(_MOST_FITS_AT_ONCE // max(detections, 1), 1)
    for start in range(0, objects if detections else 0, step):
        part = fits(slice(start, start + step))
        rows, columns = np.nonzero(part)
        pairs += map(Pair, rows.tolist(), part[rows, columns].tolist(), (columns + start).tolist())
    return sorted(pairs)


def take_best_free(pairs: list[Pair], detections: int, kinds: Sequence[Kind]) -> Outcomes:
    """Best score first, each detection takes the free object that it fits best, and a counted one if it can.

    This is COCO's rule (Lin and others 2014). Detections must be numbered best first.
    """
    outcomes = np.full(detections, FALSE, np.intp)
    taken: set[int] = set()
    for detection, its_pairs in itertools.groupby(pairs, lambda pair: pair.detection):
        if free := [
            (kinds[target] is Kind.COUNTED, fit, target) for _, fit, target in its_pairs if target not in taken
        ]:
            is_counted, _, target = max(free)
            outcomes[detection] = target if is_counted else NEITHER
            if kinds[target] is not Kind.IGNORED:
                taken.add(target)
    return outcomes


def take_best(pairs: list[Pair], detections: int, kinds: Sequence[Kind]) -> Outcomes:
    """Each detection goes for the object that it fits best, and is false if that is taken.

    This is the Pascal VOC devkit's rule (Everingham and others 2010).
    """
    outcomes = np.full(detections, FALSE, np.intp)
    taken: set[int] = set()
    for detection, its_pairs in itertools.groupby(pairs, lambda pair: pair.detection):
        target = max(its_pairs, key=lambda pair: pair.fit).target
        if kinds[target] is not Kind.COUNTED:
            outcomes[detection] = NEITHER
        elif target not in taken:
            outcomes[detection] = target
            taken.add(target)
    return outcomes


def at_least(fits: Array, least: float) -> Array:
    """0 where they fall short by more than a rounding error."""
    return np.where(fits >= least - 1e-9, fits, 0)


def match_by_overlap(boxes: NDArray[np.number], truth: NDArray[np.number], least: float = 0.5) -> Outcomes:
    """The default rule for plain arrays: `boxes` are sorted best first, and every object counts."""
    pairs = find_pairs(lambda some: at_least(overlaps(boxes, truth[some]), least), len(boxes), len(truth))
    return take_best_free(pairs, len(boxes), [Kind.COUNTED] * len(truth))


def scores_of_objects(outcomes: Outcomes, scores: Array, objects: int) -> Array:
    """The score at which each object was found, or minus infinity."""
    result = np.full(objects, -np.inf)
    result[outcomes[outcomes >= 0]] = scores[outcomes >= 0]
    return result
