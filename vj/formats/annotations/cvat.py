"""CVAT's own XML, as "CVAT for images" exports it."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import decode_xml, is_xml_of
from vj.formats.annotations.records import Annotation, Box, is_set
from vj.formats.annotations.splits import of_chosen_split, split_named
from vj.formats.files import read_bytes
from vj.formats.tables import number


def _read(_text: str, path: Path, collector: Collector) -> None:
    root = decode_xml(read_bytes(path), path)
    if root.find("track") is not None:
        raise VjError(f'{path}: holds tracks through a video; export it as "CVAT for images", with its images')
    images = root.findall("image")
    for image in of_chosen_split(
        images, lambda image: split_named(image.get("subset", "")), collector.wishes.for_training
    ):
        name = image.get("name", "")
        where = f"{path}: {name}"
        with collector.record():
            picture = collector.picture(name, path, where)
            picture.state_size(number(image.get("width", 0), where), number(image.get("height", 0), where))
            for shape in (element for element in image if element.tag != "tag"):
                if (box := _box(shape, where)) is None:
                    collector.note(f"{where}: a shape of the kind '{shape.tag}' has no box; left out")
                    continue
                is_difficult = is_set(shape.findtext("attribute[@name='difficult']"), where, "difficult")
                picture.annotations.append(Annotation(where, box, ignored=is_difficult, label=shape.get("label", "")))


def _box(shape: Element, where: str) -> Box | None:
    def value(name: str) -> float:
        return number(shape.get(name, ""), where, name)

    rotation = number(shape.get("rotation", 0), where, "rotation")
    if shape.tag == "box":
        return shapes.turned(shapes.between(value("xtl"), value("ytl"), value("xbr"), value("ybr")), rotation, where)
    if shape.tag == "ellipse":
        return shapes.of_ellipse((value("cx"), value("cy")), (value("rx"), value("ry")), math.radians(rotation), where)
    if shape.tag == "mask":
        return value("left"), value("top"), value("width"), value("height")
    if shape.tag == "polygon":
        points = (point.split(",") for point in shape.get("points", "").split(";"))
        return shapes.bounds(([number(word, where) for word in point] for point in points), where)
    return None


CVAT = LabelFormat("cvat", lambda text: is_xml_of(text, "annotations") and not is_xml_of(text, "annotation"), _read)
