"""labelme's JSON, and that of its forks: one file a picture, with a list of shapes."""

import math
from pathlib import Path
from typing import Any

import msgspec

from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import decode_json, is_json_with
from vj.formats.annotations.records import Annotation, is_set

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = None

    def outline(self) -> list[tuple[float, float]]:
        if self.shape_type != "circle" or len(self.points) != 2:
            return self.points
        x, y = self.points[0]
        radius = math.dist(*self.points)
        return [(x - radius, y - radius), (x + radius, y + radius)]


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: float | None = None
    image_height: float | None = None


def _read(text: str, path: Path, collector: Collector) -> None:
    file = decode_json(text, path, _File, "labelme")
    picture = collector.picture_beside(path, file.image_path)
    picture.state_size(file.image_width, file.image_height)
    objects: dict[object, list[tuple[str, _Shape]]] = {}
    for number, shape in enumerate(file.shapes, 1):
        where = f"{path}: shape {number}"
        if shape.shape_type in _WITHOUT_AREA:
            collector.note(f"{where}: a {shape.shape_type} has no area; left out")
            continue
        # Polygons of one group are the visible parts of one object.
        is_part = shape.group_id is not None and shape.shape_type in (None, "polygon")
        objects.setdefault((shape.label, shape.group_id) if is_part else number, []).append((where, shape))
    for parts in objects.values():
        where, first = parts[0]
        box = shapes.bounds((point for _, shape in parts for point in shape.outline()), where)
        is_difficult = is_set(first.difficult or (first.flags or {}).get("difficult"), where, "difficult")
        is_crowd = first.label == "__ignore__"
        label = "" if is_crowd else first.label
        picture.annotations.append(
            Annotation(where, box, ignored=is_difficult or is_crowd, is_crowd=is_crowd, label=label)
        )


LABELME = LabelFormat("labelme", lambda text: is_json_with(text, "shapes", "imagePath"), _read, is_per_picture=True)
