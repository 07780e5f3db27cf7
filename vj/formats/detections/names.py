"""Which of some pictures a row of detections means, when it was written from another folder."""

import functools
import os

from vj.errors import VjError
from vj.formats.annotations.locator import name_parts
from vj.formats.annotations.records import Picture
from vj.formats.files import PathLike


class PictureNames:
    """Finds a picture's number by a name for it."""

    def __init__(self, pictures: list[Picture], whose: str = "the truth") -> None:
        self._whose = whose
        self._pictures = pictures
        self._real_folder = functools.cache(os.path.realpath)
        self._by_entry = {self._entry(picture.path): number for number, picture in enumerate(pictures)}
        self._claimed: dict[int, tuple[str, str]] = {}

    def _entry(self, path: PathLike) -> str:
        """The name in its real folder: two links to one file, as data stores make of equal pictures, stay two."""
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    @functools.cached_property
    def _by_file(self) -> dict[str, int]:
        return {os.path.realpath(picture.path): number for number, picture in enumerate(self._pictures)}

    @functools.cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[int]]:
        numbers: dict[tuple[str, ...], list[int]] = {}
        for number, picture in enumerate(self._pictures):
            parts = name_parts(os.path.abspath(picture.path))
            for length in range(1, len(parts) + 1):
                numbers.setdefault(parts[-length:], []).append(number)
        return numbers

    def number_of(self, name: str, where: str) -> int:
        """The same file, or else the one picture whose path shares the longest ending with the name."""
        if (number := self.same_file(name)) is not None:
            return self._claim(number, os.path.abspath(name), name, where)
        parts = name_parts(name)
        matches = next((found for start in range(len(parts)) if (found := self._by_ending.get(parts[start:]))), [])
        if len(matches) > 1:
            suffix = os.path.splitext(name)[1].lower()
            matches = [number for number in matches if self._pictures[number].path.suffix.lower() == suffix] or matches
        if len(matches) > 1:
            first, second = (self._pictures[number].path for number in matches[:2])
            raise VjError(f"{where}: '{name}' could be {first} or {second}; give more of its path")
        if not matches:
            raise VjError(f"{where}: '{name}' is not a picture of {self._whose}, such as {self._pictures[0].path}")
        return self._claim(matches[0], name, name, where)

    def same_file(self, name: str) -> int | None:
        """The picture that is that very file, if any."""
        if "\0" in name:
            return None
        number = self._by_entry.get(self._entry(name))
        return self._by_file.get(os.path.realpath(name)) if number is None else number

    def _claim(self, number: int, path: str, name: str, where: str) -> int:
        """Namesakes from two folders cannot both be one picture."""
        earlier, other = self._claimed.setdefault(number, (path, name))
        if earlier != path and not _end_alike(name_parts(earlier), name_parts(path)):
            raise VjError(f"{where}: '{name}' and '{other}' cannot both be {self._pictures[number].path}")
        return number


def _end_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    shorter = min(len(first), len(second))
    return first[-shorter:] == second[-shorter:]
