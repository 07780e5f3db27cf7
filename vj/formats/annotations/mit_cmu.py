"""MIT+CMU's points: a name, then x y of both eyes, the nose, and the left, centre and right of the mouth."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from vj.errors import VjError
from vj.formats.annotations.collector import Collector, LabelFormat
from vj.formats.annotations.lines import name_and_words, numbered_lines
from vj.formats.annotations.locator import name_parts
from vj.formats.annotations.records import Annotation
from vj.formats.tables import number

_TAG = re.compile(r"<[^<>\n]*>")


class _Face(NamedTuple):
    where: str
    name: str
    words: list[str]


class _Section(NamedTuple):
    is_rotated: bool
    faces: list[_Face]


def _recognises(text: str) -> bool:
    entries = (name_and_words(line) for _, line in numbered_lines(_TAG.sub("", text[:4096]), ""))
    return len(next((entry.words for entry in entries if entry), [])) == 12


def _read(text: str, path: Path, collector: Collector) -> None:
    """The upright sets, the rotated one, or whichever comes first."""
    sections = _sections(text, path)
    wanted = collector.wishes.rotated
    if wanted is None:
        wanted = bool(sections) and sections[0].is_rotated
    collector.labels.protocol = "rotated" if wanted else "mit-cmu"
    for section in sections:
        if section.is_rotated == wanted:
            _read_section(section, path, collector)


def _sections(text: str, path: Path) -> list[_Section]:
    """The published page holds four lists, each under a heading."""
    sections = [_Section("rotated" in path.name.lower(), [])]
    is_page = "<pre" in text.lower()
    for where, line in numbered_lines(text, path):
        if "<h1" in line.lower():
            sections.append(_Section("rotated" in line.lower(), []))
        elif entry := name_and_words(_TAG.sub("", line).strip()):
            sections[-1].faces.append(_Face(where, *entry))
        elif sections[-1].faces and not is_page:
            raise VjError(f"{where}: expected an image's name and six points")
    return [section for section in sections if section.faces]


def _read_section(section: _Section, path: Path, collector: Collector) -> None:
    # Each list belongs to one folder, all of whose pictures count: those without faces have no line.
    by_stem = collector.locator.by_stem
    stems = {name_parts(face.name)[-1] for face in section.faces}
    folders = Counter(image.parent for stem in sorted(stems) for image in by_stem.get(stem, []))
    folder = max(folders, key=folders.__getitem__, default=None)
    inside = {stem: image for stem, images in by_stem.items() for image in images if image.parent == folder}
    for image in inside.values():
        collector.picture_at(image, section.faces[0].where)
    for where, name, words in section.faces:
        found = inside.get(name_parts(name)[-1]) if len(name_parts(name)) == 1 else None
        picture = collector.picture_at(found, where) if found else collector.picture(name, path, where)
        picture.annotations.append(_face(where, words, section.is_rotated))


def _face(where: str, words: list[str], is_rotated: bool) -> Annotation:
    if len(words) != 12:
        raise VjError(f"{where}: expected 12 numbers after the name, not {len(words)}")
    values = [number(word, where) for word in words]
    left, right, _, _, mouth, _ = zip(values[::2], values[1::2], strict=True)
    eyes = ((left[0] + right[0]) / 2, (left[1] + right[1]) / 2)
    side = 1.35 * (math.dist(left, right) + math.dist(eyes, mouth))
    x, y = (eye + (lip - eye) / 3 - side / 2 for eye, lip in zip(eyes, mouth, strict=True))
    is_upside_down = mouth[1] <= eyes[1]
    return Annotation(where, (x, y, side, side), (left, right), mouth, ignored=is_upside_down and not is_rotated)


MIT_CMU = LabelFormat("mit-cmu", _recognises, _read, protocol="mit-cmu", is_sought=False)
