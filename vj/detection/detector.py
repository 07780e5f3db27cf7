"""Find objects in one image."""

import copy
import functools
import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from vj.detection.candidates import Candidates, find_candidates
from vj.detection.plans import PLANS, Sizes
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.detection.suppression import Scores
from vj.errors import SettingError
from vj.formats.config_yaml import load_config
from vj.formats.files import PathLike
from vj.formats.images import Pixels, as_planes
from vj.formats.model_files import DEFAULT_MODEL, load_model
from vj.kernels.grouping import Boxes
from vj.model.boxes import clipped, resized
from vj.model.cascade import Cascade
from vj.model.config import Config
from vj.model.detections import Detections
from vj.model.model import Model
from vj.model.scan_settings import DEFAULT_PRESET, ScanSettings, Threshold, checked_settings
from vj.parallel import Workers

MAX_ENLARGEMENT = 8


class Detector:
    """A model with its scan settings. It never changes, and threads may share it.

    A setting comes from the argument, else the config, else the preset as the model stores it, else the defaults.
    """

    def __init__(
        self,
        model: Model | PathLike = DEFAULT_MODEL,
        preset: str = DEFAULT_PRESET,
        jobs: int | None = None,
        *,
        config: Config | PathLike | None = None,
        scale_factor: float | None = None,
        step: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        threshold: Threshold | None = None,
        min_neighbors: int | None = None,
        drop_stages: int | None = None,
    ) -> None:
        arguments = checked_settings(
            scale_factor=scale_factor,
            step=step,
            min_size=min_size,
            max_size=max_size,
            threshold=threshold,
            min_neighbors=min_neighbors,
            drop_stages=drop_stages,
        )
        self._model = model if isinstance(model, Model) else load_model(model)
        self._preset = preset
        self._resolve(arguments.over(load_config(config).scan_settings(preset)))
        self._scanner = Scanner(self.cascade)
        self._workers = Workers(jobs)

    def detect(self, image: Pixels | PathLike) -> Detections:
        """`image` is a uint8 grey or BGR array, or a path."""
        return self.detect_in(Pyramid(as_planes(image, self.needs_colour)))

    def detect_in(self, pyramid: Pyramid) -> Detections:
        """The same for a picture that other detectors may scan too."""
        return self.suppress(self.candidates(pyramid), pyramid.shape)

    def candidates(self, pyramid: Pyramid) -> Candidates:
        """The windows that pass the cascade."""
        work = self._plan.work(pyramid.shape, self._scanner.window, self._window_sizes(max(pyramid.shape)))
        candidates = find_candidates(self._scanner, pyramid, work, self._workers, self._late_stages - 1)
        return self._plan.arrange(candidates)

    def suppress(self, candidates: Candidates, shape: tuple[int, ...]) -> Detections:
        """One box for each object that scores enough, in a picture of that height and width."""
        groups = self._plan.group(*self._margins(candidates))
        found = Detections.of(
            clipped(resized(groups.boxes, self._model.box), shape),
            groups.scores.round(4),
            labels=[self._model.classes[0]] * len(groups.scores) if self._model.classes else None,
            neighbours=groups.counts,
            windows=candidates.windows,
            learners_evaluated=candidates.learners_evaluated,
        )
        is_kept = (found.boxes[:, 2:] > 0).all(axis=1)
        is_kept &= found.neighbours > (self._settings.min_neighbors or 0)
        is_kept &= found.scores >= (-math.inf if self.threshold is None else self.threshold)
        return found.pick(is_kept).best_first()

    def with_settings(self, **settings: float | str) -> "Detector":
        """A detector with some scan settings changed. It shares the prepared model, so it is cheap to make."""
        other = copy.copy(self)
        other._resolve(checked_settings(**settings).over(self._given))
        return other

    def with_jobs(self, jobs: int | None) -> "Detector":
        """The same detector on another number of threads."""
        other = copy.copy(self)
        other._workers = Workers(jobs)
        return other

    @property
    def model(self) -> Model:
        """As it was loaded."""
        return self._model

    @property
    def preset(self) -> str:
        """Its name."""
        return self._preset

    @property
    def cascade(self) -> Cascade:
        """With the preset's rejection thresholds."""
        return self._model.cascade_for(self._preset)

    @property
    def settings(self) -> ScanSettings:
        """With all layers resolved."""
        return self._settings

    @property
    def threshold(self) -> float | None:
        """The least score that is reported."""
        return None if isinstance(self._settings.threshold, str) else self._settings.threshold

    @property
    def needs_colour(self) -> bool:
        """Whether the model reads more than grey."""
        return self._scanner.needs_colour

    def _resolve(self, given: ScanSettings) -> None:
        """Lay the caller's settings over the model's, and choose the plan."""
        stored = self._model.settings(self._preset, given.plan)
        plan_type = PLANS[stored.plan]
        if plan_type.counts_neighbours and given.min_neighbors is not None:
            stored = replace(stored, threshold="none")
        self._given = given
        self._settings = given.over(stored)
        self._plan = plan_type(self._settings)
        self._plan.check(self._model.cascade)
        self._window_sizes()  # Wrong limits are refused now, and not at the first picture.

    def _window_sizes(self, longer_side: int = 0) -> Sizes:
        """Settings give the widths of boxes, which fill only a share of their windows."""
        settings = self._settings
        share, _ = self._model.box
        unscaled = self._model.cascade.window[0] * share
        least = settings.min_size or unscaled
        most = settings.max_size or math.inf
        if settings.smallest and not settings.min_size:
            pixels, share_of_side = settings.smallest
            least = max(min(pixels, share_of_side * longer_side, most / 2), unscaled)
        if least > most:
            raise SettingError(f"max size {most:g} is below the min size of {least:g}")
        if least * MAX_ENLARGEMENT < unscaled:
            raise SettingError(f"min size must be at least {unscaled / MAX_ENLARGEMENT:g} for a window {unscaled} wide")
        if least < unscaled and not self._plan.can_enlarge:
            raise SettingError(f"the scaled plan cannot shrink the detector: min size must be at least {unscaled}")
        return Sizes(least / share, most / share)

    @property
    def _late_stages(self) -> int:
        """How many of the last stages' sums are wanted."""
        return max(1 + (self._settings.drop_stages or 0), self._settings.scored_stages or 1)

    def _margins(self, candidates: Candidates) -> tuple[Boxes, Scores]:
        """Each window that gets far enough, once, and the sum of its margins over the late stages that it passed."""
        last_first = self._scanner.stages[: -1 - self._late_stages : -1]
        thresholds = np.array([stage.threshold for stage in last_first])
        margins = candidates.sums - thresholds[candidates.stages_left]
        if len(thresholds) == 1:
            return candidates.boxes, margins
        boxes, windows = np.unique(candidates.boxes, axis=0, return_inverse=True)
        kept = np.unique(windows[candidates.stages_left <= (self._settings.drop_stages or 0)])
        return boxes[kept], np.bincount(windows, margins)[kept].astype(np.float64)

    def __copy__(self) -> "Detector":
        other = object.__new__(Detector)
        other.__dict__.update(self.__dict__)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        """For process pools and clusters: the other side prepares the model for its own processor."""
        rebuild = functools.partial(Detector, config=Config(scan=self._given))
        return rebuild, (self._model, self._preset, self._workers.jobs)
