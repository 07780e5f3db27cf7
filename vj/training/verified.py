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
from vj.training.pretrained.expert import Outcome
from vj.training.pretrained.mobilenet import Trunk
from vj.training.verifier import planning
from vj.training.verifier.assessment import MOST_PROMISE, least_promise
from vj.training.verifier.cascades import dataset_for_window, train_cascade
from vj.training.verifier.pictures import LabelledPicture, labelled_pictures
from vj.training.verifier.proposals import (
    BOX_SHARE,
    COARSE_SURVIVORS,
    SURVIVORS,
    choose_windows,
    is_costly,
    least_margin,
    proposals_in,
    scan_for,
    smallest_object,
    tightened,
    with_window_budget,
)
from vj.training.verifier.recipe import Recipe
from vj.training.verifier.trainer import State, VerifierTrainer

_SHARE_FOR_STEPS = 0.9
"""Of the time that is left. The rest is for scoring and checkpoints."""
_FEWEST_STEPS = 100
_EXPERT_TIME = 0.7
"""Over that of the steps."""


class Trained(NamedTuple):
    """A model with a verifier, and what its file records."""

    model: Model
    config: Config
    """It gives the same model again, with no limit on time."""
    precisions: list[float]
    """Each class's held-out average precision; NaN if none of its objects was held out."""
    checked_objects: int
    """On how many those rest."""
    record: dict[str, Any]


def train_verified(
    dataset: Dataset,
    config: Config,
    *,
    seed: int,
    deadline: float,
    saved: Checkpoint | None,
    so_far: VerifierProgress | None,
    trunk: Trunk | None,
    workers: Workers,
    progress: Progress,
    keeps_recall: bool = False,
) -> Trained:
    """Go on from `so_far`, if there is anything. With a deadline, the verifier takes as many steps as fit.

    With `keeps_recall`, the scan is as fine as it would be in front of an expert.
    """
    pictures = labelled_pictures(dataset, config.verifier.least_width)
    if not any(len(picture.boxes) and not picture.held_out for picture in pictures):
        raise VjError("the verifier has no object to learn from")
    class_count = max(len(dataset.index.classes), 1)
    smallest = _smallest(dataset, pictures)
    is_coarse = is_costly(smallest) and not (trunk or keeps_recall)
    scan = config.scan.over(scan_for(smallest, is_coarse))
    so_far = so_far or VerifierProgress(cascades=[])
    mean_positive = _train_cascades(dataset, pictures, config, scan, so_far, seed, workers, progress)
    progress.advance("Proposing", 0, None)
    cascades = so_far.cascades
    loose = tight = proposals_in(pictures, cascades, scan, workers)
    if config.verifier.survivors is None and is_coarse:
        learned = [picture for picture in pictures if not picture.held_out]
        cascades = [with_window_budget(cascade, learned, scan, COARSE_SURVIVORS, workers) for cascade in cascades]
        tight = proposals_in(pictures, cascades, scan, workers)
    elif config.verifier.survivors is None:
        cascades, tight = tightened(cascades, loose, pictures, scan, workers)
    proposals, proposed = [found.boxes for found in loose], [found.boxes for found in tight]

    def trainer_for(recipe: Recipe) -> VerifierTrainer:
        return VerifierTrainer(
            pictures, proposals, proposed, class_count, recipe, seed=seed, workers=workers, progress=progress
        )

    recipe = so_far.recipe or planning.plan_recipe(pictures, proposals, config, has_trunk=bool(trunk))
    if math.isfinite(deadline) and not (so_far.recipe or config.verifier.steps):
        steps = _steps_that_fit(trainer_for(recipe), deadline, _EXPERT_TIME if trunk else 0)
        recipe = planning.plan_recipe(pictures, proposals, with_steps(config, steps), has_trunk=bool(trunk))
    progress.say(planning.describe(recipe))

    trainer = trainer_for(recipe)
    state = trainer.resumed(so_far.arrays) if so_far.arrays else trainer.start()
    so_far.recipe = recipe
    while not trainer.is_done(state):
        had_learned_all = trainer.learns_all(state)
        trainer.train_round(state)
        if trunk and recipe.most_features and trainer.learns_all(state) and not had_learned_all:
            _add_expert(trainer.train_expert(state, trunk), so_far, progress)
        so_far.arrays = state.arrays()
        if saved:
            saved.save_verifier(so_far)

    first, *others = cascades
    verifier = replace(
        trainer.verifier(state),
        in_colour=dataset.index.has_colour,
        expert=so_far.expert,
        growth=config.verifier.growth,
        knows_grey=bool(config.verifier.grey),
    )
    promise = MOST_PROMISE if is_coarse else least_promise(pictures, has_expert=bool(so_far.expert))
    margin = 0.0 if so_far.expert else least_margin(pictures, tight)  # An expert finds even what the cascades doubt.
    model = Model(
        first,
        presets=_presets(config, scan, margin, promise),
        box=(BOX_SHARE, BOX_SHARE),
        classes=dataset.index.classes,
        more_cascades=tuple(others),
        verifier=verifier,
    )
    model = replace(model, pruned=pruned_presets(model, pictures, config, workers))
    replayed = with_steps(config, recipe.steps)
    replayed = replace(replayed, verifier=replace(replayed.verifier, pretrained=bool(recipe.most_features)))
    checked = so_far.checked_objects or sum(len(picture.boxes) for picture in pictures if picture.held_out)
    return Trained(model, replayed, state.precisions.tolist(), checked, _record(dataset, recipe, state, mean_positive))


def _add_expert(outcome: Outcome, so_far: VerifierProgress, progress: Progress) -> None:
    if outcome.expert is None:
        progress.say("The pretrained last stage does not help here, so the model goes without it.")
        return
    so_far.expert = outcome.expert
    if outcome.scores:
        so_far.checked_objects = outcome.checked_objects
        progress.say(
            f"With the pretrained last stage, mean average precision is {outcome.scores.mean:.3f}, "
            f"on {outcome.checked_objects:,} objects that it had not learned."
        )


def with_steps(config: Config, steps: int) -> Config:
    """The config, with so many for the verifier."""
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


def _steps_that_fit(trainer: VerifierTrainer, deadline: float, extra_share: float) -> int:
    seconds_per_step = trainer.seconds_per_step() * (1 + extra_share)
    return max(int(_SHARE_FOR_STEPS * (deadline - time.monotonic()) / seconds_per_step), _FEWEST_STEPS)


def _presets(config: Config, scan: ScanSettings, margin: float, promise: float) -> dict[Preset, ScanSettings]:
    """A finer scan lets more windows through the same thresholds."""
    changes: dict[Preset, ScanSettings] = {
        "fast": ScanSettings(step=3, least_margin=margin),
        "balanced": ScanSettings(least_margin=margin),
        "thorough": ScanSettings(scale_factor=1.2, step=2),
    }
    presets = {}
    for name, change in changes.items():
        chosen = ScanSettings(threshold=USUAL_THRESHOLD, least_promise=round(promise * PROMISE_FACTORS[name], 3))
        presets[name] = config.scan_settings(name).over(change).over(scan).over(chosen).over(VERIFIER_SETTINGS[name])
    return presets


def pruned_presets(
    model: Model, pictures: Sequence[LabelledPicture], config: Config, workers: Workers
) -> dict[Preset, tuple[float, ...]]:
    """The first cascade's thresholds, for each preset that the config gives its own number of survivors."""
    learned = [picture for picture in pictures if not picture.held_out]
    pruned = {}
    for name in model.presets:
        if survivors := getattr(config.pruning, name).survivors:
            cascade = with_window_budget(model.cascade, learned, model.settings(name), survivors, workers)
            pruned[name] = tuple(stage.threshold for stage in cascade.stages)
    return pruned


def _record(dataset: Dataset, recipe: Recipe, state: State, mean_positive: str) -> dict[str, Any]:
    pairs = zip(dataset.index.classes or [""], state.precisions.round(4).tolist(), strict=True)
    precisions = {name: precision for name, precision in pairs if not math.isnan(precision)}
    return {"verifier": recipe, "held_out": {"average_precision": precisions}, "mean_positive": mean_positive}
