"""Find good features for the current weights, without trying every feature on every sample."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vj.kernels import screening
from vj.kernels.program import GRADIENT_KIND
from vj.model.config import BoostingSettings
from vj.model.flatten import channel_kinds
from vj.training.boosting.subsample import WeightedSubsample
from vj.training.by_class import Array, ByClass
from vj.training.features.families import FAMILIES, FamilyPool
from vj.training.features.pairs import PairPool
from vj.training.samples import ReadyFeatures, Samples, SampleSpace

_POOL_SIZE = 270_000
_SEARCHES_PER_SUBSAMPLE = 6
_EARLY_SEARCHES = 24
_SHORTLIST = 200
_CANDIDATES_PER_FINALIST = 40
_CLIMBERS = 6
_CLIMBING_STEPS = 3


class FeatureSearch:
    """A search in three steps, each with fewer features than the last.

    1. Random features are ranked on a small subsample.
    2. The best of them, and a shortlist from the previous search, are ranked on a large one.
    3. The very best climb: their neighbours, a pixel away, join the ranking.
    """

    def __init__(self, space: SampleSpace, settings: BoostingSettings, impurity: int, rng: np.random.Generator) -> None:
        self._space = space
        self._settings = settings
        self._for_trees = settings.learner == "tree"
        # Coarse bins rank features better by a smooth measure than by a count of errors.
        self._impurity = screening.GINI if impurity == screening.ERROR else impurity
        self._pool: PairPool | FamilyPool
        if settings.features == "pairs":
            self._pool = PairPool(space.window, space.gradients, space.colours)
        else:
            self._pool = FamilyPool(space.window, FAMILIES[settings.features])
        self._shuffled = space.candidates(self._pool.draw(_POOL_SIZE, rng))
        self._small = WeightedSubsample(space, settings.search_samples // 4)
        self._large = WeightedSubsample(space, settings.search_samples)
        self.restart(rng)

    def restart(self, rng: np.random.Generator) -> None:
        """Forget earlier searches, after the samples have changed."""
        self._rng = rng
        self._searches = 0
        self._shortlist = self._shuffled.pick(slice(0))

    def everything(self, batch_size: int) -> Iterator[ReadyFeatures]:
        """The whole pool in batches, for the paper's exhaustive search."""
        assert isinstance(self._pool, FamilyPool)
        for start in range(0, len(self._pool), batch_size):
            numbers = np.arange(start, min(start + batch_size, len(self._pool)))
            yield self._space.candidates(self._pool.numbered(numbers))

    def best(
        self, classes: ByClass[Samples], weights: ByClass[Array], *, count: int, effort: int, gradients: bool
    ) -> ReadyFeatures:
        """Up to `count` features, best first."""
        self._update_subsamples(classes, weights, effort)
        found = self._shortlist.join(self._finalists(effort, gradients))
        costs = self._costs(self._large, found)
        for _ in range(_CLIMBING_STEPS * min(effort, 2)):
            climbers = found.features[_ranking(costs)[: _CLIMBERS * min(effort, 4)]]
            neighbours = self._space.candidates(self._pool.neighbours(climbers))
            found = found.join(neighbours)
            costs = np.concatenate([costs, self._costs(self._large, neighbours)])

        ranking = _ranking(costs)
        # The very best are near copies of the winner, and of little use once it is added. A stride keeps variety.
        stride = max(len(ranking) // (2 * _SHORTLIST), 1)
        self._shortlist = found.pick(ranking[::stride][:_SHORTLIST])
        return found.pick(ranking[:count])

    def _update_subsamples(self, classes: ByClass[Samples], weights: ByClass[Array], effort: int) -> None:
        # Weights shift quickly under a sum's first stumps, and at once between the branches of a tree.
        shifts_quickly = self._settings.depth > 1 or (self._for_trees and self._searches < _EARLY_SEARCHES)
        is_stale = shifts_quickly or effort > 1 or self._searches % _SEARCHES_PER_SUBSAMPLE == 0
        for subsample in (self._small, self._large):
            if is_stale:
                subsample.redraw(classes, weights, self._rng)
            subsample.reweigh(weights)
        self._searches += 1

    def _finalists(self, effort: int, gradients: bool) -> ReadyFeatures:
        """The best of a random run of the pool, judged on the small subsample."""
        available = len(self._shuffled.features)
        tried = min(self._settings.candidates * effort, available)
        start = self._rng.integers(available - tried + 1)
        candidates = self._shuffled.pick(slice(start, start + tried))
        if self._space.gradients and not gradients:
            candidates = candidates.pick(np.flatnonzero(channel_kinds(candidates.features) != GRADIENT_KIND))
        order = np.argsort(self._costs(self._small, candidates), kind="stable")
        count = max(_SHORTLIST * effort, tried // _CANDIDATES_PER_FINALIST)
        return candidates.pick(order[:count])

    def _costs(self, subsample: WeightedSubsample, candidates: ReadyFeatures) -> Array:
        return subsample.costs(candidates, self._impurity, one_split=self._for_trees)


def _ranking(costs: Array) -> NDArray[np.intp]:
    """Indices from the lowest cost up. Equal costs mean that one feature was met twice, so only the first counts."""
    _, first_indices = np.unique(costs, return_index=True)
    return first_indices
