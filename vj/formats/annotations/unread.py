"""Notice boxes that vj cannot read, before their pictures are taken for crops."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from vj.formats.annotations.folders import holds_detections
from vj.formats.annotations.lines import read_lenient
from vj.formats.annotations.locator import name_parts
from vj.formats.search import find_files, suffix_of

_TEXT = frozenset(f".{name}" for name in "csv dat gt idl info json jsonl lst manifest ndjson odgt tsv txt xml".split())
_BINARY = frozenset(f".{name}" for name in "mat ods parquet record tfrecord xls xlsx".split())
_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?![\w-]|\.\w)")
_WORD = re.compile(r"""[^\s"'<>,;|=\[\]{}]+""")
_BOX_WORDS = re.compile(
    r"\b(bbox|bndbox|bounding_?box|boxes|shapes|regions|polygon|xtl|x_?min|x1|left|rect\w*)\b[\"']?\s*[:=>,;]",
    re.IGNORECASE,
)
_FOLDER_WORDS = ("annot", "label", "truth", "xml", "box")
_FILES_OF_A_FOLDER = 50


def unread_boxes(folder: Path, pictures: list[str], look_beside: bool) -> Path | None:
    """A file in the folder, or beside it, that may hold boxes of these pictures."""
    stems = {name_parts(name)[-1] for name in pictures}
    for path in map(Path, find_files(folder, _TEXT | _BINARY)):
        if _may_hold_boxes(path, stems, folder, is_inside=True):
            return path
    for path in _beside(folder) if look_beside else ():
        if _may_hold_boxes(path, stems, folder, is_inside=False):
            return path
    return None


def _beside(folder: Path) -> Iterator[Path]:
    """The files in the folder above, and in its folders of labels."""
    parent = Path(os.path.normpath(folder / os.pardir))
    if not os.access(parent, os.R_OK):
        return
    for path in sorted(parent.iterdir()):
        if path.is_file() and suffix_of(path) in _TEXT | _BINARY:
            yield path
        elif path.is_dir() and any(word in path.name.lower() for word in _FOLDER_WORDS):
            files = map(Path, find_files(path, _TEXT | _BINARY))
            yield from itertools.islice(files, _FILES_OF_A_FOLDER)


def _has_own_picture(path: Path) -> bool:
    return any(path.with_suffix(suffix).exists() for suffix in (".jpg", ".jpeg", ".png"))


def _may_hold_boxes(path: Path, stems: set[str], folder: Path, is_inside: bool) -> bool:
    is_namesake = path.stem.lower() in stems and (is_inside or not _has_own_picture(path))
    if suffix_of(path) in _BINARY:
        return is_inside or is_namesake
    text = read_lenient(path)
    if text.startswith('{"format":"vj-') or "<opencv_storage" in text or holds_detections(path, text):
        return False
    has_box_words = _BOX_WORDS.search(text) is not None
    if is_namesake:
        return has_box_words or len(_NUMBER.findall(text)) >= 4
    if has_box_words and is_inside:
        return True
    is_document = text.lstrip().startswith(("{", "[", "<"))
    for line in [text] if is_document else text.splitlines():
        has_numbers = has_box_words if is_document else len(_NUMBER.findall(line)) >= 4
        if has_numbers and any(_names_one_of(word, stems, path, folder) for word in _WORD.findall(line)):
            return True
    return False


def _names_one_of(word: str, stems: set[str], named_in: Path, folder: Path) -> bool:
    parts = name_parts(word)
    if not parts or parts[-1] not in stems or _NUMBER.fullmatch(word) or "\0" in word:
        return False
    place = named_in.parent / word.replace("\\", "/")
    is_elsewhere = os.path.isfile(place) and not place.resolve().is_relative_to(folder.resolve())
    return not is_elsewhere
