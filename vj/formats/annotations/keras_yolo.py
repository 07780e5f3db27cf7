"""Keras-YOLO's lists: a picture, then `left,top,right,bottom,class` for each object."""

import re
from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import NUMBER, below_title, name_and_words, numbered_lines
from vj.formats.annotations.records import Annotation
from vj.formats.annotations.yolo_classes import class_names_near
from vj.formats.tables import number

_ENDS_WITH_AN_OBJECT = re.compile(rf"\.\w+(?: +(?:{NUMBER},){{4}}\d+)+$")


def _recognises(text: str) -> bool:
    return any(_ENDS_WITH_AN_OBJECT.search(line) for _, line in numbered_lines(text[:8192], ""))


def _read(text: str, path: Path, collector: Collector) -> None:
    names = class_names_near(path.parent)
    for where, line in below_title(text, path):
        with collector.record():
            name, words = name_and_words(line) or ("", [])
            if not name or len(words) % 5:
                raise VjError(f"{where}: expected an image's name, and left,top,right,bottom,class for each box")
            picture = collector.picture(name, path, where)
            for start in range(0, len(words), 5):
                *edges, kind = words[start : start + 5]
                box = shapes.between(*(number(word, where) for word in edges))
                picture.annotations.append(Annotation(where, box, label=names.get(kind, kind)))


KERAS_YOLO = LabelFormat("keras-yolo", _recognises, _read)
