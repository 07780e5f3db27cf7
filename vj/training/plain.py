"""Train a plain cascade: choose its channels, boost it, and set its presets."""

import math
import time
from typing import Any

from msgspec.structs import replace

from vj.dataset.patches import mean_window
from vj.formats.dataset_folder import Dataset
from vj.model.config import Config
from vj.model.model import Model
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.advice import advice
from vj.training.calibration import calibrate
from vj.training.checkpoint import Checkpoint
from vj.training.checks import check_config
from vj.training.held_out import HeldOut
from vj.training.loop import train_rounds
from vj.training.pilot import Pilots, Setup
from vj.training.pruning import prune_presets
from vj.training.samples.sizing import memory_estimate
from vj.training.schedules import SCHEDULES
from vj.training.schedules.schedule import Schedule
from vj.training.state import State
from vj.training.stopping import Reason, Stop

_SHARE_FOR_BOOSTING = 0.8
"""Of the time allowed. The rest is for pruning and calibration."""


def train_plain(
    dataset: Dataset,
    config: Config,
    *,
    seed: int,
    deadline: float,
    saved: Checkpoint | None,
    state: State,
    workers: Workers,
    progress: Progress,
) -> tuple[Model, dict[str, Any]]:
    """Go on from `state`. Returns the model, and what its file records of the training."""
    check_config(dataset, config)
    now = time.monotonic()
    deadline = now + _SHARE_FOR_BOOSTING * (deadline - now)
    # Resumed stages were trained on what the pilots chose, so those must then finish, however late.
    pilots = Pilots(workers, seed, progress, deadline=math.inf if state.stages else deadline)
    setup = pilots.choose_setup(dataset, config)
    dataset = setup.dataset

    schedule_type = SCHEDULES[config.cascade.schedule]
    schedule = schedule_type(dataset, setup.config, workers, seed=seed, progress=progress, deadline=deadline)
    stop = _boost(schedule, state, None if setup.is_cut_short else saved)
    cascade = schedule.cascade(state)
    del schedule  # Its samples are most of the memory.
    stopped = stop.sentence(HeldOut.of(dataset).object_side)
    progress.say(f"Stopped at {state.learners} learners: {stopped}.")

    pruned = prune_presets(cascade, dataset, setup.config, workers)
    model = Model(cascade, box=config.dataset.box or dataset.index.box, pruned=pruned, classes=dataset.index.classes)
    calibrated = calibrate(model, dataset, config, workers, progress)
    progress.say("\n".join(advice(dataset, stop.reason, calibrated.figures["balanced"])))
    record = {
        "config": _config_to_replay(config, setup, stop),
        "stopped": stopped,
        "rounds": state.rounds,
        "held_out": calibrated.figures,
        "mean_positive": mean_window(dataset).tobytes().hex(),
    }
    return replace(model, presets=calibrated.settings), record


def _boost(schedule: Schedule, state: State, saved: Checkpoint | None) -> Stop:
    counts = schedule.sample_counts(schedule.dataset, schedule.config)
    memory = memory_estimate(schedule.dataset, schedule.config, counts)
    schedule.progress.say(
        f"Training on {counts.positives:,} positive and {counts.negatives:,} negative windows, "
        f"in about {memory:.1f} GB."
    )

    def save(state: State) -> None:
        # A round that the clock cut short is not one that an unhurried run would go on from.
        is_out_of_time = state.stop is not None and state.stop.reason is Reason.TIME_LIMIT
        if saved and not is_out_of_time:
            saved.save(state)

    return train_rounds(schedule, state, after_round=save)


def _config_to_replay(config: Config, setup: Setup, stop: Stop) -> Config:
    """The config that gives the same model with no limit on time."""
    if setup.is_cut_short:
        config = setup.config
    if stop.reason is Reason.TIME_LIMIT:
        config = replace(config, cascade=replace(config.cascade, max_learners=int(stop.figure)))
    return config
