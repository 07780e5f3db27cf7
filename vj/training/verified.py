"""Train cascades that propose, and the verifier behind them."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from vj.dataset.patches import mean_window
from vj.detection.detector import Detector
from vj.detection.proposals import BOX_SHARE, SCAN, propose
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.errors import VjError
from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade
from vj.model.config import Config, parse_window
from vj.model.model import Model, Preset
from vj.model.scan_settings import ScanSettings
from vj.model.verifier import USUAL_THRESHOLD
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.checkpoint import Checkpoint, VerifierProgress
from vj.training.verifier import planning
from vj.training.verifier.cascades import dataset_for_window, train_cascade
from vj.training.verifier.pictures import Boxes, LabelledPicture, labelled_pictures
from vj.training.verifier.proposals import choose_windows, smallest_object, with_window_budget
from vj.training.verifier.recipe import Recipe
from vj.training.verifier.scoring import Scores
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
    scan = config.scan.over(replace(SCAN, smallest=_smallest(dataset, pictures), usual_area=_largest_area(dataset)))
    so_far = so_far or VerifierProgress(cascades=[])
    mean_positive = _train_cascades(dataset, pictures, config, scan, so_far, seed, workers, progress)
    proposals = _proposals(so_far.cascades, pictures, scan, workers, progress)

    def trainer_for(recipe: Recipe) -> VerifierTrainer:
        return VerifierTrainer(pictures, proposals, class_count, recipe, seed=seed, workers=workers, progress=progress)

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

    first, *others = so_far.cascades
    model = Model(
        first,
        presets=_presets(config, scan, recipe),
        box=(BOX_SHARE, BOX_SHARE),
        classes=dataset.index.classes,
        more_cascades=tuple(others),
        verifier=replace(trainer.verifier(state), in_colour=dataset.index.has_colour),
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


def _largest_area(dataset: Dataset) -> float:
    return max(
        round(entry.width * entry.height * entry.shrunk_by**2) for entry in dataset.index.backgrounds if entry.truth
    )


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
            so_far.cascades.append(with_window_budget(cascade, learned, scan, config.verifier.survivors, workers))
            progress.say(f"A {window[0]}x{window[1]} cascade of {len(cascade.learners)} learners proposes boxes.")
    return means[0].tobytes().hex()


def _proposals(
    cascades: list[Cascade],
    pictures: Sequence[LabelledPicture],
    scan: ScanSettings,
    workers: Workers,
    progress: Progress,
) -> list[Boxes]:
    scanners = [Scanner(cascade) for cascade in cascades]
    settings = replace(scan, proposals=planning.MOST_PROPOSALS, usual_area=None)
    found = workers.map(lambda picture: propose(scanners, Pyramid(picture.planes), settings).boxes, pictures)
    return list(progress.track("Proposing", found, len(pictures)))


def _steps_that_fit(trainer: VerifierTrainer, deadline: float) -> int:
    seconds_per_step = trainer.seconds_per_step()
    return max(int(_SHARE_FOR_STEPS * (deadline - time.monotonic()) / seconds_per_step), _FEWEST_STEPS)


def _presets(config: Config, scan: ScanSettings, recipe: Recipe) -> dict[Preset, ScanSettings]:
    """A finer scan lets more windows through the same thresholds, and the verifier is given more of them."""
    balanced = replace(scan, proposals=recipe.proposals, shortlist=recipe.shortlist)
    changes: dict[Preset, ScanSettings] = {
        "fast": ScanSettings(
            step=3, proposals=recipe.proposals // 2 + 1, shortlist=2 * recipe.shortlist // 3 + 1, looks=1
        ),
        "balanced": ScanSettings(),
        "thorough": ScanSettings(
            scale_factor=1.2, proposals=3 * recipe.proposals, shortlist=3 * recipe.shortlist, looks=3
        ),
    }
    usual = ScanSettings(threshold=USUAL_THRESHOLD)
    return {
        name: config.scan_settings(name).over(change).over(balanced).over(usual) for name, change in changes.items()
    }


def _record(dataset: Dataset, recipe: Recipe, state: State, mean_positive: str) -> dict[str, Any]:
    pairs = zip(dataset.index.classes or [""], state.precisions.round(4).tolist(), strict=True)
    precisions = {name: precision for name, precision in pairs if not math.isnan(precision)}
    return {"verifier": recipe, "held_out": {"average_precision": precisions}, "mean_positive": mean_positive}


def held_out_precision(model: Model, dataset: Dataset, workers: Workers) -> float:
    """The average precision of a plain cascade, on the pictures that a verifier's is measured on."""
    detector = Detector(replace(model, classes=("0",)), jobs=1, threshold="none")
    pictures = [picture for picture in labelled_pictures(dataset) if picture.held_out]
    found = workers.map(lambda picture: detector.detect_in(Pyramid(picture.planes)), pictures)
    return float(Scores(pictures, found, class_count=1).average_precisions[0])
