"""What a format's reader is given: the user's wishes, and somewhere to put what it finds."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vj.errors import VjError
from vj.formats.annotations.locator import Locator
from vj.formats.annotations.records import Labels, Picture


@dataclass(frozen=True)
class Wishes:
    """How labels are to be read."""

    images: Path | None = None
    """The folder of the pictures, if they are not near their labels."""
    format: str | None = None
    classes: Sequence[str] = ()
    """Those that the user has asked for."""
    for_training: bool = False
    """Where a source holds several splits, whether the training one is wanted."""
    rotated: bool | None = None
    """Which of MIT+CMU's sets is wanted; by default, the first."""
    as_written: bool = False
    """Whether every box counts as it stands, even a repeated or an empty one, as it does for a published scorer."""


class Collector:
    """Keeps one record of each picture, however often and however it is named."""

    def __init__(self, locator: Locator, wishes: Wishes) -> None:
        self.locator = locator
        self.wishes = wishes
        self.labels = Labels([])
        self._pictures: dict[str, Picture] = {}
        self._locate = functools.cache(locator.locate)
        self._absolute = functools.cache(os.path.abspath)
        self._unreadable: set[str] = set()
        self._latest = ""

    @contextlib.contextmanager
    def record(self) -> Iterator[None]:
        """A record that cannot be read is noted, so that all can be told at once, and its picture is left out."""
        self._latest = ""
        try:
            yield
        except VjError as error:
            self.labels.problems.append(str(error))
            self._unreadable.add(self._latest)

    def note(self, message: str) -> None:
        """Tell of something that is passed over."""
        self.labels.notes.append(message)

    def picture(self, name: str, named_in: Path, where: str) -> Picture:
        """The picture that a label file means by a name."""
        return self.picture_at(self._locate(name, named_in), where)

    def picture_beside(self, label_file: Path, *stated_names: str) -> Picture:
        """The picture of a file that labels only one. The file's own name is surer than one inside it."""
        stated = [name for name in stated_names if name.strip()]
        suffixes = [os.path.splitext(name)[1] for name in stated[:1]]
        names = [label_file.stem + suffix for suffix in (*suffixes, "")] + stated
        places = (self.locator.locate(name, label_file) for name in names)
        expected = self.locator.root / (stated[0].replace("\0", "?") if stated else label_file.stem)
        return self.picture_at(next(filter(os.path.isfile, places), expected), str(label_file))

    def picture_at(self, path: Path, where: str) -> Picture:
        """The record of a picture whose place is known."""
        self._latest = self._absolute(str(path))
        return self._pictures.setdefault(self._latest, Picture(path, where))

    @property
    def pictures(self) -> list[Picture]:
        """Those whose labels were all read."""
        return [picture for key, picture in self._pictures.items() if key not in self._unreadable]


class LabelFormat(NamedTuple):
    """One way of writing labels."""

    name: str
    recognises: Callable[[str], bool]
    """From a file's text."""
    read: Callable[[str, Path, Collector], None]
    """Takes the file's text and path."""
    is_per_picture: bool = False
    """Whether a set may be many such files."""
    protocol: str = "overlap"
    is_sought: bool = True
    """Whether a folder stands for such a file in it."""
