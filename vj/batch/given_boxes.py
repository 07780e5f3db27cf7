"""The boxes of --boxes: a table that vj-detect wrote and a person may have edited, or labels from any tool."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from vj.detection.named_classes import class_called
from vj.errors import VjError
from vj.formats.annotations import read_labels
from vj.formats.annotations.records import Picture
from vj.formats.detections.names import PictureNames
from vj.formats.detections.reader import Entry, holds_detections, read_detections
from vj.formats.files import absolute_path
from vj.formats.frames import Frame
from vj.model.boxes import clipped
from vj.model.detections import Detections


class GivenBoxes:
    """Used in place of a model. A box without a frame's number stands in every frame of its video."""

    needs_colour = False

    def __init__(self, source: str, inputs: Iterable[str], labels: Sequence[str] = ()) -> None:
        paths = list(inputs)
        names = PictureNames([Picture(Path(path), "") for path in paths], "the inputs")
        self.entries: dict[tuple[str, int | None], list[Entry]] = defaultdict(list)
        listed = list(_listed_in(source))
        self.classes = tuple(sorted({entry.label for _, _, entries in listed for entry in entries} - {""}))
        if labels:
            self.classes = tuple(sorted({class_called(label, self.classes) for label in labels}))
        is_of_others = bool(listed)
        for name, where, entries in listed:
            # Only a real file may be passed over: a mistyped name would leave a face sharp.
            if os.path.isfile(name) and names.same_file(name) is None:
                continue
            is_of_others = False
            path = absolute_path(paths[names.number_of(name, where)])
            for entry in entries:
                if not labels or entry.label in self.classes:
                    self.entries[path, entry.frame].append(entry)
        if is_of_others:
            raise VjError(f"{source}: its boxes are all in other files than the inputs, such as {listed[0][0]}")

    def with_jobs(self, jobs: int | None) -> "GivenBoxes":
        """It needs no threads."""
        return self

    def find(self, path: str, frame: Frame) -> Detections:
        """Those of one frame, cut to it."""
        path = absolute_path(path)
        entries = self.entries.get((path, None), []) + self.entries.get((path, frame.number or 0), [])
        boxes = clipped(np.reshape([entry.box for entry in entries], (-1, 4)), frame.pixels.shape)
        found = Detections.of(boxes, [entry.score for entry in entries], labels=[entry.label for entry in entries])
        return found.pick(boxes[:, 2:].min(axis=1) > 0, classes=self.classes)


def _listed_in(source: str) -> Iterator[tuple[str, str, list[Entry]]]:
    """Each picture's name, where that stands, and its boxes."""
    if holds_detections(source):
        for name, listed in read_detections(source, missing_score=1).items():
            yield name, listed.where, listed.entries
        return
    for picture in read_labels(source).pictures:
        if without_box := next((thing for thing in picture.annotations if not thing.box), None):
            raise VjError(f"{without_box.where}: this label has no box")
        entries = [Entry(thing.box, 1, thing.label) for thing in picture.annotations if thing.box]
        yield str(picture.path), picture.where, entries
