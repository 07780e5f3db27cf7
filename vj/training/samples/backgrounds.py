"""An endless, seeded stream of scenes in which to look for negatives."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from vj.formats.dataset_folder import ZOOM, Dataset
from vj.formats.images import Pixels, grey_of
from vj.model.config import MiningSettings
from vj.training.samples.scenes import Scene, background_scene, background_sheet, patch_sheet

_SHEET_SIDE = 384
_PATCHES_PER_SHEET = 16
_SMALL = 3
"""A background with room for fewer windows than this, across or down, shares a sheet with others."""


class Visit(NamedTuple):
    """One picture, a sheet of small ones, or (with no numbers) a sheet of positives, for their parts."""

    backgrounds: list[int]
    seed: int

    @property
    def finest_scale(self) -> float:
        """Enlarging gives more windows from few pictures, as blurred as objects that are smaller than the window."""
        return 0.8 if self.backgrounds else 0.35 * ZOOM


class Scenery:
    def __init__(self, dataset: Dataset, settings: MiningSettings, held_out: bool) -> None:
        self._dataset, self._settings = dataset, settings
        self._numbers, self._positives = dataset.background_numbers(held_out), dataset.positive_numbers(held_out)
        entries = [dataset.index.backgrounds[number] for number in self._numbers]
        self.count, self.pixels = len(entries), sum(entry.width * entry.height for entry in entries)

    def visits(self, rng: np.random.Generator) -> Iterator[Visit]:
        for numbers in itertools.chain.from_iterable(self._one_pass(rng) for _ in itertools.count()):
            yield Visit(numbers, int(rng.integers(2**62)))
            if rng.random() < self._settings.object_parts:
                yield Visit([], int(rng.integers(2**62)))

    def _one_pass(self, rng: np.random.Generator) -> Iterator[list[int]]:
        small, area = [], 0
        for number in rng.permutation(self._numbers).tolist():
            entry, (width, height) = self._dataset.index.backgrounds[number], self._dataset.window
            if entry.objects or entry.ignored or min(entry.width / width, entry.height / height) >= _SMALL:
                yield [number]
                continue
            small.append(number)
            area += entry.width * entry.height
            if area >= _SHEET_SIDE**2:
                yield small
                small, area = [], 0
        if small:
            yield small * 2

    def scene(self, visit: Visit, side: int, rng: np.random.Generator) -> Scene:
        """What the visit sees: at most `side` pixels either way."""
        dataset = self._dataset
        if not visit.backgrounds:
            return patch_sheet(dataset.patches[rng.choice(self._positives, _PATCHES_PER_SHEET)], dataset.window)
        pixels, objects = background_scene(dataset, visit.backgrounds[0])
        if len(visit.backgrounds) > 1:
            pictures = [dataset.background(number) for number in visit.backgrounds]
            pixels = background_sheet(pictures, max(_SHEET_SIDE, 2 * max(dataset.window)))
        top, left = (int(rng.random() * (max(length - side, 0) + 1)) for length in pixels.shape[:2])
        scene = Scene(pixels[top : top + side, left : left + side], objects - np.array([left, top, 0, 0, 0]))
        if self._settings.relight and rng.random() < self._settings.relight:
            scene = scene._replace(pixels=_relit(scene.pixels, rng))
        return _turned(scene, rng) if self._settings.turn_backgrounds else scene


def _turned(scene: Scene, rng: np.random.Generator) -> Scene:
    """One of eight orientations. Half are upright or mirrored, which are the most like the pictures to come."""
    pixels, objects = scene.pixels, scene.objects.copy()
    is_upright = rng.random() < 1 / 3
    if not is_upright and rng.random() < 0.5:
        pixels, objects = pixels.swapaxes(0, 1), objects[:, [1, 0, 3, 2, 4]]
    for axis in (0,) if is_upright else (0, 1):
        if rng.random() < 0.5:
            pixels = np.flip(pixels, 1 - axis)
            objects[:, axis] = pixels.shape[1 - axis] - objects[:, axis] - objects[:, axis + 2]
    return Scene(pixels, objects)


def _relit(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Another exposure and contrast, which makes new backgrounds of old ones."""
    curve = (np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.8, 0.8)) - 0.5) * np.exp(rng.uniform(0, 1)) + 0.5
    pixels = pixels.copy()
    grey_of(pixels)[:] = cv2.LUT(grey_of(pixels), (255 * curve.clip(0, 1)).round().astype(np.uint8))
    return pixels
