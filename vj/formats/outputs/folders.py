"""Folders of outputs. Each has a hidden manifest of the files that vj wrote there, with their sizes and hashes.

By it, vj tells its own files from the user's, and from those that the user has edited since, and knows
which input each came from.
"""

import contextlib
import enum
import hashlib
import json
import os
import re
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vj.errors import WriteError
from vj.formats.files import PathLike, digest_of, relative_path, wrap_os_errors
from vj.formats.outputs.atomic import atomic_path, move_into_place, open_output, scratch_file
from vj.formats.tables import TableWriter

_AMONG_OTHERS = "among other files"
_ALONE = "alone"
_APPENDING = threading.Lock()
"""On Windows, threads that append at once write over each other."""


class FolderKind(enum.Enum):
    """What a folder of outputs holds."""

    DRAWN = "drawn copies"
    BLURRED = "blurred copies"
    CROPS = "crops"
    FALSE_POSITIVES = "false positives"
    REPORT = "a report"
    EXPLANATION = "an explanation"
    AUDIT = "an audit"
    LABELS = "labels"


_MANIFEST_NAME = re.compile(rf"\.vj-({'|'.join(kind.name.lower() for kind in FolderKind)})(\.\d+-of-\d+)?")


class Entry(NamedTuple):
    """One file that vj wrote."""

    name: str
    """Its path below the folder."""
    size: int
    digest: str
    run: str
    source: str = ""
    """Its input, as `source_key` gives it; or nothing, if that is not known."""


class Manifest(NamedTuple):
    """A file of one line for each entry, below a line that says whether the folder was made for these outputs."""

    path: Path
    kind: FolderKind

    @property
    def is_alone(self) -> bool:
        """Whether the folder was new or empty when vj first wrote there."""
        with open(self.path, "rb") as file:
            return file.readline().strip() == _ALONE.encode()

    def entries(self) -> Iterator[Entry]:
        """Lines that a kill has cut short are passed over, and so are names that lead out of the folder."""
        with contextlib.suppress(FileNotFoundError), open(self.path, "rb") as file:
            for line in file:
                with contextlib.suppress(ValueError, TypeError):
                    entry = Entry(*json.loads(line))
                    if not os.path.isabs(entry.name) and os.pardir not in Path(entry.name).parts:
                        yield entry

    def is_untouched(self, entry: Entry) -> bool:
        """Whether the file is still what vj wrote."""
        path = self.path.parent / entry.name
        return path.is_file() and path.stat().st_size == entry.size and digest_of(path) == entry.digest


def manifests_in(folder: PathLike, names: list[str] | None = None) -> list[Manifest]:
    """`names` are the folder's own, if they have been listed already."""
    if names is None:
        names = os.listdir(folder) if os.path.isdir(folder) else []
    matches = filter(None, (_MANIFEST_NAME.fullmatch(name) for name in names if name.startswith(".vj-")))
    return [Manifest(Path(folder, match[0]), FolderKind[match[1].upper()]) for match in matches]


def source_key(source: str, folder: PathLike) -> str:
    """Tells inputs apart, however they are spelled, and gives away no name in a folder that is published.

    A file is known by the way to it from the `folder` of outputs, so that both may be moved together.
    """
    from vj.formats.video.addresses import is_live  # That package needs this module first.

    if not is_live(source):
        place, name = os.path.split(source)
        source = os.path.normcase(relative_path(os.path.join(os.path.realpath(place), name), folder))
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def _line(entry: Entry) -> str:
    return json.dumps(entry) + "\n"


@dataclass(frozen=True)
class OutputFolder:
    """Where a run adds files of one kind. Threads, and a cluster's workers, may write through it at once."""

    path: Path
    kind: FolderKind
    shard: tuple[int, int] = (0, 1)
    """The shards of one batch share a folder, with a manifest each."""
    run: str = field(default_factory=lambda: secrets.token_hex(4))
    assumed_sources: Mapping[str, str] = field(default_factory=dict)
    """For earlier files that are listed without an input: the one that their names suggest."""

    @property
    def _manifest(self) -> Manifest:
        index, count = self.shard
        ending = f".{index % count}-of-{count}" if count > 1 else ""
        return Manifest(self.path / f".vj-{self.kind.name.lower()}{ending}", self.kind)

    def _manifests(self) -> list[Manifest]:
        return [manifest for manifest in manifests_in(self.path) if manifest.kind is self.kind]

    def earlier_files(self, names: set[str], sources: set[str]) -> dict[str, Entry]:
        """Of the files that vj wrote here and nobody has changed, those with one of these names or source keys."""
        return {
            entry.name: entry
            for manifest in self._manifests()
            for entry in manifest.entries()
            if (entry.name in names or entry.source in sources) and manifest.is_untouched(entry)
        }

    def start(self) -> None:
        """Make the folder and its manifest."""
        with wrap_os_errors(self.path, WriteError):
            self.path.mkdir(parents=True, exist_ok=True)
            if not self._manifest.path.exists():
                is_empty = all(name.startswith(".") for name in os.listdir(self.path))
                is_alone = is_empty or any(manifest.is_alone for manifest in self._manifests())
                self._manifest.path.write_text(f"{_ALONE if is_alone else _AMONG_OTHERS}\n")

    @contextlib.contextmanager
    def writing(self, name: str, source: str = "") -> Iterator[Path]:
        """Gives a path to write to, which becomes the file `name` if the block ends well. `source` is its input."""
        with atomic_path(self.path / name) as partial:
            yield partial
            self._note(name, partial, source)

    def write(self, name: str, data: bytes, source: str = "") -> None:
        """Write one whole file."""
        with self.writing(name, source) as partial:
            partial.write_bytes(data)

    def write_table(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Write one whole CSV file."""
        with self.writing(name) as partial, open_output(partial) as file:
            table = TableWriter(file, columns)
            for row in rows:
                table.write(row)

    def take(self, name: str, content: Path, source: str = "") -> None:
        """Move in a file from the same disk."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        self._note(name, content, source)
        move_into_place(content, self.path / name)

    def keep(self, name: str, source: str) -> None:
        """Count an earlier run's file as this run's."""
        self._note(name, self.path / name, source)

    def _note(self, name: str, content: Path, source: str) -> None:
        # This comes before the file gets its name, so that no kill leaves a file that vj cannot account for.
        key = source and source_key(source, self.path)
        entry = Entry(name, content.stat().st_size, digest_of(content), self.run, key)
        with _APPENDING, open(self._manifest.path, "a") as file:
            file.write(_line(entry))

    def finish(self, read: Iterable[str] = ("",)) -> None:
        """Delete the stale files of the inputs that were `read` whole, unless somebody has changed them.

        Files that were claimed by their names alone count as those of the input "".
        """
        with wrap_os_errors(self.path, WriteError):
            manifests = self._manifests()
            if all(entry.run == self.run for manifest in manifests for entry in manifest.entries()):
                return
            current = {entry.name for entry in self._manifest.entries() if entry.run == self.run}
            sources = {source_key(source, self.path) for source in read}
            for manifest in manifests:
                for entry in manifest.entries():
                    source = entry.source or self.assumed_sources.get(entry.name)
                    if source in sources and entry.name not in current and manifest.is_untouched(entry):
                        self._delete(entry.name)
            self._shorten_manifest(current)

    def _delete(self, name: str) -> None:
        """With the subfolders that this leaves empty."""
        (self.path / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()

    def _shorten_manifest(self, current: set[str]) -> None:
        """Drop the entries of files that have gone, or that this run has replaced."""
        manifest = self._manifest
        size = manifest.path.stat().st_size
        entries = list(manifest.entries())
        valid = [
            entry
            for entry in entries
            if (entry.run == self.run if entry.name in current else (self.path / entry.name).exists())
        ]
        if len(valid) == len(entries):
            return
        with scratch_file(manifest.path) as shorter:
            shorter.write_text("".join([f"{_ALONE if manifest.is_alone else _AMONG_OTHERS}\n", *map(_line, valid)]))
            if manifest.path.stat().st_size == size:  # Otherwise another run is adding to it.
                move_into_place(shorter, manifest.path)
