"""What every way of building a cascade starts from."""

import math
import time

import numpy as np

from vj.errors import VjError
from vj.formats.dataset_folder import Dataset
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.boosting.booster import Booster
from vj.training.samples.jitter import Jitterer
from vj.training.samples.mining import Miner
from vj.training.samples.sizing import sample_space
from vj.training.state import State


class Schedule:
    def __init__(self, dataset: Dataset, config: Config, seed: int, workers: Workers, progress: Progress) -> None:
        self.dataset, self.config, self.seed, self.progress = dataset, config, seed, progress
        self.space = sample_space(dataset, config, workers)
        self.jitterer = Jitterer(dataset, config.jitter, workers)
        self.miner, self.held_out_miner = (Miner(dataset, config.mining, workers, held) for held in (False, True))
        self.booster = Booster(self.space, config.boosting, self.rng(0))
        self.deadline = math.inf
        """On the clock of time.monotonic."""

    @property
    def counts(self) -> tuple[int, int, int]:
        """Positives, negatives and held-out sightings in memory at once. Raises an error if they break the cap."""
        raise NotImplementedError

    def advance(self, state: State) -> None:
        """Do one round of work, or say in `state.stopped` why there is none."""
        raise NotImplementedError

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that a resumed run draws what an unbroken one does."""
        return np.random.default_rng([self.seed, *purpose])

    def cascade(self, state: State) -> Cascade:
        return state.cascade(self.dataset.window, self.config)

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def require_samples(self, positives: int, negatives: int) -> None:
        if not positives:
            deviation = self.config.cascade.min_deviation
            raise VjError(f"the positives are all blank: no window's grey levels vary by more than {deviation:g}")
        if not negatives:
            raise VjError("the backgrounds give no negatives: they are blank, or covered by objects")
