"""VoTT's JSON: a file for each asset, or an export that holds them all."""

from pathlib import Path

import msgspec

from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.documents import decode_json, is_json_with
from vj.formats.annotations.records import Annotation


class _Size(msgspec.Struct):
    width: float | None = None
    height: float | None = None


class _Asset(msgspec.Struct):
    name: str
    path: str = ""
    size: _Size | None = None


class _Bounds(msgspec.Struct):
    left: float
    top: float
    width: float
    height: float


class _Region(msgspec.Struct, rename="camel"):
    bounding_box: _Bounds
    tags: list[str] = []


class _Labelled(msgspec.Struct):
    asset: _Asset
    regions: list[_Region]


class _Export(msgspec.Struct):
    assets: dict[str, _Labelled]


def _read(text: str, path: Path, collector: Collector) -> None:
    if is_json_with(text, "assets"):
        entries = list(decode_json(text, path, _Export, "VoTT").assets.values())
    else:
        entries = [decode_json(text, path, _Labelled, "VoTT")]
    for entry in entries:
        where = f"{path}: {entry.asset.name}"
        with collector.record():
            picture = collector.picture(entry.asset.path or entry.asset.name, path, where)
            # Only the desktop program opens local files, and its browser is older than support for EXIF.
            picture.is_drawn_as_stored = entry.asset.path.startswith("file:")
            if entry.asset.size:
                picture.state_size(entry.asset.size.width, entry.asset.size.height)
            for region in entry.regions:
                box = msgspec.structs.astuple(region.bounding_box)
                picture.annotations += [Annotation(where, box, label=tag) for tag in region.tags or [""]]


VOTT = LabelFormat("vott", lambda text: is_json_with(text, "asset", "regions"), _read, is_per_picture=True)
