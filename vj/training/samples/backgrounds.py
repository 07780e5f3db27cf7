"""An endless, seeded stream of scenes in which to look for negatives."""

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
_FEWEST_WINDOWS_ALONE = 3
"""A background with room for fewer windows than this, across or down, shares a sheet with others."""


class BackgroundSample(NamedTuple):
    """One picture, a sheet of small ones, or (with no numbers) a sheet of positives, whose parts are negatives."""

    backgrounds: list[int]
    seed: int
    """For all further chance, so that it does not matter which thread takes the sample."""

    @property
    def finest_scale(self) -> float:
        """Enlarging gives more windows from few pictures, as blurred as objects that are smaller than the window."""
        return 0.8 if self.backgrounds else 0.35 * ZOOM


class BackgroundSampler:
    """Goes through the training or the held-out backgrounds again and again, in a new order each time."""

    def __init__(self, dataset: Dataset, settings: MiningSettings, held_out: bool) -> None:
        self._dataset = dataset
        self._settings = settings
        self._numbers = dataset.background_numbers(held_out)
        self._positives = dataset.positive_numbers(held_out)
        entries = [dataset.index.backgrounds[number] for number in self._numbers]
        self.picture_count = len(entries)
        self.pixel_count = sum(entry.width * entry.height for entry in entries)

    def samples(self, rng: np.random.Generator) -> Iterator[BackgroundSample]:
        """What to scan next, without end. `scene` makes the pixels."""
        while True:
            for numbers in self._one_pass(rng):
                yield BackgroundSample(numbers, seed=int(rng.integers(2**62)))
                if rng.random() < self._settings.object_parts:
                    yield BackgroundSample([], seed=int(rng.integers(2**62)))

    def scene(self, sample: BackgroundSample, side: int, rng: np.random.Generator) -> Scene:
        """The sample's pixels: a random crop of at most `side` either way, perhaps relit and turned."""
        dataset = self._dataset
        if not sample.backgrounds:
            return patch_sheet(dataset.patches[rng.choice(self._positives, _PATCHES_PER_SHEET)], dataset.window)
        scene = background_scene(dataset, sample.backgrounds[0])
        if len(sample.backgrounds) > 1:  # Only pictures without boxes share a sheet.
            pictures = [dataset.background(number) for number in sample.backgrounds]
            scene = scene._replace(pixels=background_sheet(pictures, max(_SHEET_SIDE, 2 * max(dataset.window))))
        scene = _cropped(scene, side, rng)
        if self._settings.relight and rng.random() < self._settings.relight:
            scene = scene._replace(pixels=_relit(scene.pixels, rng))
        return _turned(scene, rng) if self._settings.turn_backgrounds else scene

    def _one_pass(self, rng: np.random.Generator) -> Iterator[list[int]]:
        """Every background once: large ones alone, and small ones in groups that fill a sheet."""
        width, height = self._dataset.window
        small = []
        small_area = 0
        for number in rng.permutation(self._numbers).tolist():
            entry = self._dataset.index.backgrounds[number]
            is_large = min(entry.width / width, entry.height / height) >= _FEWEST_WINDOWS_ALONE
            if is_large or entry.objects or entry.ignored:
                yield [number]
                continue
            small.append(number)
            small_area += entry.width * entry.height
            if small_area >= _SHEET_SIDE**2:
                yield small
                small = []
                small_area = 0
        if small:
            yield small * 2  # Twice, so that even one is laid out as a sheet.


def _cropped(scene: Scene, side: int, rng: np.random.Generator) -> Scene:
    height, width = scene.pixels.shape[:2]
    top = int(rng.random() * (max(height - side, 0) + 1))
    left = int(rng.random() * (max(width - side, 0) + 1))
    pixels = scene.pixels[top : top + side, left : left + side]
    return scene._replace(pixels=pixels, boxes=scene.boxes - (left, top, 0, 0))


def _turned(scene: Scene, rng: np.random.Generator) -> Scene:
    """One of eight orientations. Half are upright or mirrored, which are the most like the pictures to come."""
    pixels = scene.pixels
    x, y, width, height = scene.boxes.T
    stays_upright = rng.random() < 1 / 3
    if not stays_upright and rng.random() < 0.5:
        pixels = pixels.swapaxes(0, 1)
        y, x, height, width = scene.boxes.T
    if rng.random() < 0.5:
        pixels = pixels[:, ::-1]
        x = pixels.shape[1] - x - width
    if not stays_upright and rng.random() < 0.5:
        pixels = pixels[::-1]
        y = pixels.shape[0] - y - height
    return scene._replace(pixels=pixels, boxes=np.column_stack([x, y, width, height]))


def _relit(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Another exposure and contrast, which makes new backgrounds of old ones."""
    gamma = np.exp(rng.uniform(-0.8, 0.8))
    contrast = np.exp(rng.uniform(0, 1))
    curve = (np.linspace(0, 1, 256) ** gamma - 0.5) * contrast + 0.5
    table = (255 * curve.clip(0, 1)).round().astype(np.uint8)
    pixels = pixels.copy()
    grey_of(pixels)[:] = cv2.LUT(grey_of(pixels), table)
    return pixels
