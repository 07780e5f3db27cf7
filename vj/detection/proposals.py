"""Proposals: the few windows of a picture that its cascades like best, for the verifier to judge."""

import math
from collections.abc import Sequence

import numpy as np

from vj.detection.candidates import Candidates, find_candidates
from vj.detection.levels import Work
from vj.detection.plans import Sizes
from vj.detection.plans.pyramid import PyramidPlan
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.detection.suppression import suppressors_of
from vj.model.boxes import resized
from vj.model.detections import Detections
from vj.model.scan_settings import ScanSettings
from vj.parallel import Workers

SCAN = ScanSettings(scale_factor=1.4, step=2, proposals=128)
"""Coarser than a plain cascade's, since the verifier corrects the boxes."""
SAME_PROPOSAL = 0.5
"""Intersection over union above which only the better of two windows is proposed."""
BOX_SHARE = 0.8
"""A proposal's share of its window's width and height. The rest lets the cascade see the object's outline."""
WINDOWS_PER_PROPOSAL = 8
"""Only so many of the best windows for each proposal take part in suppression, which bounds its time."""
MOST_GROWTH = 16
BEYOND_MAX_SIZE = 1.5
"""A proposal that is this much too wide may still be corrected to a width that is wanted."""

_ONE_THREAD = Workers(1)


def window_sizes(window: tuple[int, int], settings: ScanSettings, longer_side: int) -> Sizes:
    """The widths at which a cascade is run.

    Without a min_size, the least size of an object, as the root of its area, is the lesser of `smallest`: pixels,
    and a share of the picture's longer side. A picture is enlarged only as far as the first asks.
    """
    width, height = window
    most = BEYOND_MAX_SIZE * (settings.max_size or math.inf) / BOX_SHARE
    if settings.min_size:
        return Sizes(settings.min_size / BOX_SHARE, most)
    native_size = BOX_SHARE * math.sqrt(width * height)
    pixels, share = settings.smallest or (native_size, 0)
    least_size = min(pixels, max(share * longer_side, native_size))
    return Sizes(min(width * least_size / native_size, max(most / 3, width)), most)


def work_for(shape: tuple[int, ...], window: tuple[int, int], settings: ScanSettings) -> Work:
    """The levels that one cascade scans."""
    return PyramidPlan(settings).work(shape, window, window_sizes(window, settings, max(shape)))


def scan(scanner: Scanner, pyramid: Pyramid, settings: ScanSettings, workers: Workers = _ONE_THREAD) -> Candidates:
    """The windows that pass one cascade."""
    return find_candidates(scanner, pyramid, work_for(pyramid.shape, scanner.window, settings), workers)


def growth(shape: tuple[int, ...], settings: ScanSettings) -> float:
    """A picture that is larger than usual has more clutter and room for more objects, and gets more proposals."""
    return min(max(shape[0] * shape[1] / (settings.usual_area or math.inf), 1), MOST_GROWTH)


def propose(
    scanners: Sequence[Scanner], pyramid: Pyramid, settings: ScanSettings, workers: Workers = _ONE_THREAD
) -> Detections:
    """The best boxes, best first. A score is a window's margin over its cascade's last threshold."""
    count = int((settings.proposals or SCAN.proposals or 0) * growth(pyramid.shape, settings))
    passed = [scan(scanner, pyramid, settings, workers) for scanner in scanners]
    windows = np.concatenate([found.boxes for found in passed])
    margins = np.concatenate(
        [found.sums - scanner.stages[-1].threshold for found, scanner in zip(passed, scanners, strict=True)]
    )
    best = np.argsort(-margins, kind="stable")[: WINDOWS_PER_PROPOSAL * count]
    is_maximum = suppressors_of(windows[best], SAME_PROPOSAL) == np.arange(len(best))
    best = best[is_maximum][:count]
    return Detections.of(
        resized(windows[best], (BOX_SHARE, BOX_SHARE)),
        margins[best],
        windows=sum(found.windows for found in passed),
        learners_evaluated=sum(found.learners_evaluated for found in passed),
    )
