"""The default schedule: a soft cascade (Bourdev and Brandt, 2005).

There is one long sum, F_t(x) = f_1(x) + ... + f_t(x), and after every few learners a threshold r_t. A window leaves
as soon as F_t(x) < r_t. Unlike classic stages, later learners keep the evidence of earlier ones. Each round:

    mine negatives that pass the cascade so far, and stop if more learners will not help
    jitter the positives afresh
    grow the sum by 30%, setting each r_t on held-out objects by the rejection budget
"""

import math
from functools import cached_property

import numpy as np

from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Learner, Stage
from vj.training.by_class import Array, ByClass
from vj.training.held_out import HeldOut
from vj.training.samples import Samples
from vj.training.samples.jitter import GRID_WINDOWS
from vj.training.samples.mining import MiningRequest, ScanCounts
from vj.training.samples.sizing import SampleCounts, soft_counts
from vj.training.schedules.rejection import RejectionBudget, threshold_below
from vj.training.schedules.schedule import PILOT_STREAM, ROUND_STREAM, VALIDATION_STREAM, Schedule
from vj.training.state import Round, State
from vj.training.stopping import Reason, Stop

_GROWTH = 1.3
_LEAST_GROWTH = 6
_UNSHRUNK_LEARNERS = 16
_LEARNERS_SEARCHED_HARDER = 64
"""So many learners see most windows, so the best of them are worth a longer search."""
_MINING_EFFORT = 3
"""Windows scanned for each negative and learner, which makes mining cost about as much as boosting."""
_EXHAUSTED_SHARE = 0.005
_STALLED_RATIO = 0.85
_FEWEST_ROUNDS = 11
"""Held-out data is like the training data, and looks solved before unfamiliar pictures are."""
_FEWEST_FALSE_POSITIVES = 25
_RECALL = 0.9
"""False positives are counted at the score threshold that gives this recall."""
_WINDOWS_TO_JUDGE = 2e6


def _object_sums(window_sums: Array) -> Array:
    """(views,) from (views x GRID_WINDOWS,). An object survives if any of the scan's windows around it does."""
    return window_sums.reshape(-1, GRID_WINDOWS).max(axis=1)


def _score_threshold(validation_sums: Array) -> float:
    return float(np.quantile(_object_sums(validation_sums), 1 - _RECALL, method="lower"))


def _count_alive(sums: Array) -> int:
    return int(np.isfinite(sums).sum())


def _reason_to_stop(rounds: list[Round], mined: int, wanted: int) -> Stop | None:
    if mined < max(_EXHAUSTED_SHARE * wanted, 1):
        return Stop(Reason.NEGATIVES_EXHAUSTED, mined)
    if len(rounds) < _FEWEST_ROUNDS:
        return None
    if sum(past.false_positives for past in rounds[-2:]) < _FEWEST_FALSE_POSITIVES:
        return Stop(Reason.CONVERGED)
    earlier_rate, *recent_rates = (past.false_positives / past.scanned for past in rounds[-4:])
    if min(recent_rates) > _STALLED_RATIO * earlier_rate:
        return Stop(Reason.STALLED)
    return None


class SoftSchedule(Schedule):
    """A round adds several short stages, each of which carries on the sum of the one before."""

    sample_counts = staticmethod(soft_counts)

    @cached_property
    def _counts(self) -> SampleCounts:
        return self.sample_counts(self.dataset, self.config)

    @cached_property
    def _classes(self) -> ByClass[Samples]:
        return ByClass(Samples(self.space, self._counts.positives), Samples(self.space, self._counts.negatives))

    @cached_property
    def _validation(self) -> Samples:
        """The same views of the held-out objects in every round."""
        rng = self.rng(VALIDATION_STREAM)
        windows = self.jitterer.validation_windows(self.held_out_objects, self._counts.validation_views, rng)
        return self.space.samples(windows)

    def train_round(self, state: State) -> Stop | None:
        """Renew the samples, and grow the sum on them unless the last round's results say that it cannot help."""
        cascade = self.cascade(state)
        learners_before = state.learners
        rng = self.rng(ROUND_STREAM, learners_before)
        validation_sums = self._validation.scores(cascade)

        old_negatives = self._still_passing(state.negatives, cascade)
        request = self._mining_request(state, len(old_negatives), validation_sums)
        mined = self.miner.mine(cascade, request, rng)
        if learners_before:
            self._record_round(state, mined.counts, validation_sums)
            if stop := _reason_to_stop(state.rounds, len(mined.windows), request.wanted):
                return stop

        positives = self.jitterer.windows(self.training_objects, self._counts.positives, rng)
        positive_sums = self._classes.positive.fill(positives).scores(cascade)
        if not learners_before:
            self.require_samples(min(_count_alive(positive_sums), _count_alive(validation_sums)), len(mined.windows))
        state.negatives = np.concatenate([mined.windows, old_negatives])[: self._counts.negatives]
        negative_sums = self._classes.negative.fill(state.negatives).scores(cascade)

        self.booster.start(self._classes, rng, carried=ByClass(positive_sums, negative_sums))
        self._grow(state, validation_sums)
        if state.learners >= self.config.cascade.max_learners:
            return Stop(Reason.LEARNER_LIMIT, state.learners)
        if state.learners == learners_before:
            return Stop(Reason.NO_POSITIVES)
        return None

    def held_out_false_positives(self, state: State) -> ScanCounts:
        """Count the held-out background windows that outscore the worst tenth of the held-out objects."""
        cascade = self.cascade(state)
        request = MiningRequest(
            wanted=1,
            expected_rate=0.0,
            least_windows=_WINDOWS_TO_JUDGE,
            score_threshold=_score_threshold(self._validation.scores(cascade)),
        )
        return self.held_out_miner.mine(cascade, request, self.rng(PILOT_STREAM)).counts

    def _still_passing(self, negatives: Pixels, cascade: Cascade) -> Pixels:
        """Hardest first."""
        if not len(negatives):
            return np.empty((0, *self.space.shape), np.uint8)
        samples = self._classes.negative
        if samples.windows is not negatives:  # They came from a checkpoint.
            samples.fill(negatives)
        sums = samples.scores(cascade)
        return negatives[np.argsort(-sums, kind="stable")[: _count_alive(sums)]]

    def _mining_request(self, state: State, still_passing: int, validation_sums: Array) -> MiningRequest:
        """Enough to fill the set of negatives, and to renew at least half of it."""
        capacity = self._counts.negatives
        return MiningRequest(
            wanted=max(capacity - still_passing, capacity // 2, 1),
            expected_rate=state.rounds[-1].pass_rate / 3 if state.rounds else 1.0,
            least_windows=_MINING_EFFORT * capacity * state.learners,
            hardness=1.0,
            score_threshold=_score_threshold(validation_sums),
        )

    def _record_round(self, state: State, counts: ScanCounts, validation_sums: Array) -> None:
        hit_rate = float(np.isfinite(_object_sums(validation_sums)).mean())
        state.rounds.append(Round(state.learners, hit_rate, counts.pass_rate, counts.false_positives, counts.scanned))
        side = HeldOut.of(self.dataset).object_side
        per_image = counts.false_positive_rate * self.miner.windows_per_image
        self.progress.say(
            f"{state.learners} learners: {hit_rate:.1%} of {side} objects pass, and {counts.pass_rate:.2g} of "
            f"background windows; at {_RECALL:.0%} recall, {per_image:.3g} false windows an image"
        )

    def _grow(self, state: State, validation_sums: Array) -> None:
        """Add this round's stages, and keep `validation_sums` up to date."""
        limit = self.config.cascade.max_learners
        target = max(math.ceil(state.learners * _GROWTH), state.learners + _LEAST_GROWTH)
        while state.learners < min(target, limit) and all(_count_alive(sums) for sums in self.booster.sums):
            learners = self._boost_stage(state.learners)
            validation_sums += self._validation.sums(learners)
            threshold = self._rejection_threshold(validation_sums, state.learners + len(learners))
            state.stages.append(Stage(learners, threshold, carries=bool(state.stages)))
            for sums in (*self.booster.sums, validation_sums):
                sums[sums < threshold] = -np.inf
            self.progress.advance("Training (it may stop sooner)", state.learners, limit)
            if self.is_late:
                return

    def _boost_stage(self, learners_before: int) -> tuple[Learner, ...]:
        settings = self.config.cascade
        # Stages are short at first, where nearly all windows leave.
        length = settings.reject_every or min(max(3, learners_before // 6), 64)
        end = min(learners_before + length, settings.max_learners)
        effort = min(2 + len(self.dataset.patches) // 1000, 8)  # A long search only overfits few objects.
        return tuple(
            self.booster.add_learner(
                shrinkage=1.0 if number < _UNSHRUNK_LEARNERS else self.config.boosting.shrinkage,
                effort=effort if number < _LEARNERS_SEARCHED_HARDER else 1,
                gradients=learners_before >= self.config.boosting.gradients_after,
            )
            for number in range(learners_before, end)
        )

    def _rejection_threshold(self, validation_sums: Array, learners: int) -> float:
        budget = RejectionBudget(self.config.cascade.miss_rate, early_share=0.7, late_share=0.3, late_learners=500)
        object_sums = np.sort(_object_sums(validation_sums))
        alive_sums = object_sums[np.isfinite(object_sums)]
        # Few objects tell little of the worst that will come, so it keeps two standard errors in hand.
        caution = 2 * alive_sums.std() / math.sqrt(len(self.held_out_objects))
        return threshold_below(budget.lowest_kept_sum(alive_sums, len(object_sums), learners) - caution)
