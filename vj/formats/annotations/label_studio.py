"""Label Studio's JSON and JSON-MIN: a list of tasks, whose shapes are in percent of the picture."""

import math
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote

import msgspec

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import convert_json, decode_json, is_json_with
from vj.formats.annotations.records import Annotation, Box, Picture
from vj.formats.images import is_image

_TOOL = "Label Studio"


class _Shape(msgspec.Struct):
    original_width: float
    original_height: float
    x: float = 0
    y: float = 0
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] = []
    radius_x: float | None = msgspec.field(name="radiusX", default=None)
    radius_y: float | None = msgspec.field(name="radiusY", default=None)
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    labels: list[str] = []

    def box(self, where: str) -> Box | None:
        across = self.original_width / 100
        down = self.original_height / 100
        start = self.x * across, self.y * down
        if self.points:
            return shapes.bounds(((x * across, y * down) for x, y in self.points), where)
        if self.radius_x is not None and self.radius_y is not None:
            radii = self.radius_x * across, self.radius_y * down
            return shapes.of_ellipse(start, radii, math.radians(self.rotation or 0), where)
        if self.width is None or self.height is None:
            return None
        box = shapes.forwards((*start, self.width * across, self.height * down))
        return shapes.turned(box, self.rotation or 0, where, pivot=start)


class _Opinion(msgspec.Struct):
    """One labelling of a picture."""

    result: list[dict[str, Any]] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    created_at: str | float | None = None


class _Task(NamedTuple):
    where: str
    opinions: list[_Opinion]


def _recognises(text: str) -> bool:
    is_full = is_json_with(text, "data", "annotations", "result") and '"file_name"' not in text
    return is_full or is_json_with(text, "original_width", "original_height")


def _read(text: str, path: Path, collector: Collector) -> None:
    document = decode_json(text, path, list[dict[str, Any]] | dict[str, Any], _TOOL)  # type: ignore[arg-type]
    # JSON-MIN has an entry for each opinion, so one picture may have several.
    tasks: dict[str, _Task] = {}
    for number, entry in enumerate(document if isinstance(document, list) else [document], 1):
        where = f"{path}: task {number}"
        with collector.record():
            address = _address(convert_json(entry.get("data", entry), where, dict[str, Any], _TOOL), where)
            opinions = convert_json(_opinions(entry), where, list[_Opinion], _TOOL)
            tasks.setdefault(address, _Task(where, [])).opinions.extend(opinions)

    for address, (where, opinions) in tasks.items():
        with collector.record():
            if opinion := _that_counts(opinions, where, collector):
                picture = collector.picture_at(collector.locator.locate_upload(address, path), where)
                _add_objects(picture, opinion, where, collector)


def _address(data: dict[str, Any], where: str) -> str:
    """The picture's path on the server."""
    for address in (value for value in data.values() if isinstance(value, str)):
        start, _, query = address.partition("?")
        if is_image(name := parse_qs(query).get("d", [unquote(start)])[0]):
            return name
    raise VjError(f"{where}: it names no picture")


def _opinions(entry: dict[str, Any]) -> object:
    """As the full JSON has them."""
    if "data" in entry:
        return entry.get("annotations") or entry.get("completions") or []
    items = (item for value in entry.values() if isinstance(value, list) for item in value)
    results = [item for item in items if isinstance(item, dict) and "original_width" in item]
    is_labelled = results or entry.get("annotation_id", True) not in (None, "")
    return [{"result": results, "created_at": entry.get("created_at")}] if is_labelled else []


def _that_counts(opinions: list[_Opinion], where: str, collector: Collector) -> _Opinion | None:
    opinions = [opinion for opinion in opinions if not opinion.was_cancelled]
    opinions = [opinion for opinion in opinions if opinion.ground_truth] or opinions
    if not opinions:
        collector.note(f"{where}: nobody has labelled it; left out")
    elif len(opinions) > 1:
        collector.note(f"{where}: it was labelled {len(opinions)} times; the latest counts")
    return max(reversed(opinions), key=lambda opinion: str(opinion.created_at or ""), default=None)


def _add_objects(picture: Picture, opinion: _Opinion, where: str, collector: Collector) -> None:
    """A region's shape, its labels and its other answers are results of their own, each with the same outline."""
    labels_by_box: dict[Box, list[str]] = {}
    regions: dict[str, dict[str, Any]] = {}
    for number, result in enumerate(result for result in opinion.result if "original_width" in result):
        value = convert_json(result.get("value", result), where, dict[str, Any], _TOOL)
        region = regions.setdefault(str(result.get("id", number)), {})
        region.update(result | value)
        shape = convert_json(region, where, _Shape, _TOOL)
        picture.state_size(shape.original_width, shape.original_height)
        if (box := shape.box(where)) is None:
            collector.note(f"{where}: a point or brush stroke has no box; left out")
        else:
            labels = shape.rectanglelabels + shape.polygonlabels + shape.ellipselabels + shape.labels
            labels_by_box.setdefault(box, []).extend(labels)
    for box, labels in labels_by_box.items():
        picture.annotations += [Annotation(where, box, label=label) for label in dict.fromkeys(labels or [""])]


LABEL_STUDIO = LabelFormat("label-studio", _recognises, _read)
