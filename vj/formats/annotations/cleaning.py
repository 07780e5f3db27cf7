"""Mend what labelling tools and stray clicks leave behind."""

import operator
from dataclasses import fields, replace

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.collector import Collector
from vj.formats.annotations.records import Annotation, Box, Picture
from vj.formats.images import image_orientation, image_size

_LARGEST_SHARE = 1.05
_CONTENT = operator.attrgetter(*(field.name for field in fields(Annotation) if field.name != "where"))


def clean(collector: Collector) -> None:
    """Every picture's annotations, in place."""
    _require_pixels(collector.pictures)
    boxes = [item.box for picture in collector.pictures for item in picture.annotations if item.box]
    # A few boxes were dragged backwards. If many are, corners and sizes were mixed up.
    are_slips = sum(min(box[2:]) < 0 for box in boxes) <= len(boxes) / 3
    for picture in collector.pictures:
        with collector.record():
            collector.picture_at(picture.path, picture.where)
            picture.annotations = [_forwards(item, are_slips, collector) for item in picture.annotations]
            if not collector.wishes.as_written:
                _drop_empty_and_repeated(picture, collector)
            _turn_upright(picture, collector)


def _require_pixels(pictures: list[Picture]) -> None:
    boxed = [(item.where, item.box) for picture in pictures for item in picture.annotations if item.box]
    if any(min(box[2:]) > 0 for _, box in boxed) and all(max(box) <= _LARGEST_SHARE for _, box in boxed):
        raise VjError(
            f"{boxed[0][0]}: the numbers look like shares of the picture; "
            "give pixels, or a CSV with the columns xmin,ymin,xmax,ymax"
        )


def _forwards(annotation: Annotation, is_slip: bool, collector: Collector) -> Annotation:
    if not annotation.box or min(annotation.box[2:]) >= 0:
        return annotation
    size = "{:g}x{:g} pixels".format(*annotation.box[2:])
    x, y, width, height = box = shapes.forwards(annotation.box)
    if not is_slip or min(x + width, y + height) <= 0:
        raise VjError(f"{annotation.where}: a box cannot be {size}; are its corners and its size mixed up?")
    collector.note(f"{annotation.where}: a box of {size} was drawn backwards; it is taken between its corners")
    return replace(annotation, box=box)


def _drop_empty_and_repeated(picture: Picture, collector: Collector) -> None:
    kept: dict[object, Annotation] = {}
    for annotation in picture.annotations:
        content = _CONTENT(annotation)
        if annotation.box and min(annotation.box[2:]) <= 1e-6:
            width, height = annotation.box[2:]
            collector.note(f"{annotation.where}: a box of {width:g}x{height:g} pixels has no area; left out")
        elif content in kept:
            collector.note(f"{annotation.where}: repeats an earlier box; left out")
        else:
            kept[content] = annotation
    picture.annotations = list(kept.values())


def _turn_upright(picture: Picture, collector: Collector) -> None:
    """Some labelling tools ignore a photograph's EXIF rotation. The size that they state may give them away."""
    is_in_doubt = picture.stated_size or picture.is_drawn_as_stored
    if not is_in_doubt or not picture.annotations or not picture.path.is_file():
        return
    size = image_size(picture.path)
    if picture.stated_size == size and not picture.is_drawn_as_stored:
        return
    orientation = image_orientation(picture.path)
    stored_size = size[::-1] if orientation >= 5 else size
    if picture.stated_size and picture.stated_size not in (size, stored_size):
        stated, real = ("x".join(map(str, sides)) for sides in (picture.stated_size, size))
        raise VjError(f"{picture.where}: labelled at {stated}, but {picture.path} is {real}; was it resized since?")
    if orientation == 1 or picture.stated_size not in (None, stored_size):
        return
    collector.note(f"{picture.where}: labelled without the photograph's EXIF rotation; its boxes are turned upright")
    picture.annotations = [
        replace(annotation, box=annotation.box and _turned(annotation.box, orientation, size))
        for annotation in picture.annotations
    ]


def _turned(box: Box, orientation: int, size: tuple[int, int]) -> Box:
    x, y, width, height = box
    if orientation >= 5:
        x, y, width, height = y, x, height, width
    if orientation in (2, 3, 6, 7):
        x = size[0] - x - width
    if orientation in (3, 4, 7, 8):
        y = size[1] - y - height
    return x, y, width, height
