"""From a picture or two of a flat object, such as a logo, make scenes to learn from."""

import math

import numpy as np

from vj.dataset.pasting import Cutout, Distortion, random_patch
from vj.dataset.sources import Source
from vj.errors import VjError
from vj.formats.annotations.records import Annotation
from vj.formats.images import read_image, read_opacity

MOST_ORIGINALS = 5
_SCENES = 800
_BACKGROUNDS = 100
_DISTORTION = Distortion((0.45, 0.45, 0.12), brightness=35)
_ZOOM = 3


def are_few(objects: list[Source]) -> bool:
    """Whether these positives are a few lone pictures."""
    are_files = all(source.annotations is None and source.sample is None and source.page is None for source in objects)
    return len(objects) <= MOST_ORIGINALS and are_files


def _cutout(source: Source) -> Cutout:
    pixels = read_image(source.name, colour=True)
    opacity = read_opacity(source.name)
    ys, xs = np.nonzero(opacity > 127)
    if not len(ys):
        raise VjError(f"{source.name}: the picture is wholly transparent")
    part = np.s_[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1]
    return Cutout(pixels[part], opacity[part])


def object_sizes(objects: list[Source]) -> list[tuple[float, float]]:
    """Without their transparent rims."""
    return [_cutout(source).size for source in objects]


def pasted(objects: list[Source], backgrounds: list[Source], window: tuple[int, int]) -> list[Source]:
    """Each scene holds one object, turned in space, on a piece of a background."""
    rng = np.random.default_rng(0)
    cutouts = [_cutout(source) for source in objects]
    some = backgrounds[:: max(len(backgrounds) // _BACKGROUNDS, 1)]
    width, height = (_ZOOM * side for side in window)
    box = width // 2, height // 2, width, height
    scenes: list[Source] = []
    for background in some:
        picture = background.pixels(colour=True)
        picture = picture if picture.ndim == 3 else np.dstack([picture] * 3)
        for _ in range(math.ceil(_SCENES / len(some))):
            scene = random_patch(picture, (2 * width, 2 * height), rng)
            number = len(scenes) % len(objects)
            cutouts[number].paste(scene, box, _DISTORTION, rng)
            name = f"{objects[number].name}#{len(scenes)}"
            scenes.append(Source(name, [Annotation(name, box)], sample=scene))
    return scenes
