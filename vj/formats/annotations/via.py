"""The VGG Image Annotator's projects and exports, in JSON and CSV. A class is one of a region's attributes."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from vj.formats.annotations import shapes
from vj.formats.annotations.class_column import choose_class_column
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import convert_json, decode_json, is_json_with
from vj.formats.annotations.records import Annotation, Box
from vj.formats.tables import column_name, find_header, read_rows

_TOOL = "VIA"
_CSV_FORMS = [("filename", "region_shape_attributes", "region_attributes")]
_CSV_ALIASES = {"#filename": "filename"}


class _Shape(msgspec.Struct):
    name: str = ""
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    cx: float = 0
    cy: float = 0
    r: float = 0
    rx: float = 0
    ry: float = 0
    theta: float = 0
    all_points_x: list[float] = []
    all_points_y: list[float] = []

    def box(self, where: str) -> Box:
        if self.name in ("circle", "ellipse"):
            return shapes.of_ellipse((self.cx, self.cy), (self.rx or self.r, self.ry or self.r), self.theta, where)
        if self.all_points_x:
            return shapes.bounds(zip(self.all_points_x, self.all_points_y, strict=False), where)
        return self.x, self.y, self.width, self.height


class _Region(msgspec.Struct):
    shape_attributes: _Shape
    region_attributes: dict[str, Any] = {}


class _Picture(msgspec.Struct):
    filename: str
    regions: list[_Region] | dict[str, _Region] = []


class _Entry(NamedTuple):
    where: str
    name: str
    region: _Region | None


def _recognises(text: str) -> bool:
    return is_json_with(text, "filename", "regions") or find_header(text, _CSV_FORMS, _CSV_ALIASES) is not None


def _read(text: str, path: Path, collector: Collector) -> None:
    entries = _from_json(text, path) if is_json_with(text) else _from_csv(text, path)
    attributes = [_as_words(entry.region.region_attributes) for entry in entries if entry.region]
    names = list(dict.fromkeys(name for words in attributes for name in words))
    column = names[0] if len(names) == 1 else choose_class_column(attributes, names, path, collector)
    for where, name, region in entries:
        with collector.record():
            picture = collector.picture(name, path, where)
            if region:
                values = {column_name(key): value for key, value in region.region_attributes.items()}
                box = region.shape_attributes.box(where)
                labels = _ticked(values.get(column, "")) or [""]
                picture.annotations += [Annotation(where, box, label=label) for label in labels]


def _ticked(value: object) -> list[str]:
    """A checkbox's value is a dict of those that are ticked."""
    return [key for key in value if value[key]] if isinstance(value, dict) else [str(value)]


def _as_words(attributes: dict[str, Any]) -> dict[str, str]:
    return {column_name(name): " ".join(_ticked(value)) for name, value in attributes.items()}


def _from_json(text: str, path: Path) -> list[_Entry]:
    document = decode_json(text, path, dict[str, Any], _TOOL)
    pictures = convert_json(document.get("_via_img_metadata", document), str(path), dict[str, _Picture], _TOOL)
    entries = []
    for picture in pictures.values():
        regions = picture.regions.values() if isinstance(picture.regions, dict) else picture.regions
        entries += [_Entry(f"{path}: {picture.filename}", picture.filename, region) for region in [None, *regions]]
    return entries


def _from_csv(text: str, path: Path) -> list[_Entry]:
    entries = []
    for row in read_rows(text, path, _CSV_FORMS, _CSV_ALIASES):
        shape = decode_json(row.cells["region_shape_attributes"] or "{}", row.where, _Shape, _TOOL)
        attributes = decode_json(row.cells["region_attributes"] or "{}", row.where, dict[str, Any], _TOOL)
        entries.append(_Entry(row.where, row.cells["filename"], _Region(shape, attributes) if shape.name else None))
    return entries


VIA = LabelFormat("via", _recognises, _read)
