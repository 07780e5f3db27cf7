"""From a picture's proposals to its objects: judge and correct each box a few times, then merge those that agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import Array, Octaves, Views, crop_steps, cut, stack_pictures, warps_of
from vj.detection.network import Inference
from vj.detection.suppression import suppressors_of
from vj.formats.images import Pixels
from vj.model.boxes import shares_inside
from vj.model.verifier import FIRST_CLASS, FIT, NEAR, OFFSET_UNIT, OFFSETS, Network, Verifier, validate_verifier

LEAST_NEAR = 0.08
"""A box gets another look only if an object is at least this likely to be near."""
LIKELY = 0.6
"""The shortlist grows to as many boxes as have an object near with this chance, so that a crowd is counted whole."""
SAME_BOX = 0.7
"""Intersection over union above which only the better of two boxes gets another look."""
SAME_OBJECT = 0.45
"""Intersection over union above which a box is merged into a better one."""
LEAST_SCORE = 0.002
LEAST_AGREEMENT = 0.05
"""A look that passed over an object counts as if it gave this share of the others' fit."""
NESTED = 0.75
"""The share of the smaller box that lies in the larger."""
NESTED_DOUBT = 0.5
MOST_RIVALS = 512
_MOST_OFFSET = 1.0


class Verified(NamedTuple):
    """The objects in one picture, best first. One whose class is in doubt is listed for each likely class."""

    boxes: Array
    """(N, 4): x, y, width and height, inside the picture."""
    scores: Array
    """From 0 to 1."""
    classes: NDArray[np.intp]
    is_likeliest: NDArray[np.bool_]
    """Whether no other class is likelier for its box."""
    neighbours: NDArray[np.intp]
    """How many of the corrected boxes, of either network, lead to it."""


class Judged(NamedTuple):
    """What one look at some boxes tells."""

    boxes: Array
    """Corrected."""
    near: Array
    fit: Array
    classes: Array
    """(N, classes): probabilities, if there is an object."""


def sigmoid(logits: Array) -> Array:
    """1 / (1 + exp(-logits)), in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def softmax(logits: Array) -> Array:
    """Each row's exponentials, scaled to add up to 1."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def inside(boxes: Array, frames: Array) -> Array:
    """Boxes cut to frames (left, top, right, bottom) of at least a pixel, and at least a pixel wide and high."""
    near = boxes[:, :2].clip(frames[..., :2], frames[..., 2:] - 1)
    far = (boxes[:, :2] + boxes[:, 2:]).clip(near + 1, frames[..., 2:])
    return np.hstack([near, far - near])


def centres_of(boxes: Array) -> Array:
    """(N, 2)."""
    return boxes[:, :2] + boxes[:, 2:] / 2


def corrected(boxes: Array, offsets: Array) -> Array:
    """Boxes moved and resized by the network's (N, 4) offsets (Girshick, Donahue, Darrell and Malik 2014)."""
    offsets = (OFFSET_UNIT * offsets).clip(-_MOST_OFFSET, _MOST_OFFSET)
    centres = centres_of(boxes) + offsets[:, :2] * boxes[:, 2:]
    sizes = boxes[:, 2:] * np.exp(offsets[:, 2:])
    return np.hstack([centres - sizes / 2, sizes])


class _Viewer:
    """One network, applied to boxes."""

    def __init__(self, network: Network, class_count: int) -> None:
        self._network = network
        self._class_count = class_count
        self._inference = Inference(network)

    def look(self, octaves: Octaves, frame: Array, boxes: Array, is_mirrored: bool) -> Judged:
        crop = self._network.crop
        direction = -1 if is_mirrored else 1
        steps = crop_steps(boxes[:, 2:], crop, self._network.context)[:, None] * ((direction, 0), (0, 1))
        views = Views(np.zeros(len(boxes), np.intp), centres_of(boxes), steps, frame[None])
        outputs = self._inference.outputs(cut(octaves, warps_of(octaves, views, crop), crop)).astype(np.float64)
        outputs[~np.isfinite(outputs)] = 0  # Finite weights can still overflow.
        return Judged(
            boxes=inside(corrected(boxes, outputs[:, OFFSETS] * (direction, 1, 1, 1)), frame),
            near=sigmoid(outputs[:, NEAR]),
            fit=sigmoid(outputs[:, FIT]),
            classes=softmax(outputs[:, FIRST_CLASS : FIRST_CLASS + self._class_count]),
        )


class Verification:
    """A verifier, ready to run. It never changes, and threads may share it."""

    def __init__(self, verifier: Verifier) -> None:
        class_count = len(verifier.thresholds)
        validate_verifier(verifier, class_count)
        self._verifier = verifier
        self._screen = _Viewer(verifier.screen, class_count)
        self._judge = _Viewer(verifier.judge, class_count)

    def verify(self, picture: Pixels, proposals: NDArray[np.number]) -> Verified:
        """All that scores LEAST_SCORE or more in a grey or BGR picture. The classes' thresholds are the caller's."""
        if looks := self.looks(picture, proposals):
            return _merged(looks[0], looks[self._verifier.screen_looks :])
        nothing = np.empty(0, np.intp)
        return Verified(np.empty((0, 4)), np.empty(0), nothing, np.empty(0, bool), nothing)

    def looks(self, picture: Pixels, proposals: NDArray[np.number]) -> list[Judged]:
        """The screen's, and then the judge's. Each is at the promising boxes of the one before."""
        if not len(proposals) or not picture.size:
            return []
        verifier = self._verifier
        octaves = stack_pictures([picture])
        frame = np.array([0, 0, picture.shape[1], picture.shape[0]], np.float64)
        looks = [self._screen.look(octaves, frame, inside(proposals.astype(np.float64), frame), is_mirrored=False)]
        for number in range(1, verifier.screen_looks + verifier.judge_looks):
            is_mirrored = verifier.mirrors and number % 2 == 1
            boxes, likely_count = _promising(looks[-1])
            if number < verifier.screen_looks:
                looks.append(self._screen.look(octaves, frame, boxes, is_mirrored))
            else:
                shortlist = boxes[: max(verifier.shortlist, likely_count)]
                looks.append(self._judge.look(octaves, frame, shortlist, is_mirrored))
        return looks

    def calibrated(self, verified: Verified) -> Array:
        """Scores whose odds are divided by those of their classes' thresholds t, so that 0.5 suits every class.

            score' = score (1 - t) / (score (1 - t) + t (1 - score))

        That of a box's second class is halved, so that by default each object is counted once.
        """
        thresholds = np.array(self._verifier.thresholds)[verified.classes]
        for_it = verified.scores * (1 - thresholds)
        scores = for_it / (for_it + thresholds * (1 - verified.scores))
        return np.where(verified.is_likeliest, scores, 0.499 * scores)


def _promising(judged: Judged) -> tuple[Array, int]:
    """The corrected boxes that are worth another look, best first, and how many are LIKELY. The best always is."""
    order = np.argsort(-judged.near * (1 + judged.fit), kind="stable")
    is_possible = judged.near[order] >= LEAST_NEAR
    is_possible[0] = True
    order = order[is_possible]
    order = order[suppressors_of(judged.boxes[order], SAME_BOX) == np.arange(len(order))]
    return judged.boxes[order], int((judged.near[order] >= LIKELY).sum())


def _merged(first_look: Judged, verdicts: list[Judged]) -> Verified:
    """Suppression with voting (Gidaris and Komodakis 2015): a group's box, fit and classes are means, weighted by fit.

    Many proposals lead to a true object and few to a false one, and every look at a true one agrees. With f the
    group's mean of near x fit, w the best of those in its worst look, and v the sum of `near` over the boxes of the
    first look that join it,

        score = cube root of (f^2 w (v + 0.1) / (v + 1)) x the class's probability
    """
    judged = Judged(*(np.concatenate(parts) for parts in zip(*verdicts, strict=True)))
    fits = judged.near * judged.fit
    order = np.argsort(-fits, kind="stable")
    order = order[fits[order] >= LEAST_SCORE]
    is_voter = first_look.near >= LEAST_NEAR
    # Voters come last, so they can join a group but suppress none of the judge's boxes.
    suppressors = suppressors_of(np.concatenate([judged.boxes[order], first_look.boxes[is_voter]]), SAME_OBJECT)
    members, voters = np.split(suppressors, [len(order)])
    leaders, groups = np.unique(members, return_inverse=True)
    votes = np.bincount(voters, first_look.near[is_voter], len(suppressors))[leaders, None]

    weights = fits[order] ** 4
    values = np.column_stack([judged.boxes, fits, judged.classes])[order]
    sums = np.zeros((len(leaders), values.shape[1]))
    np.add.at(sums, groups, weights[:, None] * values)
    boxes, mean_fits, probabilities = np.hsplit(sums / np.bincount(groups, weights)[:, None], [4, 5])
    looks = np.arange(len(verdicts)).repeat([len(verdict.fit) for verdict in verdicts])
    best_fits = np.zeros((len(leaders), len(verdicts)))
    np.maximum.at(best_fits, (groups, looks[order]), fits[order])
    worst_fits = best_fits.min(axis=1, keepdims=True).clip(min=LEAST_AGREEMENT * mean_fits)
    certainties = np.cbrt(mean_fits**2 * worst_fits * (votes + 0.1) / (votes + 1))
    scores = _less_if_nested(boxes, certainties[:, 0], probabilities.argmax(axis=1))[:, None] * probabilities

    objects, classes = np.nonzero(scores >= LEAST_SCORE)
    ranking = np.argsort(-scores[objects, classes], kind="stable")
    objects = objects[ranking]
    classes = classes[ranking]
    is_likeliest = classes == probabilities.argmax(axis=1)[objects]
    neighbours = np.bincount(suppressors)[leaders]
    return Verified(boxes[objects], scores[objects, classes], classes, is_likeliest, neighbours[objects])


def _less_if_nested(boxes: Array, scores: Array, classes: NDArray[np.intp]) -> Array:
    """A box inside or around a surer one of its class is mostly a part of that object, or its surroundings."""
    rivals = slice(MOST_RIVALS)
    inner = np.maximum(shares_inside(boxes, boxes[rivals]), shares_inside(boxes[rivals], boxes).T)
    is_rival = (inner > NESTED) & (scores[rivals] > scores[:, None]) & (classes[rivals] == classes[:, None])
    return scores * (1 - NESTED_DOUBT * (is_rival * scores[rivals]).max(axis=1, initial=0))
