"""opencv_createsamples' test pictures: one object on each background, and a list beside them that says where."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vj.dataset.old_tools import Backgrounds, Window
from vj.dataset.pasting import Cutout, Distortion
from vj.errors import VjError
from vj.formats.files import read_text
from vj.formats.images import Pixels, encode_image
from vj.formats.outputs.atomic import atomic_write
from vj.formats.outputs.kinds import SCENE_LIST

_USUAL_SHARE = 0.7
"""Of the largest object that would fit."""


class Scene(NamedTuple):
    """A background with the object on it."""

    number: int
    pixels: Pixels
    box: tuple[int, int, int, int]


def make_scenes(
    cutout: Cutout,
    backgrounds: Backgrounds,
    window: Window,
    *,
    count: int,
    max_scale: float,
    distortion: Distortion,
    rng: np.random.Generator,
) -> Iterator[Scene]:
    """At most one on each background. A `max_scale` below 0 means the usual."""
    for number, choice in enumerate(rng.permutation(len(backgrounds))[:count].tolist(), 1):
        if (background := backgrounds.read(choice)) is None:
            continue
        down, across = background.shape
        fits = min(across / window[0], down / window[1])
        if fits < 1:
            continue
        largest = min(max_scale if max_scale >= 0 else _USUAL_SHARE * fits, fits)
        scale = rng.uniform(1, max(largest, 1))
        width = int(scale * window[0])
        height = int(scale * window[1])
        box = int(rng.integers(across - width + 1)), int(rng.integers(down - height + 1)), width, height
        pixels = background.copy()
        cutout.paste(pixels, box, distortion, rng)
        yield Scene(number, pixels, box)


def write_scenes(scenes: Iterable[Scene], info: Path) -> int:
    """Returns how many. They take the place of this list's earlier pictures, and of no other file."""
    of_other_lists = {name for path in info.parent.glob("*") if path.name != info.name for name in _named_in(path)}
    earlier = _named_in(info) - of_other_lists
    written = set()
    with atomic_write(info) as listing:
        for number, pixels, box in scenes:
            stem = "_".join(f"{value:04}" for value in (number, *box))
            names = (f"{stem}.jpg" if attempt == 1 else f"{stem}-{attempt}.jpg" for attempt in itertools.count(1))
            name = next(name for name in names if name in earlier or not (info.parent / name).exists())
            with atomic_write(info.parent / name, "wb") as file:
                file.write(encode_image(pixels, name))
            listing.write(f"{name} 1 {' '.join(map(str, box))}\n")
            written.add(name)
        if not written:
            raise VjError("every background is smaller than the window")
    for name in earlier - written:
        (info.parent / name).unlink(missing_ok=True)
    return len(written)


def _named_in(path: Path) -> set[str]:
    if path.suffix == ".jpg" or not path.is_file() or not SCENE_LIST.made(path):
        return set()
    return {line.split()[0] for line in read_text(path).splitlines() if SCENE_LIST.matches(f"{line}\n".encode())}
