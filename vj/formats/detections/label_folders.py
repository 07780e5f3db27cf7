"""Detections as a folder with a label file for each picture, ready to be corrected in a labelling tool."""

import abc
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vj.errors import WriteError
from vj.formats.detections.records import Contents, FrameResult
from vj.formats.detections.writers import Writer
from vj.formats.files import absolute_path, relative_path
from vj.formats.outputs.atomic import open_output, with_ending
from vj.formats.video.addresses import name_below
from vj.model.classes import class_key
from vj.model.detections import Detections

CLASS_LIST = "classes.txt"
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def label_stem(source: str, base: str) -> str:
    """The name of an input's label file, without its suffix and any frame's number."""
    return os.path.splitext(name_below(source, base))[0]


class FolderWriter(Writer):
    """Label files mirror the pictures' paths below their common folder."""

    suffix: ClassVar[str]

    def __init__(self, folder: Path, contents: Contents) -> None:
        self._folder = folder
        self._contents = contents
        self.written: list[tuple[str, str]] = []
        """Each file's name, and its input."""

    def write(self, result: FrameResult[Detections]) -> None:
        name = self._name(result)
        target = self._folder / name
        if target.exists():
            raise WriteError(f"{result.path}: its labels would have another file's name, {target.name}; rename one")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_output(target) as file:
            file.write(self._text(result))
        self.written.append((str(name), result.path))

    def _name(self, result: FrameResult[Detections]) -> Path:
        of_frame = "" if result.number is None else f"_{result.number:06}"
        return with_ending(label_stem(result.path, self._contents.base), of_frame + self.suffix)

    def _picture(self, result: FrameResult[Detections]) -> Path:
        """A video's frame has no file, so it is given the name that its labels suggest."""
        if result.number is None:
            return Path(absolute_path(result.path))
        return Path(absolute_path(self._contents.output), self._name(result).with_suffix(".png"))

    def _objects(self, result: FrameResult[Detections]) -> Iterator[tuple[list[int], str]]:
        """Each one's box and class."""
        return zip(result.found.boxes.tolist(), self._contents.classes_of(result.found), strict=True)

    @abc.abstractmethod
    def _text(self, result: FrameResult[Detections]) -> str: ...


class YoloWriter(FolderWriter):
    """A class's number, then the box's centre and size as shares of the picture's. New classes follow the earlier."""

    suffix = ".txt"

    def __init__(self, folder: Path, contents: Contents) -> None:
        super().__init__(folder, contents)
        names = list(contents.earlier_classes)
        known = {class_key(name): number for number, name in enumerate(names)}
        self._numbers = {}
        for name in contents.class_numbers:
            line = " ".join(name.splitlines())
            self._numbers[name] = known.get(class_key(line), len(names))
            if self._numbers[name] == len(names):
                names.append(line)
        with open_output(folder / CLASS_LIST) as file:
            file.writelines(f"{name}\n" for name in names)
        if len(names) > len(contents.earlier_classes) or not os.path.exists(Path(contents.output, CLASS_LIST)):
            self.written.append((CLASS_LIST, ""))

    def _text(self, result: FrameResult[Detections]) -> str:
        across, down = result.size
        lines = []
        for (x, y, width, height), name in self._objects(result):
            shares = (x + width / 2) / across, (y + height / 2) / down, width / across, height / down
            lines.append(f"{self._numbers[name]} {' '.join(f'{share:.6f}' for share in shares)}\n")
        return "".join(lines)


class VocWriter(FolderWriter):
    """Pascal VOC, with the elements that labelImg writes."""

    suffix = ".xml"

    def _text(self, result: FrameResult[Detections]) -> str:
        picture = self._picture(result)
        root = Element("annotation")
        _add(root, folder=picture.parent.name, filename=picture.name, path=picture)
        _add(SubElement(root, "size"), width=result.size[0], height=result.size[1], depth=3)
        _add(root, segmented=0)
        for (x, y, width, height), name in self._objects(result):
            item = SubElement(root, "object")
            _add(item, name=name, pose="Unspecified", truncated=0, difficult=0)
            _add(SubElement(item, "bndbox"), xmin=x, ymin=y, xmax=x + width, ymax=y + height)
        indent(root)
        return tostring(root, encoding="unicode") + "\n"


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = _NOT_IN_XML.sub("?", str(value))


class LabelmeWriter(FolderWriter):
    """labelme finds a picture by its path from the label file."""

    suffix = ".json"

    def _text(self, result: FrameResult[Detections]) -> str:
        place = Path(absolute_path(self._contents.output), self._name(result)).parent
        shapes: list[dict[str, object]] = [
            {
                "label": name,
                "points": [[x, y], [x + width, y + height]],
                "group_id": None,
                "shape_type": "rectangle",
                "flags": {},
            }
            for (x, y, width, height), name in self._objects(result)
        ]
        document: dict[str, object] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": relative_path(self._picture(result), place),
            "imageData": None,
            "imageHeight": result.size[1],
            "imageWidth": result.size[0],
        }
        return json.dumps(document, indent=2) + "\n"


FOLDER_WRITERS: dict[str, type[FolderWriter]] = {"yolo": YoloWriter, "voc": VocWriter, "labelme": LabelmeWriter}
