"""From boxes to the verifier's crops, each sampled from the octave of its picture that is nearest in scale."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels
from vj.kernels.crops import FRACTION_BITS, WARP, Packed, cut_crops, halve_octaves

Array = NDArray[np.float64]

_OCTAVES = 10
_SQUARED_STEP_LIMITS = 2.25 * 4.0 ** np.arange(_OCTAVES - 1)
"""An octave serves until a crop's pixels are 1.5 of its own apart."""


class Octaves(NamedTuple):
    """Some pictures and their halvings."""

    pixels: Packed
    places: NDArray[np.int64]
    """(pictures, octaves, 3): the start in `pixels`, width and height."""


class Views(NamedTuple):
    """Where some crops lie, in pixels of their pictures from the top left corner."""

    pictures: NDArray[np.intp]
    centres: Array
    """(N, 2)."""
    steps: Array
    """(N, 2, 2): the columns are the moves from one of the crop's columns to the next, and from one row to the next."""
    frames: Array
    """(N, 4): the left, top, right and bottom beyond which the crop is grey."""


def stack_pictures(pictures: Sequence[Pixels]) -> Octaves:
    """The octaves of grey or BGR pictures, none of them empty."""
    sizes = np.array([picture.shape[1::-1] for picture in pictures])
    sizes = -(-sizes[:, None] // 2 ** np.arange(_OCTAVES)[:, None])
    areas = sizes.prod(axis=2)
    starts = areas.cumsum().reshape(areas.shape) - areas
    places = np.dstack([starts, sizes]).astype(np.int64)
    pixels = np.empty(areas.sum() + 1, np.int32)
    for picture, octaves in zip(pictures, places, strict=True):
        start, width, height = octaves[0]
        first_octave = pixels[start : start + width * height].view(np.uint8).reshape(height, width, 4)
        code = cv2.COLOR_GRAY2BGRA if picture.size == width * height else cv2.COLOR_BGR2BGRA
        cv2.cvtColor(np.ascontiguousarray(picture), code, dst=first_octave)
        halve_octaves(pixels, octaves)
    return Octaves(pixels, places)


def crop_steps(sizes: Array, crop: tuple[int, int], context: float) -> Array:
    """(N, 2): the distances between a crop's columns and between its rows, for boxes of those widths and heights."""
    return (sizes + context * np.sqrt(sizes[:, :1] * sizes[:, 1:])) / crop


def warps_of(octaves: Octaves, views: Views, crop: tuple[int, int], coarseness: Array | float = 1) -> NDArray[np.void]:
    """The kernel's WARP records. A `coarseness` above 1 leans to smaller octaves, which blurs."""
    steps = views.steps
    squared_steps = np.abs(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])
    levels = np.searchsorted(_SQUARED_STEP_LIMITS, squared_steps * coarseness)
    unit = 2.0 ** (FRACTION_BITS - levels)[:, None]
    # The kernel counts from the centre of the first pixel.
    half_pixel = 2 ** (FRACTION_BITS - 1)
    first_pixels = views.centres - steps[:, :, 0] * ((crop[0] - 1) / 2) - steps[:, :, 1] * ((crop[1] - 1) / 2)
    places = octaves.places[views.pictures, levels]

    warps = np.empty(len(steps), WARP)
    warps["start"], warps["width"], warps["height"] = places.T
    warps["x"], warps["y"] = np.rint(first_pixels * unit).T - half_pixel
    warps["xx"], warps["xy"], warps["yx"], warps["yy"] = np.rint(steps.reshape(-1, 4) * unit).T
    warps["left"], warps["top"], warps["right"], warps["bottom"] = np.rint(views.frames * unit).T - half_pixel
    return warps


@functools.cache
def crop_grid(crop: tuple[int, int]) -> tuple[Packed, Packed]:
    """The column and the row of each of a crop's pixels."""
    rows, columns = np.divmod(np.arange(crop[0] * crop[1], dtype=np.int32), np.int32(crop[0]))
    return columns, rows


def cut(octaves: Octaves, warps: NDArray[np.void], crop: tuple[int, int]) -> Packed:
    """(warps, area) crops."""
    crops = np.empty((len(warps), crop[0] * crop[1]), np.int32)
    cut_crops(octaves.pixels, warps, *crop_grid(crop), crops)
    return crops
