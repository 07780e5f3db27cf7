"""Degrade some positives as real pictures do: out of focus, partly hidden, or harshly lit.

Each function changes about a `share` of `views` in place. That array is (views, windows of each, height, width,
planes), and all windows of one view are treated alike. Plane 0 is grey. Adding 0.5 before a store rounds it.
"""

import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

_MOST_BLUR_PASSES = 5
_NEAREST_EDGE = 0.12
_FURTHEST_EDGE = 0.4
"""From the window's centre to the edge of what hides it, in window sides."""


def defocus(views: Pixels, share: float, rng: np.random.Generator) -> None:
    """Blur with one to five passes of a small filter."""
    chosen = _choose(views, share, rng)
    last_pass = rng.integers(_MOST_BLUR_PASSES, size=len(chosen))
    blurred = views[chosen].astype(np.float32)
    for number in range(_MOST_BLUR_PASSES):
        blurred = _smoothed(blurred)
        is_done = last_pass == number
        views[chosen[is_done]] = blurred[is_done] + 0.5
        chosen = chosen[~is_done]
        blurred = blurred[~is_done]
        last_pass = last_pass[~is_done]


def occlude(views: Pixels, share: float, rng: np.random.Generator) -> None:
    """What lies beyond a random line becomes another window, upside down and of any contrast and brightness."""
    chosen = _choose(views, share, rng)
    height, width = views.shape[2:4]

    def uniform(low: float, high: float) -> NDArray[np.float32]:
        return rng.uniform(low, high, (len(chosen), 1, 1)).astype(np.float32)

    angle = uniform(0, 2 * np.pi)
    edge = uniform(_NEAREST_EDGE, _FURTHEST_EDGE)
    contrast = uniform(0, 1)
    brightness = uniform(0, 220)

    ys, xs = np.ogrid[-0.5 : 0.5 : height * 1j, -0.5 : 0.5 : width * 1j]
    pixels_beyond = (np.cos(angle) * xs + np.sin(angle) * ys - edge) * width
    opacity = (pixels_beyond + 0.5).clip(0, 1).astype(np.float32)

    occluder = views[rng.integers(len(views), size=len(chosen)), 0, ::-1].astype(np.float32)
    grey = occluder[..., 0]
    grey[:] = (grey - grey.mean(axis=(1, 2), keepdims=True)) * contrast + brightness
    hidden = views[chosen]
    views[chosen] = (hidden + (occluder[:, None] - hidden) * opacity[:, None, :, :, None] + 0.5).clip(0, 255)


def light_harshly(views: Pixels, share: float, rng: np.random.Generator) -> None:
    """As a poor scan or a hard light does: sharpened, blotchy, and stretched until black and white clip."""
    chosen = _choose(views, share, rng)
    height, width = views.shape[2:4]
    grey = views[chosen, ..., 0].astype(np.float32)

    def strength(most: float) -> NDArray[np.float32]:
        """Often 0, so that the three effects also come alone."""
        return (most * rng.uniform(-0.6, 1, (len(chosen), 1, 1, 1)).clip(min=0)).astype(np.float32)

    detail = grey - _smoothed(_smoothed(grey))
    grey += strength(2.5) * detail

    blotchiness = strength(0.45)
    coarse_noise = rng.standard_normal((len(chosen), 1, 3, 3), np.float32)
    grey *= np.exp(blotchiness * (_spread(height) @ coarse_noise @ _spread(width).T))

    mean = grey.mean(axis=(1, 2, 3), keepdims=True)
    gain = 1 + strength(2.5)
    offset = (gain - 1) * rng.normal(10, 30, gain.shape).astype(np.float32)
    grey = (grey - mean) * gain + mean + offset
    views[chosen, ..., 0] = (grey + 0.5).clip(0, 255)


def _choose(views: Pixels, share: float, rng: np.random.Generator) -> NDArray[np.intp]:
    return np.flatnonzero(rng.random(len(views)) < share)


def _spread(length: int) -> NDArray[np.float32]:
    """(length, 3): weights that spread three values smoothly over a side."""
    distances = np.linspace(0, 2, length)[:, None] - np.arange(3)
    return np.exp(-(distances**2) * 2).astype(np.float32)


def _smoothed(views: NDArray[np.float32]) -> NDArray[np.float32]:
    """Filtered with (1, 2, 1) / 4, down and across."""
    for axis in (2, 3):
        places = np.arange(views.shape[axis])
        before = views.take(places - 1, axis, mode="clip")
        after = views.take(places + 1, axis, mode="clip")
        views = (before + after) * np.float32(0.25) + views * np.float32(0.5)
    return views
