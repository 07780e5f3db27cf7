"""Mend what labelling tools and stray clicks leave behind."""

from dataclasses import replace

from vj.errors import VjError
from vj.formats.annotations.collector import Collector
from vj.formats.annotations.records import Annotation, Box, Picture
from vj.formats.images import image_orientation, image_size

_LARGEST_SHARE = 1.05


def clean(collector: Collector) -> None:
    """Every picture's annotations, in place."""
    _require_pixels(collector.pictures)
    for picture in collector.pictures:
        with collector.record():
            collector.picture_at(picture.path, picture.where)
            _drop_empty_and_repeated(picture, collector)
            _turn_upright(picture)


def _require_pixels(pictures: list[Picture]) -> None:
    boxed = [(item.where, item.box) for picture in pictures for item in picture.annotations if item.box]
    if any(min(box[2:]) > 0 for _, box in boxed) and all(max(box) <= _LARGEST_SHARE for _, box in boxed):
        raise VjError(
            f"{boxed[0][0]}: the numbers look like shares of the picture; "
            "give pixels, or a CSV with the columns xmin,ymin,xmax,ymax"
        )


def _drop_empty_and_repeated(picture: Picture, collector: Collector) -> None:
    kept: dict[Annotation, Annotation] = {}
    for annotation in picture.annotations:
        content = replace(annotation, where="")
        if annotation.box and min(annotation.box[2:]) <= 1e-6:
            width, height = annotation.box[2:]
            collector.note(f"{annotation.where}: a box of {width:g}x{height:g} pixels has no area; left out")
        elif content in kept:
            collector.note(f"{annotation.where}: repeats an earlier box; left out")
        else:
            kept[content] = annotation
    picture.annotations = list(kept.values())


def _turn_upright(picture: Picture) -> None:
    """Some labelling tools ignore a photograph's EXIF rotation. The size that they state gives them away."""
    if not picture.stated_size or not picture.annotations or not picture.path.is_file():
        return
    size = image_size(picture.path)
    if picture.stated_size == size:
        return
    orientation = image_orientation(picture.path)
    if picture.stated_size != size[::-1] or orientation < 5:
        stated, real = ("x".join(map(str, sides)) for sides in (picture.stated_size, size))
        raise VjError(f"{picture.where}: labelled at {stated}, but {picture.path} is {real}; was it resized since?")
    picture.annotations = [
        replace(annotation, box=annotation.box and _turned(annotation.box, orientation, size))
        for annotation in picture.annotations
    ]


def _turned(box: Box, orientation: int, size: tuple[int, int]) -> Box:
    y, x, height, width = box
    if orientation in (6, 7):
        x = size[0] - x - width
    if orientation in (7, 8):
        y = size[1] - y - height
    return x, y, width, height
