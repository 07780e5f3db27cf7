"""Create ML's JSON: a list of pictures, whose boxes are given by their centres."""

from pathlib import Path

import msgspec

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import decode_json, is_json_with
from vj.formats.annotations.records import Annotation


class _Coordinates(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class _Object(msgspec.Struct):
    coordinates: _Coordinates
    label: str = ""


class _Picture(msgspec.Struct):
    """Apple's tools take either spelling of both keys."""

    image: str = ""
    imagefilename: str = ""
    annotations: list[_Object] = []
    annotation: list[_Object] = []


def _recognises(text: str) -> bool:
    names_pictures = is_json_with(text, "image", "annotations") or is_json_with(text, "imagefilename")
    return names_pictures and text.lstrip().startswith("[") and '"data"' not in text


def _read(text: str, path: Path, collector: Collector) -> None:
    for number, entry in enumerate(decode_json(text, path, list[_Picture], "Create ML"), 1):
        where = f"{path}: picture {number}"
        with collector.record():
            if not (name := entry.image or entry.imagefilename):
                raise VjError(f"{where}: it names no image")
            picture = collector.picture(name, path, where)
            for item in entry.annotations + entry.annotation:
                box = shapes.around_centre(*msgspec.structs.astuple(item.coordinates))
                picture.annotations.append(Annotation(where, box, label=item.label))


CREATEML = LabelFormat("createml", _recognises, _read, is_per_picture=True)
