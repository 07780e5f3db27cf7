"""OpenCV's scan plan, with its float32 roundings and its quirks, so that the boxes are the same."""

import functools
import itertools
import math

import numpy as np

from vj.detection.candidates import Candidates
from vj.detection.levels import Level, Work, batches_of, octaves_of, row_count
from vj.detection.plans.plan import ScanPlan, Sizes
from vj.detection.suppression import Grouped, group_like_opencv, ungrouped
from vj.kernels.grouping import Boxes, Scores
from vj.model.scan_settings import ScanSettings

_ROWS_PER_STRIPE = 32


class OpenCvPlan(ScanPlan):
    """Similar windows form one set, and their number ranks it."""

    counts_neighbours = True

    def __init__(self, settings: ScanSettings) -> None:
        super().__init__(settings)
        self.fixed_step = settings.step and max(float(settings.step), 1.0)
        self.min_neighbors = settings.min_neighbors

    def work(self, shape: tuple[int, ...], window: tuple[int, int], sizes: Sizes) -> Work:
        return _work(shape, window, self.scale_factor, self.fixed_step, sizes)

    def arrange(self, candidates: Candidates) -> Candidates:
        """Level by level and row by row, in whole pixels."""
        x, y = candidates.boxes[:, :2].T
        in_order = candidates.pick(np.lexsort((x, y, candidates.levels)))
        # Products of float32 numbers are exact in float64, so one rounding gives OpenCV's float32 product.
        return in_order._replace(boxes=np.rint(in_order.boxes.astype(np.float32)).astype(np.float64))

    def merge(self, boxes: Boxes, values: Scores) -> Grouped:
        """cv2.groupRectangles, with each set's highest value."""
        if self.min_neighbors == 0:
            return ungrouped(boxes, values)
        return group_like_opencv(boxes, values, self.min_neighbors or 0)

    def group(self, boxes: Boxes, margins: Scores) -> Grouped:
        groups = self.merge(boxes, margins)
        # The best window's margin, squeezed below 1, settles ties.
        return groups._replace(scores=groups.counts + 0.99 * groups.scores / (1 + groups.scores))


def _scales(shape: tuple[int, ...], window: tuple[int, int], factor: float, sizes: Sizes) -> list[np.float32]:
    scales = []
    exact = 1.0
    while round(window[0] * exact) <= shape[1] and round(window[1] * exact) <= shape[0]:
        scales.append(np.float32(exact))
        exact *= factor
    windows = np.rint(np.array(scales, np.float32)[:, None] * np.array(window, np.float32)).astype(float)
    least = sizes.min_width, sizes.min_height
    most = sizes.max_width, sizes.max_height
    fits = ((windows >= least) & (windows <= most)).all(axis=1)
    if scales and not fits.any():  # OpenCV then takes the nearest size, even though it breaks the limits.
        return [scales[((windows - least) ** 2).sum(axis=1).argmin()]]
    return list(itertools.compress(scales, np.ravel(fits)))


@functools.lru_cache(maxsize=16)
def _work(
    shape: tuple[int, ...], window: tuple[int, int], factor: float, fixed_step: float | None, sizes: Sizes
) -> Work:
    """Every level comes straight from the image. Without a `fixed_step`, steps are 2 up to scale 2 and then 1."""
    window_width, window_height = window
    [octave] = octaves_of(shape, 1)
    stripes = 0
    levels_by_step: dict[float, list[Level]] = {}
    for scale in _scales(shape, window, factor, sizes):
        height, width = (int(np.rint(np.float32(length) / scale)) for length in shape)
        stripes = stripes or max(math.ceil((width - window_width + 1) / _ROWS_PER_STRIPE), 1)
        if width < window_width or height < window_height:
            continue
        step = fixed_step or (2.0 if scale < 2 else 1.0)
        rows = row_count(height, window_height, step)
        if not fixed_step:  # OpenCV shares rows out between stripes, and may drop the last one.
            rows_per_stripe = max(math.ceil((height - window_height + 1) // step / stripes), 1)
            rows = min(rows, stripes * rows_per_stripe)
        level = Level(
            octave=octave,
            ratio_x=1 / (width / shape[1]),
            ratio_y=1 / (height / shape[0]),
            left=0,
            top=0,
            width=width,
            rows=rows,
            scale=float(scale),
        )
        levels_by_step.setdefault(step, []).append(level)
    batches = [batch for step, levels in levels_by_step.items() for batch in batches_of(levels, step)]
    return Work([octave], [batch._replace(skips=not fixed_step) for batch in batches])
