"""The boxes of --boxes: a table that vj-detect wrote and a person may have edited, or labels from any tool.

A row that would hide nothing is an error, since a slip of the keyboard must not leave a face sharp.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vj.batch.listing import Listing
from vj.detection.named_classes import class_called
from vj.errors import VjError
from vj.formats.annotations import Wishes, read_labels
from vj.formats.annotations.records import Picture
from vj.formats.detections.names import PictureNames
from vj.formats.detections.reader import CERTAIN, Entry, read_edited_detections
from vj.formats.files import absolute_path
from vj.formats.frames import Frame
from vj.model.boxes import clipped
from vj.model.detections import Detections

_Listed = tuple[str, str, list[Entry]]
"""A picture's name, where that stands, and its boxes."""


class GivenBoxes:
    """Used in place of a model. A box without a frame's number stands in every frame of its video."""

    needs_colour = False

    def __init__(self, source: str, inputs: Listing, labels: Sequence[str] = ()) -> None:
        listed = list(_listed_in(source, inputs.common_folder))
        known = tuple(sorted({entry.label for _, _, entries in listed for entry in entries} - {""}))
        self.classes = tuple(sorted({class_called(label, known) for label in labels})) or known
        self.entries: dict[str, dict[int | None, list[Entry]]] = {}
        for path, entries in _by_input(listed, list(inputs.of_all_shards)):
            by_frame = self.entries.setdefault(absolute_path(path), defaultdict(list))
            for entry in entries:
                if not entry.label and len(known) > 1:
                    raise VjError(f"{entry.where}: this box needs a label, such as {known[0]}")
                entry = entry._replace(label=entry.label or "".join(known))
                if not labels or entry.label in self.classes:
                    by_frame[entry.frame].append(entry)
        if listed and not self.entries:
            raise VjError(f"{source}: its boxes are all in other files than the inputs, such as {listed[0][0]}")

    def with_jobs(self, jobs: int | None) -> "GivenBoxes":
        """It needs no threads."""
        return self

    def find(self, path: str, frame: Frame) -> Detections:
        """Those of one frame, cut to it."""
        by_frame = self.entries.get(absolute_path(path), {})
        entries = by_frame.get(None, []) + by_frame.get(frame.number or 0, [])
        boxes = clipped(np.reshape([entry.box for entry in entries], (-1, 4)), frame.pixels.shape)
        for row in np.flatnonzero(boxes[:, 2:].min(axis=1) <= 0):
            width, height = frame.size
            raise VjError(f"{entries[row].where}: this box covers no pixel of the {width}x{height} picture")
        found = Detections.of(boxes, [entry.score for entry in entries], labels=[entry.label for entry in entries])
        return found.replace(classes=self.classes)

    def require_frames(self, path: str, last: int) -> None:
        """Refuse boxes in frames that a file turned out not to have."""
        for frame, entries in self.entries.get(absolute_path(path), {}).items():
            if not 0 <= (frame or 0) <= last:
                raise VjError(f"{entries[0].where}: {path} has no frame {frame}; its frames are 0 to {last}")


def _by_input(listed: list[_Listed], paths: list[str]) -> Iterator[tuple[str, list[Entry]]]:
    """The boxes of other files that exist are passed over, unless an input may be meant."""
    names = PictureNames([Picture(Path(path), "") for path in paths], "the inputs")
    namesakes = {os.path.basename(path): path for path in paths}
    for name, where, entries in listed:
        if not os.path.isfile(name) or names.same_file(name) is not None:
            yield paths[names.number_of(name, where)], entries
        elif namesake := namesakes.get(os.path.basename(name)):
            raise VjError(f"{where}: '{name}' is another file than the input {namesake}; write the path of the input")


def _listed_in(source: str, inputs_folder: str) -> Iterator[_Listed]:
    if (detections := read_edited_detections(source)) is not None:
        for name, entries in detections.items():
            yield name, entries[0].where, entries
        return
    try:
        labels = read_labels(source)
    except VjError:  # The labels may lie apart from their pictures.
        labels = read_labels(source, Wishes(images=Path(inputs_folder)))
    for picture in labels.pictures:
        if without_box := next((thing for thing in picture.annotations if not thing.box), None):
            raise VjError(f"{without_box.where}: this label has no box")
        entries = [
            Entry(thing.box, CERTAIN, thing.label, where=thing.where) for thing in picture.annotations if thing.box
        ]
        yield str(picture.path), picture.where, entries
