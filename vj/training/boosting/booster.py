"""Boost a cascade's weak learners, for any rule, kind of learner and pool of features."""

from collections.abc import Iterable

import numpy as np

from vj.model.cascade import Haar, Learner, Table, Tree
from vj.model.config import BoostingSettings
from vj.model.flatten import feature_at
from vj.training.boosting.boosted_sum import BoostedSum
from vj.training.boosting.rules import RULES
from vj.training.boosting.search import FeatureSearch
from vj.training.boosting.tables import bins_of, even_bins
from vj.training.boosting.trees import Split, best_split, grow_tree
from vj.training.boosting.weights import Cells
from vj.training.by_class import Array, ByClass
from vj.training.samples import ReadyFeatures, Samples, SampleSpace

_TABLE_UNITS = 256
_VALUES_TO_SORT = 400_000
"""Features times samples in the exact search for one split, at the default `search_samples`."""


class Booster:
    """Chooses each weak learner's features, and adds the learner to a `BoostedSum`."""

    def __init__(self, space: SampleSpace, settings: BoostingSettings, rng: np.random.Generator) -> None:
        self._settings = settings
        self._rule = RULES[settings.rule]
        self._search = FeatureSearch(space, settings, self._rule.impurity, rng)

    def start(self, classes: ByClass[Samples], rng: np.random.Generator, carried: ByClass[Array] | None = None) -> None:
        """Take new samples. A classic stage starts from zero, and a soft cascade from the sums `carried` so far."""
        self._classes = classes
        self._sum = BoostedSum(
            self._rule,
            carried or ByClass(np.zeros(len(classes.positive)), np.zeros(len(classes.negative))),
            weight_cap=self._settings.weight_cap,
            balance_classes=carried is not None,
        )
        self._search.restart(rng)

    @property
    def sums(self) -> ByClass[Array]:
        """(samples,) for each class: the sum so far. A cascade rejects a sample by writing minus infinity here."""
        return self._sum.sums

    @property
    def centre(self) -> float:
        """The sum that speaks for neither class."""
        return self._sum.centre

    def add_learner(self, shrinkage: float = 1.0, effort: int = 1, gradients: bool = True) -> Learner:
        """Fit the next learner to the weighted samples, and add its outputs, times `shrinkage`, to the sums.

        `effort` multiplies the number of features tried. Without `gradients`, those channels are passed over.
        """
        weights = self._sum.reweigh()
        if self._settings.learner == "table":
            best = self._search.best(self._classes, weights, count=1, effort=effort, gradients=gradients)
            return self._add_table(best, weights, shrinkage)
        nodes, leaves = grow_tree(
            weights, self._settings.depth, lambda in_branch: self._best_split(in_branch, effort, gradients)
        )
        outputs = self._sum.add_tree(leaves, len(nodes) + 1, shrinkage)
        return Tree(nodes, tuple(outputs.tolist()))

    def _add_table(self, best: ReadyFeatures, weights: ByClass[Array], shrinkage: float) -> Table:
        bin_count = self._settings.bins
        [positive_values] = self._classes.positive.values(best)
        [negative_values] = self._classes.negative.values(best)
        low, scale = even_bins(ByClass(positive_values, negative_values), weights, bin_count)
        bins: Cells = ByClass(
            positive=bins_of(positive_values, low, scale, bin_count),
            negative=bins_of(negative_values, low, scale, bin_count),
        )
        outputs = self._sum.add_table(bins, bin_count, shrinkage, _TABLE_UNITS)
        feature = feature_at(best.features[0])
        assert isinstance(feature, Haar)
        return Table(feature, low, scale, tuple(outputs.tolist()))

    def _best_split(self, weights: ByClass[Array], effort: int, gradients: bool) -> Split:
        sample_count = len(weights.positive) + len(weights.negative)
        values = _VALUES_TO_SORT * self._settings.search_samples // BoostingSettings().search_samples
        count = max(values // sample_count, 4)
        batches: Iterable[ReadyFeatures]
        if self._settings.search == "exact":
            batches = self._search.everything(batch_size=8 * count)
        else:
            batches = [self._search.best(self._classes, weights, count=count, effort=effort, gradients=gradients)]
        return best_split(self._classes, weights, batches, self._rule.impurity)
