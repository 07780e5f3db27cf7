"""Viola and Jones's scan plan: the image keeps its size, and the detector is enlarged."""

import functools

from vj.detection.levels import Level, Work, batches_of, octaves_of, row_count
from vj.detection.plans.plan import ScanPlan, Sizes
from vj.detection.scaling import rounded, scaled_window
from vj.detection.suppression import Grouped, group_by_overlap, without_overshadowed
from vj.errors import SettingError
from vj.kernels.grouping import Boxes, Scores
from vj.model.cascade import Cascade, Lbp
from vj.model.scan_settings import ScanSettings

_MAX_AREA = 2**31 // 255
"""Of a window whose sum fits in 32 bits."""


class ScaledPlan(ScanPlan):
    """Overlapping windows form one set. Its best margin ranks it, and many windows raise it a little."""

    can_enlarge = False

    def __init__(self, settings: ScanSettings) -> None:
        super().__init__(settings)
        self.delta = settings.step or 1
        self.merge_overlap = settings.merge_overlap or 0
        self.shadow_overlap = settings.shadow_overlap

    def check(self, cascade: Cascade) -> None:
        if any(isinstance(feature, Lbp) or feature.tilted for feature in cascade.features):
            raise SettingError("only upright Haar features can be scaled; this model needs another scan plan")

    def work(self, shape: tuple[int, ...], window: tuple[int, int], sizes: Sizes) -> Work:
        return _work(shape, window, self.scale_factor, self.delta, sizes)

    def group(self, boxes: Boxes, margins: Scores) -> Grouped:
        groups = group_by_overlap(boxes, margins, self.merge_overlap)
        groups = groups._replace(scores=groups.scores * groups.counts**0.25)
        return groups if self.shadow_overlap is None else without_overshadowed(groups, self.shadow_overlap)


@functools.lru_cache(maxsize=16)
def _work(shape: tuple[int, ...], window: tuple[int, int], scale_factor: float, delta: float, sizes: Sizes) -> Work:
    """At scale s the window moves by round(s x delta) pixels."""
    [octave] = octaves_of(shape, 1)
    batches = []
    scale = sizes.min_width / window[0]
    while scale * window[0] <= sizes.max_width * (1 + 1e-9):
        width, height = scaled_window(window, scale)
        if width > shape[1] or height > shape[0] or width * height > _MAX_AREA:
            break
        step = float(max(rounded(scale * delta), 1))
        rows = row_count(shape[0], height, step)
        level = Level(octave, ratio_x=1.0, ratio_y=1.0, left=0, top=0, width=shape[1], rows=rows, scale=1.0)
        batches += [batch._replace(feature_scale=scale) for batch in batches_of([level], step)]
        scale *= scale_factor
    return Work([octave], batches)
