"""Which files of a batch are done, and what they held, so that a broken run can be taken up."""

import contextlib
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from vj.batch.runner import FileEnd, Result
from vj.batch.sinks import Sink, Written
from vj.errors import VjError, WriteError, differences
from vj.formats.detections.records import FrameResult
from vj.formats.outputs.folders import FolderKind
from vj.model.detections import Detections

_SECONDS_BETWEEN_COMMITS = 0.5
_TABLES = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS job (settings BLOB);
CREATE TABLE IF NOT EXISTS done (path BLOB PRIMARY KEY, stamp TEXT, written BLOB);
CREATE TABLE IF NOT EXISTS frames (path BLOB, result BLOB);
CREATE INDEX IF NOT EXISTS frames_by_path ON frames (path);
COMMIT
"""


class _StoredFrame(msgspec.Struct, array_like=True):
    number: int | None
    size: tuple[int, int]
    boxes: list[tuple[int, int, int, int]]
    scores: list[float]
    labels: list[str]
    angles: list[float]
    models: list[int]
    tracks: list[int]
    time: float | None


def _stamp(path: str) -> str:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return f"{status.st_size} {status.st_mtime_ns}"
    return ""


class Journal:
    """A file counts as done while it is unchanged, and the pictures that were made from it are still there."""

    def __init__(self, table: sqlite3.Connection, sinks: Sequence[Sink]) -> None:
        self._table = table
        self._folders = {sink.folder.kind: sink.folder for sink in sinks}
        self._committed = time.monotonic()

    def recalled_or_run(
        self, paths: Iterable[str], run: Callable[[Iterable[str]], Iterator[Result]]
    ) -> Iterator[Result]:
        """The results of all `paths`, in order. `run` is given only those that are not done, and may read ahead."""
        given: deque[int] = deque()

        def undone() -> Iterator[str]:
            for number, path in enumerate(paths):
                if self._end_of(path) is None:
                    given.append(number)
                    yield path

        with contextlib.closing(run(undone())) as fresh:  # type: ignore[type-var]
            upcoming = None
            for number, path in enumerate(paths):
                upcoming = upcoming or next(fresh, None)
                if upcoming and given[0] == number:
                    given.popleft()
                    yield from self._recorded(upcoming, fresh)
                    upcoming = None
                else:
                    yield from self._recalled(path)

    def _end_of(self, path: str) -> FileEnd | None:
        query = "SELECT written FROM done WHERE path = ? AND stamp = ?"
        row = self._table.execute(query, (os.fsencode(path), _stamp(path))).fetchone()
        if row is None:
            return None
        stored = msgspec.msgpack.decode(row[0], type=list[tuple[FolderKind, bytes]])
        written = tuple(Written(kind, os.fsdecode(name)) for kind, name in stored)
        are_there = all((self._folders[kind].path / name).is_file() for kind, name in written)
        return FileEnd(path, "", written) if are_there else None

    def _recalled(self, path: str) -> Iterator[Result]:
        if (end := self._end_of(path)) is None:
            yield FileEnd(path, f"{path}: it changed during the run")
            return
        for (data,) in self._table.execute(
            "SELECT result FROM frames WHERE path = ? ORDER BY rowid", [os.fsencode(path)]
        ):
            frame = msgspec.msgpack.decode(data, type=_StoredFrame)
            found = Detections.of(
                frame.boxes,
                frame.scores,
                labels=frame.labels,
                angles=frame.angles,
                models=frame.models,
                tracks=frame.tracks,
            )
            yield FrameResult(path, frame.number, frame.size, found, frame.time)
        for kind, name in end.written:
            self._folders[kind].keep(name, path)
        yield end

    def _recorded(self, result: Result, rest: Iterator[Result]) -> Iterator[Result]:
        """One file's results, from the first."""
        key = os.fsencode(result.path)
        self._table.execute("DELETE FROM done WHERE path = ?", [key])
        self._table.execute("DELETE FROM frames WHERE path = ?", [key])
        while isinstance(result, FrameResult):
            found = result.found
            frame = _StoredFrame(
                number=result.number,
                size=result.size,
                boxes=found.boxes.tolist(),
                scores=found.scores.tolist(),
                labels=found.labels.tolist(),
                angles=found.angles.tolist(),
                models=found.models.tolist(),
                tracks=found.tracks.tolist(),
                time=result.time,
            )
            self._table.execute("INSERT INTO frames VALUES (?, ?)", (key, msgspec.msgpack.encode(frame)))
            yield result
            result = next(rest)
        if not result.error:
            written = msgspec.msgpack.encode([(kind, os.fsencode(name)) for kind, name in result.written])
            self._table.execute("INSERT INTO done VALUES (?, ?, ?)", (key, _stamp(result.path), written))
        if time.monotonic() > self._committed + _SECONDS_BETWEEN_COMMITS:
            self._table.commit()
            self._committed = time.monotonic()
        yield result


@contextlib.contextmanager
def open_journal(path: Path, settings: dict[str, Any], sinks: Sequence[Sink], resume: bool) -> Iterator[Journal]:
    """`settings` hold all that decides the results. The file is locked against other runs until the block ends."""
    encoded = msgspec.json.encode(settings)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as table:
            if not resume:
                table.executescript("BEGIN EXCLUSIVE; DROP TABLE IF EXISTS done; DROP TABLE IF EXISTS frames; COMMIT")
            table.executescript(_TABLES)
            for (earlier,) in table.execute("SELECT settings FROM job").fetchall() if resume else ():
                if changes := sorted(differences(msgspec.json.decode(earlier), msgspec.json.decode(encoded))):
                    raise VjError(f"{path}: cannot resume, since {'; '.join(changes)}")
            table.execute("INSERT OR REPLACE INTO job (rowid, settings) VALUES (1, ?)", [encoded])
            table.commit()
            try:
                yield Journal(table, sinks)
            finally:
                table.commit()
    except (sqlite3.Error, msgspec.MsgspecError) as error:
        causes = {"SQLITE_BUSY": "another run is writing this output", "SQLITE_FULL": "the disk is full"}
        cause = causes.get(getattr(error, "sqlite_errorname", ""), f"{error}; is the disk full? If not, delete it")
        raise WriteError(f"{path}: {cause}") from None
