"""The data side of opencv_createsamples and opencv_traincascade: their lists, and .vec files."""

import functools
import hashlib

import cv2
import numpy as np

from vj.dataset.checks import Sized, readable
from vj.dataset.pasting import Cutout, Distortion, random_patch
from vj.dataset.sources import Findings, Source, choose_classes, list_sources
from vj.errors import VjError, raise_together
from vj.formats import dataset_folder as layout
from vj.formats.annotations import Wishes
from vj.formats.files import PathLike
from vj.formats.images import Pixels, read_image, read_opacity
from vj.formats.outputs.policy import Outputs
from vj.formats.vec import read_vec
from vj.parallel import Workers
from vj.progress import Progress

Window = tuple[int, int]
_CACHED_BACKGROUNDS = 256
_NAMED_WHEN_SKIPPED = 3
_GREY = 128


def readable_sources(
    listing: PathLike, outputs: Outputs, progress: Progress, are_backgrounds: bool = False
) -> list[Sized]:
    """The listed pictures. Old lists often name more than is there: those are counted and left out."""
    findings = Findings()
    sources = list_sources([listing], Wishes(for_training=True), findings, are_backgrounds=are_backgrounds)
    raise_together(findings.problems)
    outputs.protect(findings.files)
    if len(classes := choose_classes(sources, ())) > 1:
        raise VjError(f"{listing}: holds {len(classes)} classes, and a .vec takes one; use vj-train")
    for note in findings.notes:
        progress.warn(note)
    found = readable(sources, findings, Workers(1))
    problems = findings.problems
    if not found:
        raise VjError(f"{listing}: none of the pictures can be read; {problems[0]}")
    if problems:
        count = f"{listing}: leaving out {len(problems)} of {len(sources)} pictures, which cannot be read:"
        progress.warn("\n  ".join([count, *problems[:_NAMED_WHEN_SKIPPED]]))
    return found


class Backgrounds:
    """The pictures of a -bg list. Each is decoded only when its turn comes."""

    def __init__(self, listing: PathLike, outputs: Outputs, progress: Progress) -> None:
        sources = readable_sources(listing, outputs, progress, are_backgrounds=True)
        self.sized = [entry for entry in sources if not entry.source.annotations]
        if not self.sized:
            raise VjError(f"{listing}: all its pictures are labelled as holding objects, and backgrounds may hold none")
        if others := len(sources) - len(self.sized):
            progress.warn(f"{listing}: leaving out {others} pictures that are labelled as holding objects.")
        self._progress = progress
        self._damaged: set[int] = set()

    def __len__(self) -> int:
        return len(self.sized)

    def read(self, number: int) -> Pixels | None:
        """In grey; or None, with a message, for one whose header hid its damage."""
        if number not in self._damaged:
            try:
                return self.sized[number].source.read()
            except VjError as error:
                self._damaged.add(number)
                self._progress.warn(f"Leaving out {error}")
        return None

    def read_or_blank(self, number: int) -> Pixels:
        """A blank picture holds no window to learn from."""
        pixels = self.read(number)
        return np.full(self.sized[number].size[::-1], _GREY, np.uint8) if pixels is None else pixels


def vec_dataset(vec: PathLike, backgrounds: Backgrounds, window: Window) -> layout.Dataset:
    """Nothing is held out or resampled."""
    samples = read_vec(vec, window)
    _, height, width = samples.shape
    if (width, height) != window:
        raise VjError(f"{vec}: its samples look {width}x{height}, not {window[0]}x{window[1]}; set -w and -h")
    across, down = (np.array(layout.patch_size(window, layout.MARGIN)) - np.multiply(window, layout.ZOOM)) // 2
    enlarged = samples.repeat(layout.ZOOM, axis=1).repeat(layout.ZOOM, axis=2)
    patches = np.pad(enlarged, ((0, 0), (down, down), (across, across)), "symmetric")
    sizes = [size for _, size in backgrounds.sized]
    index = layout.Index(
        window=window,
        positives=[layout.Positive(str(number), width) for number in range(len(samples))],
        backgrounds=[layout.Background(source.name, *size) for source, size in backgrounds.sized],
        digest=hashlib.sha256(samples.tobytes() + str(sizes).encode()).hexdigest()[:16],
    )
    return layout.Dataset(index, patches, functools.lru_cache(_CACHED_BACKGROUNDS)(backgrounds.read_or_blank))


def cropped_samples(sources: list[Source], window: Window, most: int) -> Pixels:
    """Boxes are stretched to the window, as the old tool does. Those that cross the picture's edge are clipped."""
    samples: list[Pixels] = []
    for source in sources:
        image = source.read()
        for annotation in source.annotations or ():
            x, y, width, height = map(round, annotation.box or (0, 0, 0, 0))
            crop = image[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
            if not crop.size:
                size = f"{image.shape[1]}x{image.shape[0]}"
                raise VjError(f"{annotation.where}: the box lies outside {source.name}, which is {size}")
            is_larger = crop.shape[1] >= window[0] and crop.shape[0] >= window[1]
            interpolation = cv2.INTER_AREA if is_larger else cv2.INTER_LINEAR_EXACT
            samples.append(np.asarray(cv2.resize(crop, window, interpolation=interpolation), np.uint8))
        if len(samples) >= most:
            break
    return np.array(samples[:most], np.uint8)


def keyed_cutout(path: PathLike, colour: int, tolerance: int) -> Cutout:
    """Unless the file has transparent parts of its own, greys within `tolerance` of `colour` are transparent."""
    image = read_image(path)
    opacity = read_opacity(path)
    if opacity.min() < 128 <= opacity.max():
        return Cutout(image, opacity)
    mask = np.where(np.abs(image.astype(int) - colour) > tolerance, 255, 0).astype(np.uint8)
    if not mask.any():
        raise VjError(f"{path}: every pixel is within -bgthresh {tolerance} of -bgcolor {colour}, so nothing is left")
    return Cutout(image, mask)


def paste_into_samples(
    samples: Pixels, cutout: Cutout, backgrounds: Backgrounds | None, distortion: Distortion, rng: np.random.Generator
) -> Pixels:
    """The object on each of the (N, height, width) samples, over a piece of a background if there are any."""
    count, height, width = samples.shape
    choices = np.sort(rng.integers(len(backgrounds) if backgrounds else 1, size=count))
    read = functools.lru_cache(1)(backgrounds.read_or_blank) if backgrounds else None
    for sample, choice in zip(samples, choices.tolist(), strict=True):
        if read:
            sample[:] = random_patch(read(choice), (width, height), rng)
        cutout.paste(sample, (0, 0, width, height), distortion, rng)
    return rng.permutation(samples)
