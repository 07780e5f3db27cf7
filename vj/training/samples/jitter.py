"""Many training windows from each positive, varied by what a scan's grid misses and what cameras do."""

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
from vj.training.samples.augmentation import defocus, harden, occlude

GRID_WINDOWS = 4
_CURVES = 33
_NOISE_STARTS = 1 << 16
_SYMMETRIC = 0.7


def looks_symmetric(windows: Pixels) -> bool:
    """Whether the set resembles its mirror image, as faces do, or cars that face both ways; arrows and text do not."""
    some = windows[:: max(len(windows) // 2000, 1)].astype(np.float32)
    some /= some.std(axis=(1, 2), keepdims=True) + 1
    mean = some.mean(axis=0)
    edges = [np.concatenate([np.diff(side, axis=0).ravel(), np.diff(side).ravel()]) for side in (mean, mean[:, ::-1])]
    return bool(edges[0] @ edges[1] > _SYMMETRIC * (edges[0] @ edges[0]))


class Jitterer:
    def __init__(self, dataset: Dataset, settings: Jitter, workers: Workers) -> None:
        self._patches, self._window, self._settings, self._workers = dataset.patches, dataset.window, settings, workers
        self.mirrors = settings.mirror
        if self.mirrors is None:
            windows = some_windows(dataset, 2000)
            self.mirrors = looks_symmetric(windows[..., 0] if windows.ndim == 4 else windows)
        gammas = settings.gamma ** np.linspace(-1, 1, _CURVES)
        self._curves = (255 * (np.arange(1024) / 1020) ** gammas[:, None]).astype(np.float32)
        area = dataset.window[0] * dataset.window[1] + LANES
        greys = dataset.patches[:, ::3, ::3, 0] if dataset.index.has_colour else dataset.patches[:, ::3, ::3]
        self._contrast = np.concatenate([own.std(axis=(1, 2)) for own in np.array_split(greys, len(greys) // 1000 + 1)])
        self._noise = np.random.default_rng(0).standard_normal(_NOISE_STARTS + area, np.float32)

    @property
    def is_still(self) -> bool:
        return replace(self._settings, mirror=False) == STILL

    def natural_count(self, objects: int) -> int:
        """Each object once, and its mirror image; with jitter, enough views of few objects to tell rates of 0.1%."""
        count = objects * (2 if self.mirrors else 1)
        return count if self.is_still else max(count, 5000)

    def windows(self, objects: list[int], count: int, rng: np.random.Generator) -> Pixels:
        """`count` windows, shared evenly between the objects."""
        return self._spoil(self._render(self._views(objects, count, rng)), count, rng)

    def sightings(self, objects: list[int], count: int, rng: np.random.Generator) -> Pixels:
        """For each of `count` views of an object, the GRID_WINDOWS windows of a scan that lie around it."""
        views = np.repeat(self._views(objects, count, rng), GRID_WINDOWS)
        reach = 2 * self._settings.shift * ZOOM
        for axis, corners in (("x", (0, 1, 0, 1)), ("y", (0, 0, 1, 1))):
            centre = (self._patches.shape[2 if axis == "x" else 1] - 1) / 2
            views[axis] += np.tile(corners, count) * np.where(views[axis] > centre, -reach, reach)
        return self._spoil(self._render(views), count, rng)

    def moved(self, objects: NDArray[np.intp], moves: NDArray[np.float64]) -> Pixels:
        """Each object under each move: x and y in window sides, and the logarithm of the scale."""
        views, (x, y, growth) = np.zeros(len(objects) * len(moves), VIEW), np.tile(moves, (len(objects), 1)).T
        views["patch"], views["gamma"], views["saturation"] = objects.repeat(len(moves)), _CURVES // 2, 1
        views["x"] = (self._patches.shape[2] - 1) / 2 + x * self._window[0] * ZOOM
        views["y"] = (self._patches.shape[1] - 1) / 2 + y * self._window[1] * ZOOM
        views["xx"] = views["yy"] = ZOOM * np.exp(growth)
        return self._render(views)

    def _spoil(self, windows: Pixels, count: int, rng: np.random.Generator) -> Pixels:
        views = windows.reshape(count, -1, *windows.shape[1:3], math.prod(windows.shape[3:]))
        settings = self._settings
        for spoil, share in ((occlude, settings.occlusion), (harden, settings.harshness), (defocus, settings.defocus)):
            if share:
                spoil(views, share, rng)
        return windows

    def _views(self, objects: list[int], count: int, rng: np.random.Generator) -> NDArray[np.void]:
        settings, views = self._settings, np.zeros(count, VIEW)

        def around_zero(reach: float) -> NDArray[np.float64]:
            return rng.uniform(-reach, reach, count)

        views["patch"] = np.sort(np.resize(rng.permutation(objects), count))
        views["x"] = (self._patches.shape[2] - 1) / 2 + around_zero(settings.shift * ZOOM)
        views["y"] = (self._patches.shape[1] - 1) / 2 + around_zero(settings.shift * ZOOM)
        scale, stretch = ZOOM * settings.scale ** around_zero(1), settings.stretch ** around_zero(1)
        across = scale * stretch * (np.resize(rng.permutation([-1, 1]), count) if self.mirrors else 1)
        angle = around_zero(math.radians(settings.angle)) + around_zero(math.radians(settings.angle))
        views["xx"], views["yx"] = across * np.cos(angle), across * np.sin(angle)
        views["xy"], views["yy"] = -scale / stretch * np.sin(angle), scale / stretch * np.cos(angle)
        views["blur"] = settings.blur / 3 * rng.random(count) ** 2
        views["gamma"] = rng.integers(_CURVES, size=count)
        views["light_x"], views["light_y"] = around_zero(settings.shading / 2), around_zero(settings.shading / 2)
        views["noise"] = settings.noise * self._contrast[views["patch"]] * rng.random(count) ** 2
        views["noise_start"] = rng.integers(_NOISE_STARTS, size=count)
        views["saturation"] = settings.gamma ** around_zero(0.7)
        return views

    def _render(self, views: NDArray[np.void]) -> Pixels:
        width, height = self._window
        out = np.empty((len(views), height, width, *self._patches.shape[3:]), np.uint8)
        patches, planes = (own.reshape(*own.shape[:3], -1) for own in (self._patches, out))

        def render(part: slice) -> None:
            canvas = np.zeros(canvas_shape(self._window), np.float32)
            line = np.empty(canvas.shape[1], np.uint8)
            render_views(patches, views[part], self._curves, self._noise, canvas, line, planes[part])

        self._workers.split(render, len(views))
        return out
