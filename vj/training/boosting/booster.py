"""One round of boosting, for any rule, kind of learner and pool of features."""

import numpy as np

from vj.model.cascade import Haar, Learner, Table, Tree
from vj.model.config import BoostingSettings
from vj.model.flatten import feature_at
from vj.training.boosting.rules import RULES, Array, Tally
from vj.training.boosting.search import Search
from vj.training.boosting.tables import bins_of, even_bins
from vj.training.boosting.trees import Cells, Cut, best_cut, grow_tree
from vj.training.samples import Classes, SampleSpace, Weights

_TABLE_UNITS = 256
_EXACT_CUT_VALUES = 400_000


class Booster:
    """Adds learners to a sum over two classes of samples."""

    def __init__(self, space: SampleSpace, settings: BoostingSettings, rng: np.random.Generator) -> None:
        self._settings, self._rule = settings, RULES[settings.rule]
        self._search = Search(space, settings, self._rule.impurity, rng)

    def start(self, classes: Classes, rng: np.random.Generator, carried: list[Array] | None = None) -> None:
        """Begin a classic stage from zero, or go on from `carried` sums, in which minus infinity marks the rejected."""
        self._classes, self._is_carried = classes, carried is not None
        self.sums = carried or [np.zeros(len(samples)) for samples in classes]
        self.centre = 0.0
        """The sum that speaks for neither class: for discrete AdaBoost, half of all votes."""
        self._search.restart(rng)

    def add_learner(self, shrinkage: float = 1.0, effort: int = 1, gradients: bool = True) -> Learner:
        margins = [np.where(self.sums[0] == -np.inf, np.inf, self.sums[0] - self.centre), self.centre - self.sums[1]]
        weights = self._weights(margins)
        learner: Learner
        if self._settings.learner == "table":
            best = self._search.best(self._classes, weights, 1, effort, gradients)
            values, count = [samples.values(best)[0] for samples in self._classes], self._settings.bins
            low, scale = even_bins(values, weights, count)
            cells = [bins_of(own, low, scale, count) for own in values]
            tally = self._tally(cells, count, weights, margins)
            outputs = np.round(shrinkage * self._rule.outputs(tally) * _TABLE_UNITS) / _TABLE_UNITS
            feature = feature_at(best.features[0])
            assert isinstance(feature, Haar)
            learner = Table(feature, low, scale, tuple(outputs.tolist()))
        else:
            nodes, cells = grow_tree(weights, self._settings.depth, lambda own: self._best_cut(own, effort, gradients))
            tally = self._tally(cells, len(nodes) + 1, weights, margins)
            outputs = (shrinkage * self._rule.outputs(tally)).astype(np.float32)
            learner = Tree(nodes, tuple(outputs.tolist()))
        for sums, own in zip(self.sums, cells, strict=True):
            sums += outputs[own]
        self.centre += shrinkage * self._rule.centre(tally)
        return learner

    def _weights(self, margins: list[Array]) -> Weights:
        """Each class starts with half of the weight. A carried sum keeps it so, as its negatives are renewed."""
        logs = [self._rule.log_weights(own) - np.log(len(own)) for own in margins]
        tops = [own.max() for own in logs]
        weights = [np.exp(own - (top if self._is_carried else max(tops))) for own, top in zip(logs, tops, strict=True)]
        for own in weights:
            if self._settings.weight_cap:
                np.minimum(own, self._settings.weight_cap * own.mean(), out=own)
        totals = [own.sum() for own in weights]
        positive, negative = (
            own / (2 * total if self._is_carried else sum(totals)) for own, total in zip(weights, totals, strict=True)
        )
        return positive, negative

    def _tally(self, cells: Cells, count: int, weights: Weights, margins: list[Array]) -> Tally:
        sums, curvature = [], np.zeros(count)
        for own, weight, margin in zip(cells, weights, margins, strict=True):
            sums.append(np.bincount(own, weight, count).astype(np.float64))
            factors = self._rule.curvature(margin)
            curvature += sums[-1] if factors is None else np.bincount(own, weight * factors, count)
        return Tally(sums[0], sums[1], curvature)

    def _best_cut(self, weights: Weights, effort: int, gradients: bool) -> Cut:
        count = max(_EXACT_CUT_VALUES // sum(map(len, self._classes)), 4)
        if self._settings.search == "exact":
            return best_cut(self._classes, weights, self._search.everything(8 * count), self._rule.impurity)
        return best_cut(
            self._classes,
            weights,
            [self._search.best(self._classes, weights, count, effort, gradients)],
            self._rule.impurity,
        )
