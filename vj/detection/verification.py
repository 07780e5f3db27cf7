"""From a picture's proposals to its objects: screen each box, judge the promising ones, and merge those that agree."""

from typing import NamedTuple

import numpy as np

from vj.detection.candidates import ONE_THREAD
from vj.detection.consultation import ask, joined
from vj.detection.network import Inference
from vj.detection.pyramid import Pyramid
from vj.kernels.grouping import Boxes
from vj.kernels.merging import OBJECT_COLUMNS, MergingRules, Room, list_objects, merge_verdicts, promising
from vj.kernels.verdicts import FIRST_CLASS, Verdicts
from vj.model.scan_settings import ScanSettings
from vj.model.verifier import Verifier, validate_verifier
from vj.parallel import Workers

_BOXES_A_THREAD = 256


class Effort(NamedTuple):
    """What a preset asks of the verifier."""

    least_promise: float
    looks: int

    @classmethod
    def of(cls, settings: ScanSettings) -> "Effort":
        """From settings whose layers are all resolved."""
        return cls(float(settings.least_promise or 0), settings.looks or 1)


class Looks(NamedTuple):
    """The verdicts of the screen, and those of all the judge's looks."""

    screened: Verdicts
    judged: Verdicts
    look_count: int


class Verification:
    """A verifier, ready to run. It never changes, and threads may share it."""

    def __init__(self, verifier: Verifier) -> None:
        validate_verifier(verifier, len(verifier.thresholds))
        self._verifier = verifier
        self._screen = Inference(verifier.screen)
        self._judge = Inference(verifier.judge)
        self._expert = Inference(verifier.expert.network) if verifier.expert else None
        self._columns = FIRST_CLASS + verifier.class_outputs
        self._rules = MergingRules(*(float(getattr(verifier.merging, name)) for name in MergingRules._fields))
        self._thresholds = np.array(verifier.thresholds, np.float64)
        self._pairs = np.array(combination_pairs(verifier), np.int64).reshape(-1, 2)

    def verify(self, pyramid: Pyramid, proposals: Boxes, effort: Effort, workers: Workers = ONE_THREAD) -> Boxes:
        """The objects in a picture, as rows of `kernels/merging.py`. They come in no order of score."""
        return self.objects(self.consulted(pyramid, self.groups(pyramid, proposals, effort, workers), workers))

    def consulted(self, pyramid: Pyramid, groups: Verdicts, workers: Workers = ONE_THREAD) -> Verdicts:
        """The judge's groups with the say of the expert, if there is one."""
        verifier = self._verifier
        if self._expert and verifier.expert and len(groups):
            rules = verifier.expert.consulting
            octaves = pyramid.for_crops(verifier.in_colour)
            opinions = ask(self._expert, octaves, groups, rules, verifier.mirrors, workers)
            groups = joined(groups, opinions, rules.say, float(verifier.merging.same_object))
        return groups

    def objects(self, groups: Verdicts) -> Boxes:
        """A row for each likely class of each group. Changes `groups`."""
        objects = np.empty((len(groups) * len(self._thresholds), OBJECT_COLUMNS))
        return objects[
            : list_objects(groups, self._thresholds, self._pairs, self._rules, Room.of(len(groups)), objects)
        ]

    def groups(self, pyramid: Pyramid, proposals: Boxes, effort: Effort, workers: Workers = ONE_THREAD) -> Verdicts:
        """The judge's verdicts, merged to one row for each place."""
        return self.merged(self.looks(pyramid, proposals, effort, workers))[0]

    def merged(self, looks: Looks) -> tuple[Verdicts, Verdicts]:
        """The groups, and their tallies."""
        screened, judged, look_count = looks
        room = Room.of(len(screened) + len(judged))
        groups = np.zeros(judged.shape)
        tallies = np.zeros((len(judged), 2 + look_count))
        return groups[: merge_verdicts(screened, judged, self._rules, room, tallies, groups)], tallies

    def looks(self, pyramid: Pyramid, proposals: Boxes, effort: Effort, workers: Workers = ONE_THREAD) -> Looks:
        """Each look of the judge is at the promising boxes of the look before."""
        if not len(proposals) or not all(pyramid.shape):
            return Looks(np.empty((0, FIRST_CLASS)), np.empty((0, self._columns)), effort.looks)
        octaves = pyramid.for_crops(self._verifier.in_colour)
        screened = latest = np.empty((len(proposals), FIRST_CLASS))
        self._screen.look_on(workers, _BOXES_A_THREAD, octaves, proposals, screened)

        room = Room.of(len(proposals))
        boxes = np.empty((len(proposals), 4))
        judged = []
        for number in range(effort.looks):
            count = promising(latest, effort.least_promise, float(self._verifier.merging.same_box), room, boxes)
            latest = np.empty((count, self._columns))
            mirrored = self._verifier.mirrors and number % 2 == 0
            self._judge.look_on(workers, _BOXES_A_THREAD, octaves, boxes[:count], latest, number, mirrored)
            judged.append(latest)
        return Looks(screened, np.concatenate(judged), effort.looks)


def combination_pairs(verifier: Verifier) -> list[tuple[int, int]]:
    """For each class in each combination: the combination's number among the class outputs, and the class's."""
    numbered = enumerate(verifier.combinations, len(verifier.thresholds))
    return [(number, label) for number, labels in numbered for label in labels]
