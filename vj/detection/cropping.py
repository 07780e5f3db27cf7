"""Pictures in the form that the verifier's crops are cut from: each with its halvings, which are called octaves."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels
from vj.kernels.octaves import OCTAVES, Packed, halve_octaves, pack_pixels
from vj.kernels.resample import SLACK


class Octaves(NamedTuple):
    """Some pictures and their halvings."""

    pixels: Packed
    places: NDArray[np.int64]
    """(pictures, OCTAVES, 3): the start in `pixels`, width and height."""


def stack_pictures(pictures: Sequence[Pixels]) -> Octaves:
    """The octaves of grey or BGR pictures, none of them empty."""
    places, size = _places(tuple(picture.shape[:2] for picture in pictures))
    pixels = np.empty(size, np.int32)
    for picture, octaves in zip(pictures, places, strict=True):
        flat = picture.ravel().view()
        flat.flags.writeable = False  # So that numba compiles one version, for read-only pictures too.
        pack_pixels(flat, np.atleast_3d(picture).shape[2], pixels, int(octaves[0, 0]))
        halve_octaves(pixels, octaves)
    return Octaves(pixels, places)


@functools.lru_cache(maxsize=64)
def _places(shapes: tuple[tuple[int, int], ...]) -> tuple[NDArray[np.int64], int]:
    """Also the length of all pixels, with the spare row that `cut_crops` needs."""
    sizes = -(-np.array(shapes)[:, None, ::-1] // 2 ** np.arange(OCTAVES)[:, None])
    areas = sizes.prod(axis=2)
    starts = areas.cumsum().reshape(areas.shape) - areas
    return np.dstack([starts, sizes]).astype(np.int64), int(areas.sum() + sizes[..., 0].max() + SLACK)


@functools.cache
def crop_grid(crop: tuple[int, int]) -> Packed:
    """(2, area): the column and the row of each of a crop's pixels."""
    rows, columns = np.divmod(np.arange(crop[0] * crop[1], dtype=np.int32), np.int32(crop[0]))
    return np.stack([columns, rows])
