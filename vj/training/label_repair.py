"""Mend loose labels with a rough detector."""

import itertools

import numpy as np
from msgspec.structs import replace

from vj.dataset.patches import Pose, cut_patch, plain_windows
from vj.detection.detector import Detector
from vj.errors import listed
from vj.formats.dataset_folder import MARGIN, ZOOM, Dataset
from vj.model.cascade import Cascade, Stage
from vj.model.config import STILL
from vj.model.model import Model
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.samples import Samples, SampleSpace
from vj.training.samples.jitter import Jitterer
from vj.training.samples.scenes import background_scene

_SHIFTS = np.linspace(-0.15, 0.15, 7)
_LOG_SCALES = np.linspace(-0.2, 0.2, 5)
_MOVES = np.array(list(itertools.product(_SHIFTS, _SHIFTS, _LOG_SCALES)))
_STIFFNESS = 30.0
"""What a move costs in the cascade's sum, for the square of its length in window sides."""
_BATCH = 16
_MOST_UNLABELLED = 0.1


def _space(dataset: Dataset, workers: Workers) -> SampleSpace:
    return SampleSpace(dataset.window, workers, gradients=True, colours=dataset.index.has_colour)


def _never_rejecting(cascade: Cascade) -> Cascade:
    return replace(cascade, stages=(Stage(tuple(cascade.learners), -1e30),))


def settled(dataset: Dataset, cascade: Cascade, workers: Workers) -> Dataset:
    """Each box moves to the windows near it that the cascade likes best. On average they stay where they were."""
    jitterer, lenient = Jitterer(dataset, STILL, workers), _never_rejecting(cascade)
    samples, moves = Samples(_space(dataset, workers), _BATCH * len(_MOVES)), np.zeros((len(dataset.patches), 3))
    boxed = np.flatnonzero([entry.picture_side for entry in dataset.index.positives])
    for numbers in np.array_split(boxed, -(-len(boxed) // _BATCH)):
        sums = samples.fill(jitterer.moved(numbers, _MOVES)).scores(lenient, keep_flat=True).reshape(len(numbers), -1)
        sums -= _STIFFNESS * (_MOVES**2).sum(axis=1)
        chances = np.exp(sums - sums.max(axis=1, keepdims=True))
        moves[numbers] = (chances[..., None] * _MOVES).sum(axis=1) / chances.sum(axis=1, keepdims=True)
    moves[boxed] -= moves[boxed].mean(axis=0)
    centres = np.array(dataset.patches.shape[2:0:-1]) / 2 + moves[:, :2] * dataset.window * ZOOM
    patches = [
        cut_patch(patch, Pose(x, y, ZOOM * np.exp(growth)), dataset.window)
        for patch, (x, y), growth in zip(dataset.patches, centres.round(2), moves[:, 2].round(3), strict=True)
    ]
    return Dataset(replace(dataset.index, margin=MARGIN), np.array(patches), dataset.background)


def without_unlabelled(dataset: Dataset, cascade: Cascade, workers: Workers, progress: Progress) -> Dataset:
    """Where a labelled picture's background outscores most objects, an object was probably missed."""
    windows = plain_windows(dataset.patches[:: max(len(dataset.patches) // 2000, 1)], dataset.window)
    typical = float(
        np.median(Samples(_space(dataset, workers), len(windows)).fill(windows).scores(_never_rejecting(cascade)))
    )
    last = replace(cascade.stages[-1], threshold=max(typical, cascade.stages[-1].threshold))
    detector = Detector(Model(replace(cascade, stages=(*cascade.stages[:-1], last))), jobs=1, scale_factor=1.15)
    entries = list(dataset.index.backgrounds)

    def suspects(number: int) -> list[tuple[float, int, list[int]]]:
        scene = background_scene(dataset, number)
        found = detector.with_settings(min_size=max(0.7 * scene.objects[:, 2].min(), dataset.window[0])).detect_planes(
            scene.pixels
        )
        return [
            (found.scores[own], number, found.boxes[own].tolist())
            for own in np.flatnonzero(scene.are_background(found.boxes))
        ]

    labelled = [number for number, entry in enumerate(entries) if entry.objects]
    ranked = sorted(itertools.chain.from_iterable(workers.map(suspects, labelled)), reverse=True)
    # Many suspects mean a poor detector, not careless labels, and are just what it has to learn from.
    if not ranked or len(ranked) > 3 * _MOST_UNLABELLED * len(dataset.patches):
        return dataset
    ranked = ranked[: int(_MOST_UNLABELLED * len(dataset.patches)) + 1]
    for _, number, (x, y, width, height) in ranked:
        entries[number] = replace(entries[number], objects=[*entries[number].objects, (x, y, width, height)])
    places = [
        f"{own.source}, {(x + w / 2) / own.width:.0%} across and {(y + h / 2) / own.height:.0%} down"
        for own, (x, y, w, h) in ((entries[number], box) for _, number, box in ranked[:5])
    ]
    progress.say(f"{len(ranked)} places look like unlabelled objects, and are not used as background:{listed(places)}")
    return Dataset(replace(dataset.index, backgrounds=entries), dataset.patches, dataset.background)
