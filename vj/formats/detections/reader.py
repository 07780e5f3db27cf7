"""Read detections back from CSV, JSON Lines, FDDB's lists or COCO."""

import json
import os
from collections.abc import Iterator, Mapping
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

CERTAIN = 1
"""The score of a box that a person drew."""


class Entry(NamedTuple):
    """One detection in a file."""

    box: Box
    score: float
    label: str = ""
    model: str = ""
    """Without its folder and suffix. It may or may not be a class's name."""
    frame: int | None = None
    where: str = ""
    """File and line."""


ByImage = dict[str, list[Entry]]
_Named = tuple[str, Entry]
"""With its image."""


class _Line(msgspec.Struct):
    image: object
    x: float
    y: float
    width: float
    height: float
    score: float
    model: object = ""
    frame: int | None = None


def read_detections(path: PathLike, truth: Labels | None = None) -> ByImage:
    """COCO's lists of results have only ids, which the `truth` must explain."""
    return _checked(_text_of(path), Path(path), truth or Labels([]), is_edited=False)


def read_edited_detections(path: PathLike) -> ByImage | None:
    """An output of vj-detect, in which a person may have added boxes without a score. None for any other file."""
    if not os.path.isfile(path) or not _holds_detections(text := _text_of(path), path):
        return None
    return _checked(text, Path(path), Labels([]), is_edited=True)


def _text_of(path: PathLike) -> str:
    """The names of files need not be UTF-8, and vj-detect keeps their bytes."""
    return read_bytes(path).decode("utf-8-sig", errors="surrogateescape")


def _is_named_json_lines(path: PathLike) -> bool:
    return str(path).lower().endswith((".jsonl", ".ndjson"))


def _holds_detections(text: str, path: PathLike) -> bool:
    """Whether it has the scores or the frames of vj-detect's outputs, which labels do not."""
    if _is_named_json_lines(path) and (not text.strip() or '"score"' in text):
        return True
    if is_json_with(text, "annotations", "images"):
        return '"frame"' in text or _is_our_coco(text)
    return bool(find_header(text, [COLUMNS, (*COLUMNS[:5], "frame")], ALIASES))


def _is_our_coco(text: str) -> bool:
    return COCO_DETECTIONS.matches(text[:1_000_000].encode(errors="surrogateescape"))


def _checked(text: str, path: Path, truth: Labels, is_edited: bool) -> ByImage:
    if not text.strip() and not _is_named_json_lines(path):
        raise VjError(f"{path}: the file is empty")
    if "\0" in text[:100]:
        raise VjError(f"{path}:1: this is not UTF-8 text; save the file as UTF-8")
    found: ByImage = {}
    for image, entry in _entries(text, path, truth, is_edited):
        if not all(abs(value) <= MAX_NUMBER for value in (*entry.box, entry.score)):
            raise VjError(f"{entry.where}: a number is out of range")
        if min(entry.box[2:]) < 0:
            raise VjError(f"{entry.where}: a box cannot be {entry.box[2]:g}x{entry.box[3]:g} pixels")
        found.setdefault(image, []).append(entry)
    return found


def _entries(text: str, path: Path, truth: Labels, is_edited: bool) -> Iterator[_Named]:
    if is_json_with(text) and text.lstrip().startswith("["):
        return _coco_results(text, path, truth)
    if is_json_with(text, "annotations", "images"):
        return _coco(text, path, is_edited)
    if is_json_with(text) or not text.strip():
        return _json_lines(text, path)
    is_fddb = not has_header(text) and (len(first_block_row(text)) == 5 or text.splitlines()[1:2] == ["0"])
    return _fddb(text, path) if is_fddb else _csv(text, path, is_edited)


def _csv(text: str, path: Path, is_edited: bool) -> Iterator[_Named]:
    class_column = None
    for row in read_rows(text, path, [COLUMNS[:5] if is_edited else COLUMNS], ALIASES):
        if class_column is None:
            class_column = usual_class_column(row.cells)
        if any(row.cells.get(column) for column in COLUMNS[1:]):
            x, y, width, height = map(row.number, COLUMNS[1:5])
            score = CERTAIN if is_edited and not row.cells.get("score") else row.number("score")
            label = label_from_text(row.cells.get(class_column, ""))
            # In another program's table, a column of that name may hold anything.
            frame = round(row.number("frame")) if is_edited and row.cells.get("frame") else None
            model = _stem(row.cells.get("model"))
            yield row.cells["image"], Entry((x, y, width, height), score, label, model, frame, row.where)


def _stem(model: object) -> str:
    return Path(str(model)).stem if model else ""


def _json_lines(text: str, path: Path) -> Iterator[_Named]:
    for where, line in numbered_lines(text, path):
        try:
            fields = json.loads(line)  # Unlike msgspec, it takes the escapes of names that are not UTF-8.
            row = msgspec.convert(fields, _Line, strict=False)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise VjError(f"{where}: expected one object a line, with {', '.join(COLUMNS)}: {error}") from None
        box = row.x, row.y, row.width, row.height
        label = fields.get(usual_class_column(fields))
        label = "" if label is None else str(label)
        yield str(row.image), Entry(box, row.score, label, _stem(row.model), row.frame, where)


def _fddb(text: str, path: Path) -> Iterator[_Named]:
    for _, name, rows in counted_blocks(text, path):
        for where, line in rows:
            if len(line.split()) != 5:
                raise VjError(f"{where}: expected x y width height score")
            x, y, width, height, score = (number(word, where) for word in line.split())
            yield name, Entry((x, y, width, height), score, where=where)


def _coco(text: str, path: Path, is_edited: bool) -> Iterator[_Named]:
    file = coco.decode(text, path)
    images = {str(image.id): image.file_name for image in file.images}
    classes = {str(category.id): category.name for category in file.categories}
    # vj-detect calls a category by its model's name if the model knows no class.
    is_ours = _is_our_coco(text)
    models = {str(category.id) for category in file.categories if is_ours and category.supercategory != NAMED_CLASS}
    frames = {str(image.id): image.frame for image in file.images if isinstance(image.frame, int)}
    for index, annotation in enumerate(file.annotations):
        if is_edited and annotation.score is None:
            annotation.score = CERTAIN
        image, entry = _coco_entry(annotation, f"{path}: annotations[{index}]", images, classes)
        if str(annotation.category_id) in models:
            entry = entry._replace(label="", model=entry.label)
        yield image, entry._replace(frame=frames.get(str(annotation.image_id)))


def _coco_results(text: str, path: Path, truth: Labels) -> Iterator[_Named]:
    images = {picture.coco_id: str(picture.path) for picture in truth.pictures if picture.coco_id is not None}
    results = decode_json(text, path, list[coco.Entry], "COCO")
    if results and not images:
        raise VjError(f"{path}: a list of COCO results names its pictures by id, so the truth must be a COCO file")
    for index, result in enumerate(results):
        yield _coco_entry(result, f"{path}: [{index}]", images, truth.coco_classes)


def _coco_entry(entry: coco.Entry, where: str, images: Mapping[str, str], classes: Mapping[str, str]) -> _Named:
    if entry.score is None or str(entry.image_id) not in images:
        raise VjError(f"{where}: a detection needs a score, and the id of one of the images")
    category = "" if entry.category_id is None else str(entry.category_id)
    label = classes.get(category, category)
    return images[str(entry.image_id)], Entry(entry.box(where), entry.score, label, where=where)
