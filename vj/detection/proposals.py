"""Proposals: the windows of a picture that pass its cascades and are the best in their place."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vj.detection.candidates import ONE_THREAD, Candidates, find_candidates
from vj.detection.levels import Work
from vj.detection.plans import Sizes
from vj.detection.plans.pyramid import PyramidPlan
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.kernels.grouping import Boxes, Scores
from vj.kernels.merging import Room, local_maxima
from vj.model.boxes import resized
from vj.model.model import BoxShare
from vj.model.scan_settings import ScanSettings
from vj.parallel import Workers

BEYOND_MAX_SIZE = 1.5
"""A proposal that is this much too wide may still be corrected to a width that is wanted."""


class Proposals(NamedTuple):
    """Best first, with the work that finding them took."""

    boxes: Boxes
    margins: Scores
    """By which they cleared their cascades' last thresholds."""
    windows: int
    learners_evaluated: int


class Proposer:
    """Some cascades with their scan settings. `box` is a proposal's share of its window."""

    def __init__(self, scanners: Sequence[Scanner], settings: ScanSettings, box: BoxShare, same: float) -> None:
        self._scanners = scanners
        self._settings = settings
        self._plan = PyramidPlan(settings)
        self._box = box
        self._same = float(same)

    def window_sizes(self, window: tuple[int, int], longer_side: int) -> Sizes:
        """The widths at which a cascade is run.

        Without a min_size, they start at the pixels of `smallest`, which are the root of an object's area. In a small
        picture they start whole steps of the scale factor lower, towards its share of the picture's longer side. So
        padding a picture moves none of the levels that it keeps.
        """
        settings = self._settings
        width, height = window
        share, _ = self._box
        most = BEYOND_MAX_SIZE * (settings.max_size or math.inf) / share
        if settings.min_size:
            return Sizes(settings.min_size / share, most)
        native = share * math.sqrt(width * height)
        size, share_of_side = settings.smallest or (native, 0)
        factor = self._plan.scale_factor
        while size > native and size > share_of_side * longer_side * math.sqrt(factor):
            size /= factor
        return Sizes(min(width * size / native, max(most / 3, width)), most)

    def work(self, shape: tuple[int, ...], window: tuple[int, int]) -> Work:
        """The levels that one cascade scans."""
        return self._plan.work(shape, window, self.window_sizes(window, max(shape)))

    def candidates(self, pyramid: Pyramid, workers: Workers = ONE_THREAD) -> list[Candidates]:
        """The windows that pass each cascade."""
        return [
            find_candidates(scanner, pyramid, self.work(pyramid.shape, scanner.window), workers)
            for scanner in self._scanners
        ]

    def propose(self, pyramid: Pyramid, workers: Workers = ONE_THREAD) -> Proposals:
        """However many there are."""
        passed = self.candidates(pyramid, workers)
        windows = np.concatenate([found.boxes for found in passed])
        margins = np.concatenate(
            [found.sums - scanner.stages[-1].threshold for found, scanner in zip(passed, self._scanners, strict=True)]
        )
        room = Room.of(len(windows))
        count = local_maxima(windows, margins, float(self._settings.least_margin or 0), self._same, room, windows)
        return Proposals(
            boxes=resized(windows[:count], self._box),
            margins=margins[room.order[:count]],
            windows=sum(found.windows for found in passed),
            learners_evaluated=sum(found.learners_evaluated for found in passed),
        )
