"""What every way of building a cascade starts from."""

import math
import time

import numpy as np

from vj.errors import VjError
from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.boosting.booster import Booster
from vj.training.samples.jitter import Jitterer
from vj.training.samples.mining import Miner
from vj.training.samples.sizing import SampleCounts, sample_space
from vj.training.state import State
from vj.training.stopping import Stop

# The random streams. Their numbers decide what a seed gives.
FEATURE_STREAM = 0
ROUND_STREAM = 1
VALIDATION_STREAM = 2
SVM_STREAM = 3
PILOT_STREAM = 4


class Schedule:
    """The sources of samples, and a booster. A subclass says what one round does with them.

    `deadline` is a reading of time.monotonic.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: Config,
        workers: Workers,
        *,
        seed: int = 0,
        progress: Progress = SILENT,
        deadline: float = math.inf,
    ) -> None:
        self.dataset = dataset
        self.config = config
        self.progress = progress
        self._seed = seed
        self._deadline = deadline
        self.training_objects = dataset.positive_numbers(held_out=False)
        self.held_out_objects = dataset.positive_numbers(held_out=True)
        self.space = sample_space(dataset, config, workers)
        self.jitterer = Jitterer(dataset, config.jitter, workers)
        self.miner = Miner(dataset, config.mining, workers)
        self.held_out_miner = Miner(dataset, config.mining, workers, held_out=True)
        self.booster = Booster(self.space, config.boosting, self.rng(FEATURE_STREAM))

    @staticmethod
    def check(config: Config) -> None:
        """Raise a VjError if the schedule cannot work with this config, or needs something that is not installed."""

    @staticmethod
    def sample_counts(dataset: Dataset, config: Config) -> SampleCounts:
        """The samples that it holds at once. Raises a MemoryCapError if they are too many."""
        raise NotImplementedError

    def train_round(self, state: State) -> Stop | None:
        """Do one round of work on `state`. Return why it is the last, if it is."""
        raise NotImplementedError

    def finish(self, state: State, stop: Stop) -> Stop:
        """Do what follows the last round, whatever made it the last. Return the stop, perhaps with a remark."""
        return stop

    def rng(self, *purpose: int) -> np.random.Generator:
        """A separate stream for each purpose and round, so that a resumed run draws what an unbroken one does."""
        return np.random.default_rng([self._seed, *purpose])

    def cascade(self, state: State) -> Cascade:
        """The stages so far, ready to scan with."""
        return state.cascade(self.dataset.window, self.config)

    @property
    def is_late(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() > self._deadline

    def require_samples(self, positives: int, negatives: int) -> None:
        """Raise an error that names the cause, if the first round lacks either class."""
        if not positives:
            deviation = self.config.cascade.min_deviation
            raise VjError(f"the positives are all blank: no window's grey levels vary by more than {deviation:g}")
        if not negatives:
            raise VjError("the backgrounds give no negatives: they are blank, or covered by objects")
