"""What a batch finds in one frame, and what its results as a whole will hold."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from vj.model.detections import Detections

if TYPE_CHECKING:
    from vj.formats.detections.coco_ids import CocoIds

Finding = TypeVar("Finding")

COLUMNS = ("image", "x", "y", "width", "height", "score")


class FrameResult(NamedTuple, Generic[Finding]):
    """A picture, a page or a video's frame, whether or not anything was found in it."""

    path: str
    number: int | None
    """None for a lone picture."""
    size: tuple[int, int]
    found: Finding
    time: float | None = None
    """In seconds from a video's start."""


@dataclass(frozen=True)
class Contents:
    """Known before the first result, so that a header can be written."""

    models: list[str]
    """As the user named them."""
    classes_by_model: list[tuple[str, ...]]
    base: str = ""
    """The inputs' common folder."""
    has_frames: bool = False
    has_angles: bool = False
    has_times: bool = False
    has_tracks: bool = False
    output: str = ""
    coco_ids: "CocoIds | None" = None
    earlier_classes: tuple[str, ...] = ()
    """Those that the YOLO labels in the output folder have given numbers to."""

    @functools.cached_property
    def named_classes(self) -> list[str]:
        """Those whose names the models know."""
        return list(dict.fromkeys(name for classes in self.classes_by_model for name in classes))

    @functools.cached_property
    def class_numbers(self) -> dict[str, int]:
        """From 0. What a model without class names finds is called by that model's name."""
        pairs = zip(self.models, self.classes_by_model, strict=True)
        names = dict.fromkeys(name for model, classes in pairs for name in classes or [Path(model).stem])
        return {name: number for number, name in enumerate(names)}

    def classes_of(self, found: Detections) -> list[str]:
        """A key of `class_numbers` for each detection."""
        return [label or Path(self.models[model]).stem for label, model in zip(found.labels, found.models, strict=True)]

    @functools.cached_property
    def columns(self) -> list[str]:
        """Of CSV and JSON Lines."""
        extras = {
            "frame": self.has_frames,
            "angle": self.has_angles,
            "model": len(self.models) > 1,
            "time": self.has_times,
            "track": self.has_tracks,
            "label": bool(self.named_classes),
        }
        return [*COLUMNS, *(name for name, is_there in extras.items() if is_there)]

    def rows(self, result: FrameResult[Detections]) -> Iterator[dict[str, Any]]:
        """Those columns' values, for each detection."""
        found = result.found
        for number, (box, score) in enumerate(zip(found.boxes.tolist(), found.scores.tolist(), strict=True)):
            row = dict(zip(COLUMNS, (result.path, *box, score), strict=True))
            row["frame"] = result.number
            row["angle"] = float(found.angles[number])
            row["model"] = self.models[found.models[number]]
            row["time"] = result.time
            row["track"] = int(found.tracks[number]) or None
            row["label"] = found.labels[number]
            yield {column: row[column] for column in self.columns}
