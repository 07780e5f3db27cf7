"""Search folders for the user's files, leaving out hidden ones and those that vj wrote."""

import collections
import fnmatch
import glob
import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from vj.formats.files import PathLike, wrap_os_errors
from vj.formats.outputs.folders import FolderKind, manifests_in
from vj.formats.outputs.kinds import FIGURE

_Written = dict[str, set[int]]
"""The paths of vj's outputs, and the sizes that they had."""

_MEANT_AS_DATA = (FolderKind.LABELS,)
_UNSTAMPED_FIGURES = {"contact-sheet.png": "dataset.json", "roc.png": "roc.csv", "precision-recall.png": "roc.csv"}
"""Stored data sets and reports may have figures without a stamp. They are known by the file beside them."""


def suffix_of(path: PathLike) -> str:
    """In lower case, with its dot."""
    return os.path.splitext(path)[1].lower()


def in_counting_order(path: str) -> list[str | int]:
    """A key by which frame 2 comes before Frame 10."""
    return [int(part) if place % 2 else part.lower() for place, part in enumerate(re.split(r"([0-9]{1,99})", path))]


class Search:
    """Goes through folders in name order, and follows each link once.

    vj's copies and crops count only if their own folder is the one named. False positives that it saved also count
    wherever `backgrounds` are sought.
    """

    def __init__(self, suffixes: Container[str], *, backgrounds: bool = False) -> None:
        self._suffixes = suffixes
        self._wanted = (*_MEANT_AS_DATA, FolderKind.FALSE_POSITIVES) if backgrounds else _MEANT_AS_DATA
        self.passed_over: collections.Counter[str] = collections.Counter()
        """For each other suffix, how many of the user's files have it."""
        self.special_files: list[str] = []
        """Pipes and devices with a wanted suffix, which could block a reader for ever."""

    def below(self, folder: PathLike) -> Iterator[str]:
        """The wanted files in a folder and its subfolders."""
        return self._matches(os.fspath(folder), ("**", "*"), {}, set(), is_named=True)

    def matching(self, pattern: str) -> Iterator[str]:
        """The wanted files that match a pattern, in which ** stands for any folders, and those in matching folders."""
        parts = Path(pattern).parts
        plain = next((place for place, part in enumerate(parts) if glob.escape(part) != part), len(parts) - 1)
        root = os.path.join(*parts[:plain]) if plain > 0 else ""
        if pattern.startswith(f".{os.sep}"):
            root = os.path.join(".", root)
        if parts and os.path.isdir(root or "."):
            yield from self._matches(root, parts[plain:], {}, set(), is_named=True)

    def _matches(
        self, folder: str, parts: tuple[str, ...], written: _Written, seen: set[object], *, is_named: bool = False
    ) -> Iterator[str]:
        if (key := (os.path.realpath(folder), parts)) in seen:
            return
        seen.add(key)
        with wrap_os_errors(folder), os.scandir(folder or ".") as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        names = [entry.name for entry in entries]
        if not is_named and ".vj-output" in names and not manifests_in(folder, names):
            return  # Drawn copies with no manifest, as the first release left them.
        written = self._with_outputs_of(folder, names, written, is_named)

        is_recursive = parts[0] == "**"
        first, *rest = (parts[1:] or ("*",)) if is_recursive else parts
        if first == os.pardir:
            yield from self._matches(os.path.join(folder, first), tuple(rest) or ("**",), written, seen)
        for entry in entries:
            path = os.path.join(folder, entry.name)
            is_hidden = entry.name.startswith(".")
            is_match = fnmatch.fnmatchcase(entry.name, first) and (first.startswith(".") or not is_hidden)
            if os.path.isdir(path):
                if is_match:
                    yield from self._matches(path, tuple(rest) or ("**", "*"), written, seen)
                if is_recursive and not is_hidden:
                    yield from self._matches(path, parts, written, seen)
            elif is_match and not rest and self._is_wanted(path, written):
                yield path

    def _with_outputs_of(self, folder: str, names: list[str], written: _Written, is_named: bool) -> _Written:
        for manifest in manifests_in(folder, names):
            is_asked_for = is_named and manifest.kind is not FolderKind.REPORT and manifest.is_alone
            if manifest.kind not in self._wanted and not is_asked_for:
                written = dict(written)
                for entry in manifest.entries():
                    written.setdefault(os.path.join(folder, entry.name), set()).add(entry.size)
        return written

    def _is_wanted(self, path: str, written: _Written) -> bool:
        suffix = suffix_of(path)
        is_file = os.path.isfile(path)
        if is_file and path in written and os.path.getsize(path) in written[path]:
            return False
        if suffix not in self._suffixes:
            self.passed_over[suffix] += 1
            return False
        if not is_file and os.path.exists(path):
            self.special_files.append(path)
            return False
        return not (is_file and suffix == ".png" and _is_figure(path))


def _is_figure(path: str) -> bool:
    folder, name = os.path.split(path)
    if name in _UNSTAMPED_FIGURES and os.path.exists(os.path.join(folder, _UNSTAMPED_FIGURES[name])):
        return True
    try:
        with open(path, "rb", buffering=0) as file:
            return FIGURE.matches(file.read(256))
    except OSError:
        return False  # Whoever reads it will say what is wrong.


def find_files(folder: PathLike, suffixes: Container[str]) -> Iterator[str]:
    """The user's files with those suffixes below a folder."""
    return Search(suffixes).below(folder)


def names_below(folder: PathLike) -> Iterator[str]:
    """Every file below a folder, whoever wrote it, by its path from there."""
    for place, _, names in os.walk(folder):
        yield from (os.path.relpath(os.path.join(place, name), folder) for name in names)
