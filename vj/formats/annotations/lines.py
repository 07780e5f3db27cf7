"""Helpers for the formats that hold one record a line."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vj.errors import VjError
from vj.formats.files import read_bytes, read_start
from vj.formats.images import SUFFIXES

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NAMED = re.compile(
    rf"""["']?(.*\.(?:{"|".join(sorted(suffix[1:] for suffix in SUFFIXES))}))["']?(?:[\s,;]+(.*))?""", re.IGNORECASE
)
_MAX_NAME_SEARCH = 4096
_LINES_TO_RECOGNISE = 5


class NamedLine(NamedTuple):
    """A line that starts with a picture's name."""

    name: str
    words: list[str]


def read_lenient(path: Path, whole: bool = False) -> str:
    """The start of any file as text, to see what it is. It may be a licence in another encoding."""
    return (read_bytes(path) if whole else read_start(path)).decode("utf-8-sig", errors="replace")


def numbered_lines(text: str, path: Path | str) -> Iterator[tuple[str, str]]:
    """File and line, and the text, of each line that is neither empty nor a comment."""
    for number, line in enumerate(text.splitlines(), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield f"{path}:{number}", line


def first_lines(text: str) -> list[str]:
    """Enough of them to tell a format by."""
    return [line for _, line in itertools.islice(numbered_lines(text[:65536], ""), _LINES_TO_RECOGNISE)]


def name_and_words(line: str) -> NamedLine | None:
    """Split a line after an image's name, which may hold spaces."""
    match = _NAMED.fullmatch(line[:_MAX_NAME_SEARCH])
    if not match:
        return None
    return NamedLine(match[1], re.findall(r"[^\s,;]+", line[match.start(2) :]) if match[2] else [])


def below_title(text: str, path: Path) -> Iterator[tuple[str, str]]:
    """The lines from the first that names an image. Those above it are a title."""
    started = False
    for where, line in numbered_lines(text, path):
        if started := started or name_and_words(line) is not None:
            yield where, line


def _first_count(lines: list[str]) -> int:
    return next((index for index, line in enumerate(lines) if index and line.isdecimal()), len(lines))


def first_block_row(text: str) -> list[str]:
    """The words of the first row of numbers that follows a name and a count, if the file has that form."""
    lines = [line for _, line in numbered_lines(text[:65536], "")]
    if _first_count(lines) >= _LINES_TO_RECOGNISE:
        return []
    rows = (after.split() for line, after in itertools.pairwise(lines[1:]) if line.isdecimal())
    return next((words for words in rows if all(re.fullmatch(NUMBER, word[:40]) for word in words)), [])


def counted_blocks(text: str, path: Path) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """A name, a count, and that many rows, over and over. WIDER puts a row of zeros after a count of 0."""
    lines = list(numbered_lines(text, path))
    texts = [line for _, line in lines] + ["", ""]
    start = max(_first_count(texts[:-2]) - 1, 0)
    while start < len(lines):
        where, name = lines[start]
        count = texts[start + 1]
        first_row = start + 2
        if not count.isdecimal() or len(count) > 9 or first_row + int(count) > len(lines):
            raise VjError(f"{where}: expected a count after '{name[:60]}', and that many rows")
        start = first_row + int(count)
        yield where, name, lines[first_row:start]
        if not int(count) and re.fullmatch(r"0(\s+0){3,}", texts[start]):
            start += 1
