"""Write files so that each gets its name only once it is whole."""

import contextlib
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from vj.errors import WriteError
from vj.formats.files import PathLike, wrap_os_errors

_LONGEST_NAME = 255
"""In bytes, on the usual file systems."""
_MOST_LINKS = 40
_DESCRIPTOR_FOLDER = re.compile(r"/dev/fd|/proc/\d+(/task/\d+)?/fd")


def with_ending(path: PathLike, ending: str) -> Path:
    """`path` with more at the end of its name. A name that would grow too long is cut, and kept apart by a hash."""
    path = Path(path)
    name = os.fsencode(path.name)
    room = _LONGEST_NAME - len(os.fsencode(ending))
    if len(name) <= room:
        return path.with_name(path.name + ending)
    digest = hashlib.sha256(name).hexdigest()[:8]
    start = name[: room - len(digest) - 1].decode(errors="ignore")
    return path.with_name(f"{start}-{digest}{ending}")


def scratch_name(path: PathLike) -> Path:
    """A name beside `path` that no other run, and no user, has taken."""
    return with_ending(os.path.realpath(path), f".{secrets.token_hex(4)}.partial")


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe, a device or an open descriptor such as /dev/stdout, which is written to, not replaced."""
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        return True
    link = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder = os.path.dirname(link)
        if not os.path.islink(link):
            break
        if _DESCRIPTOR_FOLDER.fullmatch(os.path.realpath(folder)):
            return True
        link = os.path.join(folder, os.readlink(link))
    return False


def open_output(path: PathLike, mode: str = "w") -> IO[Any]:
    """Text is UTF-8 with plain line feeds, and file names that are not UTF-8 keep their bytes."""
    if "b" in mode:
        return open(path, mode)
    return open(path, mode, encoding="utf-8", errors="surrogateescape", newline="")


def create_like(path: Path, original: PathLike) -> None:
    """Make an empty file that is no more readable than `original`, which it may come to replace."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    if os.path.isfile(original):
        path.chmod(os.stat(original).st_mode & 0o777 | 0o600)


def move_into_place(source: Path, target: PathLike) -> None:
    """A file that is replaced keeps its permissions, and a link to it stays a link."""
    target = os.path.realpath(target)
    if os.path.isfile(target):
        shutil.copymode(target, source)
    source.replace(target)


@contextlib.contextmanager
def scratch_file(beside: PathLike) -> Iterator[Path]:
    """A new file that may come to replace `beside`. It is deleted at the end if it has not."""
    with wrap_os_errors(beside, WriteError):
        partial = scratch_name(beside)
        try:
            create_like(partial, beside)
            yield partial
        finally:
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Gives a name to write to. That file becomes `path` if the block ends well, and is deleted otherwise."""
    with scratch_file(path) as partial:
        yield partial
        move_into_place(partial, path)


@contextlib.contextmanager
def atomic_write(path: PathLike, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file for writing that gets its name only if the block ends well."""
    if is_stream(path):
        # Appending keeps what `>> all.csv` had gathered.
        with wrap_os_errors(path, WriteError), open_output(path, mode.replace("w", "a")) as file:
            yield file
    else:
        with atomic_path(path) as partial, open_output(partial, mode) as file:
            yield file


@contextlib.contextmanager
def scratch_folder(beside: PathLike) -> Iterator[Path]:
    """A new folder on the same disk as `beside`, deleted at the end. It is hidden, so searches pass over it."""
    name = Path(os.path.realpath(beside))
    parent = name if name.is_dir() else name.parent
    folder = scratch_name(parent / ".vj")
    with wrap_os_errors(beside, WriteError):
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Keep other runs from working towards the same output. The system frees the lock if this one is killed."""
    import filelock

    name = with_ending(os.path.realpath(path), ".lock.partial")
    lock = filelock.FileLock(name, blocking=False)
    with wrap_os_errors(path, WriteError):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise WriteError(f"{path}: another run is writing this output") from None
    try:
        yield
    finally:
        with contextlib.suppress(PermissionError):  # Windows deletes no open file; there, the release does it.
            name.unlink(missing_ok=True)
        lock.release()
