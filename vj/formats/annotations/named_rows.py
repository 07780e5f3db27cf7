"""Text files, one a picture, whose rows start with a class's name: KITTI's, and the Open Images toolkit's."""

import re
from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import NUMBER, first_lines, name_and_words, numbered_lines
from vj.formats.annotations.records import Annotation
from vj.formats.tables import number

_KITTI_ROW = re.compile(rf"([^\W\d]\S*)((?:\s+{NUMBER}){{14,15}})")
_KITTI_BOX = slice(3, 7)
_TOOLKIT_ROW = re.compile(rf"([^\W\d][^\d\s]*(?: [^\d\s]+)*)((?:\s+{NUMBER}){{4}})")
_LONGEST_ROW = 1000


def _all_rows_are(row: re.Pattern[str], text: str) -> bool:
    lines = first_lines(text)
    return bool(lines) and all(row.fullmatch(line[:_LONGEST_ROW]) and not name_and_words(line) for line in lines)


def _read_kitti(text: str, path: Path, collector: Collector) -> None:
    picture = collector.picture_beside(path)
    for where, line in numbered_lines(text, path):
        if not (match := _KITTI_ROW.fullmatch(line[:_LONGEST_ROW])):
            raise VjError(f"{where}: expected a class's name and KITTI's 14 numbers")
        box = shapes.between(*(number(word, where) for word in match[2].split()[_KITTI_BOX]))
        is_crowd = match[1] == "DontCare"
        label = "" if is_crowd else match[1]
        picture.annotations.append(Annotation(where, box, ignored=is_crowd, is_crowd=is_crowd, label=label))


def _read_toolkit(text: str, path: Path, collector: Collector) -> None:
    picture = collector.picture_beside(path)
    for where, line in numbered_lines(text, path):
        if path.absolute().parent.name != "Label" and not collector.wishes.format:
            raise VjError(
                f"{where}: the four numbers could be two corners, or a corner and a size. "
                "For left, top, right and bottom, add --labels-format open-images"
            )
        if not (match := _TOOLKIT_ROW.fullmatch(line[:_LONGEST_ROW])):
            raise VjError(f"{where}: expected a class's name, then left, top, right and bottom")
        box = shapes.between(*(number(word, where) for word in match[2].split()))
        picture.annotations.append(Annotation(where, box, label=match[1]))


KITTI = LabelFormat("kitti", lambda text: _all_rows_are(_KITTI_ROW, text), _read_kitti, is_per_picture=True)
OPEN_IMAGES = LabelFormat(
    "open-images", lambda text: _all_rows_are(_TOOLKIT_ROW, text), _read_toolkit, is_per_picture=True
)
