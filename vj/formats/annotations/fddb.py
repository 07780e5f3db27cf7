"""FDDB's ellipse lists: a name, a count, then `major minor angle x y 1` for each face."""

from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import counted_blocks, first_block_row
from vj.formats.annotations.records import Annotation
from vj.formats.tables import number


def _recognises(text: str) -> bool:
    words = first_block_row(text)
    return len(words) == 6 and words[5] == "1"


def _read(text: str, path: Path, collector: Collector) -> None:
    for where, name, rows in counted_blocks(text, path):
        with collector.record():
            collector.picture(name, path, where).annotations.extend(_ellipse(*row) for row in rows)


def _ellipse(where: str, line: str) -> Annotation:
    if len(line.split()) not in (5, 6):
        raise VjError(f"{where}: expected an ellipse: major radius, minor radius, angle, x and y")
    major, minor, angle, x, y = (number(word, where) for word in line.split()[:5])
    if not 0 < min(major, minor) <= max(major, minor) < 1e6:
        raise VjError(f"{where}: an ellipse cannot have radii of {major:g} and {minor:g}")
    box = shapes.of_ellipse((x, y), (major, minor), angle, where)
    return Annotation(where, box, ellipse=(major, minor, angle, x, y))


FDDB = LabelFormat("fddb", _recognises, _read, protocol="fddb")
