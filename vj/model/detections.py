"""The one record of what was found in a picture."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_FOR_EACH = ("boxes", "scores", "labels", "angles", "models", "neighbours", "tracks")


@dataclass(frozen=True)
class Detections:
    """The objects in one picture. A detector gives them best first."""

    boxes: NDArray[Any]
    """(N, 4): x, y, width and height. A detector's are int32, and lie inside the picture."""
    scores: NDArray[np.float64]
    labels: NDArray[Any]
    """(N,) class names; empty ones from a model that knows none."""
    angles: NDArray[np.float64]
    """The angle at which a Sweep found each."""
    models: NDArray[np.intp]
    """The number of the model in a Sweep that found each."""
    neighbours: NDArray[np.intp]
    """How many windows were merged into each."""
    tracks: NDArray[np.intp]
    """Each object's number through a video, or 0 if it is not tracked."""
    windows: int = 0
    """How many windows were scanned."""
    learners_evaluated: int = 0
    lacked_colour: bool = False
    """Whether the model needs colour, and the picture was grey."""

    @classmethod
    def of(
        cls,
        boxes: ArrayLike = (),
        scores: ArrayLike = (),
        *,
        labels: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        models: ArrayLike | None = None,
        neighbours: ArrayLike | None = None,
        tracks: ArrayLike | None = None,
        windows: int = 0,
        learners_evaluated: int = 0,
    ) -> "Detections":
        """Detections from whatever is known of them; with no arguments, none."""
        scores = np.asarray(scores, np.float64)
        count = len(scores)
        return cls(
            boxes=np.asarray(boxes).reshape(count, 4),
            scores=scores,
            labels=np.full(count, "", object) if labels is None else np.asarray(labels, object),
            angles=np.zeros(count) if angles is None else np.asarray(angles, np.float64),
            models=np.zeros(count, np.intp) if models is None else np.asarray(models, np.intp),
            neighbours=np.ones(count, np.intp) if neighbours is None else np.asarray(neighbours, np.intp),
            tracks=np.zeros(count, np.intp) if tracks is None else np.asarray(tracks, np.intp),
            windows=windows,
            learners_evaluated=learners_evaluated,
        )

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        """All of the parts, one after another, with their work added up."""
        if not parts:
            return cls.of()
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _FOR_EACH},
            windows=sum(part.windows for part in parts),
            learners_evaluated=sum(part.learners_evaluated for part in parts),
            lacked_colour=any(part.lacked_colour for part in parts),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def replace(self, **changes: Any) -> "Detections":
        """The same, with some fields changed."""
        return dataclasses.replace(self, **changes)

    def pick(self, chosen: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Detections":
        """Some of them, by a mask, by their numbers or by a slice."""
        return Detections(**vars(self) | {name: getattr(self, name)[chosen] for name in _FOR_EACH})

    def order(self) -> NDArray[np.intp]:
        """Their numbers, from the best score down. Equal scores keep their order."""
        return (-self.scores).argsort(kind="stable")

    def best_first(self) -> "Detections":
        """The same, in that order."""
        return self.pick(self.order())
