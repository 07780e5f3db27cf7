"""Count tracked objects: each once, however many frames show it."""

from collections import Counter
from typing import IO, NamedTuple

from vj.detection.tracking import LONGEST_GAP
from vj.formats.detections.records import Contents, FrameResult
from vj.formats.detections.writers import Writer
from vj.formats.tables import TableWriter, as_text, label_as_text
from vj.model.detections import Detections

LEAST_SIGHTINGS = 3
"""What is seen in fewer frames is mostly a false alarm."""


class _Seen(NamedTuple):
    name: str
    sightings: int
    last_frame: int


class TrackCountsWriter(Writer):
    """A row for each input, and a column for each class."""

    def __init__(self, file: IO[str], contents: Contents) -> None:
        self._contents = contents
        self._table = TableWriter(file, ["image", *map(label_as_text, contents.class_numbers)])
        self._path: str | None = None
        self._frames = 0
        self._open: dict[int, _Seen] = {}
        self._counts: Counter[str] = Counter()

    def write(self, result: FrameResult[Detections]) -> None:
        if result.path != self._path:
            self.finish()
            self._path = result.path
        self._frames += 1
        for track, name in zip(result.found.tracks.tolist(), self._contents.classes_of(result.found), strict=True):
            sightings = self._open[track].sightings if track in self._open else 0
            self._open[track] = _Seen(name, sightings + 1, self._frames)
        self._close_tracks(before=self._frames - LONGEST_GAP - 1)

    def _close_tracks(self, before: int) -> None:
        for track in [track for track, seen in self._open.items() if seen.last_frame < before]:
            seen = self._open.pop(track)
            self._counts[seen.name] += seen.sightings >= min(LEAST_SIGHTINGS, self._frames)

    def finish(self) -> None:
        if self._path is not None:
            self._close_tracks(before=self._frames + 1)
            self._table.write([as_text(self._path), *(self._counts[name] for name in self._contents.class_numbers)])
        self._frames = 0
        self._counts.clear()
