"""Our scan plan: shrink the image step by step, and pad each level so that objects at the edge are found."""

import functools

from vj.detection.levels import Level, Work, batches_of, octaves_of, row_count
from vj.detection.plans.plan import ScanPlan, Sizes
from vj.detection.suppression import Grouped, group_by_score
from vj.kernels.grouping import Boxes, Scores
from vj.model.scan_settings import ScanSettings

EDGE = 1 / 8
"""The share of a window that may lie outside the image."""


class PyramidPlan(ScanPlan):
    """The best window gathers its neighbours, and their margins add up to the score."""

    def __init__(self, settings: ScanSettings) -> None:
        super().__init__(settings)
        self.step = max(float(settings.step or 1), 1.0)

    def work(self, shape: tuple[int, ...], window: tuple[int, int], sizes: Sizes) -> Work:
        return pyramid_work(shape, window, self.scale_factor, self.step, sizes)

    def group(self, boxes: Boxes, margins: Scores) -> Grouped:
        return group_by_score(boxes, margins)


@functools.lru_cache(maxsize=512)
def pyramid_work(
    shape: tuple[int, ...], window: tuple[int, int], scale_factor: float, step: float, sizes: Sizes
) -> Work:
    """Each level comes from the nearest halving above it, so that its sharpness does not hang on the scale factor."""
    window_width, window_height = window
    pad_x = round(window_width * EDGE)
    pad_y = round(window_height * EDGE)
    octaves = octaves_of(shape, 32)
    levels = []
    depth = 0
    scale = sizes.min_width / window_width
    while scale * window_width <= sizes.max_width * (1 + 1e-9):
        width = round(shape[1] / scale) + 2 * pad_x
        height = round(shape[0] / scale) + 2 * pad_y
        if width < window_width or height < window_height:
            break
        depth = min(max(int(scale).bit_length(), 1), len(octaves)) - 1
        ratio = scale / 2**depth
        level = Level(
            octave=octaves[depth],
            ratio_x=ratio,
            ratio_y=ratio,
            left=-pad_x,
            top=-pad_y,
            width=width,
            rows=row_count(height, window_height, step),
            scale=scale,
        )
        levels.append(level)
        scale *= scale_factor
    return Work(octaves[: depth + 1], batches_of(levels, step))
