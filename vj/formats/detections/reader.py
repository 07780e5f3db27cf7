"""Read detections back from CSV, JSON Lines, FDDB's lists or COCO."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from vj.errors import VjError
from vj.formats.annotations import coco
from vj.formats.annotations.class_column import usual_class_column
from vj.formats.annotations.csv_table import ALIASES, has_header
from vj.formats.annotations.documents import decode_json, is_json_with
from vj.formats.annotations.lines import counted_blocks, first_block_row, numbered_lines
from vj.formats.annotations.records import Box, Labels
from vj.formats.detections.records import COLUMNS
from vj.formats.detections.writers import NAMED_CLASS
from vj.formats.files import PathLike, read_bytes
from vj.formats.outputs.kinds import COCO_DETECTIONS
from vj.formats.tables import MAX_NUMBER, find_header, label_from_text, number, read_rows


class Entry(NamedTuple):
    """One detection in a file."""

    box: Box
    score: float
    label: str = ""
    model: str = ""
    """Without its folder and suffix. It may or may not be a class's name."""
    frame: int | None = None
    where: str = ""
    """File and line, if it was read with a `missing_score`."""


@dataclass
class Listed:
    """The detections that a file gives for one image."""

    where: str
    entries: list[Entry] = field(default_factory=list)


_Entries = Iterator[tuple[str, str, Entry]]
"""Where each stands, its image, and the detection."""


class _Line(msgspec.Struct):
    image: object
    x: float
    y: float
    width: float
    height: float
    score: float
    model: object = ""
    frame: int | None = None


def holds_detections(path: PathLike) -> bool:
    """Whether it has the scores or the frames of vj-detect's outputs, which labels do not."""
    if not os.path.isfile(path):
        return False
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    if str(path).lower().endswith((".jsonl", ".ndjson")) and (not text.strip() or '"score"' in text):
        return True
    if is_json_with(text, "annotations", "images"):
        return '"frame"' in text or COCO_DETECTIONS.matches(text[:1_000_000].encode())
    return bool(find_header(text, [COLUMNS, (*COLUMNS[:5], "frame")], ALIASES))


def read_detections(
    path: PathLike, truth: Labels | None = None, missing_score: float | None = None
) -> dict[str, Listed]:
    """By the images' names. COCO's lists of results have only ids, which the `truth` must explain."""
    # The names of files need not be UTF-8, and vj-detect keeps their bytes.
    text = read_bytes(path).decode("utf-8-sig", errors="surrogateescape")
    if not text.strip() and not str(path).lower().endswith((".jsonl", ".ndjson")):
        raise VjError(f"{path}: the file is empty")
    if "\0" in text[:100]:
        raise VjError(f"{path}:1: this is not UTF-8 text; save the file as UTF-8")
    found: dict[str, Listed] = {}
    for where, image, entry in _entries(text, Path(path), truth or Labels([]), missing_score):
        if not all(abs(value) <= MAX_NUMBER for value in (*entry.box, entry.score)):
            raise VjError(f"{where}: a number is out of range")
        if min(entry.box[2:]) < 0:
            raise VjError(f"{where}: a box cannot be {entry.box[2]:g}x{entry.box[3]:g} pixels")
        found.setdefault(image, Listed(where)).entries.append(
            entry if missing_score is None else entry._replace(where=where)
        )
    return found


def _entries(text: str, path: Path, truth: Labels, missing_score: float | None) -> _Entries:
    if is_json_with(text) and text.lstrip().startswith("["):
        return _coco_results(text, path, truth)
    if is_json_with(text, "annotations", "images"):
        return _coco(text, path, missing_score)
    if is_json_with(text) or not text.strip():
        return _json_lines(text, path)
    is_fddb = not has_header(text) and (len(first_block_row(text)) == 5 or text.splitlines()[1:2] == ["0"])
    return _fddb(text, path) if is_fddb else _csv(text, path, missing_score)


def _csv(text: str, path: Path, missing_score: float | None) -> _Entries:
    class_column = None
    for row in read_rows(text, path, [COLUMNS if missing_score is None else COLUMNS[:5]], ALIASES):
        if class_column is None:
            class_column = usual_class_column(row.cells)
        if any(row.cells.get(column) for column in COLUMNS[1:]):
            x, y, width, height = map(row.number, COLUMNS[1:5])
            score = row.number("score") if missing_score is None or row.cells.get("score") else missing_score
            label = label_from_text(row.cells.get(class_column, ""))
            frame = round(row.number("frame")) if missing_score is not None and row.cells.get("frame") else None
            entry = Entry((x, y, width, height), score, label, _stem(row.cells.get("model")), frame)
            yield row.where, row.cells["image"], entry


def _stem(model: object) -> str:
    return Path(str(model)).stem if model else ""


def _json_lines(text: str, path: Path) -> _Entries:
    for where, line in numbered_lines(text, path):
        try:
            fields = json.loads(line)  # Unlike msgspec, it takes the escapes of names that are not UTF-8.
            row = msgspec.convert(fields, _Line, strict=False)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise VjError(f"{where}: expected one object a line, with {', '.join(COLUMNS)}: {error}") from None
        label = fields.get(usual_class_column(fields))
        entry = Entry(
            (row.x, row.y, row.width, row.height), row.score, "" if label is None else str(label), _stem(row.model)
        )
        yield where, str(row.image), entry._replace(frame=row.frame)


def _fddb(text: str, path: Path) -> _Entries:
    for _, name, rows in counted_blocks(text, path):
        for where, line in rows:
            if len(line.split()) != 5:
                raise VjError(f"{where}: expected x y width height score")
            x, y, width, height, score = (number(word, where) for word in line.split())
            yield where, name, Entry((x, y, width, height), score)


def _coco(text: str, path: Path, missing_score: float | None) -> _Entries:
    file = coco.decode(text, path)
    images = {str(image.id): image.file_name for image in file.images}
    # vj-detect calls a category by its model's name if the model knows no class.
    is_ours = COCO_DETECTIONS.matches(os.fsencode(text[:1_000_000]))
    classes = {str(category.id): category.name for category in file.categories}
    models = {str(category.id) for category in file.categories if is_ours and category.supercategory != NAMED_CLASS}
    frames = {str(image.id): image.frame for image in file.images if isinstance(image.frame, int)}
    for annotation in file.annotations:
        annotation.score = missing_score if annotation.score is None else annotation.score
    entries = _coco_entries(file.annotations, f"{path}: annotations", images)
    for annotation, (where, image, entry, category) in zip(file.annotations, entries, strict=True):
        name = classes.get(category, category)
        entry = entry._replace(frame=frames.get(str(annotation.image_id)))
        yield where, image, entry._replace(model=name) if category in models else entry._replace(label=name)


def _coco_results(text: str, path: Path, truth: Labels) -> _Entries:
    images = {picture.coco_id: str(picture.path) for picture in truth.pictures if picture.coco_id is not None}
    results = decode_json(text, path, list[coco.Entry], "COCO")
    if results and not images:
        raise VjError(f"{path}: a list of COCO results names its pictures by id, so the truth must be a COCO file")
    for where, image, entry, category in _coco_entries(results, f"{path}: ", images):
        yield where, image, entry._replace(label=truth.coco_classes.get(category, category))


def _coco_entries(
    entries: list[coco.Entry], place: str, images: Mapping[str, str]
) -> Iterator[tuple[str, str, Entry, str]]:
    """With their categories' ids."""
    for index, entry in enumerate(entries):
        where = f"{place}[{index}]"
        if entry.score is None or str(entry.image_id) not in images:
            raise VjError(f"{where}: a detection needs a score, and the id of one of the images")
        category = "" if entry.category_id is None else str(entry.category_id)
        yield where, images[str(entry.image_id)], Entry(entry.box(where), entry.score), category
