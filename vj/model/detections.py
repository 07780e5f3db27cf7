"""The one record of what was found in a picture."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

_FOR_EACH = ("boxes", "scores", "labels", "angles", "models", "neighbours", "tracks")
_MOST_SHOWN = 10


class Detection(NamedTuple):
    """One object."""

    box: tuple[int, int, int, int]
    """x, y, width and height."""
    score: float
    label: str
    track: int
    """Its number through a video, or 0 if it is not tracked."""


@dataclass(frozen=True, repr=False)
class Detections:
    """The objects in one picture. A detector gives them best first. They can be indexed and masked like an array."""

    boxes: NDArray[Any]
    """(N, 4): x, y, width and height. A detector's are int32, and lie inside the picture."""
    scores: NDArray[np.float64]
    """How sure the model is of each object. Higher is surer."""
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
    classes: tuple[str, ...] = ()
    """The names of all the classes that the model knows, in its order."""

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
        """Make detections from boxes and scores. With no arguments, the result is empty."""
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
            classes=tuple(dict.fromkeys(name for part in parts for name in part.classes)),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        boxes = (tuple(box) for box in self.boxes.tolist())
        return map(Detection, boxes, self.scores.tolist(), self.labels.tolist(), self.tracks.tolist())

    @overload
    def __getitem__(self, chosen: int | np.integer) -> Detection: ...

    @overload
    def __getitem__(self, chosen: NDArray[Any] | list[int] | list[bool] | slice) -> "Detections": ...

    def __getitem__(self, chosen: Any) -> "Detection | Detections":
        if isinstance(chosen, int | np.integer):
            return next(iter(self.pick(np.array([chosen]))))
        return self.pick(chosen)

    def __repr__(self) -> str:
        from tabulate import tabulate

        lines = [f"{len(self):,} detection{'' if len(self) == 1 else 's'}"]
        if len(self):
            lines.append(tabulate(self[:_MOST_SHOWN].rows(), "keys", "plain", ".3f"))
        if len(self) > _MOST_SHOWN:
            lines.append(f"and {len(self) - _MOST_SHOWN:,} more")
        return "\n".join(lines)

    @property
    def xyxy(self) -> NDArray[Any]:
        """(N, 4): left, top, right and bottom."""
        return np.hstack([self.boxes[:, :2], self.boxes[:, :2] + self.boxes[:, 2:]])

    @property
    def class_numbers(self) -> NDArray[np.intp]:
        """(N,): each label's place in `classes`. What has no label comes after them all."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers.get(label, len(numbers)) for label in self.labels], np.intp)

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each object, as pandas.DataFrame takes them. A tracked object also has a `track`."""
        return [
            dict(zip(("x", "y", "width", "height"), thing.box, strict=True), score=thing.score, label=thing.label)
            | ({"track": thing.track} if thing.track else {})
            for thing in self
        ]

    def draw(self, image: Any, *, rgb: bool = False) -> Any:
        """A copy of the picture with the boxes on it: an array for an array, and else a PIL image."""
        from vj.batch.drawing import drawn_like

        return drawn_like(image, self, rgb)

    def replace(self, **changes: Any) -> "Detections":
        """The same, with some fields changed."""
        return dataclasses.replace(self, **changes)

    def pick(self, chosen: NDArray[np.bool_] | NDArray[np.intp] | slice, **changes: Any) -> "Detections":
        """Some of them, by a mask, by their numbers or by a slice, and with some fields changed."""
        return Detections(**vars(self) | {name: getattr(self, name)[chosen] for name in _FOR_EACH} | changes)

    def order(self) -> NDArray[np.intp]:
        """The objects' indices, from the highest score down. Equal scores keep their order."""
        return (-self.scores).argsort(kind="stable")

    def best_first(self) -> "Detections":
        """A copy that is sorted from the highest score down."""
        return self.pick(self.order())
