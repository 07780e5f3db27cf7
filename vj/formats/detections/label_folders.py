"""Detections as a folder with a label file for each picture, ready to be corrected in a labelling tool."""

import abc
import os
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from vj.errors import WriteError
from vj.formats.detections.records import Contents, FrameResult
from vj.formats.detections.writers import Writer
from vj.formats.files import PathLike, absolute_path
from vj.formats.outputs.atomic import open_output, with_ending
from vj.model.detections import Detections


class FolderWriter(Writer):
    """Label files mirror the pictures' paths below their common folder."""

    suffix: ClassVar[str]

    def __init__(self, folder: Path, contents: Contents) -> None:
        self._folder = folder
        self._contents = contents

    @classmethod
    def files_in(cls, folder: PathLike) -> Iterator[str]:
        """Those below a folder that new labels could replace, or be mixed up with."""
        for place, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (os.path.relpath(Path(place, name), folder) for name in names if name.endswith(cls.suffix))

    def write(self, result: FrameResult[Detections]) -> None:
        stem = os.path.splitext(os.path.relpath(absolute_path(result.path), self._contents.base))[0]
        of_frame = "" if result.number is None else f"_{result.number:06}"
        target = with_ending(self._folder / stem, of_frame + self.suffix)
        if target.exists():
            raise WriteError(f"{result.path}: its labels would have another file's name, {target.name}; rename one")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_output(target) as file:
            file.write(self._text(result))

    @abc.abstractmethod
    def _text(self, result: FrameResult[Detections]) -> str: ...

    def finish(self) -> None:
        """Each file is whole already."""


class YoloWriter(FolderWriter):
    """A class's number, then the box's centre and size as shares of the picture's."""

    suffix = ".txt"

    def __init__(self, folder: Path, contents: Contents) -> None:
        super().__init__(folder, contents)
        with open_output(folder / "classes.txt") as file:
            file.writelines(f"{' '.join(name.splitlines())}\n" for name in contents.class_numbers)

    def _text(self, result: FrameResult[Detections]) -> str:
        across, down = result.size
        lines = []
        classes = self._contents.classes_of(result.found)
        for (x, y, width, height), name in zip(result.found.boxes.tolist(), classes, strict=True):
            shares = (x + width / 2) / across, (y + height / 2) / down, width / across, height / down
            lines.append(f"{self._contents.class_numbers[name]} {' '.join(f'{share:.6f}' for share in shares)}\n")
        return "".join(lines)


FOLDER_WRITERS: dict[str, type[FolderWriter]] = {"yolo": YoloWriter}
