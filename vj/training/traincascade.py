"""The training side of opencv_traincascade: a folder with a cascade.xml that is usable after every stage."""

import itertools
from pathlib import Path

import numpy as np

from vj.dataset.patches import some_windows
from vj.errors import VjError, about
from vj.export import save_model
from vj.formats.dataset_folder import Dataset
from vj.formats.opencv_stages import read_unfinished_run
from vj.formats.outputs.atomic import atomic_write, sole_writer
from vj.formats.outputs.kinds import CHECKPOINT, MODEL
from vj.formats.outputs.policy import Outputs
from vj.model.config import Config
from vj.model.model import Model
from vj.model.validation import validate
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.checkpoint import Checkpoint
from vj.training.loop import train_rounds
from vj.training.samples.sets import SampleSpace
from vj.training.schedules.staged import StagedSchedule
from vj.training.state import State
from vj.training.stopping import Reason, Stop


def train_in_folder(
    dataset: Dataset,
    config: Config,
    fixed_flags: dict[str, object],
    folder: Path,
    outputs: Outputs,
    *,
    old_layout: bool,
    jobs: int | None,
    progress: Progress,
) -> None:
    """As with the old tool, a second run goes on from the stages that are there, and may ask for more or fewer.

    `fixed_flags` are those that must be the same in every run.
    """
    output = folder / "cascade.xml"
    wanted = config.stages.count
    checkpoint = Checkpoint(folder / "checkpoint.npz", {**fixed_flags, "data": dataset.summary()}, dataset)
    outputs.claim_file(checkpoint.path, CHECKPOINT)
    outputs.claim_files(folder, [output.name], are_ours=True, noun=MODEL.noun)  # Another trainer's is kept as a copy.

    def write_cascade(state: State) -> None:
        cascade = State(state.stages[:wanted]).cascade(dataset.window, config)
        save_model(Model(cascade), output, old_layout)

    def after_round(state: State) -> None:
        checkpoint.save(state)
        write_cascade(state)

    with sole_writer(output), Workers(jobs) as workers:
        is_resumed = checkpoint.path.exists() and CHECKPOINT.made(checkpoint.path)
        if is_resumed:
            if not isinstance(loaded := checkpoint.load(), State):
                raise VjError(f"{checkpoint.path}: is a checkpoint of vj-train; delete it, or name another -data")
            state = loaded
            progress.say(f"Going on from the {len(state.stages)} stages in {checkpoint.path}.")
        elif (state := _stages_of_opencv(folder, dataset, config, workers)).stages:
            progress.say(f"Going on from the {len(state.stages)} stages that opencv_traincascade left in {folder}.")
        if output.is_file() and not (is_resumed and MODEL.made(output)):
            progress.say(f"{output} is from another training; a copy is kept as {_keep_copy(output)}.")

        if len(state.stages) >= wanted:
            stop = Stop(Reason.STAGE_LIMIT, wanted)
            after_round(state)
        else:
            state.stop = None  # What stopped the last run may not stop this one.
            stop = train_rounds(StagedSchedule(dataset, config, workers, progress=progress), state, after_round)
    progress.say(f"Stopped: {stop.sentence()}. Wrote {output}.")


def _stages_of_opencv(folder: Path, dataset: Dataset, config: Config, workers: Workers) -> State:
    """Of the ways to read them, the right one is that which the most positives pass."""
    if (run := read_unfinished_run(folder)) is None:
        return State()
    if run.window != dataset.window or (run.feature_type == "LBP") != (config.boosting.features == "lbp"):
        flags = "-w {} -h {} -featureType {}".format(*run.window, run.feature_type)
        raise VjError(f"{folder / 'params.xml'}: these stages were trained with {flags}; give those, or another -data")
    samples = SampleSpace(dataset.window, workers, tilted=True).samples(some_windows(dataset))

    def positives_passing(state: State) -> int:
        cascade = state.cascade(dataset.window, config)
        with about(folder):
            validate(cascade)
        return int(np.isfinite(samples.scores(cascade)).sum())

    return max((State(stages) for stages in run.readings), key=positives_passing)


def _keep_copy(output: Path) -> Path:
    names = (output.with_name(f"cascade.{number}.xml") for number in itertools.count(1))
    copy = next(path for path in names if not path.exists())
    with atomic_write(copy, "wb") as file:
        file.write(output.read_bytes())
    return copy
