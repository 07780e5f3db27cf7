"""Many training windows from each positive, varied by what a scan's grid misses and what cameras do.

A view is one way to cut a window from an object's patch: a place, a linear map, and the light, blur and noise.
"""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.dataset.patches import some_windows
from vj.formats.dataset_folder import ZOOM, Dataset
from vj.formats.images import Pixels
from vj.kernels.lanes import LANES
from vj.kernels.warp import VIEW, canvas_shape, render_views
from vj.model.config import STILL, Jitter
from vj.parallel import Workers
from vj.training.by_class import Array
from vj.training.samples.augmentation import defocus, light_harshly, occlude

GRID_WINDOWS = 4
"""A scan meets an object with the 2 x 2 windows around it, and finds it if any of them passes."""
_GAMMA_CURVES = 33
_NOISE_STARTS = 1 << 16
_SYMMETRIC_CORRELATION = 0.7
_FEWEST_VIEWS = 5000


def looks_symmetric(windows: Pixels) -> bool:
    """Whether the set resembles its mirror image, as faces do, or cars that face both ways; arrows and text do not."""
    some = windows[:: max(len(windows) // 2000, 1)].astype(np.float32)
    some /= some.std(axis=(1, 2), keepdims=True) + 1
    mean = some.mean(axis=0)
    edges = _edges(mean)
    mirrored_edges = _edges(mean[:, ::-1])
    return bool(edges @ mirrored_edges > _SYMMETRIC_CORRELATION * (edges @ edges))


def _edges(image: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate([np.diff(image, axis=0).ravel(), np.diff(image, axis=1).ravel()])


def is_mirrored(dataset: Dataset, settings: Jitter) -> bool:
    """Whether mirror images serve as positives too: as the settings say, or else if the objects look symmetric."""
    if settings.mirror is not None:
        return settings.mirror
    windows = some_windows(dataset, 2000)
    return looks_symmetric(windows[..., 0] if dataset.index.has_colour else windows)


def is_still(settings: Jitter) -> bool:
    """Whether the settings leave every object as it is, apart from mirroring."""
    return replace(settings, mirror=False) == STILL


def view_count(objects: int, settings: Jitter, mirrored: bool) -> int:
    """Each object once, and its mirror image; with jitter, enough views of few objects to tell rates of 0.1%."""
    count = 2 * objects if mirrored else objects
    return count if is_still(settings) else max(count, _FEWEST_VIEWS)


class Jitterer:
    """Renders windows of a data set's objects, as (windows, height, width) with a last axis of 3 for colour."""

    def __init__(self, dataset: Dataset, settings: Jitter, workers: Workers) -> None:
        self._patches = dataset.patches
        self._window = dataset.window
        self._settings = settings
        self._workers = workers
        self.mirrored = is_mirrored(dataset, settings)

        patch_height, patch_width = dataset.patches.shape[1:3]
        self._centre_x = (patch_width - 1) / 2
        self._centre_y = (patch_height - 1) / 2

        gammas = settings.gamma ** np.linspace(-1, 1, _GAMMA_CURVES)
        self._gamma_curves = (255 * (np.arange(1024) / 1020) ** gammas[:, None]).astype(np.float32)

        greys = dataset.patches[:, ::3, ::3, 0] if dataset.index.has_colour else dataset.patches[:, ::3, ::3]
        batches = np.array_split(greys, len(greys) // 1000 + 1)
        self._contrast = np.concatenate([batch.std(axis=(1, 2)) for batch in batches])
        # Every view reads its noise from a random place in this one array.
        noise_length = _NOISE_STARTS + math.prod(dataset.window) + LANES
        self._noise = np.random.default_rng(0).standard_normal(noise_length, np.float32)

    def windows(self, objects: list[int], count: int, rng: np.random.Generator) -> Pixels:
        """`count` windows, shared evenly between the objects."""
        views = self._random_views(objects, count, rng)
        return self._augmented(self._render(views), count, rng)

    def validation_windows(self, objects: list[int], count: int, rng: np.random.Generator) -> Pixels:
        """For each of `count` views of an object, the GRID_WINDOWS windows of a scan that lie around it."""
        views = np.repeat(self._random_views(objects, count, rng), GRID_WINDOWS)
        step = 2 * self._settings.shift * ZOOM
        # The other three windows are one step away, on the far side of the object's centre.
        views["x"] += np.tile((0, 1, 0, 1), count) * np.where(views["x"] > self._centre_x, -step, step)
        views["y"] += np.tile((0, 0, 1, 1), count) * np.where(views["y"] > self._centre_y, -step, step)
        return self._augmented(self._render(views), count, rng)

    def moved(self, objects: NDArray[np.intp], moves: Array) -> Pixels:
        """Each object under each move. `moves` is (N, 3): x and y in window sides, and the logarithm of the scale."""
        width, height = self._window
        x, y, log_scale = np.tile(moves, (len(objects), 1)).T
        views = np.zeros(len(objects) * len(moves), VIEW)
        views["patch"] = objects.repeat(len(moves))
        views["x"] = self._centre_x + x * width * ZOOM
        views["y"] = self._centre_y + y * height * ZOOM
        views["xx"] = views["yy"] = ZOOM * np.exp(log_scale)
        views["gamma"] = _GAMMA_CURVES // 2  # The middle curve is straight.
        views["saturation"] = 1
        return self._render(views)

    def _random_views(self, objects: list[int], count: int, rng: np.random.Generator) -> NDArray[np.void]:
        settings = self._settings

        def around_zero(reach: float) -> Array:
            return rng.uniform(-reach, reach, count)

        views = np.zeros(count, VIEW)
        views["patch"] = np.sort(np.resize(rng.permutation(objects), count))
        views["x"] = self._centre_x + around_zero(settings.shift * ZOOM)
        views["y"] = self._centre_y + around_zero(settings.shift * ZOOM)

        scale = ZOOM * settings.scale ** around_zero(1)
        stretch = settings.stretch ** around_zero(1)
        flip = np.resize(rng.permutation([-1, 1]), count) if self.mirrored else 1
        across = scale * stretch * flip
        down = scale / stretch
        # The sum of two draws makes small angles the most common.
        angle = around_zero(math.radians(settings.angle)) + around_zero(math.radians(settings.angle))
        views["xx"] = across * np.cos(angle)
        views["yx"] = across * np.sin(angle)
        views["xy"] = -down * np.sin(angle)
        views["yy"] = down * np.cos(angle)

        views["blur"] = settings.blur / 3 * rng.random(count) ** 2
        views["gamma"] = rng.integers(_GAMMA_CURVES, size=count)
        views["light_x"] = around_zero(settings.shading / 2)
        views["light_y"] = around_zero(settings.shading / 2)
        views["noise"] = settings.noise * self._contrast[views["patch"]] * rng.random(count) ** 2
        views["noise_start"] = rng.integers(_NOISE_STARTS, size=count)
        views["saturation"] = settings.gamma ** around_zero(0.7)
        return views

    def _render(self, views: NDArray[np.void]) -> Pixels:
        width, height = self._window
        windows = np.empty((len(views), height, width, *self._patches.shape[3:]), np.uint8)
        patch_planes = self._patches.reshape(*self._patches.shape[:3], -1)
        window_planes = windows.reshape(*windows.shape[:3], -1)

        def render(part: slice) -> None:
            canvas = np.zeros(canvas_shape(self._window), np.float32)
            line = np.empty(canvas.shape[1], np.uint8)
            render_views(patch_planes, views[part], self._gamma_curves, self._noise, canvas, line, window_planes[part])

        self._workers.split(render, len(views))
        return windows

    def _augmented(self, windows: Pixels, count: int, rng: np.random.Generator) -> Pixels:
        settings = self._settings
        width, height = self._window
        by_view = windows.reshape(count, -1, height, width, math.prod(windows.shape[3:]))
        if settings.occlusion:
            occlude(by_view, settings.occlusion, rng)
        if settings.harshness:
            light_harshly(by_view, settings.harshness, rng)
        if settings.defocus:
            defocus(by_view, settings.defocus, rng)
        return windows
