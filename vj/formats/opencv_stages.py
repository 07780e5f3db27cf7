"""The stages that an unfinished run of opencv_traincascade leaves: params.xml, stage0.xml and so on.

They name each feature by its place in the list of all that fit the window, so that list is made again here.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from vj.errors import VjError, about
from vj.formats.files import read_bytes
from vj.formats.opencv_xml import decode_stage, features_named_in
from vj.formats.versioned import MAX_MODEL_BYTES
from vj.formats.xml import parse_xml
from vj.model.cascade import Feature, Haar, Lbp, Stage
from vj.model.validation import validate_window

_MODES = ("BASIC", "CORE", "ALL")


class _Family(NamedTuple):
    """A shape of feature, in cells: an outer rectangle of weight -1, and the parts that weigh against it."""

    across: int
    down: int
    parts: tuple[tuple[int, int, int, int], ...]
    """Column, row, width and height."""
    weight: float | None
    """None where OpenCV's releases differ."""
    mode: str = "BASIC"


_FAMILIES = (
    _Family(2, 1, ((1, 0, 1, 1),), 2),
    _Family(1, 2, ((0, 1, 1, 1),), 2),
    _Family(3, 1, ((1, 0, 1, 1),), None),
    _Family(1, 3, ((0, 1, 1, 1),), None),
    _Family(4, 1, ((1, 0, 2, 1),), 2, "CORE"),
    _Family(1, 4, ((0, 1, 1, 2),), 2, "CORE"),
    _Family(2, 2, ((0, 0, 1, 1), (1, 1, 1, 1)), 2),
    _Family(3, 3, ((1, 1, 1, 1),), 9, "CORE"),
    _Family(2, 1, ((0, 0, 1, 1),), 2, "ALL"),
    _Family(1, 2, ((0, 0, 1, 1),), 2, "ALL"),
    _Family(3, 1, ((1, 0, 1, 1),), 3, "ALL"),
    _Family(1, 3, ((0, 1, 1, 1),), 3, "ALL"),
    _Family(4, 1, ((1, 0, 2, 1),), 2, "ALL"),
    _Family(1, 4, ((0, 1, 1, 2),), 2, "ALL"),
)
"""In OpenCV's order. Those of the mode ALL are tilted."""


class Place(NamedTuple):
    """Where a feature's first cell lies. Without a family, it is an LBP feature."""

    x: int
    y: int
    width: int
    height: int
    family: _Family | None = None


class UnfinishedRun(NamedTuple):
    """What a training folder holds."""

    window: tuple[int, int]
    feature_type: str
    readings: list[list[Stage]]
    """Its stages, twice: the middle of three rectangles weighs 2 in later releases, and 3 in earlier ones."""


def read_unfinished_run(folder: Path) -> UnfinishedRun | None:
    """None if the folder holds no stage."""
    paths = list(itertools.takewhile(Path.is_file, (folder / f"stage{number}.xml" for number in itertools.count())))
    if not paths:
        return None
    params = _content(folder / "params.xml")
    with about(folder / "params.xml"):
        kind, mode, width, height = (
            params.findtext(tag, "").strip() for tag in ("featureType", "featureParams/mode", "width", "height")
        )
        if not (kind == "LBP" or (kind == "HAAR" and mode in _MODES)) or not (width + height).isdecimal():
            raise VjError("expected a width, a height, and LBP features or HAAR ones with their mode")
        window = int(width or 0), int(height or 0)
        validate_window(window)

    elements = {path: _content(path) for path in paths}
    wanted: set[int] = set()
    for path, element in elements.items():
        with about(path):
            wanted |= features_named_in(element, kind)
    places = lbp_places(window) if kind == "LBP" else haar_places(window, mode)
    numbered = zip(range(max(wanted, default=0) + 1), places, strict=False)
    used = {number: place for number, place in numbered if number in wanted}

    readings = []
    for middle_weight in (2, 3):
        features = {number: _feature(place, middle_weight) for number, place in used.items()}
        stages = []
        for path, element in elements.items():
            with about(path):
                stages.append(decode_stage(element, kind, features))
        readings.append(stages)
    return UnfinishedRun(window, kind, readings)


def _content(path: Path) -> Element:
    with about(path):
        root = parse_xml(read_bytes(path, MAX_MODEL_BYTES))
    return root[0] if len(root) else root


def lbp_places(window: tuple[int, int]) -> Iterator[Place]:
    """All LBP features, in OpenCV's order."""
    across, down = window
    for x, y in itertools.product(range(across), range(down)):
        for width, height in itertools.product(range(1, (across - x) // 3 + 1), range(1, (down - y) // 3 + 1)):
            yield Place(x, y, width, height)


def haar_places(window: tuple[int, int], mode: str) -> Iterator[Place]:
    """All Haar features of a mode, in OpenCV's order."""
    across, down = window
    families = [family for family in _FAMILIES if _MODES.index(family.mode) <= _MODES.index(mode)]
    for x, y in itertools.product(range(across), range(down)):
        for width, height in itertools.product(range(1, across - x + 1), range(1, down - y + 1)):
            for family in families:
                outer_width = family.across * width
                outer_height = family.down * height
                if family.mode == "ALL":
                    fits = y + outer_width + outer_height <= down and x >= outer_height
                else:
                    fits = y + outer_height <= down
                if fits and x + outer_width <= across:
                    yield Place(x, y, width, height, family)


def _feature(place: Place, middle_weight: float) -> Feature:
    x, y, width, height, family = place
    if family is None:
        return Lbp((x, y, width, height))
    is_tilted = family.mode == "ALL"
    rectangles = [(x, y, family.across * width, family.down * height, -1.0)]
    for column, row, columns, rows in family.parts:
        along = column * width
        down = row * height
        left, top = (x + along - down, y + along + down) if is_tilted else (x + along, y + down)
        rectangles.append((left, top, columns * width, rows * height, float(family.weight or middle_weight)))
    return Haar(tuple(rectangles), tilted=is_tilted)
