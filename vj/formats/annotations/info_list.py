"""OpenCV's lists: `path count x y width height ...`, or bare paths."""

from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations import yolo
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import below_title, first_lines, name_and_words
from vj.formats.annotations.records import Annotation
from vj.formats.tables import number


def _recognises(text: str) -> bool:
    return not text.rstrip().endswith((">", "}", "]")) and any(map(name_and_words, first_lines(text)))


def _read(text: str, path: Path, collector: Collector) -> None:
    entries = [(where, name_and_words(line)) for where, line in below_title(text, path)]
    has_boxes = any(entry and entry.words for _, entry in entries)
    for where, entry in entries:
        with collector.record():
            if not entry:
                raise VjError(f"{where}: expected an image's name, a count, and x y width height for each box")
            picture = collector.picture(entry.name, path, where)
            picture.is_labelled = has_boxes
            count, *values = [number(word, where) for word in entry.words] or [0]
            if len(values) != 4 * count:
                raise VjError(f"{where}: a count of {count:g} needs {4 * count:g} numbers, not {len(values)}")
            for start in range(0, len(values), 4):
                x, y, width, height = values[start : start + 4]
                picture.annotations.append(Annotation(where, (x, y, width, height)))
    if not has_boxes:
        yolo.label_listed(path, collector)


INFO_LIST = LabelFormat("opencv", _recognises, _read, is_sought=False)
