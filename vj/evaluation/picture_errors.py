"""What is right and wrong in each picture, at the working thresholds."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.evaluation.matching import FALSE, NEITHER, Kind
from vj.evaluation.protocols import Protocol

if TYPE_CHECKING:
    from vj.evaluation.assessment import Matched

Verdict = tuple[str | None, str | None]
"""A true class and a found one. A false alarm has no true class, and a missed object no found one."""


class PictureErrors(NamedTuple):
    """Each object is found, missed, or found as a wrong class. A false alarm is on no object that is still free."""

    path: Path
    objects: int
    found: int
    missed: int
    false_alarms: int
    wrong_class: int

    @classmethod
    def of(cls, path: Path, verdicts: Iterable[Verdict]) -> "PictureErrors":
        """From all that `verdicts_in` gives for one picture."""
        found = missed = false_alarms = wrong_class = 0
        for true_class, found_class in verdicts:
            if true_class is None:
                false_alarms += 1
            elif found_class is None:
                missed += 1
            elif true_class == found_class:
                found += 1
            else:
                wrong_class += 1
        return cls(path, found + missed + wrong_class, found, missed, false_alarms, wrong_class)

    @property
    def errors(self) -> int:
        """Of all three kinds."""
        return self.missed + self.false_alarms + self.wrong_class


def verdicts_in(result: "Matched", protocol: Protocol, is_reported: NDArray[np.bool_]) -> list[Verdict]:
    """What its own class has left unmatched may still be another class's object."""
    picture, found, pairs, outcomes = result
    objects = picture.annotations
    outcomes = np.where(is_reported, outcomes, NEITHER)
    is_false = outcomes == FALSE
    counted = {number for number, item in enumerate(objects) if protocol.kind(item) is Kind.COUNTED}
    free = counted.difference(outcomes.tolist())
    confusions = [
        pair
        for pair in pairs
        if pair.target in free
        and is_false[pair.detection]
        and objects[pair.target].label != found.labels[pair.detection]
    ]
    if confusions:
        outcomes = np.where(is_false, protocol.assign(confusions, picture, len(found)), outcomes)

    detected: list[Verdict] = [
        (None if outcome == FALSE else objects[outcome].label, label)
        for outcome, label in zip(outcomes.tolist(), found.labels, strict=True)
        if outcome != NEITHER
    ]
    return detected + [(objects[number].label, None) for number in free.difference(outcomes.tolist())]
