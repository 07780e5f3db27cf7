"""CSV with one row an object: a box, two corners, or eye points. A row with only an image has no objects."""

import csv
import re
from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.class_column import choose_class_column
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import NUMBER, first_lines, name_and_words
from vj.formats.annotations.records import Annotation, Box, Picture, is_set
from vj.formats.annotations.splits import of_chosen_split, split_named
from vj.formats.files import read_text
from vj.formats.images import image_size, is_image
from vj.formats.tables import IMAGE_ALIASES, Row, find_header, label_from_text, read_rows

BOX = ("x", "y", "width", "height")
CORNERS = ("xmin", "ymin", "xmax", "ymax")
EYES = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
MOUTH_CORNERS = ("left_mouth_x", "left_mouth_y", "right_mouth_x", "right_mouth_y")
ALIASES = {
    **IMAGE_ALIASES,
    **{"w": "width", "h": "height", "left": "x", "top": "y", "confidence": "score", "crowd": "iscrowd"},
    **{"imageid": "image", "isgroupof": "iscrowd", "subset": "split"},
    **{f"bbox_{column}": column for column in BOX},
    **dict(zip(("x_min", "y_min", "x_max", "y_max"), CORNERS, strict=True)),
    **dict(zip(("x1", "y1", "x2", "y2"), CORNERS, strict=True)),
}
_FORMS = [("image", *columns) for columns in (BOX, CORNERS, EYES)]
_FLAGS = ("iscrowd", "ignore", "difficult")
_KNOWN = {"image", "image_width", "image_height", "score", "split", "rotation", *_FLAGS}
_KNOWN |= {*BOX, *CORNERS, *EYES, *MOUTH_CORNERS}
_SHARE = re.compile(r"-?0?([.,]|$)|1([.,]0|$)|-?\d(\.\d+)?[eE]-")
_LARGEST_SHARE = 1.5
"""A box may reach past the picture's edge."""
_VOTT_HEADER = '"image","xmin","ymin","xmax","ymax","label"'
_HEADERLESS_ROW = re.compile(rf"""([^,;\t]+)([,;\t])(?:(?: *"?{NUMBER}"? *(?:\2|$)){{4}}[^,;\t]*|\2{{4}})""")


def has_header(text: str) -> bool:
    """Whether it is a table with all the columns of one form."""
    return find_header(text, _FORMS, ALIASES) is not None


def lacks_columns(text: str) -> bool:
    """Such a table would otherwise be misread as an OpenCV list."""
    some_columns = [("image", column) for column in ("x", "y", "xmin", "x_center", "center_x", "cx")]
    return not has_header(text) and find_header(text, some_columns, ALIASES) is not None


def lacks_header(text: str) -> bool:
    """Whether rows hold a picture's name and numbers in an order that only a header could tell."""

    def is_such_a_row(line: str) -> bool:
        cells = [cell.strip(" \"'") for cell in re.split(r"[,;\t|]", line[:4096])]
        numbers = [cell for cell in cells if re.fullmatch(NUMBER, cell)]
        is_counted = numbers == cells[1:] and numbers[:1] == [str(len(numbers) // 4)] and len(numbers) % 4 == 1
        return any(map(is_image, cells)) and len(numbers) >= 4 and not is_counted

    rows = [line for line in first_lines(text) if name_and_words(line)]
    return bool(rows) and all(map(is_such_a_row, rows))


def holds_detections(text: str) -> bool:
    """They often lie in the same folder as the labels."""
    return find_header(text, [("image", "score")], ALIASES) is not None and not _is_open_images(text)


def _is_open_images(text: str) -> bool:
    return find_header(text, [("imageid", "labelname", "xmin")], {}) is not None


def _headerless_separator(text: str) -> str | None:
    """As RetinaNet reads them: an image, two corners and a class."""
    rows = [line[:4096] for line in first_lines(text) if name_and_words(line)]
    matches = filter(None, map(_HEADERLESS_ROW.fullmatch, rows))
    separator = next((match[2] for match in matches if is_image(match[1].strip(" \"'"))), None)
    return separator if separator and all(row.count(separator) in (4, 5) for row in rows) else None


def _without_title(text: str) -> str:
    """The lines above the first that names a picture are emptied, so that the others keep their numbers."""
    lines = text.splitlines()
    start = next(number for number, line in enumerate(lines) if name_and_words(line.strip()))
    return "\n" * start + "\n".join(lines[start:])


def _recognises(text: str) -> bool:
    if has_header(text):
        return True
    entries = (name_and_words(line) for line in first_lines(text))
    are_counted = all(entry and re.fullmatch(r"1( \d+){4}", " ".join(entry.words)) for entry in entries)
    return _headerless_separator(text) is not None and not are_counted


def _read(text: str, path: Path, collector: Collector) -> None:
    separator = None if has_header(text) else _headerless_separator(text)
    missing_header = separator.join(["image", *CORNERS, "label"]) + "\n" if separator else ""
    rows = list(read_rows(_without_title(text) if separator else text, path, _FORMS, ALIASES, missing_header))
    if not rows:
        return
    count = len(rows)
    rows = of_chosen_split(rows, lambda row: split_named(row.cells.get("split", "")), collector.wishes.for_training)
    if len(rows) < count:
        collector.note(f"{path}: {count - len(rows):,} rows are of another split; left out")
    names = {}
    if _is_open_images(text):
        rows = _of_downloaded_pictures(rows, path, collector)
        names = _open_images_classes(path.parent)
    other_columns = [name for name in rows[0].cells if name not in _KNOWN]
    class_column = choose_class_column([row.cells for row in rows], other_columns, path, collector)
    corners = [row.cells[name] for row in rows for name in CORNERS if row.cells.get(name)]
    are_shares = sum(bool(_SHARE.match(cell)) for cell in corners) > 0.6 * len(corners)
    is_from_vott = path.name.endswith("-export.csv") and text.startswith(_VOTT_HEADER)

    for row in rows:
        with collector.record():
            if not row.cells["image"]:
                raise VjError(f"{row.where}: the row names no image")
            picture = collector.picture(row.cells["image"], path, row.where)
            picture.is_drawn_as_stored = is_from_vott
            label = label_from_text(row.cells.get(class_column, ""))
            _add_object(picture, row, names.get(label, label), are_shares)


def _add_object(picture: Picture, row: Row, label: str, are_shares: bool) -> None:
    # Where corners are given, width and height are the image's.
    corners = _four(row, CORNERS)
    box = shapes.between(*corners) if corners else _four(row, BOX)
    sides = ("width", "height") if row.cells.keys() >= set(CORNERS) else ("image_width", "image_height")
    if corners and box and are_shares:
        if name := next((name for name in CORNERS if abs(row.number(name)) > _LARGEST_SHARE), None):
            raise VjError(f"{row.where}: {name} '{row.cells[name]}' is not from 0 to 1, as the other corners are")
        across, down = image_size(picture.path)
        box = box[0] * across, box[1] * down, box[2] * across, box[3] * down
    elif box and all(map(row.cells.get, sides)) and (size := tuple(map(row.number, sides))) != box[2:]:
        picture.state_size(*size)
    if box and row.cells.get("rotation"):
        box = shapes.turned(box, row.number("rotation"), row.where)

    eyes = _four(row, EYES)
    lips = _four(row, MOUTH_CORNERS)
    flags = {name: is_set(row.cells.get(name), row.where, name) for name in _FLAGS}
    if box or eyes:
        annotation = Annotation(
            row.where,
            box,
            eyes=eyes and (eyes[:2], eyes[2:]),
            mouth=lips and ((lips[0] + lips[2]) / 2, (lips[1] + lips[3]) / 2),
            ignored=any(flags.values()),
            is_crowd=flags["iscrowd"],
            label=label,
        )
        picture.annotations.append(annotation)


def _four(row: Row, columns: tuple[str, ...]) -> Box | None:
    if not row.cells.keys() >= set(columns) or not any(row.cells[column] for column in columns):
        return None
    first, second, third, fourth = map(row.number, columns)
    return first, second, third, fourth


def _of_downloaded_pictures(rows: list[Row], path: Path, collector: Collector) -> list[Row]:
    """Open Images has one table for millions of pictures, of which people fetch a few."""
    here = [row for row in rows if row.cells["image"].lower() in collector.locator.by_stem]
    if here and len(here) < len(rows):
        collector.note(f"{path}: {len(rows) - len(here):,} rows are of pictures that are not here; left out")
    return here or rows


def _open_images_classes(folder: Path) -> dict[str, str]:
    """Names for ids such as /m/01g317."""
    tables = sorted(table for place in (folder, folder.parent / "metadata") for table in place.glob("*class*.csv"))
    rows = (row for table in tables for row in csv.reader(read_text(table).splitlines()))
    return {row[0]: row[1] for row in rows if len(row) == 2}


CSV = LabelFormat("csv", _recognises, _read)
