"""List what `--positives` and `--backgrounds` name, before any pixels are read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vj.errors import VjError
from vj.formats.annotations import Wishes, gather_labels
from vj.formats.annotations.classes import keep_classes
from vj.formats.annotations.records import Annotation, Box, Picture
from vj.formats.annotations.unread import unread_boxes
from vj.formats.files import PathLike
from vj.formats.images import SUFFIXES, Pixels, as_planes, image_size, is_image, page_count, read_image
from vj.formats.search import Search, suffix_of
from vj.formats.vec import read_vec

_COLOUR_TRIALS = 24
_COLOURFUL_SHARE = 0.75
_LEAST_TINT = 8


@dataclass
class Findings:
    """What is learned about the sources as they are read."""

    problems: list[str] = field(default_factory=list)
    """These stop the work, unless bad inputs are to be skipped."""
    notes: list[str] = field(default_factory=list)
    files: list[PathLike] = field(default_factory=list)
    """All that are read, and that no output may replace."""


@dataclass
class Source:
    """One picture. Without annotations, a positive is a crop: the whole picture is the object."""

    name: str
    annotations: list[Annotation] | None = None
    where: str = ""
    """The line that named it, if a list did."""
    sample: Pixels | None = field(default=None, repr=False)
    """The pixels, grey or BGR, if they are no file of their own."""
    page: int | None = None

    def size(self) -> tuple[int, int]:
        """Width and height, from the header alone."""
        if self.sample is None:
            return image_size(self.name, self.page)
        return self.sample.shape[1], self.sample.shape[0]

    def pixels(self, colour: bool = False) -> Pixels:
        """Grey, or BGR unless it is a grey sample."""
        return read_image(self.name, colour, self.page) if self.sample is None else self.sample

    def read(self, colour: bool = False) -> Pixels:
        """Grey, or YCrCb."""
        return as_planes(self.pixels(colour), colour)

    def citing(self, error: VjError) -> str:
        """An error about the picture, with the line that named it."""
        return f"{self.where}: {error}" if self.where and self.where != self.name else str(error)

    @property
    def objects(self) -> list[Annotation]:
        """Those that are to be learned."""
        return [annotation for annotation in self.annotations or () if not annotation.ignored]

    @property
    def drawn_boxes(self) -> list[Box]:
        """Those that someone drew in a whole picture."""
        return [item.box for item in self.objects if item.box and not item.eyes and self.sample is None]


def list_sources(
    paths: Sequence[PathLike],
    wishes: Wishes,
    findings: Findings,
    *,
    window: tuple[int, int] | None = None,
    are_backgrounds: bool = False,
) -> list[Source]:
    """Bad lines and files are added to the `findings`. A path that is not there is an error at once."""
    if missing := [str(path) for path in paths if not os.path.exists(path)]:
        raise VjError(f"{', '.join(missing)}: no such file or folder")
    sources = []
    for path in map(Path, paths):
        findings.files.append(path)
        if is_image(path) and not path.is_dir():
            sources += _pages_of(str(path))
        elif suffix_of(path) == ".vec":
            sources += [
                Source(f"{path}#{number}", sample=sample) for number, sample in enumerate(read_vec(path, window))
            ]
        else:
            labelled = _labelled(path, wishes, findings)
            sources += _whole_pictures(path, are_backgrounds) if labelled is None else labelled
    findings.files += [source.name for source in sources if source.sample is None]
    return sources


def _pages_of(name: str) -> list[Source]:
    count = page_count(name)
    return [Source(name)] if count == 1 else [Source(name, page=page) for page in range(count)]


def _labelled(path: Path, wishes: Wishes, findings: Findings) -> list[Source] | None:
    labels = gather_labels(path, wishes)
    findings.problems += labels.problems
    findings.notes += labels.notes
    findings.files += labels.files
    if not labels.pictures and not labels.problems:
        return None
    return [
        Source(str(picture.path), picture.annotations if picture.is_labelled else None, picture.where)
        for picture in labels.pictures
    ]


def _whole_pictures(folder: Path, are_backgrounds: bool) -> list[Source]:
    names = list(Search(SUFFIXES, backgrounds=are_backgrounds).below(folder)) if folder.is_dir() else []
    if not names:
        raise VjError(f"{folder}: holds no images")
    if labels := unread_boxes(folder, names, look_beside=not are_backgrounds):
        raise VjError(
            f"{folder}: its pictures would be taken whole, but {labels} looks like boxes. Name that file, or export it "
            "as VOC, COCO, YOLO or CSV; if it is not wanted, name the pictures by a wildcard"
        )
    return [source for name in names for source in _pages_of(name)]


def choose_classes(sources: list[Source], wanted: Sequence[str]) -> list[str]:
    """Keep the objects of the wanted classes, or of all, and return the classes' names."""
    labelled = [source for source in sources if source.annotations is not None]
    pictures = [Picture(Path(source.name), source.where, source.annotations or []) for source in labelled]
    classes = keep_classes(pictures, wanted)
    for source, picture in zip(labelled, pictures, strict=True):
        source.annotations = picture.annotations
    return classes


def are_in_colour(sources: list[Source]) -> bool:
    """Whether most are. Colour is no clue if only one class, or a part of one, has it."""

    def has_colour(source: Source) -> bool:
        try:
            return bool(np.abs(source.read(colour=True)[::3, ::3, 1:].astype(int) - 128).max() > _LEAST_TINT)
        except VjError:
            return False  # It is reported when its turn comes.

    some = sources[:: max(len(sources) // _COLOUR_TRIALS, 1)]
    return sum(map(has_colour, some)) >= _COLOURFUL_SHARE * len(some)
