"""Short trainings before the real one: they choose the channels, refine loose boxes, and spot unlabelled objects."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.label_repair import exclude_unlabelled, refine_boxes
from vj.training.loop import train_rounds
from vj.training.samples.mining import ScanCounts
from vj.training.samples.sizing import MemoryCapError
from vj.training.schedules import SCHEDULES
from vj.training.schedules.soft import SoftSchedule
from vj.training.state import State
from vj.training.stopping import Reason

_LEARNERS = 24
_SAMPLES = 3000
_GAIN = 0.75
"""More channels cost speed and export, so they must cut the false alarms to this share."""
_FEWEST_FALSE_POSITIVES = 10


class Setup(NamedTuple):
    """Data and settings to train with. The choice of channels is made, and the data is grey unless colour is used."""

    dataset: Dataset
    config: Config
    is_cut_short: bool = False
    """The deadline cut the pilots short. `config` then asks for just what they did, so it gives this setup again."""

    @property
    def channels(self) -> str:
        """Such as "grey + gradients"."""
        names = ["grey"]
        if self.config.boosting.colour:
            names.append("colour")
        if self.config.boosting.gradients:
            names.append("gradients")
        return " + ".join(names)


class _Pilot(NamedTuple):
    cascade: Cascade
    held_out: ScanCounts


class _OutOfTimeError(Exception):
    """A pilot could not finish, and half of one tells nothing."""


@dataclass
class Pilots:
    """Makes the choices that a config leaves to trial. `deadline` is a reading of time.monotonic."""

    workers: Workers
    seed: int = 0
    progress: Progress = SILENT
    deadline: float = math.inf

    def choose_setup(self, dataset: Dataset, config: Config) -> Setup:
        """The data and settings for the real training. Samples over the memory cap are refused before any pilot."""
        if config.boosting.colour and not dataset.index.has_colour:
            self.progress.say("The data set is grey, so there are no colour channels.")
        best, *richer = _channel_options(dataset, config)
        has_boxes = any(entry.picture_side for entry in dataset.index.positives)
        repairs_labels = config.boosting.features == "pairs" and config.dataset.settle and has_boxes
        if not richer and not repairs_labels:
            return best

        try:
            best_pilot = self._train_pilot(best)
            for option in self.progress.track("Trying channels", richer, len(richer)):
                drops_colour = best.config.boosting.colour and not option.config.boosting.colour
                if drops_colour or best_pilot.held_out.false_positives < _FEWEST_FALSE_POSITIVES:
                    continue
                pilot = self._train_pilot(option)
                ratio = pilot.held_out.false_positive_rate / best_pilot.held_out.false_positive_rate
                self.progress.say(
                    f"Trial: {option.channels} gives {ratio:.2f} times the false alarms of {best.channels}."
                )
                if ratio < _GAIN:
                    best = option
                    best_pilot = pilot
            self.progress.say(f"Channels: {best.channels}.")
            return self._repair_labels(best, best_pilot.cascade) if repairs_labels else best
        except _OutOfTimeError:
            self.progress.say(
                f"No time is left for trials, so it uses {best.channels}, and the labels as they are. "
                "The config in the model records that."
            )
            unrepaired = replace(best.config, dataset=replace(config.dataset, settle=False))
            return Setup(best.dataset, unrepaired, is_cut_short=True)

    def _repair_labels(self, setup: Setup, cascade: Cascade) -> Setup:
        refined = setup._replace(dataset=refine_boxes(setup.dataset, cascade, self.workers))
        sharper = self._train_pilot(refined).cascade
        return setup._replace(dataset=exclude_unlabelled(refined.dataset, sharper, self.workers, self.progress))

    def _train_pilot(self, setup: Setup) -> _Pilot:
        if time.monotonic() > self.deadline:
            raise _OutOfTimeError
        config = _pilot_config(setup.config)
        schedule = SoftSchedule(setup.dataset, config, self.workers, seed=self.seed, deadline=self.deadline)
        state = State()
        if train_rounds(schedule, state).reason is Reason.TIME_LIMIT:
            raise _OutOfTimeError
        return _Pilot(schedule.cascade(state), schedule.held_out_false_positives(state))


def _pilot_config(config: Config) -> Config:
    return replace(
        config,
        boosting=replace(
            config.boosting, candidates=300, search_samples=2048, gradients_after=0, learner="table", depth=1
        ),
        cascade=replace(config.cascade, max_learners=_LEARNERS, miss_rate=0.0, positives=_SAMPLES, negatives=_SAMPLES),
        mining=replace(config.mining, passes=min(config.mining.passes, 0.3)),
    )


def _channel_options(dataset: Dataset, config: Config) -> list[Setup]:
    """The choices of channels that the config leaves open and the memory cap allows, the leanest first."""
    given = config.boosting
    has_channels = given.features == "pairs"
    gradient_options = _options(given.gradients) if has_channels else [False]
    colour_options = _options(given.colour) if has_channels and dataset.index.has_colour else [False]
    grey = dataset if all(colour_options) else dataset.in_grey()
    leanest, *richer = (
        Setup(dataset if colour else grey, replace(config, boosting=replace(given, gradients=gradients, colour=colour)))
        for gradients in gradient_options
        for colour in colour_options
    )
    # If even the leanest is over the cap, this raises the error.
    SCHEDULES[config.cascade.schedule].sample_counts(leanest.dataset, leanest.config)
    return [leanest, *filter(_fits_in_memory, richer)]


def _options(given: bool | None) -> list[bool]:
    return [False, True] if given is None else [given]


def _fits_in_memory(setup: Setup) -> bool:
    """Whether both its pilot and the real training would."""
    try:
        SoftSchedule.sample_counts(setup.dataset, _pilot_config(setup.config))
        SCHEDULES[setup.config.cascade.schedule].sample_counts(setup.dataset, setup.config)
    except MemoryCapError:
        return False
    return True
