"""What is right and wrong in each picture, at the working thresholds."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.evaluation.matching import FALSE, NEITHER, Kind, Numbers
from vj.evaluation.protocols import Protocol

if TYPE_CHECKING:
    from vj.evaluation.assessment import Matched


class PictureErrors(NamedTuple):
    """Each object is found, missed, or found as a wrong class. A false alarm is on no object that is still free."""

    path: Path
    objects: int
    found: int
    missed: int
    false_alarms: int
    wrong_class: int

    @property
    def errors(self) -> int:
        """Of all three kinds."""
        return self.missed + self.false_alarms + self.wrong_class


class Verdicts(NamedTuple):
    """One for each reported detection, and one for each object that none has found."""

    picture_numbers: Numbers
    true_classes: NDArray[Any]
    """None for a false alarm."""
    found_classes: NDArray[Any]
    """None for a missed object."""

    def by_picture(self, paths: list[Path]) -> list[PictureErrors]:
        """A row for each of the test set's pictures."""
        is_false = np.array([label is None for label in self.true_classes], bool)
        is_missed = np.array([label is None for label in self.found_classes], bool)
        is_found = self.true_classes == self.found_classes
        columns = ~is_false, is_found, is_missed, is_false, ~(is_found | is_missed | is_false)
        counts = (np.bincount(self.picture_numbers[column], minlength=len(paths)).tolist() for column in columns)
        return list(map(PictureErrors, paths, *counts))


def verdicts_of(matched: "Matched", protocol: Protocol, is_reported: NDArray[np.bool_]) -> Verdicts:
    """What its own class has left unmatched may still be another class's object."""
    truth, (found, pictures), pairs, outcomes = matched
    outcomes = np.where(is_reported, outcomes, NEITHER)
    is_false = outcomes == FALSE
    is_free = protocol.kinds(truth) == Kind.COUNTED
    is_free[outcomes[outcomes >= 0]] = False
    differs = truth.labels[pairs.targets] != found.labels[pairs.detections]
    confusions = pairs.pick(is_free[pairs.targets] & is_false[pairs.detections] & differs)
    outcomes = np.where(is_false, protocol.assign(confusions, truth, len(found)), outcomes)
    is_free[outcomes[outcomes >= 0]] = False

    counts = outcomes != NEITHER
    true_classes = [None if outcome == FALSE else truth.labels[outcome] for outcome in outcomes[counts].tolist()]
    return Verdicts(
        np.concatenate([pictures[counts], truth.picture_numbers[is_free]]),
        np.array([*true_classes, *truth.labels[is_free]], object),
        np.array([*found.labels[counts], *[None] * int(is_free.sum())], object),
    )
