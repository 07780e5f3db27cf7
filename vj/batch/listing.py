"""The files of a batch, in order and each once. They are kept on disk, so that a million take no more memory."""

import os
import sqlite3
from collections.abc import Iterable, Iterator

from vj.errors import VjError
from vj.formats import images, video
from vj.formats.files import PathLike, absolute_path
from vj.formats.search import Search, in_counting_order
from vj.formats.video.addresses import is_live, without_secrets

_UNREAD_PICTURES = frozenset(
    f".{name}"
    for name in "arw cr2 cr3 dcm dng exr fits hdr ico j2k jxl nef orf pcx pef psd raf raw rw2 srw svg tga".split()
)


class Listing:
    """`arguments` are files, folders and patterns. Of the `listed` names, one that is missing is only a bad file.

    Going through it gives the files of one `shard`: every Nth. Index N is index 0, so that job arrays may start
    from either 0 or 1.
    """

    def __init__(
        self, arguments: Iterable[PathLike], listed: Iterable[str] = (), shard: tuple[int, int] = (0, 1)
    ) -> None:
        self.shard = shard
        self.has_frames = False
        """Whether any file is a video, or has several pages."""
        self.has_videos = False
        self.has_stills = False
        self.live: dict[str, str] = {}
        """Each live source's address, by the name that is listed, which holds no password."""
        self._folder_by_drive: dict[str, str] = {}
        self._in_folders = Search(images.SUFFIXES)
        self._by_pattern = Search(images.SUFFIXES | video.SUFFIXES)
        self._table = sqlite3.connect("")
        self._table.execute("CREATE TABLE files (absolute BLOB UNIQUE, path BLOB)")
        for argument in map(str, arguments):
            if is_live(argument):
                self._add_live(argument)
                continue
            paths = self._below(argument) if os.path.exists(argument) else self._by_pattern.matching(argument)
            if not self._add(paths):
                problem = "the folder holds no images" if os.path.isdir(argument) else "no such file or folder"
                raise VjError("; ".join([f"{without_secrets(argument)}: {problem}", *self.notes()]))
        for name in map(without_secrets, listed):
            self._add(self._below(name if os.path.exists(name) else name.strip().strip('"').replace("\\", "/")))

    def _below(self, path: str) -> Iterable[str]:
        return self._in_folders.below(path) if os.path.isdir(path) else [path]

    def _insert(self, absolute: str, path: str) -> None:
        self._table.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", (os.fsencode(absolute), os.fsencode(path)))

    def _add_live(self, address: str) -> None:
        name = without_secrets(address)
        if self.live.setdefault(name, address) != address:
            raise VjError(f"{name}: two addresses differ only in what outputs leave out; give each its own run")
        self._insert(name, name)
        self.has_frames = self.has_videos = True

    def _add(self, paths: Iterable[str]) -> bool:
        """Returns whether there were any."""
        path = None
        for path in paths:
            path = path.replace("\0", "?")
            absolute = absolute_path(path)
            self._insert(absolute, path)
            is_sequence = has_frames(path)
            self.has_frames |= is_sequence
            self.has_stills |= not is_sequence
            self.has_videos = self.has_videos or video.is_video(path)
            folder = os.path.dirname(absolute)
            drive = os.path.normcase(os.path.splitdrive(folder)[0])
            if folder != (common := self._folder_by_drive.setdefault(drive, folder)):
                self._folder_by_drive[drive] = os.path.commonpath([common, folder])
        return path is not None

    def put_frames_in_order(self) -> None:
        """Bring the pictures of each folder together, in the order of the numbers in their names."""
        sequences: dict[str, list[str]] = {}
        for path in self.of_all_shards:
            sequences.setdefault(sequence_of(path, has_frames(path)), []).append(path)
        self._table.execute("DELETE FROM files")
        for paths in sequences.values():
            for path in sorted(paths, key=in_counting_order):
                self._insert(absolute_path(path), path)

    @property
    def common_folder(self) -> str:
        """Empty if the files are on several drives."""
        folders = list(self._folder_by_drive.values())
        return folders[0] if len(folders) == 1 else ""

    def notes(self) -> list[str]:
        """What the searches met and left out."""
        passed_over = self._in_folders.passed_over + self._by_pattern.passed_over
        notes = []
        if videos := sorted(passed_over.keys() & video.SUFFIXES):
            count = sum(passed_over[suffix] for suffix in videos)
            notes.append(f'{count:,} video(s) in folders were not read; name them, as in "FOLDER/**/*{videos[0]}"')
        if others := sorted(passed_over.keys() & _UNREAD_PICTURES):
            count = sum(passed_over[suffix] for suffix in others)
            notes.append(f"{count:,} picture(s) were not read, as vj cannot decode {', '.join(others)}")
        special_files = self._in_folders.special_files + self._by_pattern.special_files
        return notes + [f"{path} was not read, as it is a pipe or a device" for path in special_files]

    def __iter__(self) -> Iterator[str]:
        index, count = self.shard
        query = "SELECT path FROM files WHERE rowid % ? = ? ORDER BY rowid"
        return (os.fsdecode(path) for (path,) in self._table.execute(query, (count, index % count)))

    def __len__(self) -> int:
        index, count = self.shard
        query = "SELECT count(*) FROM files WHERE rowid % ? = ?"
        return self._table.execute(query, (count, index % count)).fetchone()[0]

    @property
    def of_all_shards(self) -> Iterable[str]:
        """Every file; it can be gone through more than once."""
        return _AllFiles(self._table)


class _AllFiles:
    def __init__(self, table: sqlite3.Connection) -> None:
        self._table = table

    def __iter__(self) -> Iterator[str]:
        return (os.fsdecode(path) for (path,) in self._table.execute("SELECT path FROM files"))


def has_frames(path: str) -> bool:
    """Whether a file holds a sequence, and not one picture."""
    return video.is_video(path) or is_live(path) or images.page_count(path) > 1


def sequence_of(path: str, has_own_frames: bool) -> str:
    """What is tracked as one: a file with frames, or else the folder of a picture."""
    return path if has_own_frames else os.path.dirname(path) or os.curdir
