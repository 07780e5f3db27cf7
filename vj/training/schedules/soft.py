"""The default schedule: one long sum of learners, with a rejection threshold after every few.

Each round jitters the positives afresh, mines new negatives, and grows the cascade by 30%.
"""

import math
from functools import cached_property

import numpy as np

from vj.formats.images import Pixels
from vj.model.cascade import TABLE_UNIT, Cascade, Stage
from vj.training.boosting.rules import Array
from vj.training.samples import Classes, Samples
from vj.training.samples.jitter import GRID_WINDOWS
from vj.training.samples.mining import Harvest, Order
from vj.training.samples.sizing import sample_counts
from vj.training.schedules.schedule import Schedule
from vj.training.state import Round, State

_GROWTH = 1.3
_UNSHRUNK = 16
_SEARCHED_HARDER = 64
"""So many learners see most windows, so the best of them are worth a longer search."""
_MINING_EFFORT = 3
"""Windows scanned for each negative and learner, which makes mining cost about as much as boosting."""
_EXHAUSTED = 0.005
_STALLED = 0.85
_FEWEST_ROUNDS = 11
"""Held-out data is like the training data, and looks solved before unfamiliar pictures are."""
_FEWEST_RIVALS = 25
_RECALL = 0.9
_WINDOWS_TO_JUDGE = 2e6


def _best_windows(sums: Array) -> Array:
    """An object survives if any of the scan's windows around it does."""
    return sums.reshape(-1, GRID_WINDOWS).max(axis=1)


def _bar(held_out: Array) -> float:
    return float(np.quantile(_best_windows(held_out), 1 - _RECALL, method="lower"))


class SoftSchedule(Schedule):
    @cached_property
    def counts(self) -> tuple[int, int, int]:
        return sample_counts(self.dataset, self.config)

    @cached_property
    def _classes(self) -> Classes:
        return Samples(self.space, self.counts[0]), Samples(self.space, self.counts[1])

    @cached_property
    def _held_out(self) -> Samples:
        windows = self.jitterer.sightings(self.dataset.positive_numbers(held_out=True), self.counts[2], self.rng(2))
        return Samples(self.space, len(windows)).fill(windows)

    def advance(self, state: State) -> None:
        cascade, learners, rng = self.cascade(state), state.learners, self.rng(1, state.learners)
        old, held_out = self._still_passing(state.negatives, cascade), self._held_out.scores(cascade)
        order = Order(
            wanted=max(self.counts[1] - len(old), self.counts[1] // 2, 1),
            expected_rate=state.rounds[-1].pass_rate / 3 if state.rounds else 1.0,
            least_windows=_MINING_EFFORT * self.counts[1] * learners,
            hardness=1.0,
            bar=_bar(held_out),
        )
        harvest = self.miner.mine(cascade, order, rng)
        if learners:
            self._record(state, harvest, float(np.isfinite(_best_windows(held_out)).mean()))
            if reason := self._reason_to_stop(state.rounds, harvest.count, order.wanted):
                state.stopped = reason
                return
        positives = self.jitterer.windows(self.dataset.positive_numbers(held_out=False), self.counts[0], rng)
        sums = [self._classes[0].fill(positives).scores(cascade)]
        if not learners:
            self.require_samples(min(np.isfinite(sums[0]).sum(), np.isfinite(held_out).sum()), harvest.count)
        state.negatives = np.concatenate([*harvest.windows, old])[: self.counts[1]]
        sums.append(self._classes[1].fill(state.negatives).scores(cascade))
        self.booster.start(self._classes, rng, carried=sums)
        self._grow(state, held_out, max(math.ceil(learners * _GROWTH), learners + 6))
        if state.learners >= self.config.cascade.max_learners:
            state.stopped = f"it reached the limit of {state.learners} learners (cascade: max_learners)"
        elif state.learners == learners:
            state.stopped = "no positives pass any more"

    def held_out_rivals(self, state: State) -> Harvest:
        """Count the held-out background windows that outscore the worst tenth of the held-out objects."""
        cascade = self.cascade(state)
        order = Order(1, 0.0, _WINDOWS_TO_JUDGE, bar=_bar(self._held_out.scores(cascade)))
        return self.held_out_miner.mine(cascade, order, self.rng(4))

    def _record(self, state: State, harvest: Harvest, hit_rate: float) -> None:
        state.rounds.append(Round(state.learners, hit_rate, harvest.pass_rate, harvest.above_bar, harvest.scanned))
        per_image = harvest.above_bar / harvest.scanned * self.miner.windows_per_image
        self.progress.say(
            f"{state.learners} learners: {hit_rate:.1%} of held-out objects pass, and {harvest.pass_rate:.2g} of "
            f"background windows; at {_RECALL:.0%} recall, {per_image:.3g} false windows an image"
        )

    @staticmethod
    def _reason_to_stop(rounds: list[Round], mined: int, wanted: int) -> str:
        if mined < max(_EXHAUSTED * wanted, 1):
            return f"the backgrounds are used up: only {mined} of their windows still pass"
        if len(rounds) < _FEWEST_ROUNDS:
            return ""
        if rounds[-1].rivals + rounds[-2].rivals < _FEWEST_RIVALS:
            return "hardly any background window scores as high as the held-out objects, so more learners cannot help"
        earlier, *recent = (own.rivals / own.scanned for own in rounds[-4:])
        return "more learners no longer lower the false alarms at the same held-out recall" * (
            min(recent) > _STALLED * earlier
        )

    def _still_passing(self, negatives: Pixels, cascade: Cascade) -> Pixels:
        """Hardest first."""
        if not len(negatives):
            return np.empty((0, *self.space.shape), np.uint8)
        samples = self._classes[1]
        sums = (samples if samples.windows is negatives else samples.fill(negatives)).scores(cascade)
        return negatives[np.argsort(-sums, kind="stable")[: np.isfinite(sums).sum()]]

    def _grow(self, state: State, held_out: Array, target: int) -> None:
        settings, learners = self.config.cascade, state.learners
        effort = min(2 + len(self.dataset.patches) // 1000, 8)  # A long search only overfits few objects.
        while learners < min(target, settings.max_learners) and all(
            np.isfinite(own).any() for own in self.booster.sums
        ):
            # Stages are short at first, where nearly all windows leave.
            length = min(settings.reject_every or min(max(3, learners // 6), 64), settings.max_learners - learners)
            added = tuple(
                self.booster.add_learner(
                    shrinkage=1.0 if number < _UNSHRUNK else self.config.boosting.shrinkage,
                    effort=effort if number < _SEARCHED_HARDER else 1,
                    gradients=learners >= self.config.boosting.gradients_after,
                )
                for number in range(learners, learners + length)
            )
            learners += length
            held_out += self._held_out.scores(Cascade(self.dataset.window, (Stage(added, -1e30),), 0.0), keep_flat=True)
            threshold = self._threshold(held_out, learners)
            state.stages.append(Stage(added, threshold, carries=bool(state.stages)))
            for sums in (*self.booster.sums, held_out):
                sums[sums < threshold] = -np.inf
            self.progress.advance("Training (it may stop sooner)", learners, settings.max_learners)
            if self.is_late:
                return

    def _threshold(self, held_out: Array, learners: int) -> float:
        """Most of the allowed loss is spent early, where it buys speed."""
        best = np.sort(_best_windows(held_out))
        alive = best[np.isfinite(best)]
        spent = 0.7 * learners / (learners + 24) + 0.3 * learners / (learners + 500)
        lost = max(int(self.config.cascade.miss_rate * spent * len(best)) - (len(best) - len(alive)), 0)
        # Few objects tell little of the worst that will come.
        caution = 2 * alive.std() / math.sqrt(len(self.dataset.positive_numbers(held_out=True)))
        return (math.floor((alive[min(lost, len(alive) - 1)] - caution) / TABLE_UNIT) - 0.5) * TABLE_UNIT
