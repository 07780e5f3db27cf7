"""Give each tracked object a number, from its first frame on, and leave out what never became one.

Whether something is an object shows only a few frames later, so a frame with a newcomer waits for those.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from vj.detection.tracking.tracker import LEAST_SIGHTINGS, Tracker
from vj.formats.frames import Frame
from vj.model.detections import Detections

Luggage = TypeVar("Luggage")

_MOST_WAITING = 5
LIVE_PATIENCE = 0.5
"""In seconds. No frame of a live source waits for more of it."""


class Scanned(NamedTuple, Generic[Luggage]):
    """A frame, its detections, and whatever else must stay with them."""

    frame: Frame
    found: Detections
    is_sure: NDArray[np.bool_]
    """The others are below their thresholds. They can carry a track on, but start none."""
    luggage: Luggage


def numbered(frames: Iterable[Scanned[Luggage]], patience: float = np.inf) -> Iterator[tuple[Detections, Luggage]]:
    """Each frame's objects, with numbers from 1. A frame waits for at most `patience` seconds of later ones."""
    tracker = Tracker()
    waiting: deque[Scanned[Luggage]] = deque()
    confirmed: set[int] = set()
    numbers: dict[int, int] = {}
    last_number = count = 0

    def release() -> tuple[Detections, Luggage]:
        nonlocal last_number
        _, found, _, luggage = waiting.popleft()
        keys = found.tracks.tolist()
        for key in keys:
            if key in confirmed and key not in numbers:
                numbers[key] = last_number = last_number + 1
        tracks = np.array([numbers.get(key, 0) for key in keys], np.intp)
        found = found.replace(tracks=tracks)
        return found if tracks.all() else found.pick(tracks > 0), luggage

    for count, scanned in enumerate(frames, 1):
        frame = scanned.frame
        number = count if frame.number is None else frame.number
        found = tracker.follow(scanned.found, scanned.is_sure, number, frame.pixels)
        waiting.append(scanned._replace(found=found))
        keys, is_confirmed = tracker.tracks["key"], tracker.tracks["is_confirmed"]
        confirmed.update(keys[is_confirmed].tolist())
        undecided = set(keys[~is_confirmed].tolist())
        while waiting and (
            undecided.isdisjoint(waiting[0].found.tracks.tolist())
            or len(waiting) > _MOST_WAITING
            or (frame.time or 0) - (waiting[0].frame.time or 0) > patience
        ):
            yield release()
        if count % 100 == 0:  # A camera may run for months.
            confirmed.intersection_update(keys.tolist() + [key for held in waiting for key in held.found.tracks])
            numbers = {key: number for key, number in numbers.items() if key in confirmed}

    if count < LEAST_SIGHTINGS:
        confirmed.update(tracker.tracks["key"][tracker.tracks["sightings"] == count].tolist())
    while waiting:
        yield release()
