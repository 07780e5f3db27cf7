"""The classic schedule of Viola and Jones: separate stages, each boosted until it meets its rates.

while the false positive rate F is above F_target:
    take the positives that pass the cascade so far, and mine its false positives as negatives
    add features to a new stage, lowering its threshold to keep detection rate d, until its false rate is f
"""

import math
from typing import NamedTuple

import numpy as np

from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Learner, Stage
from vj.training.boosting.rules import Array
from vj.training.samples import Classes, Samples
from vj.training.samples.jitter import GRID_WINDOWS
from vj.training.samples.mining import Miner, Order
from vj.training.samples.sizing import STAGE_NEGATIVES, staged_counts
from vj.training.schedules.schedule import Schedule
from vj.training.state import Round, State

_FEWEST_SAMPLES = 20
_BELOW_THE_SUM = 1e-4
"""Thresholds stay this far below the sum that they keep, so that rounding in an export cannot lose it."""


class _Checks(NamedTuple):
    """What a stage's rates are measured on. An object is detected if any of its windows passes."""

    classes: Classes
    handicaps: Array
    """(objects, windows of each): minus infinity for a window that an earlier stage rejects, and otherwise 0."""


class StagedSchedule(Schedule):
    @property
    def counts(self) -> tuple[int, int, int]:
        natural = self.jitterer.natural_count(len(self.dataset.positive_numbers(held_out=False)))
        return staged_counts(self.dataset, self.config, natural)

    def advance(self, state: State) -> None:
        settings, number, cascade = self.config.stages, len(state.stages), self.cascade(state)
        rng, before = self.rng(1, number), state.rounds[-1] if state.rounds else Round(0, 1.0, 1.0)
        wanted = self.config.cascade.negatives or STAGE_NEGATIVES
        positives = self._positives(cascade, rng)
        negatives, pass_rate = self._negatives(self.miner, cascade, wanted, before.pass_rate, rng)
        if not number:
            self.require_samples(len(positives), len(negatives))
        elif reason := self._reason_to_stop(len(positives), len(negatives), wanted, pass_rate):
            state.stopped = reason
            return
        training = self._samples(positives), self._samples(negatives)
        checks = _Checks(training, np.zeros((len(positives), 1)))
        if settings.validate:
            unseen, _ = self._negatives(self.held_out_miner, cascade, max(wanted // 5, 100), pass_rate, rng)
            checks = self._validation(cascade, unseen if len(unseen) >= _FEWEST_SAMPLES else negatives) or checks
        stage, hits, false_alarms = self._boost_stage(number, training, checks, rng)
        state.stages.append(stage)
        state.rounds.append(Round(state.learners, before.hit_rate * hits, pass_rate * false_alarms))
        self.progress.say(
            f"Stage {number}: {len(stage.learners)} learners from {len(positives):,} positives and {len(negatives):,} "
            f"negatives keep {hits:.2%} and {false_alarms:.1%}; "
            f"in all {before.hit_rate * hits:.1%} and {pass_rate * false_alarms:.2g}"
        )
        limit = len(settings.sizes) or settings.count
        self.progress.advance("Training stages", number + 1, limit)
        if number + 1 >= limit:
            state.stopped = f"all {limit} stages are trained"
        elif state.learners >= self.config.cascade.max_learners:
            state.stopped = (
                f"it reached the limit of {self.config.cascade.max_learners} learners (cascade: max_learners)"
            )

    def _reason_to_stop(self, positives: int, negatives: int, wanted: int, pass_rate: float) -> str:
        if pass_rate <= self.config.stages.target_false_rate:
            return f"the target is met: {pass_rate:.2g} of background windows pass. The cascade is ready to use"
        if negatives < min(_FEWEST_SAMPLES + wanted // 100, wanted):
            return f"the backgrounds are used up: only {negatives} windows still pass. The cascade is ready to use"
        return "" if positives else "no positives pass any more"

    def _boost_stage(
        self, number: int, training: Classes, checks: _Checks, rng: np.random.Generator
    ) -> tuple[Stage, float, float]:
        """The stage, with its detection and false positive rates on `checks`."""
        settings = self.config.stages
        size = settings.sizes[number] if settings.sizes else settings.max_size
        self.booster.start(training, rng)
        learners: list[Learner] = []
        sums = [np.zeros(len(samples)) for samples in checks.classes]
        while True:
            learners.append(self.booster.add_learner(self.config.boosting.shrinkage))
            alone = Cascade(self.dataset.window, (Stage((learners[-1],), -1e30),), 0.0)
            for own, samples in zip(sums, checks.classes, strict=True):
                own += samples.scores(alone, keep_flat=True)
            objects = (sums[0].reshape(checks.handicaps.shape) + checks.handicaps).max(axis=1)
            threshold = self._threshold(objects, number)
            hits, false_alarms = (float((own >= threshold).mean()) for own in (objects, sums[1]))
            if len(learners) >= size or (not settings.sizes and false_alarms <= settings.false_rate):
                return Stage(tuple(learners), threshold), hits, false_alarms

    def _threshold(self, object_sums: Array, number: int) -> float:
        """The highest that keeps the detection rate. In the paper it starts at half of all votes, and only falls."""
        settings = self.config.stages
        rate = settings.first_hit_rates[number] if number < len(settings.first_hit_rates) else settings.hit_rate
        lost = min(math.floor((1 - rate) * len(object_sums) + 1e-9), len(object_sums) - 1)
        threshold = float(np.partition(object_sums, lost)[lost]) - _BELOW_THE_SUM
        return min(threshold, self.booster.centre) if settings.from_half_vote else threshold

    def _positives(self, cascade: Cascade, rng: np.random.Generator) -> Pixels:
        """Windows that pass, as many as are wanted or left."""
        objects = self.dataset.positive_numbers(held_out=False)
        count = self.jitterer.natural_count(len(objects))
        wanted = self.config.cascade.positives or count
        windows = self.jitterer.windows(objects, count if self.jitterer.is_still else max(count, wanted), rng)
        passing = windows[np.isfinite(self._samples(windows).scores(cascade))]
        if not self.jitterer.is_still:
            rng.shuffle(passing)  # Unjittered ones are taken from the start, as opencv_traincascade does.
        return passing[:wanted]

    def _validation(self, cascade: Cascade, negatives: Pixels) -> _Checks | None:
        """The held-out objects that are still detected, each with the scan's windows around it."""
        objects = self.dataset.positive_numbers(held_out=True)
        windows = self.jitterer.sightings(objects, self.jitterer.natural_count(len(objects)), self.rng(2))
        is_alive = np.isfinite(self._samples(windows).scores(cascade)).reshape(-1, GRID_WINDOWS)
        if not (detected := is_alive.any(axis=1)).any():
            return None
        classes = self._samples(windows[detected.repeat(GRID_WINDOWS)]), self._samples(negatives)
        return _Checks(classes, np.where(is_alive[detected], 0, -np.inf))

    @staticmethod
    def _negatives(
        miner: Miner, cascade: Cascade, wanted: int, rate: float, rng: np.random.Generator
    ) -> tuple[Pixels, float]:
        harvest = miner.mine(cascade, Order(wanted, expected_rate=rate), rng)
        return harvest.windows[0], harvest.pass_rate

    def _samples(self, windows: Pixels) -> Samples:
        return Samples(self.space, len(windows)).fill(windows)
