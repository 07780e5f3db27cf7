"""Mend loose boxes and missing labels with a rough detector."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from vj.dataset.patches import Pose, cut_patch, plain_windows
from vj.detection.detector import Detector
from vj.detection.pyramid import Pyramid
from vj.errors import listed
from vj.formats.dataset_folder import MARGIN, ZOOM, Background, Dataset
from vj.model.cascade import Cascade, Stage
from vj.model.config import STILL
from vj.model.model import Model
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.samples.jitter import Jitterer
from vj.training.samples.scenes import background_scene
from vj.training.samples.sets import NEVER_REJECTS, Samples, SampleSpace

_SHIFTS = np.linspace(-0.15, 0.15, 7)
_LOG_SCALES = np.linspace(-0.2, 0.2, 5)
_MOVES = np.array(list(itertools.product(_SHIFTS, _SHIFTS, _LOG_SCALES)))
_STIFFNESS = 30.0
"""What a move costs in the cascade's sum, for the square of its length in window sides."""
_OBJECTS_PER_BATCH = 16
_MOST_UNLABELLED = 0.1
"""As a share of the labelled objects."""
_PLACES_LISTED = 5


class _Suspect(NamedTuple):
    """A detection that no label accounts for."""

    score: float
    background: int
    box: tuple[int, int, int, int]


def refine_boxes(dataset: Dataset, cascade: Cascade, workers: Workers) -> Dataset:
    """Move each box towards the windows near it that score best. On average the boxes stay where they were.

    A box takes the mean of all `_MOVES`, each weighted by exp(its sum - _STIFFNESS x its squared length).
    """
    jitterer = Jitterer(dataset, STILL, workers)
    samples = Samples(_space(dataset, workers), _OBJECTS_PER_BATCH * len(_MOVES))
    boxed = np.flatnonzero([entry.picture_side for entry in dataset.index.positives])
    moves = np.zeros((len(dataset.patches), 3))
    for batch in np.array_split(boxed, math.ceil(len(boxed) / _OBJECTS_PER_BATCH)):
        samples.fill(jitterer.moved(batch, _MOVES))
        sums = samples.sums(cascade.learners).reshape(len(batch), len(_MOVES))
        sums -= _STIFFNESS * (_MOVES**2).sum(axis=1)
        weights = np.exp(sums - sums.max(axis=1, keepdims=True))
        moves[batch] = (weights[..., None] * _MOVES).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    moves[boxed] -= moves[boxed].mean(axis=0)

    shifts, log_scales = np.split(moves, [2], axis=1)
    patch_height, patch_width = dataset.patches.shape[1:3]
    centres = np.array([patch_width, patch_height]) / 2 + shifts * dataset.window * ZOOM
    patches = [
        cut_patch(patch, Pose(x, y, ZOOM * np.exp(log_scale)), dataset.window)
        for patch, (x, y), [log_scale] in zip(dataset.patches, centres.round(2), log_scales.round(3), strict=True)
    ]
    return Dataset(replace(dataset.index, margin=MARGIN), np.array(patches), dataset.background)


def exclude_unlabelled(dataset: Dataset, cascade: Cascade, workers: Workers, progress: Progress) -> Dataset:
    """Keep negatives away from places in labelled pictures that outscore most objects: those were probably missed."""
    detector = _strict_detector(dataset, cascade, workers)
    entries = list(dataset.index.backgrounds)
    labelled = [number for number, entry in enumerate(entries) if entry.objects]
    by_picture = workers.map(lambda number: _suspects_in(dataset, number, detector), labelled)
    suspects = sorted(itertools.chain.from_iterable(by_picture), reverse=True)
    # Many suspects mean a poor detector, not careless labels, and are just what it has to learn from.
    if not suspects or len(suspects) > 3 * _MOST_UNLABELLED * len(dataset.patches):
        return dataset

    suspects = suspects[: int(_MOST_UNLABELLED * len(dataset.patches)) + 1]
    for suspect in suspects:
        entry = entries[suspect.background]
        entries[suspect.background] = replace(entry, objects=[*entry.objects, suspect.box])
    places = [_place(suspect, entries[suspect.background]) for suspect in suspects[:_PLACES_LISTED]]
    progress.say(
        f"{len(suspects)} places look like unlabelled objects, and are not used as background:{listed(places)}"
    )
    return Dataset(replace(dataset.index, backgrounds=entries), dataset.patches, dataset.background)


def _space(dataset: Dataset, workers: Workers) -> SampleSpace:
    return SampleSpace(dataset.window, workers, gradients=True, colours=dataset.index.has_colour)


def _strict_detector(dataset: Dataset, cascade: Cascade, workers: Workers) -> Detector:
    """One that reports only what scores at least as high as the median object."""
    windows = plain_windows(dataset.patches[:: max(len(dataset.patches) // 2000, 1)], dataset.window)
    lenient = replace(cascade, stages=(Stage(tuple(cascade.learners), NEVER_REJECTS),))
    median = float(np.median(_space(dataset, workers).samples(windows).scores(lenient)))
    *earlier, last = cascade.stages
    strict = replace(cascade, stages=(*earlier, replace(last, threshold=max(median, last.threshold))))
    return Detector(Model(strict), jobs=1, scale_factor=1.15)


def _suspects_in(dataset: Dataset, number: int, detector: Detector) -> list[_Suspect]:
    scene = background_scene(dataset, number)
    _, _, labelled_widths, _ = scene.boxes.T
    window_width, _ = dataset.window
    min_size = max(0.7 * labelled_widths.min(), window_width)
    found = detector.with_settings(min_size=min_size).detect_in(Pyramid(scene.pixels))
    is_suspect = scene.are_background(found.boxes)
    return [
        _Suspect(score, number, tuple(box))
        for score, box in zip(found.scores[is_suspect], found.boxes[is_suspect].tolist(), strict=True)
    ]


def _place(suspect: _Suspect, picture: Background) -> str:
    x, y, width, height = suspect.box
    across = (x + width / 2) / picture.width
    down = (y + height / 2) / picture.height
    return f"{picture.source}, {across:.0%} across and {down:.0%} down"
