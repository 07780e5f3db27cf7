"""Boxes and the crops around them, for many samples at once."""

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import Octaves, crop_grid
from vj.kernels.crops import VIEW, WARP, cut_crops
from vj.kernels.octaves import Packed
from vj.training.verifier.recipe import OUTPUTS

Array = NDArray[np.float64]


def inside(boxes: Array, frames: Array) -> Array:
    """Boxes cut to frames (left, top, right, bottom) of at least a pixel, and at least a pixel wide and high."""
    near = boxes[:, :2].clip(frames[..., :2], frames[..., 2:] - 1)
    far = (boxes[:, :2] + boxes[:, 2:]).clip(near + 1, frames[..., 2:])
    return np.hstack([near, far - near])


def centres_of(boxes: Array) -> Array:
    """(N, 2)."""
    return boxes[:, :2] + boxes[:, 2:] / 2


def corrected(boxes: Array, offsets: Array) -> Array:
    """Boxes moved and resized by a network's (N, 4) offsets."""
    offsets = (OUTPUTS.offset_unit * offsets).clip(-OUTPUTS.most_offset, OUTPUTS.most_offset)
    centres = centres_of(boxes) + offsets[:, :2] * boxes[:, 2:]
    sizes = boxes[:, 2:] * np.exp(offsets[:, 2:])
    return np.hstack([centres - sizes / 2, sizes])


def crop_steps(sizes: Array, crop: tuple[int, int], context: float) -> Array:
    """(N, 2): the distances between a crop's columns and between its rows, for boxes of those widths and heights."""
    return (sizes + context * np.sqrt(sizes[:, :1] * sizes[:, 1:])) / crop


def views_of(
    pictures: NDArray[np.intp] | int, centres: Array, steps: Array, frames: Array, blur: Array | float = 1
) -> NDArray[np.void]:
    """VIEW records. The columns of each (2, 2) step are the moves to a crop's next column, and to its next row.

    Beyond its frame, which is a left, top, right and bottom, a crop is grey.
    """
    views = np.empty(len(centres), VIEW)
    views["picture"] = pictures
    views["x"], views["y"] = centres.T
    views["xx"], views["xy"], views["yx"], views["yy"] = steps.reshape(-1, 4).T
    views["left"], views["top"], views["right"], views["bottom"] = frames.T
    views["blur"] = blur
    return views


def cut(octaves: Octaves, views: NDArray[np.void], crop: tuple[int, int]) -> Packed:
    """(views, area) crops."""
    crops = np.empty((len(views), crop[0] * crop[1]), np.int32)
    cut_crops(*octaves, views, crop_grid(crop), np.empty(1, WARP), crops)
    return crops
