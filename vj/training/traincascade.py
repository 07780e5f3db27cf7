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
from vj.training.schedules.staged import StagedSchedule
from vj.training.state import State


def train_in_folder(
    dataset: Dataset,
    config: Config,
    fixed_flags: dict[str, object],
    folder: Path,
    old_layout: bool,
    jobs: int | None,
    progress: Progress,
) -> None:
    """As with the old tool, a second run goes on from the stages that are there, and may ask for more or fewer."""
    output, wanted = folder / "cascade.xml", config.stages.count
    check_writable(output)
    saved = Checkpoint(folder / "checkpoint.npz", {**fixed_flags, "data": dataset.summary()}, dataset)
    state = saved.load() if saved.path.exists() else State()
    if state.stages:
        progress.say(f"Going on from the {len(state.stages)} stages in {saved.path}.")
    elif output.exists():
        spare = next(path for number in itertools.count(1) if not (path := folder / f"cascade.{number}.xml").exists())
        with naming(spare):
            spare.write_bytes(output.read_bytes())
        progress.say(f"{output} is from another trainer; a copy is kept as {spare}.")
    state.stopped = f"all {wanted} stages are trained" if len(state.stages) >= wanted else ""
    with Workers(jobs) as workers:
        schedule = StagedSchedule(dataset, config, 0, workers, progress)
        while True:
            if not state.stopped:
                schedule.advance(state)
                saved.save(state)
            save_model(Model(State(state.stages[:wanted]).cascade(dataset.window, config)), output, old_layout)
            if state.stopped:
                progress.say(f"Stopped: {state.stopped}. Wrote {output}.")
                return
