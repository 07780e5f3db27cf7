"""WIDER FACE: a name, a count, then `x y width height blur expression light invalid occlusion pose` for each face."""

from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import counted_blocks, first_block_row
from vj.formats.annotations.records import Annotation
from vj.formats.tables import number

_INVALID = 7


def _read(text: str, path: Path, collector: Collector) -> None:
    for where, name, rows in counted_blocks(text, path):
        with collector.record():
            picture = collector.picture(name, path, where)
            for place, line in rows:
                values = [number(word, place) for word in line.split()]
                if len(values) not in (4, 10):
                    raise VjError(f"{place}: expected x y width height and six marks, not {len(values)} numbers")
                x, y, width, height = values[:4]
                is_invalid = len(values) > _INVALID and bool(values[_INVALID])
                # The published lists hold a few boxes whose size is below zero.
                box = x, y, max(width, 0), max(height, 0)
                picture.annotations.append(Annotation(place, box, ignored=is_invalid))


WIDER = LabelFormat("wider", lambda text: len(first_block_row(text)) in (4, 10), _read)
