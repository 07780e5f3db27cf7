"""From a picture's pyramid to its objects, with and without a verifier. `Detector` resolves their settings."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from vj.detection.candidates import Candidates, find_candidates
from vj.detection.levels import Work
from vj.detection.plans import PLANS, Sizes
from vj.detection.plans.pyramid import PyramidPlan
from vj.detection.proposals import Proposer
from vj.detection.pyramid import Pyramid
from vj.detection.scanner import Scanner
from vj.errors import SettingError
from vj.kernels.grouping import Boxes, Scores
from vj.kernels.merging import CLASS, NEIGHBOURS, SCORE
from vj.model.boxes import clipped, resized
from vj.model.detections import Detections
from vj.model.model import Model
from vj.model.scan_settings import ScanSettings
from vj.model.verifier import Verifier
from vj.parallel import Workers

if TYPE_CHECKING:
    from vj.detection.verification import Looks

MAX_ENLARGEMENT = 8


class PlainPipeline:
    """One cascade decides: its candidates are merged as the scan plan says."""

    def __init__(self, model: Model, scanner: Scanner, settings: ScanSettings) -> None:
        self._model = model
        self._scanner = scanner
        self._settings = settings
        self.plan = PLANS[settings.plan](settings)
        self.plan.check(model.cascade)
        self.needs_colour = self.fails_in_grey = scanner.needs_colour
        last_first = scanner.stages[: -1 - self._late_stages : -1]
        self._late_thresholds = np.array([stage.threshold for stage in last_first])
        self.window_sizes()  # Wrong limits are refused now, and not at the first picture.

    def run(self, pyramid: Pyramid, workers: Workers) -> Detections:
        """Every object, whatever its score."""
        return self.suppress(self.candidates(pyramid, workers), pyramid.shape)

    def work(self, shape: tuple[int, ...], window: tuple[int, int]) -> Work:
        """The levels that are scanned in a picture of that height and width."""
        return self.plan.work(shape, window, self.window_sizes(max(shape)))

    def candidates(self, pyramid: Pyramid, workers: Workers) -> Candidates:
        """The windows that pass the cascade."""
        work = self.work(pyramid.shape, self._scanner.window)
        return self.plan.arrange(find_candidates(self._scanner, pyramid, work, workers, self._late_stages - 1))

    def suppress(self, candidates: Candidates, shape: tuple[int, ...]) -> Detections:
        """One box for each object, in a picture of that height and width."""
        groups = self.plan.group(*self.margins(candidates))
        return Detections.of(
            clipped(resized(groups.boxes, self._model.box), shape),
            groups.scores.round(4),
            labels=self._model.classes * len(groups.scores) if self._model.classes else None,
            neighbours=groups.counts,
            windows=candidates.windows,
            learners_evaluated=candidates.learners_evaluated,
        )

    def window_sizes(self, longer_side: int = 0) -> Sizes:
        """Settings give the widths of boxes, which fill only a share of their windows."""
        settings = self._settings
        share, _ = self._model.box
        unscaled = self._scanner.window[0] * share
        least = settings.min_size or unscaled
        most = settings.max_size or math.inf
        if settings.smallest and not settings.min_size:
            pixels, share_of_side = settings.smallest
            least = max(min(pixels, share_of_side * longer_side, most / 2), unscaled)
        _check_sizes(least, most, unscaled)
        if least < unscaled and not self.plan.can_enlarge:
            raise SettingError(f"the scaled plan cannot shrink the detector: min size must be at least {unscaled}")
        return Sizes(least / share, most / share)

    @property
    def _late_stages(self) -> int:
        """How many of the last stages' sums are wanted."""
        return max(1 + (self._settings.drop_stages or 0), self._settings.scored_stages or 1)

    def margins(self, candidates: Candidates) -> tuple[Boxes, Scores]:
        """Each window that gets far enough, once, and the sum of its margins over the late stages that it passed."""
        margins = candidates.sums - self._late_thresholds[candidates.stages_left]
        if len(self._late_thresholds) == 1:
            return candidates.boxes, margins
        boxes, windows = np.unique(candidates.boxes, axis=0, return_inverse=True)
        kept = np.unique(windows[candidates.stages_left <= (self._settings.drop_stages or 0)])
        return boxes[kept], np.bincount(windows, margins)[kept].astype(np.float64)


class VerifiedPipeline:
    """Cascades propose, and the verifier scores, classifies and corrects."""

    def __init__(self, model: Model, verifier: Verifier, scanners: Sequence[Scanner], settings: ScanSettings) -> None:
        from vj.detection.verification import Effort, Verification

        if PLANS[settings.plan] is not PyramidPlan or settings.drop_stages:
            raise SettingError("other scan plans and dropped stages are for plain cascades; this model has a verifier")
        self.proposer = Proposer(scanners, settings, model.box, verifier.merging.same_proposal)
        share, _ = model.box
        for scanner in scanners:
            least = self.proposer.window_sizes(scanner.window, 0).min_width * share
            _check_sizes(least, math.inf, scanner.window[0] * share)
        _check_sizes(settings.min_size or 0, settings.max_size or math.inf, 0)
        self._settings = settings
        self._labels = np.array(model.classes or [""], object)
        self._growth = verifier.growth, verifier.growth
        self._effort = Effort.of(settings)
        self.verification = Verification(verifier)
        scans_colour = any(scanner.needs_colour for scanner in scanners)
        self.needs_colour = scans_colour or verifier.in_colour
        self.fails_in_grey = scans_colour or (verifier.in_colour and not verifier.knows_grey)

    def run(self, pyramid: Pyramid, workers: Workers) -> Detections:
        """Every object, whatever its score."""
        proposals = self.proposer.propose(pyramid, workers)
        objects = self.verification.verify(pyramid, proposals.boxes, self._effort, workers)
        found = Detections.of(
            clipped(resized(objects[:, :4], self._growth), pyramid.shape),
            objects[:, SCORE].round(4),
            labels=self._labels[objects[:, CLASS].astype(np.intp)],
            neighbours=objects[:, NEIGHBOURS],
            windows=proposals.windows,
            learners_evaluated=proposals.learners_evaluated,
        )
        least, most = self._settings.min_size, self._settings.max_size
        if least or most:
            return found.pick((found.boxes[:, 2] >= (least or 0)) & (found.boxes[:, 2] <= (most or math.inf)))
        return found

    def work(self, shape: tuple[int, ...], window: tuple[int, int]) -> Work:
        """The levels that the cascade with that window scans."""
        return self.proposer.work(shape, window)

    def looks(self, pyramid: Pyramid, proposals: Boxes) -> "Looks":
        """What the verifier makes of some proposals, before merging."""
        return self.verification.looks(pyramid, proposals, self._effort)


def _check_sizes(least: float, most: float, unscaled: float) -> None:
    if least > most:
        raise SettingError(f"max size {most:g} is below the min size of {least:g}")
    if least * MAX_ENLARGEMENT < unscaled:
        raise SettingError(f"min size must be at least {unscaled / MAX_ENLARGEMENT:g} for a window {unscaled:g} wide")


Pipeline = PlainPipeline | VerifiedPipeline


def pipeline_for(model: Model, scanners: Sequence[Scanner], settings: ScanSettings) -> Pipeline:
    """`scanners` run the model's cascades. Raises SettingError for settings that cannot work."""
    if model.verifier is None:
        return PlainPipeline(model, scanners[0], settings)
    return VerifiedPipeline(model, model.verifier, scanners, settings)
