"""Run a cascade over all levels of a pyramid, and gather the windows that pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.levels import Batch, Work, boxes_of
from vj.detection.pyramid import Pyramid
from vj.detection.scaling import scaled_window
from vj.detection.scanner import Scanner, Survivors
from vj.detection.zones import work_near
from vj.errors import VjError
from vj.parallel import Workers

MAX_HITS = 5_000_000
ONE_THREAD = Workers(1)


class Candidates(NamedTuple):
    """Windows that passed a cascade, and the work that finding them took."""

    boxes: NDArray[np.float64]
    """(N, 4): x, y, width and height in the picture."""
    sums: NDArray[np.float64]
    """Of the last stage passed."""
    levels: NDArray[np.float64]
    """The scale at which each was found: picture pixels to one pixel of the window."""
    stages_left: NDArray[np.int64]
    """0, unless stages are dropped: then a window is listed once for each of the late stages that it passed."""
    windows: int
    learners_evaluated: int

    def pick(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Candidates":
        """Some of them, by a mask or by their numbers."""
        return self._replace(
            boxes=self.boxes[chosen],
            sums=self.sums[chosen],
            levels=self.levels[chosen],
            stages_left=self.stages_left[chosen],
        )


def find_candidates(
    scanner: Scanner, pyramid: Pyramid, work: Work, workers: Workers, drop_stages: int = 0
) -> Candidates:
    """With `drop_stages`, windows that fail only in so many of the last stages are candidates too."""
    if pyramid.region:
        work = work_near(work, pyramid.region, scanner.window)
    pixels = pyramid.pixels(work.octaves, scanner.needs_colour)
    batches = work.batches if all(pyramid.shape) else []
    counts: list[int] = []

    def scan(batch: Batch) -> Survivors:
        survivors = scanner.scan(pixels, batch, drop_stages, MAX_HITS - sum(counts))
        counts.append(survivors.count_passed)
        if sum(counts) > MAX_HITS:
            raise VjError(f"more than {MAX_HITS:,} windows passed the cascade; it rejects too little to be used")
        return survivors

    results = list(workers.map(scan, batches) if len(batches) > 1 else map(scan, batches))
    box_parts = [np.empty((0, 4))]
    sum_parts = [np.empty(0)]
    stage_parts = [np.empty(0, np.int64)]
    for (hits, *_), batch in zip(results, batches, strict=True):
        if len(hits):
            box_parts.append(boxes_of(batch, hits, scaled_window(scanner.window, batch.feature_scale)))
            sum_parts.append(hits["total"])
            stage_parts.append(hits["stages_left"])
    boxes = np.concatenate(box_parts)
    return Candidates(
        boxes=boxes,
        sums=np.concatenate(sum_parts),
        levels=boxes[:, 2] / scanner.window[0],
        stages_left=np.concatenate(stage_parts),
        windows=sum(survivors.windows for survivors in results),
        learners_evaluated=sum(survivors.learners_evaluated for survivors in results),
    )
