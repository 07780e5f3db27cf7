"""Try a verifier on some of its training's pictures: how well it does, and what its judge needs to see."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from vj.detection.pyramid import Pyramid
from vj.detection.verification import Effort, Verification
from vj.kernels.merging import CLASS, SCORE
from vj.kernels.verdicts import Verdicts
from vj.model.detections import Detections
from vj.model.scan_settings import VERIFIER_SETTINGS
from vj.model.verifier import USUAL_THRESHOLD, Verifier
from vj.parallel import Workers
from vj.training.verifier.geometry import Array
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.scoring import Scores

_MOST_PICTURES = 300
_SPARE_BOXES = 12
_BOXES_AN_OBJECT = 2
_PROMISES = (0.02, 0.25)
"""The lowest and the highest threshold between the screen and the judge."""
_PROMISES_FOR_AN_EXPERT = (0.02, 0.08)
"""It can find what the screen and the judge both doubt."""


def some_of(numbers: Sequence[int]) -> list[int]:
    """Enough pictures to measure on, evenly spread."""
    return list(numbers[:: math.ceil(len(numbers) / _MOST_PICTURES) or 1])


def threshold_for(scores: Array, wanted: int, limits: tuple[float, float]) -> float:
    """The one within those limits that comes nearest to letting so many of the scores through."""
    threshold = np.sort(scores)[-wanted] if wanted <= len(scores) else 0
    return round(float(np.clip(threshold, *limits)), 3)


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
        self.least_promise = self._least_promise(_PROMISES_FOR_AN_EXPERT if has_expert else _PROMISES)
        self._effort = Effort.of(VERIFIER_SETTINGS["balanced"])._replace(least_promise=self.least_promise)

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

    def _least_promise(self, limits: tuple[float, float]) -> float:
        """The threshold at which the judge sees a few boxes for each object of an average picture, and a few more.

        Where the screen is sure, that reaches far down at little cost. Held-out pictures tell best how sure it is.
        """
        numbers = self._held_out or some_of(range(len(self.pictures)))

        def promises_in(number: int) -> Array:
            return self._verification.promises(Pyramid(self.pictures[number].planes), self._proposed[number])

        promises = np.concatenate(list(self._workers.map(promises_in, numbers)))
        wanted = sum(_SPARE_BOXES + _BOXES_AN_OBJECT * len(self.pictures[number].boxes) for number in numbers)
        return threshold_for(promises, wanted, limits)
