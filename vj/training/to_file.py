"""A whole training, from the user's pictures to a model file, with a checkpoint beside it while it runs."""

import contextlib
import gc
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vj.dataset.preparation import prepare
from vj.errors import SettingError
from vj.export import is_code, is_for_opencv, save_model
from vj.formats import dataset_folder
from vj.formats.files import PathLike
from vj.formats.outputs.atomic import is_stream, sole_writer, with_ending
from vj.formats.outputs.kinds import CHECKPOINT, MODEL
from vj.formats.outputs.policy import Outputs
from vj.model.config import Config
from vj.progress import Progress
from vj.training.checkpoint import OtherJobError
from vj.training.trainer import train


def train_to_file(
    data: PathLike | Mapping[str, Any],
    output: PathLike,
    outputs: Outputs,
    *,
    config: Config,
    seed: int,
    minutes: float | None,
    resume: bool,
    pretrained: bool | None,
    trunk: PathLike | None,
    jobs: int | None,
    progress: Progress,
) -> list[str]:
    """`data` is a data set's folder, or the arguments of `prepare`. Returns what the file could not keep."""
    started = time.monotonic()
    if is_code(output):
        raise SettingError(f"{output}: train a .json model, and make this from it with vj convert")
    if is_for_opencv(output):
        if config.verifier.use:
            raise SettingError(f"{output}: OpenCV cannot run a verifier; name a .json file")
        config = config.in_grey
    outputs.claim_file(output, MODEL)
    with contextlib.ExitStack() as stack:
        stem = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model") if is_stream(output) else output
        checkpoint = with_ending(stem, ".partial")
        outputs.claim_file(checkpoint, CHECKPOINT)
        stack.enter_context(sole_writer(stem))
        if isinstance(data, Mapping):
            folder = with_ending(stem, ".data.partial")
            arguments = {**data, "config": config, "jobs": jobs, "progress": progress, "outputs": outputs}
            prepare(output=folder, **arguments)
            stack.callback(_delete_dataset, folder)
        else:
            folder = Path(data)
            outputs.protect([folder / name for name in dataset_folder.FILES])

        try:
            model = train(
                dataset_folder.open_dataset(folder),
                config=config,
                seed=seed,
                jobs=jobs,
                minutes=minutes and minutes - (time.monotonic() - started) / 60,
                checkpoint=checkpoint,
                resume=resume,
                pretrained=pretrained,
                trunk=trunk,
                progress=progress,
            )
            differences = save_model(model, output)
            checkpoint.unlink(missing_ok=True)
        except BaseException as error:
            if checkpoint.exists() and not resume and not isinstance(error, OtherJobError):
                progress.say(f"{checkpoint} holds the work so far; run the same command again to go on from it.")
            raise
    return differences


def _delete_dataset(folder: Path) -> None:
    """Windows deletes no file that is still mapped. What stays after an error is replaced by the next run."""
    gc.collect()
    with contextlib.suppress(OSError):
        for name in dataset_folder.FILES:
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()
