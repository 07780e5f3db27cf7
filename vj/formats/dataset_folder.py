"""A prepared data set on disk: an index, whole pictures and the objects' patches. Pixels are mapped, not read."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from vj.errors import VjError, about
from vj.formats.annotations.records import Box
from vj.formats.files import MAX_FILE_BYTES, PathLike, wrap_os_errors
from vj.formats.images import Pixels
from vj.formats.versioned import StoredFormat, only_adds_fields
from vj.model.classes import MAX_CLASSES
from vj.model.model import BoxShare
from vj.model.validation import validate_window

INDEX = "dataset.json"
POSITIVES = "positives.bin"
BACKGROUNDS = "backgrounds.bin"
SHEET = "contact-sheet.png"
FILES = (POSITIVES, BACKGROUNDS, SHEET, INDEX)

MARGIN = 0.25
ZOOM = 2
"""Patch pixels to one window pixel."""
IGNORED = -1
"""In place of a class's number: neither an object to learn nor background."""


def patch_size(window: tuple[int, int], margin: float) -> tuple[int, int]:
    """The window, with `margin` of its size on each side."""
    width, height = (ZOOM * (side + 2 * math.ceil(side * margin)) for side in window)
    return width, height


class Positive(msgspec.Struct, array_like=True):
    """One object, as a cascade learns it."""

    source: str
    width: float
    """The window's width in the source picture."""
    held_out: bool = False
    picture_side: int = 0
    """The longer side of the picture that its box was drawn in, or 0 if it had none."""


class TrueBox(msgspec.Struct, array_like=True):
    """An object as it was labelled, in the stored picture's pixels."""

    box: Box
    label: int
    """Its class's number, or IGNORED."""


class Background(msgspec.Struct, array_like=True):
    """A whole picture. It is background outside its boxes."""

    source: str
    width: int
    height: int
    held_out: bool = False
    objects: list[Box] = []
    """The windows of its positives. No negative may overlap one by much."""
    ignored: list[Box] = []
    """Nor may it lie inside one of these."""
    truth: list[TrueBox] = []
    shrunk_by: Annotated[float, msgspec.Meta(ge=1, le=1e6)] = 1.0
    """The source picture's size over the stored one's."""


class Index(msgspec.Struct):
    """All but the pixels."""

    window: tuple[int, int]
    positives: list[Positive]
    backgrounds: list[Background]
    digest: str
    """Of the pixels, windows and split, but not of any path."""
    margin: Annotated[float, msgspec.Meta(ge=0.25, le=1)] = MARGIN
    has_colour: bool = False
    """Pixels are YCrCb if so, and otherwise grey."""
    box: BoxShare = (1.0, 1.0)
    classes: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_CLASSES)] = ()
    """Empty if the labels name none."""
    truth_digest: str = ""
    """Of the classes and true boxes, if there are any."""


INDEX_FORMAT = StoredFormat("vj-dataset", Index, migrations=(only_adds_fields,), key=None)


@dataclass(frozen=True)
class Dataset:
    """What training learns from."""

    index: Index
    patches: Pixels
    """Each positive with its surroundings: (N, height, width), as `patch_size` gives, or (N, height, width, 3)."""
    background: Callable[[int], Pixels]
    """The pixels of one of the index's backgrounds."""

    @property
    def window(self) -> tuple[int, int]:
        """Width and height."""
        return self.index.window

    def in_grey(self) -> "Dataset":
        """The same, without its colour."""
        if not self.index.has_colour:
            return self
        index = msgspec.structs.replace(self.index, has_colour=False)
        patches = np.ascontiguousarray(self.patches[..., 0])
        return Dataset(index, patches, lambda number: self.background(number)[..., 0])

    def positive_numbers(self, held_out: bool) -> list[int]:
        """Those of one side of the split."""
        return _one_side([entry.held_out for entry in self.index.positives], held_out)

    def background_numbers(self, held_out: bool) -> list[int]:
        """Those of one side of the split."""
        return _one_side([entry.held_out for entry in self.index.backgrounds], held_out)

    def summary(self) -> dict[str, object]:
        """A few figures, which differ for any two data sets."""
        index = self.index
        figures: dict[str, object] = {
            "window": "{}x{}".format(*self.window),
            "positives": len(index.positives),
            "positives_held_out": sum(entry.held_out for entry in index.positives),
            "backgrounds": len(index.backgrounds),
            "backgrounds_held_out": sum(entry.held_out for entry in index.backgrounds),
            "background_megapixels": round(sum(entry.width * entry.height for entry in index.backgrounds) / 1e6, 2),
            "colour": index.has_colour,
            "digest": index.digest,
        }
        if index.truth_digest:
            figures |= {"classes": max(len(index.classes), 1), "labels_digest": index.truth_digest}
        return figures


def _one_side(flags: list[bool], held_out: bool) -> list[int]:
    """What was too little to split serves as both sides."""
    return [number for number, flag in enumerate(flags) if flag == held_out] or list(range(len(flags)))


def open_dataset(folder: PathLike) -> Dataset:
    """A data set of this or any earlier version."""
    folder = Path(folder)
    if not (folder / INDEX).is_file():
        problem = f"not a data set, for it has no {INDEX}" if folder.exists() else "no such folder"
        raise VjError(f"{folder}: {problem}; make one with vj-prep, or pass --positives and --backgrounds")
    index = INDEX_FORMAT.load(folder / INDEX, MAX_FILE_BYTES)
    with about(folder / INDEX):
        _validate(index)
    width, height = patch_size(index.window, index.margin)
    planes = (3,) if index.has_colour else ()
    shape = len(index.positives), height, width, *planes
    patches = _mapped(folder / POSITIVES, math.prod(shape)).reshape(shape)
    shapes = [(entry.height, entry.width, *planes) for entry in index.backgrounds]
    starts = [0, *itertools.accumulate(map(math.prod, shapes))]
    pixels = _mapped(folder / BACKGROUNDS, starts[-1])

    def background(number: int) -> Pixels:
        return pixels[starts[number] : starts[number + 1]].reshape(shapes[number])

    return Dataset(index, patches, background)


def _validate(index: Index) -> None:
    validate_window(index.window)
    if not index.positives or min((min(entry.width, entry.height) for entry in index.backgrounds), default=0) < 1:
        raise VjError("it lists no positives, or no usable backgrounds")
    for entry in index.backgrounds:
        for item in entry.truth:
            is_box = min(item.box[2:]) > 0 and all(abs(number) < 1e7 for number in item.box)
            if not is_box or not IGNORED <= item.label < max(len(index.classes), 1):
                raise VjError(f"an object of {entry.source} has no proper box or class")


def _mapped(path: Path, size: int) -> Pixels:
    with wrap_os_errors(path):
        if path.stat().st_size != size:
            raise VjError(f"{path}: has {path.stat().st_size:,} bytes where the index says {size:,}; run vj-prep again")
        return np.asarray(np.memmap(path, np.uint8, "r"))
