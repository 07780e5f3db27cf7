"""The last stage: the expert looks again at the judge's doubtful objects, and the two opinions are joined."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import Octaves
from vj.detection.network import Inference
from vj.detection.suppression import suppressors_of
from vj.kernels.merging import SCORE
from vj.kernels.verdicts import FIRST_CLASS, FIT, NEAR, Verdicts
from vj.model.verifier import Consulting
from vj.parallel import Workers

_BOXES_A_THREAD = 8


class Opinions(NamedTuple):
    """The expert's verdicts on some of the judge's groups. Where it looked only once, the two are the same."""

    asked: NDArray[np.intp]
    first: Verdicts
    last: Verdicts


def doubtful(groups: Verdicts, rules: Consulting) -> NDArray[np.bool_]:
    """Which of the judge's groups are neither hopeless nor sure."""
    sureness = groups[:, SCORE] * groups[:, FIRST_CLASS:].max(axis=1)
    return (groups[:, SCORE] >= rules.least_score) & (sureness < rules.sure)


def ask(
    expert: Inference, octaves: Octaves, groups: Verdicts, rules: Consulting, mirrors: bool, workers: Workers
) -> Opinions:
    """Where an object may be near, the expert looks once more, at the box as it has corrected it."""
    asked = np.flatnonzero(doubtful(groups, rules))
    first = np.empty((len(asked), groups.shape[1]))
    expert.look_on(workers, _BOXES_A_THREAD, octaves, groups[asked, :4].copy(), first)
    again = np.flatnonzero(first[:, NEAR] >= rules.least_near)
    second = np.empty((len(again), groups.shape[1]))
    expert.look_on(workers, _BOXES_A_THREAD, octaves, first[again, :4].copy(), second, mirrored=mirrors)
    last = first.copy()
    last[again] = second
    return Opinions(asked, first, last)


def joined(groups: Verdicts, opinions: Opinions, say: float, same_object: float) -> Verdicts:
    """The groups, with the expert's `say` in them. One that now lies on a better one scores 0.

        score = the judge's ^ (1 - say) x (first near x last near x last fit) ^ (say / 2)

    Classes are joined by the same geometric mean, and boxes by the arithmetic one.
    """
    asked, first, last = opinions
    groups = groups.copy()
    groups[asked, :4] = (1 - say) * groups[asked, :4] + say * last[:, :4]
    certainties = first[:, NEAR] * last[:, NEAR] * last[:, FIT]
    groups[asked, SCORE] = groups[asked, SCORE] ** (1 - say) * certainties ** (say / 2)
    classes = (first[:, FIRST_CLASS:] + last[:, FIRST_CLASS:]) / 2
    classes = groups[asked, FIRST_CLASS:] ** (1 - say) * classes**say
    groups[asked, FIRST_CLASS:] = classes / classes.sum(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)

    order = np.argsort(-groups[:, SCORE], kind="stable")
    groups[order[suppressors_of(groups[order, :4], same_object) != np.arange(len(order))], SCORE] = 0
    return groups
