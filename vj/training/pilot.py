"""Short trainings before the real one: they choose the channels, settle loose boxes, and spot unlabelled objects."""

from dataclasses import dataclass

from msgspec.structs import replace

from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.label_repair import settled, without_unlabelled
from vj.training.schedules.soft import SoftSchedule
from vj.training.state import State

_LEARNERS = 24
_SAMPLES = 3000
_GAIN = 0.75
"""More channels cost speed and export, so they must cut the false alarms to this share."""
_FEWEST_RIVALS = 10


@dataclass(frozen=True)
class _Pilot:
    dataset: Dataset
    config: Config
    cascade: Cascade
    rivals: float
    scanned: int

    @property
    def rate(self) -> float:
        return self.rivals / self.scanned

    @property
    def name(self) -> str:
        return (
            "grey"
            + " + colour" * bool(self.config.boosting.colour)
            + " + gradients" * bool(self.config.boosting.gradients)
        )


def _with_channels(dataset: Dataset, config: Config, gradients: bool, colour: bool) -> tuple[Dataset, Config]:
    boosting = replace(config.boosting, gradients=gradients, colour=colour)
    return dataset if colour else dataset.in_grey(), replace(config, boosting=boosting)


def _fly(dataset: Dataset, config: Config, seed: int, workers: Workers) -> _Pilot:
    brief = replace(
        config,
        boosting=replace(
            config.boosting, candidates=300, search_samples=2048, gradients_after=0, learner="table", depth=1
        ),
        cascade=replace(config.cascade, max_learners=_LEARNERS, miss_rate=0.0, positives=_SAMPLES, negatives=_SAMPLES),
        mining=replace(config.mining, passes=min(config.mining.passes, 0.3)),
    )
    schedule, state = SoftSchedule(dataset, brief, seed, workers, SILENT), State()
    while not state.stopped:
        schedule.advance(state)
    harvest = schedule.held_out_rivals(state)
    return _Pilot(dataset, config, schedule.cascade(state), harvest.above_bar, harvest.scanned)


def scouted(
    dataset: Dataset, config: Config, seed: int, workers: Workers, progress: Progress
) -> tuple[Dataset, Config]:
    """The data and settings for the real training, in which no choice of channels is left open."""
    given, has_choice = config.boosting, config.boosting.features == "pairs"
    if given.colour and not dataset.index.has_colour:
        progress.say("The data set is grey, so there are no colour channels.")
    colours = [False, True] if given.colour is None else [given.colour]
    gradients = [False, True] if given.gradients is None else [given.gradients]
    options = [(a, b) for a in gradients for b in colours if has_choice and (dataset.index.has_colour or not b)]
    options = options or [(bool(given.gradients), False)]
    settles = has_choice and config.dataset.settle and any(entry.picture_side for entry in dataset.index.positives)
    if len(options) == 1 and not settles:
        return _with_channels(dataset, config, *options[0])
    best = _fly(*_with_channels(dataset, config, *options[0]), seed, workers)
    for option in progress.track("Trying channels", options[1:], len(options) - 1):
        if best.rivals >= _FEWEST_RIVALS and option[1] >= bool(best.config.boosting.colour):
            other = _fly(*_with_channels(dataset, config, *option), seed, workers)
            progress.say(
                f"Trial: {other.name} gives {other.rate / best.rate:.2f} times the false alarms of {best.name}."
            )
            best = other if other.rate < _GAIN * best.rate else best
    progress.say(f"Channels: {best.name}.")
    if not settles:
        return best.dataset, best.config
    dataset = settled(best.dataset, best.cascade, workers)
    cascade = _fly(dataset, best.config, seed, workers).cascade
    return without_unlabelled(dataset, cascade, workers, progress), best.config
