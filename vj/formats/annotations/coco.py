"""COCO's JSON: lists of images, annotations and categories."""

from pathlib import Path
from typing import Any

import msgspec

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import convert_json, decode_json, is_json_with
from vj.formats.annotations.records import Annotation, Box, is_set
from vj.formats.files import PathLike

Id = int | str | None
Flag = bool | int | str | None


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Attributes(msgspec.Struct):
    rotation: float | None = None
    """CVAT's: degrees about the box's centre."""


class Entry(msgspec.Struct):
    """One object, or with a score one detection."""

    image_id: Id
    bbox: list[float] | None = None
    category_id: Id = None
    iscrowd: Flag = None
    ignore: Flag = None
    score: float | None = None
    attributes: _Attributes | list[Any] | None = None
    segmentation: Any = None

    def box(self, where: str) -> Box:
        """Upright."""
        if not self.bbox:
            if not self.segmentation:
                raise VjError(f"{where}: it has no bbox")
            polygons = convert_json(self.segmentation, where, list[list[float]], "COCO")
            numbers = [number for polygon in polygons for number in polygon]
            return shapes.bounds(zip(numbers[::2], numbers[1::2], strict=False), where)
        if len(self.bbox) != 4:
            raise VjError(f"{where}: a bbox is x, y, width and height, not {len(self.bbox)} numbers")
        x, y, width, height = self.bbox
        rotation = self.attributes.rotation if isinstance(self.attributes, _Attributes) else None
        return shapes.turned((x, y, width, height), rotation or 0, where)


class Category(msgspec.Struct):
    """One class."""

    id: Id
    name: str
    supercategory: str | None = None


class File(msgspec.Struct):
    """A whole data set."""

    images: list[_Image]
    annotations: list[Entry]
    categories: list[Category] = []


def decode(text: str, path: PathLike) -> File:
    """A file of labels or of detections."""
    file = decode_json(text, path, File, "COCO")
    names: dict[str, str] = {}
    for category in file.categories:
        if names.setdefault(str(category.id), category.name) != category.name:
            raise VjError(
                f"{path}: '{names[str(category.id)]}' and '{category.name}' have the same id, so their objects cannot "
                "be told apart; export the labels in the tool's own format"
            )
    return file


def _read(text: str, path: Path, collector: Collector) -> None:
    file = decode(text, path)
    classes = {str(category.id): category.name for category in file.categories}
    collector.labels.coco_classes |= classes
    file_names = {}
    for number, image in enumerate(file.images):
        where = f"{path}: images[{number}]"
        if str(image.id) in file_names:
            raise VjError(f"{where}: the id {image.id} is used twice")
        file_names[str(image.id)] = image.file_name
        picture = collector.picture(image.file_name, path, where)
        picture.coco_id = str(image.id)
        picture.state_size(image.width, image.height)

    for number, entry in enumerate(file.annotations):
        where = f"{path}: annotations[{number}]"
        with collector.record():
            if str(entry.image_id) not in file_names:
                raise VjError(f"{where}: no image has the id {entry.image_id}")
            picture = collector.picture(file_names[str(entry.image_id)], path, where)
            is_crowd = is_set(entry.iscrowd, where, "iscrowd")
            annotation = Annotation(
                where,
                entry.box(where),
                ignored=is_crowd or is_set(entry.ignore, where, "ignore"),
                is_crowd=is_crowd,
                label=classes.get(str(entry.category_id), "" if entry.category_id is None else str(entry.category_id)),
            )
            picture.annotations.append(annotation)


COCO = LabelFormat("coco", lambda text: is_json_with(text, "images", "annotations"), _read)
