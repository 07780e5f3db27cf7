"""False positives and misses, as pictures."""

import hashlib
import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vj.errors import VjError
from vj.evaluation.assessment import Assessment
from vj.evaluation.matching import FALSE
from vj.formats.annotations.records import Picture
from vj.formats.images import Pixels, encode_image, read_image
from vj.formats.outputs.folders import OutputFolder
from vj.model.boxes import around, shares_inside

THUMBNAIL = 144
_RED = (50, 50, 235)
_GREEN = (70, 200, 60)
_PAPER = 235
_MOST_SAVED = 1000
_CONTEXT = 0.5


class Mistake(NamedTuple):
    """A false positive, or a missed object."""

    picture: Picture
    box: Sequence[float]
    score: float
    label: str


def worst_false_positives(assessment: Assessment, count: int, only_reported: bool = False) -> list[Mistake]:
    """The surest first. With `only_reported`, none that is below its threshold."""
    truth, (found, pictures), _, outcomes = assessment.matched
    is_false = outcomes == FALSE
    if only_reported:
        is_false &= assessment.is_reported
    order = found.order()
    worst = order[is_false[order]][:count]
    return [
        Mistake(truth.pictures[picture], detection.box, detection.score, detection.label)
        for picture, detection in zip(pictures[worst], found.pick(worst), strict=True)
    ]


def worst_misses(assessment: Assessment, count: int) -> list[Mistake]:
    """Those with the lowest scores; among objects that were not found at all, the largest."""
    missed = (
        Mistake(assessment.matched.truth.picture_of(number), annotation.box, score, annotation.label)
        for number, annotation, score in assessment.objects()
        if annotation.box and (score < assessment.threshold_of(annotation.label) or score == -np.inf)
    )
    return heapq.nsmallest(count, missed, key=lambda mistake: (mistake.score, -mistake.box[2]))


def _with_pixels(mistakes: Iterable[Mistake]) -> Iterator[tuple[int, Mistake, Pixels]]:
    """Each picture is read once. Scoring a file of detections needs none, so those that are absent are passed over."""
    path = None
    image = None
    for number, mistake in sorted(enumerate(mistakes), key=lambda pair: pair[1].picture.path):
        if mistake.picture.path != path:
            path = mistake.picture.path
            try:
                image = read_image(path, colour=True)
            except VjError:
                image = None
        if image is not None:
            yield number, mistake, image


def thumbnails(mistakes: list[Mistake], are_misses: bool) -> list[Pixels]:
    """Each with its surroundings. Labelled objects are framed in green, and a false box in red."""
    results = [np.full((THUMBNAIL, THUMBNAIL, 3), _PAPER, np.uint8) for _ in mistakes]
    for number, mistake, image in _with_pixels(mistakes):
        _draw_thumbnail(results[number], mistake, image, are_misses)
    return results


def _draw_thumbnail(canvas: Pixels, mistake: Mistake, image: Pixels, is_miss: bool) -> None:
    x, y, width, height = mistake.box
    side = (1 + 2 * _CONTEXT) * max(width, height, 4)
    corner = np.array([x + width / 2, y + height / 2]) - side / 2
    zoom = THUMBNAIL / side

    rows, columns = around((*corner, side, side), 0)
    part = image[rows, columns]
    left, top = np.rint((np.array([columns.start, rows.start]) - corner) * zoom).astype(int).tolist()
    room = canvas[max(top, 0) :, max(left, 0) :][: round(part.shape[0] * zoom), : round(part.shape[1] * zoom)]
    if room.size:
        room[:] = cv2.resize(part, room.shape[1::-1], interpolation=cv2.INTER_AREA)

    def frame(box: Sequence[float], colour: tuple[int, int, int], thickness: int) -> None:
        ends = (np.array([box[:2], np.add(box[:2], box[2:])]) - corner) * zoom
        near, far = ends.clip(-9, THUMBNAIL + 9).round().astype(int).tolist()
        cv2.rectangle(canvas, near, far, colour, thickness)

    for annotation in mistake.picture.annotations:
        if annotation.box:
            frame(annotation.box, _GREEN, 1)
    frame(mistake.box, _GREEN if is_miss else _RED, 2)


def save_backgrounds(assessment: Assessment, folder: OutputFolder) -> int:
    """The surest false positives with their surroundings, less any labelled object. Returns how many.

    Files are named by their pixels, so one folder can gather round after round.
    """
    folder.start()
    count = 0
    for _, mistake, image in _with_pixels(worst_false_positives(assessment, _MOST_SAVED)):
        objects = np.array([item.box for item in mistake.picture.annotations if item.box]).reshape(-1, 4)
        if shares_inside(np.array([mistake.box]), objects).max(initial=0) > 0.1:
            continue
        rows, columns = around(mistake.box, _CONTEXT)
        part = image[rows, columns].copy()
        if not part.size:
            continue
        for box in objects - (columns.start, rows.start, 0, 0):
            part[around(box, 0)] = part.mean(axis=(0, 1))
        name = f"false-{hashlib.sha256(part.data).hexdigest()[:12]}.png"
        if not (folder.path / name).exists():
            folder.write(name, encode_image(part, name))
        count += 1
    return count
