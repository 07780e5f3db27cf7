"""Parts of the picture in which objects count, and the part of a scan that they need."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vj.detection.levels import Work
from vj.detection.scaling import scaled_window

Zone = tuple[tuple[float, float], ...]
"""A polygon's corners."""
Region = tuple[float, float, float, float]
"""Left, top, right and bottom."""

_REACH = 0.75
"""An object's windows have their centres within so many windows of its own."""


def are_inside(boxes: NDArray[np.number], zone: Zone) -> NDArray[np.bool_]:
    """Whether a ray from each box's centre crosses an odd number of the zone's sides (Shimrat 1962).

    A centre on the side that two zones share is in exactly one of them.
    """
    x, y = (boxes[:, :2] + boxes[:, 2:] / 2).T[..., None]
    x1, y1 = np.transpose(zone)
    x2, y2 = np.roll(x1, 1), np.roll(y1, 1)
    is_left = ((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)) * np.sign(y2 - y1) > 0
    return (((y1 > y) != (y2 > y)) & is_left).sum(axis=1) % 2 == 1


def are_in_any(boxes: NDArray[np.number], zones: Sequence[Zone]) -> NDArray[np.bool_]:
    """By their centres."""
    return np.any([are_inside(boxes, zone) for zone in zones], axis=0)


def region_around(zones: Sequence[Zone]) -> Region | None:
    """None without a zone."""
    if not zones:
        return None
    xs, ys = zip(*(corner for zone in zones for corner in zone), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def work_near(work: Work, region: Region, window: tuple[int, int]) -> Work:
    """Only the windows that an object with its centre in the region can fire. They stay on their grid."""
    batches = []
    for batch in work.batches:
        width, height = scaled_window(window, batch.feature_scale)
        bands = batch.bands.copy()
        left, top, right, bottom = np.divide.outer(region, bands["scale"]) - [bands["left"], bands["top"]] * 2
        first_row = np.maximum((top - (0.5 + _REACH) * height) // batch.step, bands["first_row"])
        stop_row = np.minimum((bottom + _REACH * height) // batch.step, bands["first_row"] + bands["rows"])
        bands["first_row"], bands["rows"] = first_row, stop_row - first_row
        bands["width"] = np.minimum(bands["width"], right + (0.5 + _REACH) * width)
        if batch.step % 1 == 0 and not batch.skips:  # Otherwise a row's windows depend on where it begins.
            skipped = ((left - (0.5 + _REACH) * width) // batch.step * batch.step).clip(min=0).astype(np.int64)
            bands["left"] += skipped
            bands["width"] -= skipped
        if len(bands := bands[(bands["rows"] > 0) & (bands["width"] >= width)]):
            batches.append(batch._replace(bands=bands))
    return work._replace(batches=batches)
