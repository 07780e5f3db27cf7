"""Proposals: the few windows of a picture that its cascades like best, for the verifier to judge."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vj.detection.grouping import suppressors_of
from vj.detection.pyramid import pyramid_plan
from vj.detection.scanner import Scanner
from vj.detection.windows import Passed, passing_windows
from vj.formats.images import Pixels
from vj.parallel import Workers

SCALE_FACTOR = 1.4
STEP = 2.0
SAME_PROPOSAL = 0.5
"""Intersection over union above which only the better of two windows is proposed."""
BOX_SHARE = 0.8
"""A proposal's share of its window's width and height. The rest lets the cascade see the object's outline."""
WINDOWS_PER_PROPOSAL = 8
"""Only so many of the best windows for each proposal take part in suppression, which bounds its time."""

_ONE_THREAD = Workers(1)


def scan(scanner: Scanner, planes: Pixels, smallest: tuple[float, float]) -> Passed:
    """The windows that pass one cascade.

    The least size of an object, as the root of its area, is the lesser of `smallest`: pixels, and a share of the
    picture's longer side. A picture is enlarged only as far as the first asks.
    """
    pixels, share = smallest
    shape = planes.shape[:2]
    width, height = scanner.window
    native_size = BOX_SHARE * math.sqrt(width * height)
    least_size = min(pixels, max(share * max(shape), native_size))
    plan = pyramid_plan(shape, scanner.window, SCALE_FACTOR, STEP, width * least_size / native_size, math.inf)
    return passing_windows(scanner, planes, plan, _ONE_THREAD)


def propose(
    scanners: Sequence[Scanner], planes: Pixels, smallest: tuple[float, float], count: int
) -> NDArray[np.float64]:
    """Up to `count` boxes, best first. A window's score is its margin over its cascade's last threshold."""
    passed = [scan(scanner, planes, smallest) for scanner in scanners]
    windows = np.concatenate([found.boxes for found in passed])
    margins = np.concatenate(
        [found.sums - scanner.stages[-1].threshold for found, scanner in zip(passed, scanners, strict=True)]
    )
    windows = windows[np.argsort(-margins, kind="stable")[: WINDOWS_PER_PROPOSAL * count]]
    is_maximum = suppressors_of(windows, SAME_PROPOSAL) == np.arange(len(windows))
    windows = windows[is_maximum][:count]
    sizes = windows[:, 2:]
    return np.hstack([windows[:, :2] + sizes * (1 - BOX_SHARE) / 2, sizes * BOX_SHARE])
