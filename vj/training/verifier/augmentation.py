"""Random changes of a training crop's geometry, light and content."""

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import crop_grid
from vj.kernels.augmentation import LIGHT, PASTE, paste, relight
from vj.kernels.octaves import Packed
from vj.training.verifier.geometry import Array
from vj.training.verifier.recipe import Augmentation

_NOISE_STARTS = 1 << 15
_NOISE = np.random.default_rng(0).standard_normal(2 * _NOISE_STARTS, np.float32)
_DEFOCUS = (2.0, 5.0)
"""A crop that is out of focus has this many times less detail."""
_DIM = (0.12, 0.5)
"""The share of its light that a dim crop keeps."""
_LUMA = np.array([0.114, 0.587, 0.299])


def random_turns(settings: Augmentation, sizes: Array, rng: np.random.Generator) -> Array:
    """(N, 2, 2) matrices from a picture to its turned, sheared and mirrored copy, for objects of those (N, 2) sizes.

    A long object is turned less, since its upright box would change by much, and by how much cannot be known.
    """
    count = len(sizes)
    squareness = sizes.min(axis=1) / sizes.max(axis=1)
    is_turned = rng.random(count) < settings.turn_share
    angles = (
        np.radians(np.where(is_turned & settings.any_angle, 45, settings.angle))
        * squareness
        * rng.uniform(-1, 1, count)
    )
    shears = settings.shear * squareness * rng.standard_normal(count)
    cosines = np.cos(angles)
    sines = np.sin(angles)
    turns = np.stack([cosines + shears * sines, shears * cosines - sines, sines, cosines], axis=1).reshape(-1, 2, 2)
    is_quarter_turned = is_turned & settings.any_angle & (rng.random(count) < 0.5)
    turns[is_quarter_turned] = turns[is_quarter_turned, ::-1] * ((1,), (-1,))
    turns[is_turned & (rng.random(count) < 0.5)] *= -1
    turns[settings.mirror & (rng.random(count) < 0.5), 0] *= -1
    return turns


def applied(matrices: Array, vectors: Array) -> Array:
    """Each (2, 2) matrix times its vector."""
    return matrices[:, :, 0] * vectors[:, :1] + matrices[:, :, 1] * vectors[:, 1:]


def inverted(matrices: Array) -> Array:
    """The inverse of each (2, 2) matrix."""
    a, b, c, d = matrices.reshape(-1, 4).T
    return (np.stack([d, -b, -c, a]) / (a * d - b * c)).T.reshape(-1, 2, 2)


def turned_boxes(turns: Array, boxes: Array) -> Array:
    """The box around each box's turned inner ellipse. That around its corners is too large (Kalra and others 2021)."""
    centres = applied(turns, boxes[:, :2] + boxes[:, 2:] / 2)
    sizes = np.sqrt(applied(turns * turns, boxes[:, 2:] ** 2))
    return np.hstack([centres - sizes / 2, sizes])


def random_blurs(settings: Augmentation, count: int, rng: np.random.Generator) -> Array:
    """The `blur` of so many views."""
    blurs = np.exp(rng.uniform(-0.5, 1.0, count))
    if settings.defocus_share:
        is_defocused = rng.random(count) < settings.defocus_share
        blurs[is_defocused] = rng.uniform(*_DEFOCUS, is_defocused.sum()) ** 2
    return blurs


def random_lights(settings: Augmentation, count: int, rng: np.random.Generator) -> NDArray[np.void]:
    """LIGHT records."""
    saturations = np.exp(0.25 * settings.colour * rng.standard_normal((count, 1, 1)))
    saturations[rng.random(count) < settings.grey_share] = 0
    mixing = saturations * np.eye(3) + (1 - saturations) * _LUMA
    hue_shifts = 0.08 * settings.colour * rng.standard_normal((count, 3, 3))
    mixing += saturations * (hue_shifts - hue_shifts.mean(axis=2, keepdims=True))
    tints = np.exp(0.05 * settings.colour * rng.standard_normal((count, 3, 1)))
    exposures = np.exp(0.2 * settings.light * rng.standard_normal((count, 1, 1)))
    contrasts = np.exp(0.15 * settings.light * rng.standard_normal(count))

    lights = np.empty(count, LIGHT)
    lights["mixing"] = mixing * np.where(saturations > 0, tints, 1) * exposures * contrasts[:, None, None]
    lights["offset"] = 100 * (1 - contrasts)
    lights["bend"] = settings.light * rng.uniform(-0.6, 0.6, count)
    lights["slope_x"], lights["slope_y"] = 0.1 * settings.light * rng.standard_normal((2, count))
    lights["noise"] = 8 * settings.light * rng.random(count) ** 3
    lights["noise_start"] = rng.integers(_NOISE_STARTS, size=count)
    if settings.dim_share:
        dimming = np.where(rng.random(count) < settings.dim_share, rng.uniform(*_DIM, count), 1)
        lights["mixing"] *= dimming[:, None, None]
        lights["offset"] *= dimming
        lights["noise"] *= dimming
    return lights


def random_pastes(
    settings: Augmentation, crop: tuple[int, int], objects: Array, donors: NDArray[np.intp], rng: np.random.Generator
) -> NDArray[np.void]:
    """PASTE records that hide a part of a crop, replace what lies around its object, or lay its donor faintly over it.

    `objects` are boxes in shares of their crops.
    """
    count = len(objects)
    limits = np.cumsum([settings.occlusion_share, settings.background_share, settings.blend_share])
    kinds = np.searchsorted(limits, rng.random(count), side="right")
    is_occluded, has_new_background, is_blended = (kinds == kind for kind in range(3))

    patch_sizes = rng.uniform(0.15, 0.5, (count, 2))
    patch_corners = rng.random((count, 2)) * (1 - patch_sizes)
    patches = np.hstack([patch_corners, patch_corners + patch_sizes])
    # A seam right at the object's edge would give its box away.
    margins = rng.uniform(0, 0.15, (count, 4)) * (-1, -1, 1, 1)
    surrounds = np.hstack([objects[:, :2], objects[:, :2] + objects[:, 2:]]) + margins
    rectangles = np.where(is_occluded[:, None], patches, surrounds).clip(0, 1) * np.tile(crop, 2)
    faint = is_blended * rng.integers(80, size=count)

    pastes = np.empty(count, PASTE)
    pastes["donor"] = donors
    pastes["left"], pastes["top"], pastes["right"], pastes["bottom"] = np.rint(rectangles).T
    pastes["inside"] = np.where(is_occluded, 256, faint)
    pastes["outside"] = np.where(has_new_background, 256, faint)
    return pastes


def augmented(crops: Packed, crop: tuple[int, int], pastes: NDArray[np.void], lights: NDArray[np.void]) -> Packed:
    """New crops, pasted over and relit."""
    out = np.empty_like(crops)
    paste(crops, pastes, *crop_grid(crop), out)
    relight(out, lights, *crop_grid(crop), _NOISE)
    return out
