"""Try a verifier on some of its training's pictures: what it finds, and how well it does."""

import math
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from vj.detection.pyramid import Pyramid
from vj.detection.verification import Effort, Verification
from vj.kernels.merging import CLASS, SCORE
from vj.kernels.verdicts import Verdicts
from vj.model.detections import Detections
from vj.model.scan_settings import VERIFIER_SETTINGS
from vj.model.verifier import USUAL_THRESHOLD, Verifier
from vj.parallel import Workers
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.scoring import Scores

_MOST_PICTURES = 300
_PROMISE_AN_OBJECT = 0.015
_LEAST_PROMISE = 0.02
MOST_PROMISE = 0.25
_MOST_PROMISE_FOR_AN_EXPERT = 0.08
"""It can find what the screen and the judge both doubt."""


def some_of(numbers: Sequence[int]) -> list[int]:
    """Enough pictures to measure on, evenly spread."""
    return list(numbers[:: math.ceil(len(numbers) / _MOST_PICTURES) or 1])


def least_promise(pictures: Sequence[LabelledPicture], has_expert: bool) -> float:
    """The threshold between the screen and the judge.

    A look always costs the same, but the more objects a picture holds, the less of its recall one more of them is.
    """
    objects = sum(len(picture.boxes) for picture in pictures) / len(pictures)
    most = _MOST_PROMISE_FOR_AN_EXPERT if has_expert else MOST_PROMISE
    return round(min(max(_PROMISE_AN_OBJECT * objects, _LEAST_PROMISE), most), 3)


class Assessor:
    """`proposed` has each picture's proposals. Its scores are raw: not scaled to the classes' thresholds."""

    def __init__(
        self,
        verifier: Verifier,
        pictures: Sequence[LabelledPicture],
        proposed: Sequence[Boxes],
        workers: Workers,
        has_expert: bool = False,
    ) -> None:
        self.verifier = verifier
        self.pictures = pictures
        self._proposed = proposed
        self._workers = workers
        self._class_count = len(verifier.thresholds)
        self._verification = Verification(replace(verifier, thresholds=(USUAL_THRESHOLD,) * self._class_count))
        self._held_out = some_of([number for number, picture in enumerate(pictures) if picture.held_out])
        self._effort = Effort.of(VERIFIER_SETTINGS["balanced"])._replace(
            least_promise=least_promise(pictures, has_expert)
        )

    def groups(self, number: int) -> Verdicts:
        """The judge's, in one picture."""
        return self._verification.groups(Pyramid(self.pictures[number].planes), self._proposed[number], self._effort)

    def scores(self, numbers: Sequence[int], groups: Iterable[Verdicts]) -> Scores:
        """Of those groups in those pictures."""
        objects = map(self._verification.objects, groups)
        found = (
            Detections.of(rows[:, :4], rows[:, SCORE], labels=rows[:, CLASS].astype(int).astype(str))
            for rows in objects
        )
        return Scores((self.pictures[number] for number in numbers), found, self._class_count)

    def held_out_scores(self) -> Scores:
        """Of the judge."""
        return self.scores(self._held_out, self._workers.map(self.groups, self._held_out))
