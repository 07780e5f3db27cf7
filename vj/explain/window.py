"""One window under the magnifying glass. Every number comes from the scanner, run on just these pixels."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.detection.levels import Level, batches_of, octaves_of, stack_octaves
from vj.detection.scanner import Scanner
from vj.formats.images import Pixels
from vj.model.cascade import TABLE_UNIT, Cascade, Feature, Haar, Learner, Node, Stage, Table, Tree

OPEN = -1e6
"""A threshold that rejects nothing."""
_BINS = 1024
_WIDEST_VALUE = 2.0**28
_NARROWINGS = 7


class Window(NamedTuple):
    """The pixels that one cascade saw at one place."""

    cascade: Cascade
    pixels: Pixels
    box: NDArray[np.float64]
    """In the picture."""
    feature_scale: float

    def sums(self) -> NDArray[np.float64]:
        """After each stage, as if none rejected it."""
        return self._sums_of([replace(stage, threshold=OPEN) for stage in self.cascade.stages])

    def lost_at(self) -> int | None:
        """The index of the first stage whose threshold it misses."""
        misses = np.flatnonzero(self.sums() < [stage.threshold for stage in self.cascade.stages])
        return int(misses[0]) if len(misses) else None

    def vote(self, learner: Learner) -> float:
        """What one learner adds to the sum."""
        return float(self._sums_of([Stage((learner,), OPEN)])[0])

    def value(self, feature: Feature) -> float:
        """The scanner gives only votes, so the value is asked of learners whose vote is a part of it."""
        if not isinstance(feature, Haar):
            return sum(self.vote(_reading_bit(feature, bit)) for bit in range(8))
        low = -_WIDEST_VALUE
        span = 2 * _WIDEST_VALUE
        bin_numbers = tuple(number * TABLE_UNIT for number in range(_BINS))
        for _ in range(_NARROWINGS):
            # Each table spans the bin that the last one gave and its neighbours, since float32 may round across.
            number = self.vote(Table(feature, low, _BINS / span, bin_numbers)) / TABLE_UNIT
            low += (number - 1) * span / _BINS
            span *= 4 / _BINS
            if span < 1e-4 * abs(low):
                break
        return low + 0.375 * span

    def _sums_of(self, stages: list[Stage]) -> NDArray[np.float64]:
        scanner = Scanner(replace(self.cascade, stages=tuple(stages)))
        octaves = octaves_of(self.pixels.shape, 1)
        level = Level(octaves[0], 1.0, 1.0, left=0, top=0, width=self.pixels.shape[1], rows=1, scale=1.0)
        [batch] = batches_of([level], step=1.0)
        batch = batch._replace(feature_scale=self.feature_scale)
        hits = scanner.scan(stack_octaves(self.pixels, octaves), batch, drop_stages=len(stages) - 1).hits
        return hits["total"][np.argsort(-hits["stages_left"])]


def _reading_bit(feature: Feature, bit: int) -> Tree:
    """A stump that votes 2^bit if that bit of an LBP code is set."""
    is_set = (np.arange(256) >> bit & 1).astype(np.uint8)
    subset = np.packbits(is_set, bitorder="little").view("<i4").tolist()
    return Tree((Node(feature, subset=tuple(subset)),), (float(1 << bit), 0.0))
