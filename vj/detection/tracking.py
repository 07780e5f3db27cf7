"""Follow objects from frame to frame, as SORT does (Bewley and others 2016), with an alpha-beta filter.

Each track foresees its box at a steady speed. With r the difference between the box that is found and that one,

    box = foreseen + alpha r        speed = speed + beta r / frames since it was last seen
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vj.model.boxes import clipped
from vj.model.detections import Detections

LONGEST_GAP = 30
"""An object that is missed in more scanned frames than this gets a new number."""
_ALPHA = np.array([0.6, 0.6, 0.3, 0.3])
_BETA = 0.25
_MOST_LAG = 0.1
"""Steadying never moves a box further from where it was found, in shares of its size."""
_REACH = 1.0
"""How far from the foreseen box an object is sought, in shares of its size."""
_REACH_PER_MISS = 0.05
_OTHER_CLASS = 0.6
"""Counts as so much distance, so that a class may flicker without ending the track."""
_SPEED_FADES = 0.9
"""For each miss; an object that is not seen may as well have turned back."""


@dataclass
class _Track:
    number: int
    state: NDArray[np.float64]
    """The centre, and the logarithms of width and height."""
    last_frame: int
    speed: NDArray[np.float64] = field(default_factory=lambda: np.zeros(4))
    labels: Counter[str] = field(default_factory=Counter)
    misses: int = 0

    @property
    def label(self) -> str:
        return self.labels.most_common(1)[0][0]

    def foreseen(self, frame: int) -> NDArray[np.float64]:
        return self.state + self.speed * (frame - self.last_frame)

    def meet(self, state: NDArray[np.float64], frame: int) -> None:
        residual = state - self.foreseen(frame)
        beta = 1 if self.labels.total() == 1 else _BETA
        self.speed[:2] += beta * residual[:2] / max(frame - self.last_frame, 1)
        most_lag = _MOST_LAG * np.array([*np.exp(state[2:]), 1, 1])
        self.state = state - ((1 - _ALPHA) * residual).clip(-most_lag, most_lag)
        self.last_frame = frame
        self.misses = 0


class Tracker:
    """For the frames of one video, in order. Numbers start at 1."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._count = 0

    def follow(self, found: Detections, frame: int, shape: tuple[int, ...]) -> Detections:
        """The same objects with their numbers, steadier boxes, and the classes that they have had most often."""
        sizes = found.boxes[:, 2:].astype(np.float64)
        states = np.hstack([found.boxes[:, :2] + sizes / 2, np.log(sizes)])
        matches = self._matches(states, found.labels, frame)
        for track in self._tracks:
            track.misses += 1
        followed = []
        for index, state in enumerate(states):
            if index in matches:
                matches[index].meet(state, frame)
            followed.append(matches.get(index) or self._new_track(state, frame))
            followed[-1].labels[found.labels[index]] += 1
        for track in self._tracks:
            track.speed *= _SPEED_FADES if track.misses else 1
        self._tracks = [track for track in self._tracks if track.misses <= LONGEST_GAP]

        steadied = np.array([track.state for track in followed]).reshape(-1, 4)
        sizes = np.exp(steadied[:, 2:])
        return found.replace(
            boxes=clipped(np.hstack([steadied[:, :2] - sizes / 2, sizes]), shape),
            labels=np.array([track.label for track in followed], object),
            tracks=np.array([track.number for track in followed], np.intp),
        )

    def _new_track(self, state: NDArray[np.float64], frame: int) -> _Track:
        self._count += 1
        self._tracks.append(_Track(self._count, state, frame))
        return self._tracks[-1]

    def _matches(self, states: NDArray[np.float64], labels: NDArray[np.object_], frame: int) -> dict[int, _Track]:
        """The track of each detection that has one. The nearest pairs go first, and of those the latest seen."""
        foreseen = np.array([track.foreseen(frame) for track in self._tracks]).reshape(-1, 4)
        misses = np.array([track.misses for track in self._tracks])
        differences = states[:, None] - foreseen
        differences[..., :2] /= np.exp(np.maximum(states[:, None, 2:], foreseen[:, 2:]))
        distances = np.linalg.norm(differences, axis=2)
        distances += _OTHER_CLASS * (labels[:, None] != np.array([track.label for track in self._tracks], object))
        pairs = np.argwhere(distances < _REACH + _REACH_PER_MISS * misses)
        costs = (distances + _REACH_PER_MISS * misses)[pairs[:, 0], pairs[:, 1]]

        matches: dict[int, _Track] = {}
        taken = set()
        for index, place in pairs[np.argsort(costs, kind="stable")].tolist():
            if index not in matches and place not in taken:
                matches[index] = self._tracks[place]
                taken.add(place)
        return matches
