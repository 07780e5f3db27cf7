"""A soft cascade selects the features. Its first stages stay to reject; a stump-kernel SVM replaces the rest."""

import itertools

import numpy as np
from msgspec.structs import replace

from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Haar, Stage
from vj.model.flatten import feature_array
from vj.training.boosting.stump_svm import MARGIN, Values, fit_svm, require_solver
from vj.training.samples import Samples
from vj.training.samples.mining import Order
from vj.training.schedules.soft import SoftSchedule
from vj.training.state import Round, State

_LAST_THRESHOLD = -0.5
"""In margins. Lower than the SVM's own 0, so that curves reach high recall."""


class InfiniteSchedule(SoftSchedule):
    def advance(self, state: State) -> None:
        require_solver()
        super().advance(state)
        if state.stopped:
            self._replace_tail(state)

    def _replace_tail(self, state: State) -> None:
        settings, boosted, rng = self.config.svm, self.cascade(state), self.rng(3)
        ends = list(itertools.accumulate(len(stage.learners) for stage in boosted.stages))
        front = replace(boosted, stages=boosted.stages[: max(sum(end <= settings.front for end in ends), 1)])
        features = [feature for feature in dict.fromkeys(boosted.features) if isinstance(feature, Haar)]
        candidates, half = self.space.candidates(feature_array(features)), settings.samples // 2

        def values(windows: Pixels) -> Values:
            return Samples(self.space, len(windows)).fill(windows).values(candidates).T

        def positives(held_out: bool, count: int) -> Pixels:
            return self.jitterer.windows(self.dataset.positive_numbers(held_out), count, rng)

        def negatives(cascade: Cascade, count: int, held_out: bool = False) -> Pixels:
            order = Order(
                count,
                state.rounds[-1].pass_rate if state.rounds else 1,
                least_windows=3e4 * count,
                hardness=0.0 if cascade is front else 1.0,
            )
            return (self.held_out_miner if held_out else self.miner).mine(cascade, order, rng).windows[0]

        # The SVM meets all that the front lets through, so it learns from both the typical and the hardest of it.
        objects, mined = (
            values(positives(False, half)),
            np.concatenate([negatives(front, half // 4), negatives(boosted, half - half // 4)]),
        )
        unseen = np.concatenate(
            [negatives(boosted, half // 4, held_out=True), negatives(front, half // 8, held_out=True)]
        )
        if not len(mined) or not len(unseen):
            state.stopped += "; no negatives were left for an SVM"
            return
        training = objects, values(mined)
        svm = fit_svm(
            training, (values(positives(True, half // 4)), values(unseen)), settings.penalties, self.space.workers
        )
        last = Stage(tuple(svm.folded(features, np.concatenate(training))), _LAST_THRESHOLD * MARGIN)
        state.stages = [*front.stages, last]
        final = self.cascade(state)
        hit_rate = float(np.isfinite(self._held_out.scores(final)).mean())
        pass_rate = self.held_out_miner.mine(final, Order(1000, 1e-4), rng).pass_rate
        state.rounds = [
            *(own for own in state.rounds if own.learners <= len(front.learners)),
            Round(state.learners, hit_rate, pass_rate),
        ]
        state.stopped += f"; an SVM with C = {svm.penalty:g} and {len(svm.support)} support vectors weighs them"
