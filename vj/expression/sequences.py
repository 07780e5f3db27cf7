"""Sequences with their action units: a Cohn-Kanade folder, or a CSV."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from vj.errors import VjError, suggest
from vj.expression.analysis import frame_files
from vj.expression.units import EXPRESSIONS, expression_of
from vj.formats.annotations.lines import numbered_lines
from vj.formats.annotations.locator import Locator
from vj.formats.files import PathLike, read_text
from vj.formats.search import find_files
from vj.formats.tables import Row, number, read_rows

_EMOTIONS = ("neutral", "anger", None, "disgust", "fear", "happiness", "sadness", "surprise")
"""By Cohn-Kanade's numbers. Contempt is not one of the six."""
_FORMS = [("sequence", "person", "units"), ("neutral", "peak", "person", "units")]
_ALIASES = {
    "video": "sequence",
    "folder": "sequence",
    "path": "sequence",
    "frames": "sequence",
    "aus": "units",
    "action_units": "units",
    "subject": "person",
    "emotion": "expression",
}
_UNIT = re.compile(r"[lr]?(?P<number>\d{1,2})(?:\.0+|[a-e])?")
"""As coders write one: perhaps a side, the number, and perhaps an intensity."""


class Labelled(NamedTuple):
    """A sequence from a neutral face to an expression's peak, and what that peak shows."""

    files: list[str]
    person: str
    units: frozenset[int]
    """Those of the last frame."""
    expression: str | None


def read_sequences(source: PathLike) -> list[Labelled]:
    """The sequences of a Cohn-Kanade folder, or of a CSV file."""
    path = Path(source)
    if path.is_dir():
        sequences = _cohn_kanade(path)
    else:
        locator = Locator(path, None)
        sequences = [_of_row(row, locator) for row in read_rows(read_text(path), path, _FORMS, _ALIASES)]
    if not sequences:
        raise VjError(f"{source}: holds no sequences with action units")
    return sequences


def _of_row(row: Row, locator: Locator) -> Labelled:
    columns = ["sequence"] if row.cells.get("sequence") else ["neutral", "peak"]
    names = [row.cells.get(column, "") for column in columns]
    if not all(names) or not row.cells["person"]:
        raise VjError(f"{row.where}: a row needs its sequence and its person")
    units = _units_of_row(row)
    expression = _expression_of_row(row, units)
    try:
        files = frame_files([_locate(name, locator) for name in names])
    except VjError as error:
        raise VjError(f"{row.where}: {error}") from None
    return Labelled(files, row.cells["person"].casefold(), units, expression)


def _units_of_row(row: Row) -> frozenset[int]:
    units = set()
    for word in re.findall(r"[^\s,;+|]+", row.cells["units"].lower().replace("au", " ")):
        match = _UNIT.fullmatch(word)
        if not match:
            raise VjError(f"{row.where}: units are numbers such as 6+12, not '{row.cells['units'][:40]}'")
        units.add(int(match["number"]))
    return frozenset(units)


def _expression_of_row(row: Row, units: frozenset[int]) -> str | None:
    if "expression" not in row.cells:
        return expression_of(set(units))
    expression = row.cells["expression"].lower()
    if expression in ("", "contempt"):
        return None
    if expression not in EXPRESSIONS:
        raise VjError(f"{row.where}: no expression '{expression[:40]}'; {suggest(expression, EXPRESSIONS)}")
    return expression


def _locate(name: str, locator: Locator) -> Path:
    """A folder of frames, a video or a picture."""
    name = name.replace("\\", "/")
    folder = locator.root / name
    return folder if os.path.isdir(folder) else locator.locate(name)


def _first_numbers(path: PathLike) -> list[int]:
    """The number that starts each line."""
    lines = numbered_lines(read_text(path), str(path))
    return [round(number(re.split(r"[\s,;]+", line)[0], where)) for where, line in lines]


def _cohn_kanade(root: Path) -> list[Labelled]:
    """Its folders of images, units and emotions each hold a folder for every person, and in that for every sequence."""
    parts = {path.name.lower(): path for path in root.iterdir()}
    if not {"cohn-kanade-images", "facs"} <= parts.keys():
        raise VjError(f"{root}: a Cohn-Kanade folder holds cohn-kanade-images and FACS; or give a CSV of sequences")
    sequences = []
    for path in map(Path, find_files(parts["facs"], {".txt"})):
        place = path.parent.relative_to(parts["facs"])
        if len(place.parts) != 2:
            continue
        person, _ = place.parts
        expression = _emotion_in(parts.get("emotion", root / "Emotion") / place)
        files = frame_files([parts["cohn-kanade-images"] / place])
        sequences.append(Labelled(files, person, frozenset(_first_numbers(path)), expression))
    return sequences


def _emotion_in(folder: Path) -> str | None:
    if not folder.is_dir():
        return None
    codes = [code for path in find_files(folder, {".txt"}) for code in _first_numbers(path)]
    if not all(0 <= code < len(_EMOTIONS) for code in codes):
        raise VjError(f"{folder}: an emotion is a number from 0 to 7")
    return _EMOTIONS[codes[0]] if codes else None
