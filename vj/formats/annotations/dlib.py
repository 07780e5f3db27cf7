"""The XML of dlib's imglab."""

import math
from pathlib import Path

from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import decode_xml, is_xml_of
from vj.formats.annotations.records import Annotation, is_set
from vj.formats.files import read_bytes
from vj.formats.tables import number


def _read(_text: str, path: Path, collector: Collector) -> None:
    for image in decode_xml(read_bytes(path), path).iterfind("images/image"):
        name = image.get("file", "")
        where = f"{path}: {name}"
        with collector.record():
            picture = collector.picture(name, path, where)
            picture.state_size(number(image.get("width", 0), where), number(image.get("height", 0), where))
            picture.is_drawn_as_stored = True
            for element in image.iterfind("box"):
                x, y, width, height = (
                    number(element.get(key, ""), where, key) for key in ("left", "top", "width", "height")
                )
                degrees = math.degrees(number(element.get("angle", 0), where, "angle"))
                annotation = Annotation(
                    where,
                    shapes.turned((x, y, width, height), degrees, where),
                    ignored=any(is_set(element.get(flag), where, flag) for flag in ("ignore", "difficult")),
                    label=element.findtext("label", "").strip(),
                )
                picture.annotations.append(annotation)


DLIB = LabelFormat("dlib", lambda text: is_xml_of(text, "dataset") and "<images" in text, _read)
