"""What every scan plan does."""

import abc
import math
from typing import ClassVar, NamedTuple

from vj.detection.candidates import Candidates
from vj.detection.levels import Work
from vj.detection.suppression import Grouped
from vj.kernels.grouping import Boxes, Scores
from vj.model.cascade import Cascade
from vj.model.scan_settings import ScanSettings


class Sizes(NamedTuple):
    """The windows that are wanted, in the picture's pixels. Only OpenCV's callers limit the height."""

    min_width: float
    max_width: float
    min_height: float = 0
    max_height: float = math.inf


class ScanPlan(abc.ABC):
    """Made from settings whose layers are all resolved."""

    counts_neighbours: ClassVar[bool] = False
    """Whether a score, and so the stored threshold, is itself a number of windows."""
    can_enlarge: ClassVar[bool] = True
    """Whether it finds objects smaller than the window."""

    def __init__(self, settings: ScanSettings) -> None:
        self.scale_factor = float(settings.scale_factor or 1.25)

    def check(self, cascade: Cascade) -> None:  # noqa: B027 - most plans take any cascade
        """Raise SettingError if the plan cannot run this cascade."""

    @abc.abstractmethod
    def work(self, shape: tuple[int, ...], window: tuple[int, int], sizes: Sizes) -> Work:
        """The levels to scan in a picture of that height and width."""

    def arrange(self, candidates: Candidates) -> Candidates:
        """The candidates as `group` needs them."""
        return candidates

    @abc.abstractmethod
    def group(self, boxes: Boxes, margins: Scores) -> Grouped:
        """Merge windows, given how far each cleared the last threshold, and score the groups."""
