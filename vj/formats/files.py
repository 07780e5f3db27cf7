"""Read whole files, with failures told in one line."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from vj.errors import VjError

PathLike = str | os.PathLike[str]
MAX_FILE_BYTES = 1 << 30
_START_BYTES = 1 << 16


@contextlib.contextmanager
def wrap_os_errors(path: PathLike, kind: type[VjError] = VjError) -> Iterator[None]:
    """Tell the system's errors as errors about `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise kind(f"{path}: {error.strerror or error}") from None


def read_bytes(path: PathLike, limit: int = MAX_FILE_BYTES) -> bytes:
    """All of a file, unless it is longer than `limit`."""
    with wrap_os_errors(path), open(path, "rb") as file:
        stated = os.fstat(file.fileno()).st_size
        if stated <= limit:
            data = file.read((stated or limit) + 1)  # A pipe states no size.
            if len(data) <= limit:
                return data
    raise VjError(f"{path}: the file is over the limit of {limit >> 20} MB")


def read_start(path: PathLike) -> bytes:
    """Enough of a file to tell what kind it is."""
    with wrap_os_errors(path), open(path, "rb") as file:
        return file.read(_START_BYTES)


def has_content(path: PathLike) -> bool:
    """Whether there is a file of that name that is not empty."""
    return os.path.isfile(path) and os.path.getsize(path) > 0


def digest_of(path: PathLike) -> str:
    """A short hash of a file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read_text(path: PathLike, limit: int = MAX_FILE_BYTES) -> str:
    """All of a UTF-8 file, without its BOM."""
    return decode_text(read_bytes(path, limit), path)


def decode_text(data: bytes, path: PathLike) -> str:
    """The same for the bytes of the file `path`."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise VjError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def printable(name: object) -> str:
    """A name as valid Unicode, which a file's name need not be."""
    return str(name).encode(errors="replace").decode()


def at_line(error: Exception, text: str) -> str:
    """A JSON parser's message, with the line in place of the byte."""

    def line_of(byte: re.Match[str]) -> str:
        line = text.encode().count(b"\n", 0, int(byte[1])) + 1
        return f"(line {line})"

    return re.sub(r"\(byte (\d+)\)", line_of, str(error))


def absolute_path(path: PathLike) -> str:
    """Like os.path.abspath, except that `link/..` is the folder above the link's target, as it is for the system."""
    parts = Path(path).parts
    if os.pardir not in parts:
        return os.path.abspath(path)
    resolved = len(parts) - parts[::-1].index(os.pardir)
    return os.path.join(os.path.realpath(Path(*parts[:resolved])), *parts[resolved:])


def relative_path(path: PathLike, folder: PathLike) -> str:
    """The way from a folder to a path. Between two of Windows' drives there is none, and the path is given whole."""
    try:
        return os.path.relpath(path, folder)
    except ValueError:
        return os.path.abspath(path)
