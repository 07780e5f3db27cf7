"""Rejection thresholds for a soft cascade, set by how many objects they may lose (Bourdev and Brandt, 2005)."""

import math
from typing import NamedTuple

import numpy as np

from vj.model.cascade import TABLE_UNIT
from vj.training.by_class import Array

_EARLY_LEARNERS = 24


class RejectionBudget(NamedTuple):
    """The share of objects that a cascade may have lost after its first t learners:

        miss_rate x (early_share x t / (t + 24) + late_share x t / (t + late_learners))

    The two shares add up to 1. Most is spent early, where every window is still alive and a rejection saves most.
    """

    miss_rate: float
    early_share: float
    late_share: float
    late_learners: int

    def lowest_kept_sum(self, alive_sums: Array, objects: int, learners: int) -> float:
        """The lowest sum that has to pass. `alive_sums` is (survivors,), of the `objects` that there were at first."""
        early = self.early_share * learners / (learners + _EARLY_LEARNERS)
        late = self.late_share * learners / (learners + self.late_learners)
        allowed = int(self.miss_rate * (early + late) * objects)
        already_lost = objects - len(alive_sums)
        to_lose = min(max(allowed - already_lost, 0), len(alive_sums) - 1)
        return float(np.sort(alive_sums)[to_lose])


def threshold_below(lowest_kept: float) -> float:
    """A threshold midway between two sums that tables can give, so that no rounding moves a window across it."""
    return (math.floor(lowest_kept / TABLE_UNIT) - 0.5) * TABLE_UNIT
