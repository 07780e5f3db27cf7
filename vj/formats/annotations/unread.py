"""Notice boxes that vj cannot read, before their pictures are taken for crops. Only a file's content counts."""

import contextlib
import itertools
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from vj.errors import VjError
from vj.formats.annotations.folders import holds_detections
from vj.formats.annotations.locator import name_parts
from vj.formats.files import read_start
from vj.formats.images import SUFFIXES, is_image
from vj.formats.search import find_files

_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?![\w-]|\.\w)")
_FOUR_NUMBERS = re.compile(rf"(?:{_NUMBER.pattern}(?:[\s,;()\[\]]|- )+){{3}}{_NUMBER.pattern}")
_WORD = re.compile(r"""[^\s"'<>,;|=()\[\]{}]+""")
_QUOTED = re.compile(r"""(?<=["'>])[^"'<>\n]+(?=["'<])""")
_BOX_WORDS = re.compile(
    r"\b(bbox|bndbox|bounding[-_]?box(es)?|boxes|shapes|regions|polygon|xtl|x_?min|x1?|left|rect\w*)\b[\"']?\s*[:=>,;]",
    re.IGNORECASE,
)
_STORE_OF_NUMBERS = re.compile(
    rb"MATLAB|PAR1|ARROW1|\x93NUMPY|\x89HDF|SQLite format|\x80[\x02-\x05]"  # The last is a pickle.
    rb"|.{12,40}\x0a.image/"  # TFRecord.
    rb"|\xd0\xcf\x11\xe0.*\x09\x08\x10\x00\x00\x06",  # An old Excel workbook, whose container Thumbs.db shares.
    re.DOTALL,
)
_NEVER_BOXES = re.compile(r"""\{"format":\s*"vj-|<opencv_storage|adobe:ns:meta|<plist|<!doctype html""", re.IGNORECASE)
"""Models, data sets, a photo editor's sidecars, and pages."""
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08]")
_GZIP = b"\x1f\x8b"
_ZIP = b"PK"
_FOLDER_WORDS = ("annot", "label", "truth", "xml", "box")
_FILES_OF_A_FOLDER = 50
_UNPACKED_BYTES = 1 << 16


class _OtherThanPictures:
    """A set of suffixes."""

    def __contains__(self, suffix: object) -> bool:
        return suffix not in SUFFIXES


def unread_boxes(folder: Path, pictures: list[str], look_beside: bool) -> Path | None:
    """A file in the folder, or beside it, that may hold boxes of these pictures."""
    stems = {name_parts(name)[-1] for name in pictures}
    for path in map(Path, find_files(folder, _OtherThanPictures())):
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
        if path.is_file() and not is_image(path) and not path.name.startswith("."):
            yield path
        elif path.is_dir() and any(word in path.name.lower() for word in _FOLDER_WORDS):
            files = map(Path, find_files(path, _OtherThanPictures()))
            yield from itertools.islice(files, _FILES_OF_A_FOLDER)


def _has_own_picture(path: Path) -> bool:
    return any(path.with_suffix(suffix).exists() for suffix in (".jpg", ".jpeg", ".png"))


def _start_of(path: Path) -> bytes:
    with contextlib.suppress(VjError, zlib.error):
        start = read_start(path)
        return zlib.decompressobj(wbits=31).decompress(start, _UNPACKED_BYTES) if start.startswith(_GZIP) else start
    return b""


def _may_hold_boxes(path: Path, stems: set[str], folder: Path, is_inside: bool) -> bool:
    start = _start_of(path)
    text = start.replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff \t\r\n")  # Without NULs, UTF-16 is legible.
    if _NEVER_BOXES.search(text):
        return False
    is_namesake = path.stem.lower() in stems and (is_inside or not _has_own_picture(path))
    if _STORE_OF_NUMBERS.match(start) or (start.startswith(_ZIP) and not _zips_pictures(path)):
        return is_inside or is_namesake
    if _CONTROL_CHARACTER.search(text) or holds_detections(path, text):
        return False
    has_box_words = _BOX_WORDS.search(text) is not None
    if is_namesake:
        return has_box_words or len(_NUMBER.findall(text)) >= 4

    def names_a_picture(words: list[str]) -> bool:
        return any(_names_one_of(word, stems, path, folder) for word in words)

    is_document = text.startswith(("{", "[", "<"))
    if is_inside and (has_box_words if is_document else _BOX_WORDS.search(text.partition("\n")[0])):
        return True
    if has_box_words or _FOUR_NUMBERS.search(text):
        words = [path.stem, *_WORD.findall(text), *_QUOTED.findall(text)]
        # In a script or a note, a bare word may be a picture's name by chance.
        if names_a_picture([word for word in words if (is_document and has_box_words) or is_image(word.rstrip(":"))]):
            return True
    return not is_document and any(names_a_picture(_WORD.findall(line)) for line in text.splitlines() if _is_row(line))


def _is_row(line: str) -> bool:
    """Of a table of boxes, as against a sentence in a log."""
    return len(_NUMBER.findall(line)) >= max(4, len(_WORD.findall(line)) / 3)


def _zips_pictures(path: Path) -> bool:
    """Whether it holds nothing else, hidden files aside. Any other zip file may be a workbook or a tool's export."""
    with (
        contextlib.suppress(zipfile.BadZipFile, NotImplementedError, OSError, ValueError),
        zipfile.ZipFile(path) as file,
    ):
        return all(is_image(name) or name.endswith("/") or "/." in f"/{name}" for name in file.namelist())
    return False


def _names_one_of(word: str, stems: set[str], named_in: Path, folder: Path) -> bool:
    parts = name_parts(word.rstrip(":"))
    if not parts or parts[-1] not in stems or _NUMBER.fullmatch(word):
        return False
    place = named_in.parent / word.replace("\\", "/")
    is_elsewhere = os.path.isfile(place) and not place.resolve().is_relative_to(folder.resolve())
    return not is_elsewhere
