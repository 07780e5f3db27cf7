"""Folders of outputs. Each has a hidden manifest of the files that vj wrote there, with their sizes and hashes.

By it, vj tells its own files from the user's, and from those that the user has edited since.
"""

import contextlib
import enum
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vj.errors import WriteError
from vj.formats.files import PathLike, wrap_os_errors
from vj.formats.outputs.atomic import atomic_path, atomic_write, move_into_place

_AMONG_OTHERS = "among other files"
_ALONE = "alone"


class FolderKind(enum.Enum):
    """What a folder of outputs holds."""

    DRAWN = "drawn copies"
    BLURRED = "blurred copies"
    CROPS = "crops"
    FALSE_POSITIVES = "false positives"
    REPORT = "a report"
    EXPLANATION = "an explanation"
    LABELS = "labels"


_MANIFEST_NAME = re.compile(rf"\.vj-({'|'.join(kind.name.lower() for kind in FolderKind)})(?:\.(\d+)-of-(\d+))?")


class Entry(NamedTuple):
    """One file that vj wrote."""

    name: str
    """Its path below the folder."""
    size: int
    digest: str
    run: str


class Manifest(NamedTuple):
    """A file of one line for each entry, below a line that says whether the folder was made for these outputs."""

    path: Path
    kind: FolderKind
    shard_count: int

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
        return path.is_file() and path.stat().st_size == entry.size and _digest(path) == entry.digest


def manifests_in(folder: PathLike, names: list[str] | None = None) -> list[Manifest]:
    """`names` are the folder's own, if they have been listed already."""
    if names is None:
        names = os.listdir(folder) if os.path.isdir(folder) else []
    matches = filter(None, (_MANIFEST_NAME.fullmatch(name) for name in names if name.startswith(".vj-")))
    return [Manifest(Path(folder, match[0]), FolderKind[match[1].upper()], int(match[3] or 1)) for match in matches]


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _line(entry: Entry) -> str:
    return json.dumps(entry) + "\n"


@dataclass(frozen=True)
class OutputFolder:
    """One run's files of one kind. Threads, and a cluster's workers, may write through it at once."""

    path: Path
    kind: FolderKind
    shard: tuple[int, int] = (0, 1)
    """The shards of one batch share a folder, with a manifest each."""
    run: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def _manifest(self) -> Manifest:
        index, count = self.shard
        ending = f".{index % count}-of-{count}" if count > 1 else ""
        return Manifest(self.path / f".vj-{self.kind.name.lower()}{ending}", self.kind, count)

    def _manifests(self) -> list[Manifest]:
        return [manifest for manifest in manifests_in(self.path) if manifest.kind is self.kind]

    def earlier_files(self) -> set[str]:
        """The names of the files of this kind that vj wrote here, and that nobody has changed."""
        manifests = self._manifests()
        return {entry.name for listed in manifests for entry in listed.entries() if listed.is_untouched(entry)}

    def start(self) -> None:
        """Make the folder and its manifest."""
        with wrap_os_errors(self.path, WriteError):
            self.path.mkdir(parents=True, exist_ok=True)
            if not self._manifest.path.exists():
                is_empty = all(name.startswith(".") for name in os.listdir(self.path))
                is_alone = is_empty or any(manifest.is_alone for manifest in self._manifests())
                self._manifest.path.write_text(f"{_ALONE if is_alone else _AMONG_OTHERS}\n")

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Gives a path to write to, which becomes the file `name` if the block ends well."""
        with atomic_path(self.path / name) as partial:
            yield partial
            self._note(name, partial)

    def write(self, name: str, data: bytes) -> None:
        """Write one whole file."""
        with self.writing(name) as partial:
            partial.write_bytes(data)

    def take_from(self, scratch: Path) -> None:
        """Move in every file below a scratch folder."""
        for path in sorted(filter(Path.is_file, scratch.rglob("*"))):
            name = str(path.relative_to(scratch))
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            self._note(name, path)
            move_into_place(path, self.path / name)

    def keep(self, name: str) -> None:
        """Count an earlier run's file as this run's."""
        self._note(name, self.path / name)

    def _note(self, name: str, content: Path) -> None:
        # This comes before the file gets its name, so that no kill leaves a file that vj cannot account for.
        entry = Entry(name, content.stat().st_size, _digest(content), self.run)
        with open(self._manifest.path, "a") as file:
            file.write(_line(entry))

    def finish(self) -> None:
        """Delete what earlier runs wrote and this one did not, unless somebody has changed it."""
        ours = self._manifest
        others = [manifest for manifest in self._manifests() if manifest.path != ours.path]
        earlier = [manifest for manifest in others if manifest.shard_count != ours.shard_count]
        with wrap_os_errors(self.path, WriteError):
            if not earlier and all(entry.run == self.run for entry in ours.entries()):
                return
            current = {entry.name: entry for entry in ours.entries() if entry.run == self.run}
            of_other_shards = {entry.name for other in others if other not in earlier for entry in other.entries()}
            kept = current.keys() | of_other_shards
            for manifest in (ours, *earlier):
                delete_files(manifest, kept)
            heading = _ALONE if ours.is_alone else _AMONG_OTHERS
            with atomic_write(ours.path) as file:
                file.write(f"{heading}\n")
                file.writelines(map(_line, current.values()))
            for manifest in earlier:
                manifest.path.unlink(missing_ok=True)


def delete_files(manifest: Manifest, kept: set[str]) -> None:
    """Delete a manifest's untouched files, except the `kept`, and the subfolders that this leaves empty."""
    folder = manifest.path.parent
    for entry in manifest.entries():
        if entry.name not in kept and manifest.is_untouched(entry):
            (folder / entry.name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for parent in Path(entry.name).parents[:-1]:
                    (folder / parent).rmdir()
