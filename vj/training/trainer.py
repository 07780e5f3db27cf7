"""Train a model from a prepared data set."""

import math
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

import vj
from vj.dataset.patches import mean_window
from vj.errors import SettingError, VjError
from vj.formats.config_yaml import load_config
from vj.formats.dataset_folder import Dataset, open_dataset
from vj.formats.files import PathLike
from vj.model.config import Config, Prune, parse_window
from vj.model.model import Model
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.advice import advice
from vj.training.calibration import Calibration
from vj.training.checkpoint import Checkpoint
from vj.training.pilot import scouted
from vj.training.pruning import pruned_thresholds, running_sums
from vj.training.samples.sizing import memory_estimate
from vj.training.schedules.infinite import InfiniteSchedule
from vj.training.schedules.soft import SoftSchedule
from vj.training.schedules.staged import StagedSchedule
from vj.training.state import State

SCHEDULES = {"soft": SoftSchedule, "staged": StagedSchedule, "infinite": InfiniteSchedule}
_SHARE_FOR_BOOSTING = 0.8


def train(
    dataset: Dataset | PathLike,
    *,
    config: Config | PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    minutes: float | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """The same data, config and seed give the same model for any number of jobs.

    Every round is saved to the file `checkpoint`, and a training that finds that file goes on from it if it is
    of the same job. With `resume`, a checkpoint of another job is an error. A training that runs out of `minutes`
    records the limit on learners that gives the same model again.
    """
    deadline = time.monotonic() + 60 * _SHARE_FOR_BOOSTING * (math.inf if minutes is None else minutes)
    config = load_config(config)
    dataset = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    if config.dataset.window and parse_window(config.dataset.window) != dataset.window:
        raise SettingError(
            f"the config wants a {config.dataset.window} window, but the data set was prepared for "
            f"{dataset.summary()['window']}; give vj-prep the same --config"
        )
    job = {"seed": seed, "config": config, "data": dataset.summary()}
    saved = Checkpoint(Path(checkpoint), job, dataset) if checkpoint else None
    state = _resumed(saved, resume, progress)
    with Workers(jobs) as workers:
        dataset, decided = scouted(dataset, config, seed, workers, progress)
        _boost(state, dataset, decided, seed, workers, progress, saved, deadline)
        progress.say(f"Stopped at {state.learners} learners: {state.stopped}.")
        cascade = state.cascade(dataset.window, config)
        model = Model(cascade, box=config.dataset.box or dataset.index.box)
        if (sums := running_sums(cascade, dataset, decided, workers)) is not None:
            prunes: dict[Any, Prune] = msgspec.structs.asdict(config.pruning)
            pruned = {name: pruned_thresholds(cascade, sums, own) for name, own in prunes.items() if own != Prune()}
            model = replace(model, pruned=pruned)
        presets, figures = Calibration(model, dataset, workers).presets(config, progress)
    progress.say("\n".join(advice(dataset, state.stopped, figures["balanced"])))
    if state.stopped.startswith(_OUT_OF_TIME):
        job["config"] = replace(config, cascade=replace(config.cascade, max_learners=state.learners))
    record = {
        "vj": vj.__version__,
        **job,
        "stopped": state.stopped,
        "rounds": state.rounds,
        "held_out": figures,
        "mean_positive": mean_window(dataset).tobytes().hex(),
    }
    return replace(model, presets=presets, training=msgspec.json.decode(msgspec.json.encode(record)))


_OUT_OF_TIME = "the time is up"


def _resumed(saved: Checkpoint | None, must: bool, progress: Progress) -> State:
    if not saved or not saved.path.exists():
        return State()
    try:
        state = saved.load()
    except VjError:
        if must:
            raise
        progress.say(f"Starting afresh: {saved.path} is not a checkpoint of this job.")
        return State()
    progress.say(f"Resuming from {state.learners} learners.")
    return state


def _boost(
    state: State, dataset: Dataset, config: Config, seed: int, workers: Workers, progress: Progress,
    saved: Checkpoint | None, deadline: float,
) -> None:  # fmt: skip
    schedule = SCHEDULES[config.cascade.schedule](dataset, config, seed, workers, progress)
    counts = schedule.counts
    memory = memory_estimate(dataset, config, counts)
    progress.say(f"Training on {counts[0]:,} positive and {counts[1]:,} negative windows, in about {memory:.1f} GB.")
    schedule.deadline = deadline
    while not state.stopped:
        schedule.advance(state)
        if schedule.is_late and not state.stopped:
            state.stopped = f"{_OUT_OF_TIME}; max_learners: {state.learners} under cascade gives this model again"
        elif saved:
            saved.save(state)
