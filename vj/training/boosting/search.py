"""Find good features for the current weights, by a search that narrows as its samples grow."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vj.kernels import screening
from vj.kernels.program import GRADIENTS
from vj.model.config import BoostingSettings
from vj.model.flatten import channel_kinds
from vj.training.boosting.subsample import Draw
from vj.training.features.families import FAMILIES, FamilyPool
from vj.training.features.pairs import PairPool
from vj.training.samples import Candidates, Classes, SampleSpace, Weights

_POOL = 270_000
_ROUNDS_PER_DRAW = 6
_SHORTLIST = 200
_CANDIDATES_PER_FINALIST = 40
_NUDGED = 6
_NUDGES = 3


class Search:
    """Random features are tried on a small draw, the best on a large one, and the very best nudged by a pixel."""

    def __init__(self, space: SampleSpace, settings: BoostingSettings, impurity: int, rng: np.random.Generator) -> None:
        self._space, self._settings = space, settings
        # Coarse bins rank features better by a smooth measure than by a count of errors.
        self._impurity = screening.GINI if impurity == screening.ERROR else impurity
        self._pool = (
            PairPool(space.window, space.gradients, space.colours)
            if settings.features == "pairs"
            else FamilyPool(space.window, FAMILIES[settings.features])
        )
        self._all = space.candidates(self._pool.draw(_POOL, rng))
        self._small, self._large = Draw(space, settings.search_samples // 4), Draw(space, settings.search_samples)
        self.restart(rng)

    def restart(self, rng: np.random.Generator) -> None:
        """Forget earlier rounds, after the samples have changed."""
        self._rng, self._round, self._shortlist = rng, 0, self._all.pick(slice(0))

    def everything(self, batch: int) -> Iterator[Candidates]:
        assert isinstance(self._pool, FamilyPool)
        for start in range(0, len(self._pool), batch):
            yield self._space.candidates(self._pool.numbered(np.arange(start, min(start + batch, len(self._pool)))))

    def best(self, classes: Classes, weights: Weights, count: int, effort: int, gradients: bool) -> Candidates:
        """About `count` features, best first."""
        # A draw goes stale quickly in a sum's first rounds, and at once between the branches of a tree.
        is_stale = self._round % _ROUNDS_PER_DRAW == 0 or effort > 1 or self._settings.depth > 1
        for draw in (self._small, self._large):
            if is_stale or (self._settings.learner == "tree" and self._round < 24):
                draw.redraw(classes, weights, self._rng)
            draw.reweigh(weights)
        self._round += 1
        tried = min(self._settings.candidates * effort, len(self._all.features))
        start = self._rng.integers(len(self._all.features) - tried + 1)
        fresh = self._all.pick(slice(start, start + tried))
        if self._space.gradients and not gradients:
            fresh = fresh.pick(np.flatnonzero(channel_kinds(fresh.features) != GRADIENTS))
        finalists = np.argsort(self._costs(self._small, fresh), kind="stable")[
            : max(_SHORTLIST * effort, tried // _CANDIDATES_PER_FINALIST)
        ]
        found = self._shortlist.join(fresh.pick(finalists))
        costs = self._costs(self._large, found)
        for _ in range(_NUDGES * min(effort, 2)):
            leaders = found.features[_distinct_best(costs, _NUDGED * min(effort, 4))]
            nudged = self._space.candidates(self._pool.neighbours(leaders))
            found, costs = found.join(nudged), np.concatenate([costs, self._costs(self._large, nudged)])
        ranked = _distinct_best(costs, len(costs))
        self._shortlist = found.pick(ranked[:: max(len(ranked) // (2 * _SHORTLIST), 1)][:_SHORTLIST])
        return found.pick(ranked[:count])

    def _costs(self, draw: Draw, candidates: Candidates) -> NDArray[np.float64]:
        return draw.costs(candidates, self._impurity, one_cut=self._settings.learner == "tree")


def _distinct_best(costs: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """Equal costs mean that one feature was met twice."""
    return np.unique(costs, return_index=True)[1][:count]
