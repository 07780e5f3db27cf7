"""Tighter rejection thresholds for the quicker presets, by Zhang and Viola's (2007) multiple-instance pruning.

Training cannot know which objects will end with sums too low to be reported, and so keeps their windows alive.
Afterwards it is known, and only the windows that end high need to get through: one for each object is enough.
"""

import math

import numpy as np
from msgspec.structs import asdict

from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade
from vj.model.config import Config, Prune
from vj.model.model import Preset
from vj.parallel import Workers
from vj.training.by_class import Array
from vj.training.samples import Samples
from vj.training.samples.jitter import GRID_WINDOWS, Jitterer
from vj.training.samples.sizing import sample_space
from vj.training.schedules.rejection import RejectionBudget, threshold_below

_VIEWS = 8000
_VIEWS_PER_BATCH = 500
_FEWEST_OBJECTS = 200
_LOST_EARLY = 0.5
"""For each object given up for its low final sum, this many more are given up in the first stages."""


def prune_presets(
    cascade: Cascade, dataset: Dataset, config: Config, workers: Workers
) -> dict[Preset, tuple[float, ...]]:
    """The thresholds of each preset that the config prunes. It takes a soft cascade, and enough held-out objects."""
    is_soft = all(stage.carries for stage in cascade.stages[1:])
    if not is_soft or len(dataset.positive_numbers(held_out=True)) < _FEWEST_OBJECTS:
        return {}
    sums = running_sums(cascade, dataset, config, workers)
    prunes: dict[Preset, Prune] = asdict(config.pruning)  # type: ignore[assignment]
    return {preset: pruned_thresholds(cascade, sums, prune) for preset, prune in prunes.items() if prune != Prune()}


def running_sums(cascade: Cascade, dataset: Dataset, config: Config, workers: Workers) -> Array:
    """(stages, views, GRID_WINDOWS): the sum after each stage on held-out objects, with no window rejected."""
    objects = dataset.positive_numbers(held_out=True)
    jitterer = Jitterer(dataset, config.jitter, workers)
    samples = Samples(sample_space(dataset, config, workers), _VIEWS_PER_BATCH * GRID_WINDOWS)
    rng = np.random.default_rng(0)
    batches = []
    for _ in range(_VIEWS // _VIEWS_PER_BATCH):
        samples.fill(jitterer.validation_windows(objects, _VIEWS_PER_BATCH, rng))
        batches.append([samples.sums(stage.learners) for stage in cascade.stages])
    return np.hstack(batches).cumsum(axis=0).reshape(len(cascade.stages), -1, GRID_WINDOWS)


def pruned_thresholds(cascade: Cascade, sums: Array, prune: Prune) -> tuple[float, ...]:
    """A threshold for each stage that the preset runs, never below the trained one. `sums` are `running_sums`."""
    stage_ends = np.cumsum([len(stage.learners) for stage in cascade.stages])
    stage_count = max(int(np.count_nonzero(stage_ends <= (prune.learners or math.inf))), 1)

    # The views that it gives up are those whose best windows end lowest.
    final_sums = sums[stage_count - 1]
    is_alive = final_sums >= np.quantile(final_sums.max(axis=1), prune.give_up)
    views_kept = int(is_alive.any(axis=1).sum())

    budget = RejectionBudget(_LOST_EARLY * prune.give_up, early_share=0.8, late_share=0.2, late_learners=300)
    thresholds = []
    for number, stage in enumerate(cascade.stages[:stage_count]):
        best_sums = np.where(is_alive, sums[number], -np.inf).max(axis=1)
        lowest_kept = budget.lowest_kept_sum(best_sums[is_alive.any(axis=1)], views_kept, int(stage_ends[number]))
        threshold = max(threshold_below(lowest_kept), stage.threshold)
        thresholds.append(threshold)
        is_alive &= sums[number] >= threshold
    return tuple(thresholds)
