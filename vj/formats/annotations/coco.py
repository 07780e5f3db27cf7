"""COCO's JSON: lists of images, annotations and categories."""

from pathlib import Path
from typing import Any

import msgspec

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import convert_json, decode_json, is_json_with
from vj.formats.annotations.records import Annotation, Box, Picture, is_set
from vj.formats.files import PathLike
from vj.formats.images import image_orientation, image_size

Id = int | str | None
Flag = bool | int | str | None


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None
    frame: Any = None
    """vj-detect's, for a video."""


class _Attributes(msgspec.Struct):
    rotation: float | None = None
    """CVAT's: degrees about the box's centre."""
    occluded: Flag = None
    """CVAT gives every shape this, and calls every mask a crowd; a true one has `is_crowd`."""
    is_crowd: Flag = None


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

    @property
    def is_cvat_mask(self) -> bool:
        """Whether its `iscrowd` only says how its outline is stored."""
        attributes = self.attributes if isinstance(self.attributes, _Attributes) else _Attributes()
        return isinstance(self.segmentation, dict) and attributes.occluded is not None and not attributes.is_crowd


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
    info: Any = None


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
    is_label_studio = isinstance(file.info, dict) and file.info.get("contributor") == "Label Studio"
    locate = collector.locator.locate_upload if is_label_studio else collector.locator.locate
    pictures: dict[str, Picture] = {}
    for number, image in enumerate(file.images):
        where = f"{path}: images[{number}]"
        if str(image.id) in pictures:
            raise VjError(f"{where}: the id {image.id} is used twice")
        picture = collector.picture_at(locate(image.file_name, path), where)
        if is_label_studio and picture.coco_id is not None:  # It lists each opinion as an image, the latest first.
            collector.note(f"{where}: an earlier labelling of {image.file_name}; left out")
            picture = Picture(picture.path, where)
        picture.coco_id = str(image.id)
        picture.state_size(image.width, image.height)
        pictures[str(image.id)] = picture
    sideways = _state_upright_sizes(pictures, collector) if is_label_studio else set()

    masks = 0
    for number, entry in enumerate(file.annotations):
        where = f"{path}: annotations[{number}]"
        with collector.record():
            if str(entry.image_id) not in pictures:
                raise VjError(f"{where}: no image has the id {entry.image_id}")
            picture = pictures[str(entry.image_id)]
            collector.picture_at(picture.path, where)
            box = shapes.forwards(entry.box(where)) if is_label_studio else entry.box(where)
            if entry.segmentation and str(entry.image_id) in sideways and picture.stated_size:
                box = _with_sides_exchanged(box, *picture.stated_size)
            is_crowd = is_set(entry.iscrowd, where, "iscrowd")
            if is_crowd and entry.is_cvat_mask:
                masks += 1
                is_crowd = collector.wishes.as_written
            annotation = Annotation(
                where,
                box,
                ignored=is_crowd or is_set(entry.ignore, where, "ignore"),
                is_crowd=is_crowd,
                label=classes.get(str(entry.category_id), "" if entry.category_id is None else str(entry.category_id)),
            )
            picture.annotations.append(annotation)
    if masks:
        fate = "this protocol ignores them as crowds" if collector.wishes.as_written else "each is taken for one object"
        collector.note(f"{path}: CVAT sets iscrowd on every mask, and here on {masks:,}; {fate}")


def _state_upright_sizes(pictures: dict[str, Picture], collector: Collector) -> set[str]:
    """Label Studio's boxes are upright, but it states a photograph's size as stored. Returns the ids where it did."""
    sideways = set()
    for key, picture in pictures.items():
        with collector.record():
            collector.picture_at(picture.path, picture.where)
            if picture.path.is_file() and image_orientation(picture.path) >= 5:
                size = image_size(picture.path)
                if picture.stated_size == size[::-1]:
                    picture.stated_size = size
                    sideways.add(key)
    return sideways


def _with_sides_exchanged(box: Box, width: int, height: int) -> Box:
    """Label Studio scales a polygon's percentages by the size that it states."""
    return box[0] * width / height, box[1] * height / width, box[2] * width / height, box[3] * height / width


COCO = LabelFormat("coco", lambda text: is_json_with(text, "images", "annotations"), _read)
