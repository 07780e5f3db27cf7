"""The training side of opencv_traincascade: a folder with a cascade.xml that is usable after every stage."""

import itertools
from pathlib import Path

from vj.formats.dataset_folder import Dataset
from vj.formats.files import check_writable, naming
from vj.formats.model_files import save_model
from vj.model.config import Config
from vj.model.model import Model
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.checkpoint import Checkpoint
from vj.training.loop import train_rounds
from vj.training.schedules.staged import StagedSchedule
from vj.training.state import State
from vj.training.stopping import Reason, Stop


def train_in_folder(
    dataset: Dataset,
    config: Config,
    fixed_flags: dict[str, object],
    folder: Path,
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
    check_writable(output)
    checkpoint = Checkpoint(folder / "checkpoint.npz", {**fixed_flags, "data": dataset.summary()}, dataset)
    state = checkpoint.load() if checkpoint.path.exists() else State()
    if state.stages:
        progress.say(f"Going on from the {len(state.stages)} stages in {checkpoint.path}.")
    elif output.exists():
        progress.say(f"{output} is from another trainer; a copy is kept as {_keep_copy(output)}.")

    def write_cascade(state: State) -> None:
        cascade = State(state.stages[:wanted]).cascade(dataset.window, config)
        save_model(Model(cascade), output, old_layout)

    def after_round(state: State) -> None:
        checkpoint.save(state)
        write_cascade(state)

    if len(state.stages) >= wanted:
        stop = Stop(Reason.STAGE_LIMIT, wanted)
        write_cascade(state)
    else:
        state.stop = None  # What stopped the last run may not stop this one.
        with Workers(jobs) as workers:
            stop = train_rounds(StagedSchedule(dataset, config, workers, progress=progress), state, after_round)
    progress.say(f"Stopped: {stop.sentence()}. Wrote {output}.")


def _keep_copy(output: Path) -> Path:
    names = (output.with_name(f"cascade.{number}.xml") for number in itertools.count(1))
    copy = next(path for path in names if not path.exists())
    with naming(copy):
        copy.write_bytes(output.read_bytes())
    return copy
