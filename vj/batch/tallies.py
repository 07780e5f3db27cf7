"""Count objects by class: in each frame, or once for each track; and in all, in each zone and over each line."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from vj.batch.lines import Line, Passer, directions_of
from vj.batch.listing import sequence_of
from vj.detection.zones import Zone, are_inside
from vj.formats.detections.records import Contents, FrameResult
from vj.formats.detections.writers import Writer
from vj.formats.tables import TableWriter, as_text, label_as_text
from vj.model.detections import Detections

Row = tuple[str, ...]
"""What a count is of: a zone or a line, and a direction. Without zones and lines, it is empty."""

_FORGOTTEN_AFTER = 1000
"""Frames. An object that waits outside a zone for so long is counted again when it comes back."""


class Places(NamedTuple):
    """Where objects are counted."""

    zones: tuple[Zone, ...] = ()
    lines: tuple[Line, ...] = ()

    @property
    def columns(self) -> Row:
        """The names of a row's parts."""
        return ("place", "direction") if self.lines else ("place",) if self.zones else ()

    @property
    def zone_rows(self) -> list[Row]:
        """One for each zone."""
        return [(f"zone {number + 1}", "")[: len(self.columns)] for number in range(len(self.zones))]

    @property
    def rows(self) -> list[Row]:
        """All, in order."""
        numbered = enumerate(self.lines, 1)
        crossings = [(f"line {number}", way) for number, line in numbered for way in sorted(directions_of(line))]
        return [*self.zone_rows, *crossings] or [()]

    @property
    def shapes(self) -> dict[str, Zone]:
        """The corners of the zones and the ends of the lines, by their names."""
        zones = {f"zone {number}": zone for number, zone in enumerate(self.zones, 1)}
        return zones | {f"line {number}": (line[:2], line[2:]) for number, line in enumerate(self.lines, 1)}

    def outside(self, size: tuple[int, int]) -> set[str]:
        """The names of those that lie wholly beside a picture of that width and height."""
        return {
            name
            for name, corners in self.shapes.items()
            for values, length in zip(zip(*corners, strict=True), size, strict=True)
            if min(values) >= length or max(values) <= 0
        }

    def rows_of(self, found: Detections) -> list[list[Row]]:
        """For each detection, those of the zones that it is in."""
        if not self.zones:
            return [[] if self.lines else [()]] * len(found)
        by_zone = [are_inside(found.boxes, zone).tolist() for zone in self.zones]
        return [list(itertools.compress(self.zone_rows, flags)) for flags in zip(*by_zone, strict=True)]


@dataclass
class _Counted:
    name: str
    passers: list[Passer]
    rows: Counter[Row] = field(default_factory=Counter)
    last_frame: int = 0


class Tally:
    """The running totals of one video. An object counts for the class that it has had most often so far."""

    def __init__(self, places: Places) -> None:
        self.totals: Counter[tuple[Row, str]] = Counter()
        self._places = places
        self._objects: dict[int, _Counted] = {}
        self._frames = 0

    def add(self, found: Detections, names: list[str]) -> bool:
        """Take in a frame's tracked objects and their classes. Returns whether any total has changed."""
        self._frames += 1
        has_changed = False
        each = zip(found.tracks.tolist(), found.boxes.tolist(), names, self._places.rows_of(found), strict=True)
        for track, box, name, zone_rows in each:
            if not track:
                continue
            if (thing := self._objects.get(track)) is None:
                thing = self._objects[track] = _Counted(name, list(map(Passer, self._places.lines)))
            thing.last_frame = self._frames
            rows = [row for row in zone_rows if row not in thing.rows]
            for number, passer in enumerate(thing.passers, 1):
                if direction := passer.move_to(box):
                    rows.append((f"line {number}", direction))
            if rows or name != thing.name:
                self.totals.subtract({(row, thing.name): count for row, count in thing.rows.items()})
                thing.rows.update(rows)
                thing.name = name
                self.totals.update({(row, name): count for row, count in thing.rows.items()})
                has_changed = True
        if self._frames % _FORGOTTEN_AFTER == 0:
            oldest = self._frames - _FORGOTTEN_AFTER
            self._objects = {track: thing for track, thing in self._objects.items() if thing.last_frame > oldest}
        return has_changed


class CountsWriter(Writer):
    """A row for each frame and zone, and a column for each class."""

    def __init__(self, file: IO[str], contents: Contents, places: Places) -> None:
        self._file = file
        self._contents = contents
        self._places = places
        source = ["image", "frame"] if contents.has_frames else ["image"]
        self._table = TableWriter(file, [*source, *places.columns, *map(label_as_text, contents.class_numbers)])

    def write(self, result: FrameResult[Detections]) -> None:
        each = zip(self._places.rows_of(result.found), self._contents.classes_of(result.found), strict=True)
        totals = Counter((row, name) for rows, name in each for row in rows)
        source = [as_text(result.path), result.number] if self._contents.has_frames else [as_text(result.path)]
        for row in self._places.rows:
            self._table.write([*source, *row, *(totals[row, name] for name in self._contents.class_numbers)])
        self._file.flush()


class TrackCountsWriter(Writer):
    """Rows for each video or folder of frames. With `on_change`, it is told whenever the table would be another."""

    def __init__(self, contents: Contents, places: Places, on_change: Callable[[Any], None] | None = None) -> None:
        self._contents = contents
        self._places = places
        self._on_change = on_change
        self._rows: list[list[Any]] = []
        self._sequence: str | None = None
        self._tally = Tally(places)

    def write(self, result: FrameResult[Detections]) -> None:
        sequence = sequence_of(result.path, result.number is not None)
        if is_first := sequence != self._sequence:
            self._rows += self._latest_rows()
            self._sequence, self._tally = sequence, Tally(self._places)
        has_changed = self._tally.add(result.found, self._contents.classes_of(result.found))
        if self._on_change and (has_changed or is_first):
            self._on_change(self)

    def write_table(self, file: IO[str]) -> None:
        """With the totals so far."""
        table = TableWriter(file, ["image", *self._places.columns, *map(label_as_text, self._contents.class_numbers)])
        for row in (*self._rows, *self._latest_rows()):
            table.write(row)

    def _latest_rows(self) -> Iterator[list[Any]]:
        for row in self._places.rows if self._sequence is not None else ():
            counts = (self._tally.totals[row, name] for name in self._contents.class_numbers)
            yield [as_text(self._sequence or ""), *row, *counts]
