"""How far a training has come. With the data, config and seed, this decides all that follows."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Stage
from vj.model.config import Config
from vj.training.stopping import Stop


class Round(msgspec.Struct, frozen=True):
    """What a cascade of so many learners was measured to do."""

    learners: int
    hit_rate: float
    """The share of objects that pass."""
    pass_rate: float
    """The share of background windows that pass."""
    false_positives: float = msgspec.field(default=0.0, name="rivals")
    """Background windows that outscored the worst tenth of the validation objects."""
    scanned: int = 1
    """The background windows that those were among."""


@dataclass
class State:
    """What one round hands to the next."""

    stages: list[Stage] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    negatives: Pixels = field(default_factory=lambda: np.empty((0, 0, 0), np.uint8))
    """A soft cascade's last negatives. Those that still pass are used again."""
    stop: Stop | None = None

    @property
    def learners(self) -> int:
        """How many there are in all stages."""
        return sum(len(stage.learners) for stage in self.stages)

    def cascade(self, window: tuple[int, int], config: Config) -> Cascade:
        """The stages so far, ready to scan with."""
        min_deviation = None if config.boosting.features == "lbp" else config.cascade.min_deviation
        return Cascade(window, tuple(self.stages), min_deviation)
