"""The ids by which a list of COCO results names pictures and classes. They must be those of the truth."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import NamedTuple

from vj.errors import VjError
from vj.formats.annotations import coco
from vj.formats.files import PathLike, absolute_path, read_text

Id = int | str | None


class CocoIds(NamedTuple):
    """By a picture's path as it is listed, and by a class's name."""

    images: Mapping[str, Id]
    classes: Mapping[str, Id]


def ids_by_convention(paths: Iterable[str], classes: Sequence[str]) -> CocoIds:
    """COCO's own pictures are named by their ids. If these are not, they count from 1, as the classes do."""
    paths = list(paths)
    numbers = {path: int(stem) for path in paths if (stem := Path(path).stem).isdecimal()}
    if len(set(numbers.values())) < len(paths):
        numbers = {path: number for number, path in enumerate(paths, 1)}
    return CocoIds(numbers, {name: number for number, name in enumerate(classes, 1)})


def ids_in_truth(truth: PathLike, paths: Iterable[str], classes: Sequence[str]) -> CocoIds:
    """Of the truth's pictures with a file's name, it is the one that shares most of its path."""
    file = coco.decode(read_text(truth), Path(truth))
    by_name: dict[str, list[tuple[list[str], Id]]] = {}
    for image in file.images:
        backwards = image.file_name.replace("\\", "/").casefold().split("/")[::-1]
        by_name.setdefault(backwards[0], []).append((backwards, image.id))
    images = {}
    for path in paths:
        backwards = absolute_path(path).casefold().split(os.sep)[::-1]
        fits = [
            (sum(takewhile(bool, map(eq, backwards, parts))), image_id)
            for parts, image_id in by_name.get(backwards[0], [])
        ]
        best = [image_id for length, image_id in fits if length == max(length for length, _ in fits)]
        if len(best) != 1:
            raise VjError(f"{truth} has {'several pictures' if best else 'no picture'} that could be {path}")
        images[path] = best[0]

    categories = {category.name.casefold(): category.id for category in file.categories}
    if len(classes) == len(categories) == 1:
        return CocoIds(images, {classes[0]: file.categories[0].id})
    if unknown := [name for name in classes if name.casefold() not in categories]:
        raise VjError(f"{truth} has no category '{unknown[0]}'")
    return CocoIds(images, {name: categories[name.casefold()] for name in classes})
