"""Label Studio's JSON and JSON-MIN: a list of tasks, whose shapes are in percent of the picture."""

import math
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote

import msgspec

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import convert_json, decode_json, is_json_with
from vj.formats.annotations.records import Annotation, Box
from vj.formats.images import is_image

_TOOL = "Label Studio"
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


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
        return shapes.turned((*start, self.width * across, self.height * down), self.rotation or 0, where, pivot=start)


class _Opinion(msgspec.Struct):
    result: list[dict[str, Any]] = []
    was_cancelled: bool = False
    ground_truth: bool = False


def _recognises(text: str) -> bool:
    is_full = is_json_with(text, "data", "annotations", "result") and '"file_name"' not in text
    return is_full or is_json_with(text, "original_width", "original_height")


def _read(text: str, path: Path, collector: Collector) -> None:
    document = decode_json(text, path, list[dict[str, Any]] | dict[str, Any], _TOOL)  # type: ignore[arg-type]
    for number, task in enumerate(document if isinstance(document, list) else [document], 1):
        where = f"{path}: task {number}"
        with collector.record():
            regions = _regions(task, where, collector) if "data" in task else _regions_of_min(task)
            if regions is None:
                collector.note(f"{where}: nobody has labelled it; left out")
                continue
            data = convert_json(task.get("data", task), where, dict[str, Any], _TOOL)
            picture = collector.picture_at(_picture_of(data, path, where, collector), where)
            for region in regions:
                shape = convert_json(region, where, _Shape, _TOOL)
                picture.state_size(shape.original_width, shape.original_height)
                if (box := shape.box(where)) is None:
                    collector.note(f"{where}: a point or brush stroke has no box; left out")
                    continue
                labels = shape.rectanglelabels + shape.polygonlabels + shape.ellipselabels + shape.labels
                picture.annotations += [Annotation(where, box, label=label) for label in labels or [""]]


def _regions(task: dict[str, Any], where: str, collector: Collector) -> list[dict[str, Any]] | None:
    opinions = convert_json(task.get("annotations") or task.get("completions") or [], where, list[_Opinion], _TOOL)
    opinions = [opinion for opinion in opinions if not opinion.was_cancelled]
    opinions = [opinion for opinion in opinions if opinion.ground_truth] or opinions
    if not opinions:
        return None
    if len(opinions) > 1:
        collector.note(f"{where}: it was labelled {len(opinions)} times; the last counts")
    # A region's shape and its labels may be two results with one id.
    regions: dict[str, dict[str, Any]] = {}
    for number, result in enumerate(opinions[-1].result):
        if "original_width" in result and isinstance(result.get("value"), dict):
            regions.setdefault(str(result.get("id", number)), {}).update(result | result["value"])
    return list(regions.values())


def _regions_of_min(task: dict[str, Any]) -> list[dict[str, Any]]:
    items = (item for value in task.values() if isinstance(value, list) for item in value)
    return [item for item in items if isinstance(item, dict) and "original_width" in item]


def _picture_of(data: dict[str, Any], path: Path, where: str, collector: Collector) -> Path:
    """An address on the server, to which an upload's name has gained a prefix."""
    for address in (value for value in data.values() if isinstance(value, str)):
        start, _, query = address.partition("?")
        name = parse_qs(query).get("d", [unquote(start)])[0]
        if is_image(name):
            place = collector.locator.locate(name, path)
            if not place.is_file():
                place = collector.locator.locate(f"/{name}", path)
            return place if place.is_file() else collector.locator.locate(_UPLOAD_PREFIX.sub("", place.name), path)
    raise VjError(f"{where}: it names no picture")


LABEL_STUDIO = LabelFormat("label-studio", _recognises, _read)
