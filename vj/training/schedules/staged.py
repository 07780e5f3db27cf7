"""The classic schedule of Viola and Jones (2004, table 2): separate stages, each boosted until it meets its rates.

    while the false positive rate F is above F_target:
        take the positives that pass the cascade so far, and mine its false positives as negatives
        add learners to a new stage, lowering its threshold to keep detection rate d, until its false rate is f

A window must pass every stage, so K stages detect d^K of the objects and pass F = f^K of the background. With d = 0.995
and f = 0.5, twenty stages keep 90% of the objects and one background window in a million.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Learner, Stage
from vj.training.by_class import Array, ByClass
from vj.training.samples import Samples
from vj.training.samples.jitter import GRID_WINDOWS, is_still, view_count
from vj.training.samples.mining import MiningRequest
from vj.training.samples.sizing import STAGE_NEGATIVES, staged_counts
from vj.training.schedules.schedule import ROUND_STREAM, VALIDATION_STREAM, Schedule
from vj.training.state import Round, State
from vj.training.stopping import Reason, Stop

_FEWEST_SAMPLES = 20
_BELOW_THE_SUM = 1e-4
"""Thresholds stay this far below the sum that they keep, so that rounding in an export cannot lose it."""


class _Validation(NamedTuple):
    """What a stage's rates are measured on. An object is detected if any of its windows passes."""

    classes: ByClass[Samples]
    is_alive: NDArray[np.bool_]
    """(objects, windows of each): which of the positives pass the earlier stages."""

    def object_sums(self, window_sums: Array) -> Array:
        """(objects,): the best sum among each one's living windows."""
        return np.where(self.is_alive, window_sums.reshape(self.is_alive.shape), -np.inf).max(axis=1)


class _TrainedStage(NamedTuple):
    stage: Stage
    hit_rate: float
    false_rate: float


class StagedSchedule(Schedule):
    """A round adds one stage."""

    sample_counts = staticmethod(staged_counts)

    def train_round(self, state: State) -> Stop | None:
        """Gather the samples that pass the stages so far, and boost one more stage on them."""
        number = len(state.stages)
        cascade = self.cascade(state)
        rng = self.rng(ROUND_STREAM, number)
        before = state.rounds[-1] if state.rounds else Round(learners=0, hit_rate=1.0, pass_rate=1.0)

        positives = self._passing_positives(cascade, rng)
        request = MiningRequest(self._wanted_negatives, expected_rate=before.pass_rate)
        negatives, counts = self.miner.mine(cascade, request, rng)
        if number == 0:
            self.require_samples(len(positives), len(negatives))
        elif stop := self._reason_to_stop(len(positives), len(negatives), counts.pass_rate):
            return stop

        training = ByClass(self.space.samples(positives), self.space.samples(negatives))
        validation = self._validation(cascade, training, counts.pass_rate, rng)
        trained = self._boost_stage(number, training, validation, rng)
        state.stages.append(trained.stage)

        after = Round(state.learners, before.hit_rate * trained.hit_rate, counts.pass_rate * trained.false_rate)
        state.rounds.append(after)
        self.progress.say(
            f"Stage {number}: {len(trained.stage.learners)} learners from {len(positives):,} positives and "
            f"{len(negatives):,} negatives keep {trained.hit_rate:.2%} and {trained.false_rate:.1%}; "
            f"in all {after.hit_rate:.1%} and {after.pass_rate:.2g}"
        )
        stage_limit = len(self.config.stages.sizes) or self.config.stages.count
        self.progress.advance("Training stages", len(state.stages), stage_limit)
        if len(state.stages) >= stage_limit:
            return Stop(Reason.STAGE_LIMIT, stage_limit)
        if state.learners >= self.config.cascade.max_learners:
            return Stop(Reason.LEARNER_LIMIT, self.config.cascade.max_learners)
        return None

    @property
    def _wanted_negatives(self) -> int:
        return self.config.cascade.negatives or STAGE_NEGATIVES

    def _reason_to_stop(self, positives: int, negatives: int, pass_rate: float) -> Stop | None:
        wanted = self._wanted_negatives
        if pass_rate <= self.config.stages.target_false_rate:
            return Stop(Reason.TARGET_MET, pass_rate)
        if negatives < min(_FEWEST_SAMPLES + wanted // 100, wanted):
            return Stop(Reason.STAGE_NEGATIVES_EXHAUSTED, negatives)
        if not positives:
            return Stop(Reason.NO_POSITIVES)
        return None

    def _boost_stage(
        self, number: int, training: ByClass[Samples], validation: _Validation, rng: np.random.Generator
    ) -> _TrainedStage:
        """Add learners until the stage has its given size, or else meets its false rate."""
        settings = self.config.stages
        size = settings.sizes[number] if settings.sizes else settings.max_size
        positives, negatives = validation.classes
        positive_sums = np.zeros(len(positives))
        negative_sums = np.zeros(len(negatives))
        learners: list[Learner] = []
        self.booster.start(training, rng)
        while True:
            learner = self.booster.add_learner(self.config.boosting.shrinkage)
            learners.append(learner)
            positive_sums += positives.sums([learner])
            negative_sums += negatives.sums([learner])

            object_sums = validation.object_sums(positive_sums)
            threshold = self._threshold(object_sums, number)
            hit_rate = float((object_sums >= threshold).mean())
            false_rate = float((negative_sums >= threshold).mean())
            is_good_enough = not settings.sizes and false_rate <= settings.false_rate
            if is_good_enough or len(learners) >= size:
                return _TrainedStage(Stage(tuple(learners), threshold), hit_rate, false_rate)

    def _threshold(self, object_sums: Array, number: int) -> float:
        """The highest that keeps the detection rate. In the paper it starts at half of all votes, and only falls."""
        settings = self.config.stages
        rate = settings.first_hit_rates[number] if number < len(settings.first_hit_rates) else settings.hit_rate
        lost = min(math.floor((1 - rate) * len(object_sums) + 1e-9), len(object_sums) - 1)
        lowest_kept = float(np.partition(object_sums, lost)[lost])
        threshold = lowest_kept - _BELOW_THE_SUM
        return min(threshold, self.booster.centre) if settings.from_half_vote else threshold

    def _view_count(self, objects: list[int]) -> int:
        return view_count(len(objects), self.config.jitter, self.jitterer.mirrored)

    def _passing_positives(self, cascade: Cascade, rng: np.random.Generator) -> Pixels:
        """As many as are wanted, or left."""
        is_jittered = not is_still(self.config.jitter)
        views = self._view_count(self.training_objects)
        wanted = self.config.cascade.positives or views
        windows = self.jitterer.windows(self.training_objects, max(views, wanted) if is_jittered else views, rng)
        passing = windows[self._passes(windows, cascade)]
        if is_jittered:
            rng.shuffle(passing)  # Unjittered ones are taken from the start, as opencv_traincascade does.
        return passing[:wanted]

    def _validation(
        self, cascade: Cascade, training: ByClass[Samples], pass_rate: float, rng: np.random.Generator
    ) -> _Validation:
        """Held-out samples that pass the cascade so far. Where those are unwanted or lacking, the training samples."""
        on_training = _Validation(training, is_alive=np.ones((len(training.positive), 1), bool))
        if not self.config.stages.validate:
            return on_training

        request = MiningRequest(max(self._wanted_negatives // 5, 100), expected_rate=pass_rate)
        negatives = self.held_out_miner.mine(cascade, request, rng).windows
        if len(negatives) < _FEWEST_SAMPLES:
            negatives = training.negative.windows

        views = self._view_count(self.held_out_objects)
        windows = self.jitterer.validation_windows(self.held_out_objects, views, self.rng(VALIDATION_STREAM))
        is_alive = self._passes(windows, cascade).reshape(views, GRID_WINDOWS)
        is_detected = is_alive.any(axis=1)
        if not is_detected.any():
            return on_training
        positives = windows[is_detected.repeat(GRID_WINDOWS)]
        classes = ByClass(self.space.samples(positives), self.space.samples(negatives))
        return _Validation(classes, is_alive[is_detected])

    def _passes(self, windows: Pixels, cascade: Cascade) -> NDArray[np.bool_]:
        return np.isfinite(self.space.samples(windows).scores(cascade))
