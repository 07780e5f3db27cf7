"""Train cascades that propose, and the verifier behind them."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from vj.dataset.patches import mean_window
from vj.errors import VjError
from vj.formats.dataset_folder import Dataset
from vj.model.config import Config, parse_window
from vj.model.model import Model, Preset
from vj.model.scan_settings import PROMISE_FACTORS, VERIFIER_SETTINGS, ScanSettings
from vj.model.verifier import USUAL_THRESHOLD
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.checkpoint import Checkpoint, VerifierProgress
from vj.training.verifier import planning
from vj.training.verifier.cascades import dataset_for_window, train_cascade
from vj.training.verifier.pictures import LabelledPicture, labelled_pictures
from vj.training.verifier.proposals import (
    BOX_SHARE,
    SCAN,
    SURVIVORS,
    choose_windows,
    proposals_in,
    smallest_object,
    tightened,
    with_window_budget,
)
from vj.training.verifier.recipe import Recipe
from vj.training.verifier.trainer import State, VerifierTrainer

_SHARE_FOR_STEPS = 0.9
"""Of the time that is left. The rest is for scoring and checkpoints."""
_FEWEST_STEPS = 100


class Trained(NamedTuple):
    """A model with a verifier, and what its file records."""

    model: Model
    config: Config
    """It gives the same model again, with no limit on time."""
    precisions: list[float]
    """Each class's held-out average precision; NaN if none of its objects was held out."""
    record: dict[str, Any]


def train_verified(
    dataset: Dataset,
    config: Config,
    *,
    seed: int,
    deadline: float,
    saved: Checkpoint | None,
    so_far: VerifierProgress | None,
    workers: Workers,
    progress: Progress,
) -> Trained:
    """Go on from `so_far`, if there is anything. With a deadline, the verifier takes as many steps as fit."""
    pictures = labelled_pictures(dataset, config.verifier.least_width)
    if not any(len(picture.boxes) and not picture.held_out for picture in pictures):
        raise VjError("the verifier has no object to learn from")
    class_count = max(len(dataset.index.classes), 1)
    scan = config.scan.over(replace(SCAN, smallest=_smallest(dataset, pictures)))
    so_far = so_far or VerifierProgress(cascades=[])
    mean_positive = _train_cascades(dataset, pictures, config, scan, so_far, seed, workers, progress)
    progress.advance("Proposing", 0, None)
    cascades = so_far.cascades
    proposals = proposed = proposals_in(pictures, cascades, scan, workers)
    if config.verifier.survivors is None:
        cascades, proposed = tightened(cascades, proposals, pictures, scan, workers)

    def trainer_for(recipe: Recipe) -> VerifierTrainer:
        return VerifierTrainer(
            pictures, proposals, proposed, class_count, recipe, seed=seed, workers=workers, progress=progress
        )

    recipe = so_far.recipe or planning.plan_recipe(pictures, proposals, config)
    if math.isfinite(deadline) and not (so_far.recipe or config.verifier.steps):
        steps = _steps_that_fit(trainer_for(recipe), deadline)
        recipe = planning.plan_recipe(pictures, proposals, _with_steps(config, steps))
    progress.say(planning.describe(recipe))

    trainer = trainer_for(recipe)
    state = trainer.resumed(so_far.arrays) if so_far.arrays else trainer.start()
    while not trainer.is_done(state):
        trainer.train_round(state)
        if saved:
            saved.save_verifier(VerifierProgress(so_far.cascades, recipe, state.arrays()))

    first, *others = cascades
    verifier = replace(trainer.verifier(state), in_colour=dataset.index.has_colour)
    model = Model(
        first,
        presets=_presets(config, scan, trainer.least_promise(verifier)),
        box=(BOX_SHARE, BOX_SHARE),
        classes=dataset.index.classes,
        more_cascades=tuple(others),
        verifier=verifier,
    )
    replayed = _with_steps(config, recipe.steps)
    return Trained(model, replayed, state.precisions.tolist(), _record(dataset, recipe, state, mean_positive))


def _with_steps(config: Config, steps: int) -> Config:
    return replace(config, verifier=replace(config.verifier, steps=steps))


def _smallest(dataset: Dataset, pictures: Sequence[LabelledPicture]) -> tuple[float, float]:
    """In the pixels of the user's pictures, which may be larger than the stored ones."""
    pixels, share = smallest_object(pictures)
    shrunk_by = min(entry.shrunk_by for entry in dataset.index.backgrounds if entry.truth)
    return round(pixels * shrunk_by, 1), min(share, 1.0)


def _train_cascades(
    dataset: Dataset,
    pictures: Sequence[LabelledPicture],
    config: Config,
    scan: ScanSettings,
    so_far: VerifierProgress,
    seed: int,
    workers: Workers,
    progress: Progress,
) -> str:
    """Add those that `so_far` lacks. Returns the first one's mean positive, as a model records it."""
    boxes = np.concatenate([picture.boxes for picture in pictures])
    windows = [parse_window(config.dataset.window)] if config.dataset.window else choose_windows(boxes)
    learned = [picture for picture in pictures if not picture.held_out]
    means = []
    for number, window in enumerate(windows):
        of_window = dataset_for_window(dataset, pictures, windows, window, workers)
        means.append(mean_window(of_window))
        if number == len(so_far.cascades):
            cascade = train_cascade(of_window, config, seed, workers, progress)
            survivors = config.verifier.survivors or SURVIVORS
            so_far.cascades.append(with_window_budget(cascade, learned, scan, survivors, workers))
            progress.say(f"A {window[0]}x{window[1]} cascade of {len(cascade.learners)} learners proposes boxes.")
    return means[0].tobytes().hex()


def _steps_that_fit(trainer: VerifierTrainer, deadline: float) -> int:
    seconds_per_step = trainer.seconds_per_step()
    return max(int(_SHARE_FOR_STEPS * (deadline - time.monotonic()) / seconds_per_step), _FEWEST_STEPS)


def _presets(config: Config, scan: ScanSettings, least_promise: float) -> dict[Preset, ScanSettings]:
    """A finer scan lets more windows through the same thresholds."""
    changes: dict[Preset, ScanSettings] = {
        "fast": ScanSettings(step=3),
        "balanced": ScanSettings(),
        "thorough": ScanSettings(scale_factor=1.2),
    }
    presets = {}
    for name, change in changes.items():
        chosen = ScanSettings(threshold=USUAL_THRESHOLD, least_promise=round(least_promise * PROMISE_FACTORS[name], 3))
        presets[name] = config.scan_settings(name).over(change).over(scan).over(chosen).over(VERIFIER_SETTINGS[name])
    return presets


def _record(dataset: Dataset, recipe: Recipe, state: State, mean_positive: str) -> dict[str, Any]:
    pairs = zip(dataset.index.classes or [""], state.precisions.round(4).tolist(), strict=True)
    precisions = {name: precision for name, precision in pairs if not math.isnan(precision)}
    return {"verifier": recipe, "held_out": {"average_precision": precisions}, "mean_positive": mean_positive}
