"""Train a model: cascades with a verifier where that can be, and else a plain cascade."""

import contextlib
import math
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

import vj
from vj.dataset.preparation import Sources, prepare
from vj.errors import SettingError, VjError
from vj.evaluation.fingerprints import remember_pictures
from vj.formats.config_yaml import load_config
from vj.formats.dataset_folder import IGNORED, POSITIVES, Dataset, open_dataset
from vj.formats.files import PathLike
from vj.model.config import Config
from vj.model.model import Model
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.advice import verifier_advice
from vj.training.checkpoint import Checkpoint, VerifierProgress
from vj.training.plain import train_plain
from vj.training.pretrained.fetching import find_trunk
from vj.training.state import State
from vj.training.verified import train_verified

_CROPPED = 0.85
"""Objects that mostly fill this share of their pictures are crops, which show nothing of their surroundings."""


def train(
    dataset: Dataset | Sources,
    backgrounds: Sources | None = None,
    *,
    label: str | Sequence[str] | None = None,
    config: Config | PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    minutes: float | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    pretrained: bool | None = None,
    trunk: PathLike | None = None,
    progress: Progress = SILENT,
) -> Model:
    """Train a model. The same data, config and seed give the same one for any number of jobs.

    `dataset` is labelled pictures, as `--positives` takes them, with any `backgrounds` and the only `label` to learn.
    It may also be what `prepare` has made of those, or its folder.

    Every round is saved to the file `checkpoint`, and a training that finds that file goes on from it if it is
    of the same job. A checkpoint of another job is an error, and with `resume` so is a damaged one.
    A training with `minutes` records the config that gives the same model again.

    A verifier's last stage is a pretrained trunk, if that can be downloaded. `pretrained` insists on it or forbids
    it, and `trunk` names a copy of its file.
    """
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
    config = with_trunk_chosen(load_config(config), pretrained, trunk)
    with _prepared(dataset, backgrounds, label, config, jobs, progress) as dataset, Workers(jobs) as workers:
        job = {"seed": seed, "config": config, "data": dataset.summary()}
        saved = Checkpoint(Path(checkpoint), job, dataset) if checkpoint else None
        so_far = _work_so_far(saved, resume, progress)
        shared: dict[str, Any] = {"seed": seed, "deadline": deadline, "workers": workers, "progress": progress}
        if isinstance(so_far, State) or not _takes_a_verifier(dataset, config):
            state = so_far if isinstance(so_far, State) else State()
            model, record = train_plain(dataset, config, saved=saved, state=state, **shared)
        else:
            if config.boosting.colour is False and not config.verifier.grey:
                dataset = dataset.in_grey()
            found = find_trunk(config.verifier.pretrained, trunk, progress)
            trained = train_verified(dataset, config, saved=saved, so_far=so_far, trunk=found, **shared)
            progress.say("\n".join(verifier_advice(dataset, trained.precisions, trained.checked_objects)))
            model, record = trained.model, {"config": trained.config, **trained.record}
        record = {"vj": vj.__version__, **job, **record, "pictures": remember_pictures(dataset)}
    return replace(model, training=msgspec.json.decode(msgspec.json.encode(record)))


@contextlib.contextmanager
def _prepared(
    data: Dataset | Sources,
    backgrounds: Sources | None,
    label: str | Sequence[str] | None,
    config: Config,
    jobs: int | None,
    progress: Progress,
) -> Iterator[Dataset]:
    if isinstance(data, str | os.PathLike) and Path(data, POSITIVES).exists():
        data = open_dataset(data)
    if isinstance(data, Dataset):
        if backgrounds or label:
            raise SettingError("a prepared data set has its backgrounds and classes already; give those to prepare")
        yield data
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield prepare(data, backgrounds, folder, label=label, config=config, jobs=jobs, progress=progress)


def with_trunk_chosen(config: Config, pretrained: bool | None, trunk: PathLike | None) -> Config:
    """The flags override the config."""
    if trunk and pretrained is False:
        raise SettingError("--trunk and --no-pretrained contradict each other")
    pretrained = True if trunk else pretrained
    return config if pretrained is None else replace(config, verifier=replace(config.verifier, pretrained=pretrained))


def _work_so_far(saved: Checkpoint | None, must_resume: bool, progress: Progress) -> State | VerifierProgress | None:
    if not saved or not saved.path.exists():
        return None
    try:
        so_far = saved.load()
    except VjError:
        if must_resume:
            raise
        progress.say(f"Starting afresh: {saved.path} is damaged.")
        return None
    progress.say(
        f"Resuming from {so_far.learners} learners." if isinstance(so_far, State) else "Resuming the verifier."
    )
    return so_far


def _takes_a_verifier(dataset: Dataset, config: Config) -> bool:
    """Raises an error if the config asks for what the data cannot give."""
    index = dataset.index
    has_boxes = bool(index.truth_digest) and all(entry.picture_side for entry in index.positives)
    if len(index.classes) > 1 and (config.verifier.use is False or not has_boxes):
        names = ", ".join(index.classes[:20])
        raise SettingError(
            f"a plain cascade finds one class, and the labels hold several; choose with --label: {names}"
        )
    if config.verifier.pretrained and config.verifier.use is False:
        raise SettingError("the pretrained trunk is a verifier's last stage, and a plain cascade has no verifier")
    insists = config.verifier.use or config.verifier.pretrained
    if insists and not has_boxes:
        raise SettingError(
            "a verifier learns from boxes in whole pictures; crops, eye points and data sets of version 1 have none"
        )
    if len(index.classes) > 1 or insists:
        return True
    if config.asks_for_plain or not has_boxes:
        return False
    objects = [(entry, item.box) for entry in index.backgrounds for item in entry.truth if item.label != IGNORED]
    are_crops = np.median([box[2] * box[3] / (entry.width * entry.height) for entry, box in objects]) > _CROPPED
    return not are_crops and any(entry.held_out for entry, _ in objects)
