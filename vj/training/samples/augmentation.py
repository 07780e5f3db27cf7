"""Spoil some training windows as real pictures do: out of focus, partly hidden, or harshly lit."""

import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

_MOST_BLUR_PASSES = 5
_NEAREST_EDGE, _FURTHEST_EDGE = 0.12, 0.4
"""From the window's centre to the edge of what hides it, in window sides."""


def defocus(views: Pixels, share: float, rng: np.random.Generator) -> None:
    """`views` is (sightings, windows of each, height, width, planes), and is changed in place."""
    chosen = np.flatnonzero(rng.random(len(views)) < share)
    passes, blurred = rng.integers(_MOST_BLUR_PASSES, size=len(chosen)), views[chosen].astype(np.float32)
    for number in range(_MOST_BLUR_PASSES):
        blurred = _smoothed(blurred)
        views[chosen[passes == number]] = blurred[passes == number] + 0.5
        chosen, blurred, passes = chosen[passes > number], blurred[passes > number], passes[passes > number]


def occlude(views: Pixels, share: float, rng: np.random.Generator) -> None:
    """What lies beyond a random line becomes another window, upside down and of any contrast and brightness."""
    chosen = np.flatnonzero(rng.random(len(views)) < share)
    count, (height, width) = len(chosen), views.shape[2:4]
    ys, xs = np.ogrid[-0.5 : 0.5 : height * 1j, -0.5 : 0.5 : width * 1j]
    angle, edge, contrast, level = (
        rng.uniform(low, high, (count, 1, 1)).astype(np.float32)
        for low, high in ((0, 2 * np.pi), (_NEAREST_EDGE, _FURTHEST_EDGE), (0, 1), (0, 220))
    )
    cover = ((np.cos(angle) * xs + np.sin(angle) * ys - edge) * width + 0.5).clip(0, 1).astype(np.float32)
    other = views[rng.integers(len(views), size=count), 0, ::-1].astype(np.float32)
    other[..., 0] = (other[..., 0] - other[..., 0].mean(axis=(1, 2), keepdims=True)) * contrast + level
    hidden = views[chosen]
    views[chosen] = (hidden + (other[:, None] - hidden) * cover[:, None, :, :, None] + 0.5).clip(0, 255)


def harden(views: Pixels, share: float, rng: np.random.Generator) -> None:
    """As a poor scan or a hard light does: sharpened, blotchy, and stretched until black and white clip."""
    chosen = np.flatnonzero(rng.random(len(views)) < share)
    grey = views[chosen, ..., 0].astype(np.float32)

    def strength(most: float) -> NDArray[np.float32]:
        return (most * rng.uniform(-0.6, 1, (len(chosen), 1, 1, 1)).clip(min=0)).astype(np.float32)

    grey += strength(2.5) * (grey - _smoothed(_smoothed(grey)))
    down, across = (_spread(side) for side in grey.shape[2:])
    grey *= np.exp(strength(0.45) * (down @ rng.standard_normal((len(chosen), 1, 3, 3), np.float32) @ across.T))
    middle = grey.mean(axis=(1, 2, 3), keepdims=True)
    gain = 1 + strength(2.5)
    grey = (grey - middle) * gain + middle + (gain - 1) * rng.normal(10, 30, gain.shape).astype(np.float32)
    views[chosen, ..., 0] = (grey + 0.5).clip(0, 255)


def _spread(length: int) -> NDArray[np.float32]:
    """Weights that spread three values smoothly over a side."""
    return np.exp(-((np.linspace(0, 2, length)[:, None] - np.arange(3)) ** 2) * 2).astype(np.float32)


def _smoothed(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    for axis in (2, 3):
        places = np.arange(windows.shape[axis])
        before, after = (windows.take(places + shift, axis, mode="clip") for shift in (-1, 1))
        windows = (before + after) * np.float32(0.25) + windows * np.float32(0.5)
    return windows
