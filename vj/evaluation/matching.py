"""Match detections to objects. Evaluation and training's calibration both come through here.

Both are numbered through all pictures, so that a whole test set is matched at once.
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.model.boxes import overlaps

Array = NDArray[np.float64]
Numbers = NDArray[np.intp]
Outcomes = NDArray[np.intp]
"""For each detection: the number of the object that it found, FALSE or NEITHER."""
FALSE = -1
NEITHER = -2
USUAL_OVERLAP = 0.5

_FITS_AT_ONCE = 1 << 14


class Kind(enum.IntEnum):
    """What a detection on an object counts as."""

    COUNTED = 0
    """A hit, and a second one is false."""
    IGNORED_ONCE = 1
    """Nothing, but a second one is false."""
    IGNORED = 2
    """Nothing, however many there are."""


class Pairs(NamedTuple):
    """Detections, each with an object that it fits well enough to have found it."""

    detections: Numbers
    targets: Numbers
    """The objects' numbers."""
    fits: Array

    def pick(self, chosen: NDArray[Any]) -> "Pairs":
        """Some of them, by a mask or by their numbers."""
        return Pairs(self.detections[chosen], self.targets[chosen], self.fits[chosen])


def find_pairs(fits: Callable[[Numbers, Numbers], Array], found_in: Numbers, objects_in: Numbers) -> Pairs:
    """Try each detection with each object of its picture, in parts, so that crowds need little memory.

    `found_in` and `objects_in` are the numbers of their pictures, in order. `fits` is above 0 for a pair.
    """
    firsts = np.searchsorted(objects_in, found_in)
    counts = np.searchsorted(objects_in, found_in, "right") - firsts
    cuts = np.flatnonzero(np.diff(counts.cumsum() // _FITS_AT_ONCE)) + 1
    parts = []
    for some in np.split(np.arange(len(found_in)), cuts):
        detections = np.repeat(some, counts[some])
        starts = counts[some].cumsum() - counts[some]
        targets = np.arange(len(detections)) + np.repeat(firsts[some] - starts, counts[some])
        tried = Pairs(detections, targets, fits(detections, targets))
        parts.append(tried.pick(np.flatnonzero(tried.fits > 0)))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def places_among_equals(numbers: Numbers) -> Numbers:
    """For sorted numbers, how many equal ones come before each."""
    return np.arange(len(numbers)) - np.searchsorted(numbers, numbers)


def take_best_free(pairs: Pairs, detections: int, kinds: Numbers) -> Outcomes:
    """Best score first, each detection takes the free object that it fits best, and a counted one if it can.

    This is COCO's rule (Lin and others 2014). Each picture's detections must be numbered best first.
    """
    is_ignored = kinds[pairs.targets] != Kind.COUNTED
    pairs = pairs.pick(np.lexsort((-pairs.targets, -pairs.fits, is_ignored, pairs.detections)))
    is_counted = (kinds == Kind.COUNTED).tolist()
    is_shared = (kinds == Kind.IGNORED).tolist()
    is_free = [True] * len(kinds)
    outcomes = [FALSE] * detections
    for detection, target in zip(pairs.detections.tolist(), pairs.targets.tolist(), strict=True):
        if outcomes[detection] == FALSE and is_free[target]:
            outcomes[detection] = target if is_counted[target] else NEITHER
            is_free[target] = is_shared[target]
    return np.array(outcomes, np.intp)


def take_best(pairs: Pairs, detections: int, kinds: Numbers) -> Outcomes:
    """Each detection goes for the object that it fits best, and is false if that is taken.

    This is the Pascal VOC devkit's rule (Everingham and others 2010).
    """
    pairs = pairs.pick(np.lexsort((pairs.targets, -pairs.fits, pairs.detections)))
    return take_best_free(pairs.pick(places_among_equals(pairs.detections) == 0), detections, kinds)


def row_by_row(
    measure: Callable[[NDArray[Any], NDArray[Any]], Array], first: NDArray[Any], second: NDArray[Any]
) -> Array:
    """A measure of every box with every other, such as `overlaps`, for just the two boxes of each row."""
    return measure(first, second[:, None]).ravel()  # The new axis lines `second` up with `first`.


def at_least(fits: Array, least: float) -> Array:
    """0 where they fall short by more than a rounding error."""
    return np.where(fits >= least - 1e-9, fits, 0)


def match_by_overlap(boxes: NDArray[np.number], truth: NDArray[np.number]) -> Outcomes:
    """The default rule for one picture's plain arrays: `boxes` are sorted best first, and every object counts."""

    def fits(detections: Numbers, targets: Numbers) -> Array:
        return at_least(row_by_row(overlaps, boxes[detections], truth[targets]), USUAL_OVERLAP)

    pairs = find_pairs(fits, np.zeros(len(boxes), np.intp), np.zeros(len(truth), np.intp))
    return take_best_free(pairs, len(boxes), np.full(len(truth), Kind.COUNTED))


def scores_of_objects(outcomes: Outcomes, scores: Array, objects: int) -> Array:
    """The score at which each object was found, or minus infinity."""
    result = np.full(objects, -np.inf)
    result[outcomes[outcomes >= 0]] = scores[outcomes >= 0]
    return result
