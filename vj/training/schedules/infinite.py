"""Li and Shao's infinite AdaBoost, as a cascade.

A soft cascade selects the features. Its first stages, the front, stay to reject most windows, and a stump-kernel SVM
over all of its features replaces the rest.
"""

import dataclasses
import itertools

import numpy as np
from msgspec.structs import replace

from vj.errors import SettingError
from vj.formats.images import Pixels
from vj.model.cascade import Cascade, Haar, Stage
from vj.model.config import Config
from vj.model.flatten import feature_array
from vj.training.boosting.stump_svm import MARGIN, Values, fit_svm, require_solver
from vj.training.by_class import ByClass
from vj.training.samples.mining import Miner, MiningRequest
from vj.training.schedules.schedule import SVM_STREAM
from vj.training.schedules.soft import SoftSchedule
from vj.training.state import Round, State
from vj.training.stopping import Stop

_LAST_THRESHOLD = -0.5
"""In margins. Lower than the SVM's 0, so that curves reach high recall."""
_WINDOWS_PER_NEGATIVE = 3e4


class InfiniteSchedule(SoftSchedule):
    """The rounds are a soft cascade's. The SVM follows the last."""

    @staticmethod
    def check(config: Config) -> None:
        """The stump kernel needs a solver, and features whose values have an order."""
        if config.boosting.features == "lbp":
            raise SettingError("the infinite schedule's SVM cannot weigh LBP codes; choose other features")
        require_solver()

    def finish(self, state: State, stop: Stop) -> Stop:
        """Replace all stages after the front with an SVM, whatever ended the boosting."""
        settings = self.config.svm
        rng = self.rng(SVM_STREAM)
        boosted = self.cascade(state)
        front = _front_of(boosted, settings.front)
        expected_rate = state.rounds[-1].pass_rate if state.rounds else 1

        def mine(miner: Miner, cascade: Cascade, count: int, hardness: float) -> Pixels:
            request = MiningRequest(count, expected_rate, _WINDOWS_PER_NEGATIVE * count, hardness)
            return miner.mine(cascade, request, rng).windows

        # The SVM meets all that the front lets through, so it learns from both the typical and the hardest of it.
        per_class = settings.samples // 2
        positives = self.jitterer.windows(self.training_objects, per_class, rng)
        typical = mine(self.miner, front, per_class // 4, hardness=0.0)
        hardest = mine(self.miner, boosted, per_class - per_class // 4, hardness=1.0)
        negatives = np.concatenate([typical, hardest])
        held_out_hardest = mine(self.held_out_miner, boosted, per_class // 4, hardness=1.0)
        held_out_typical = mine(self.held_out_miner, front, per_class // 8, hardness=0.0)
        held_out_negatives = np.concatenate([held_out_hardest, held_out_typical])
        if not len(negatives) or not len(held_out_negatives):
            return dataclasses.replace(stop, remark="no negatives were left for an SVM")
        held_out_positives = self.jitterer.windows(self.held_out_objects, per_class // 4, rng)

        features = [feature for feature in dict.fromkeys(boosted.features) if isinstance(feature, Haar)]
        training = self._feature_values(features, ByClass(positives, negatives))
        validation = self._feature_values(features, ByClass(held_out_positives, held_out_negatives))
        svm = fit_svm(training, validation, settings.penalties, self.space.workers)
        tables = svm.folded(features, np.concatenate(training))

        state.stages = [*front.stages, Stage(tuple(tables), _LAST_THRESHOLD * MARGIN)]
        state.rounds = [past for past in state.rounds if past.learners <= len(front.learners)]
        state.rounds.append(self._measure(state, rng))
        remark = f"an SVM with C = {svm.penalty:g} and {len(svm.support)} support vectors weighs them"
        return dataclasses.replace(stop, remark=remark)

    def _feature_values(self, features: list[Haar], windows: ByClass[Pixels]) -> ByClass[Values]:
        candidates = self.space.candidates(feature_array(features))
        return ByClass(
            positive=self.space.samples(windows.positive).values(candidates).T,
            negative=self.space.samples(windows.negative).values(candidates).T,
        )

    def _measure(self, state: State, rng: np.random.Generator) -> Round:
        cascade = self.cascade(state)
        hit_rate = float(np.isfinite(self._validation.scores(cascade)).mean())
        mined = self.held_out_miner.mine(cascade, MiningRequest(wanted=1000, expected_rate=1e-4), rng)
        return Round(state.learners, hit_rate, mined.counts.pass_rate)


def _front_of(cascade: Cascade, most_learners: int) -> Cascade:
    """The first stages, and at least one."""
    ends = itertools.accumulate(len(stage.learners) for stage in cascade.stages)
    count = sum(end <= most_learners for end in ends)
    return replace(cascade, stages=cascade.stages[: max(count, 1)])
