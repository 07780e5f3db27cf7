"""Tighter rejection thresholds for the quicker presets, by Zhang and Viola's multiple-instance pruning.

Training cannot know which objects will end with sums too low to be reported, and so keeps their windows alive.
Afterwards it is known, and only the windows that end high need to get through.
"""

import math

import numpy as np

from vj.formats.dataset_folder import Dataset
from vj.model.cascade import TABLE_UNIT, Cascade, Stage
from vj.model.config import Config, Prune
from vj.parallel import Workers
from vj.training.boosting.rules import Array
from vj.training.samples import Samples
from vj.training.samples.jitter import GRID_WINDOWS, Jitterer
from vj.training.samples.sizing import sample_space

_SIGHTINGS, _PER_BATCH = 8000, 500
_FEWEST_OBJECTS = 200
_LOST_EARLY = 0.5
"""For each object given up for its low final sum, this many more are given up in the first stages."""


def running_sums(cascade: Cascade, dataset: Dataset, config: Config, workers: Workers) -> Array | None:
    """(stages, sightings, windows of each) on held-out objects. None if these are too few, or stages do not carry."""
    objects = dataset.positive_numbers(held_out=True)
    if len(objects) < _FEWEST_OBJECTS or not all(stage.carries for stage in cascade.stages[1:]):
        return None
    jitterer, rng, parts = Jitterer(dataset, config.jitter, workers), np.random.default_rng(0), []
    samples = Samples(sample_space(dataset, config, workers), _PER_BATCH * GRID_WINDOWS)
    alone = [Cascade(cascade.window, (Stage(stage.learners, -1e30),), 0.0) for stage in cascade.stages]
    for _ in range(_SIGHTINGS // _PER_BATCH):
        samples.fill(jitterer.sightings(objects, _PER_BATCH, rng))
        parts.append([samples.scores(own, keep_flat=True) for own in alone])
    return np.hstack(parts).cumsum(axis=0).reshape(len(alone), -1, GRID_WINDOWS)


def pruned_thresholds(cascade: Cascade, sums: Array, prune: Prune) -> tuple[float, ...]:
    """For the stages that the preset runs. The sightings that it gives up are those with the lowest final sums."""
    ends = np.cumsum([len(stage.learners) for stage in cascade.stages])
    sums = sums[: max(np.count_nonzero(ends <= (prune.learners or math.inf)), 1)]
    alive = sums[-1] >= np.quantile(sums[-1].max(axis=1), prune.give_up)
    kept, learners, thresholds = int(alive.any(axis=1).sum()), 0, []
    for stage, own in zip(cascade.stages, sums, strict=False):
        learners += len(stage.learners)
        best = np.sort(np.where(alive, own, -np.inf).max(axis=1)[alive.any(axis=1)])
        spent = 0.8 * learners / (learners + 24) + 0.2 * learners / (learners + 300)
        lost = max(int(_LOST_EARLY * prune.give_up * spent * kept) - (kept - len(best)), 0)
        thresholds.append(max((math.floor(best[lost] / TABLE_UNIT) - 0.5) * TABLE_UNIT, stage.threshold))
        alive &= own >= thresholds[-1]
    return tuple(thresholds)
