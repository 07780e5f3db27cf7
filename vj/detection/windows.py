"""Run a whole scan plan over an image, and gather the windows that pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.levels import Batch, Plan, boxes_of, stack_octaves
from vj.detection.scaled_plan import scaled_window
from vj.detection.scanner import Scanner, Survivors
from vj.errors import VjError
from vj.formats.images import Pixels
from vj.kernels.program import HIT
from vj.parallel import Workers

MAX_HITS = 5_000_000


class Passed(NamedTuple):
    boxes: NDArray[np.float64]
    sums: NDArray[np.float64]
    stages_left: NDArray[np.int64]
    """0, unless stages are dropped: then a window is listed once for each of the late stages that it passed."""
    windows: int
    learners_evaluated: int


def passing_windows(
    scanner: Scanner, image: Pixels, plan: Plan, workers: Workers, like_opencv: bool = False, drop_stages: int = 0
) -> Passed:
    """With `like_opencv`, boxes are rounded and ordered as OpenCV's are."""
    if scanner.needs_colour and image.ndim != 3:
        raise ValueError("this cascade needs colour planes")
    pictures, batches = stack_octaves(image, plan.octaves), plan.batches if image.size else []
    boxes, hits, counts = [np.empty((0, 4))], [np.empty(0, HIT)], list[int]()

    def scan(batch: Batch) -> Survivors:
        found = scanner.scan(pictures, batch, drop_stages, MAX_HITS - sum(counts))
        counts.append(found.count_passed)
        if sum(counts) > MAX_HITS:
            raise VjError(f"more than {MAX_HITS:,} windows passed the cascade; it rejects too little to be used")
        return found

    survivors = list(workers.map(scan, batches) if len(batches) > 1 else map(scan, batches))
    for found, batch in zip(survivors, batches, strict=True):
        if len(own := found.hits):
            if like_opencv:
                own = own[np.lexsort((own["x"], own["y"], own["band"]))]
            # Products of float32 numbers are exact in float64, so one rounding gives the float32 product.
            exact = boxes_of(batch, own, scaled_window(scanner.window, batch.feature_scale))
            boxes.append(np.rint(exact.astype(np.float32)).astype(np.float64) if like_opencv else exact)
            hits.append(own)
    rows = np.concatenate(hits)
    windows, evaluated = sum(own.windows for own in survivors), sum(own.learners_evaluated for own in survivors)
    return Passed(np.concatenate(boxes), rows["total"], rows["stages_left"], windows, evaluated)


def clipped(boxes: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.int32]:
    corners = np.rint(boxes[:, :2])
    far = np.minimum(corners + np.rint(boxes[:, 2:]), shape[1::-1])
    corners = np.maximum(corners, 0)
    return np.hstack([corners, far - corners]).astype(np.int32)
