"""UIUC's car locations: `N: (row,column[,width]) ...` for the picture test-N."""

import re
from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import first_lines, numbered_lines
from vj.formats.annotations.records import Annotation
from vj.formats.tables import number

_LINE = re.compile(r"(\d{1,9})\s*:\s*((?:\([^()]*\)\s*)*)")
_WIDTH = 100.0
_HEIGHT_OVER_WIDTH = 0.4


def _recognises(text: str) -> bool:
    return any(_LINE.fullmatch(line) for line in first_lines(text))


def _read(text: str, path: Path, collector: Collector) -> None:
    for where, line in numbered_lines(text, path):
        match = _LINE.fullmatch(line)
        if not match and not collector.pictures and not re.match(r"\d+\s*:", line):
            continue  # A title.
        places = [group.split(",") for group in re.findall(r"\(([^)]*)\)", line)]
        if not match or any(len(place) not in (2, 3) for place in places):
            raise VjError(f"{where}: expected a picture's number, a colon, and (row,column) or (row,column,width)")
        picture = collector.picture(f"test-{int(match[1])}", path, where)
        for place in places:
            top, left, *given_width = (number(word, where) for word in place)
            width = given_width[0] if given_width else _WIDTH
            picture.annotations.append(Annotation(where, (left, top, width, _HEIGHT_OVER_WIDTH * width)))


UIUC = LabelFormat("uiuc", _recognises, _read, protocol="uiuc", is_sought=False)
