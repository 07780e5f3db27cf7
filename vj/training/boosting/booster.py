"""One step of boosting, for any rule, kind of weak learner and pool of features."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from vj.model.cascade import Haar, Learner, Table, Tree
from vj.model.config import BoostingSettings
from vj.model.flatten import feature_at
from vj.training.boosting.rules import RULES, Histogram
from vj.training.boosting.search import FeatureSearch
from vj.training.boosting.tables import bins_of, even_bins, fit_table
from vj.training.boosting.trees import Split, best_split, grow_tree
from vj.training.boosting.weights import Cells, sample_weights, weight_histogram
from vj.training.by_class import Array, ByClass
from vj.training.samples import Candidates, Samples, SampleSpace

_TABLE_UNITS = 256
_VALUES_TO_SORT = 400_000
"""Features times samples in the exact search for one split."""


class Booster:
    """Adds weak learners to a sum F(x), which is to be high on the positives and low on the negatives."""

    sums: ByClass[Array]
    """(samples,) for each class: F(x), or minus infinity for a sample that the cascade has rejected."""
    centre: float
    """The sum that speaks for neither class: for discrete AdaBoost, half of all votes."""

    def __init__(self, space: SampleSpace, settings: BoostingSettings, rng: np.random.Generator) -> None:
        self._settings = settings
        self._rule = RULES[settings.rule]
        self._search = FeatureSearch(space, settings, self._rule.impurity, rng)

    def start(self, classes: ByClass[Samples], rng: np.random.Generator, carried: ByClass[Array] | None = None) -> None:
        """Take new samples. A classic stage starts from zero, and a soft cascade from the sums `carried` so far."""
        self._classes = classes
        self._is_carried = carried is not None
        self.sums = carried or ByClass(np.zeros(len(classes.positive)), np.zeros(len(classes.negative)))
        self.centre = 0.0
        self._search.restart(rng)

    def add_learner(self, shrinkage: float = 1.0, effort: int = 1, gradients: bool = True) -> Learner:
        """Fit the next learner to the weighted samples, and add its outputs, times `shrinkage`, to the sums.

        `effort` multiplies the number of features tried. Without `gradients`, those channels are passed over.
        """
        margins = self._margins()
        weights = sample_weights(margins, self._rule, cap=self._settings.weight_cap, balance_classes=self._is_carried)
        learner: Learner
        if self._settings.learner == "table":
            best = self._search.best(self._classes, weights, count=1, effort=effort, gradients=gradients)
            learner = self._add_table(best, weights, margins, shrinkage)
        else:
            nodes, leaves = grow_tree(
                weights, self._settings.depth, lambda in_branch: self._best_split(in_branch, effort, gradients)
            )
            histogram = weight_histogram(leaves, len(nodes) + 1, weights, margins, self._rule)
            outputs = (shrinkage * self._rule.outputs(histogram)).astype(np.float32)  # As the scanner holds them.
            self._add_outputs(outputs, leaves, histogram, shrinkage)
            learner = Tree(nodes, tuple(outputs.tolist()))
        return learner

    def _margins(self) -> ByClass[Array]:
        """A rejected positive cannot be won back, so it gets an infinite margin, and with that no weight."""
        is_rejected = self.sums.positive == -np.inf
        return ByClass(
            positive=np.where(is_rejected, np.inf, self.sums.positive - self.centre),
            negative=self.centre - self.sums.negative,
        )

    def _add_table(self, best: Candidates, weights: ByClass[Array], margins: ByClass[Array], shrinkage: float) -> Table:
        bin_count = self._settings.bins
        [positive_values] = self._classes.positive.values(best)
        [negative_values] = self._classes.negative.values(best)
        low, scale = even_bins(ByClass(positive_values, negative_values), weights, bin_count)
        bins: Cells = ByClass(
            positive=bins_of(positive_values, low, scale, bin_count),
            negative=bins_of(negative_values, low, scale, bin_count),
        )
        histogram = weight_histogram(bins, bin_count, weights, margins, self._rule)
        outputs = fit_table(histogram, self._rule, shrinkage, _TABLE_UNITS)
        self._add_outputs(outputs, bins, histogram, shrinkage)
        feature = feature_at(best.features[0])
        assert isinstance(feature, Haar)
        return Table(feature, low, scale, tuple(outputs.tolist()))

    def _add_outputs(self, outputs: NDArray[np.floating], cells: Cells, histogram: Histogram, shrinkage: float) -> None:
        for sums, class_cells in zip(self.sums, cells, strict=True):
            sums += outputs[class_cells]
        self.centre += shrinkage * self._rule.centre(histogram)

    def _best_split(self, weights: ByClass[Array], effort: int, gradients: bool) -> Split:
        sample_count = len(weights.positive) + len(weights.negative)
        count = max(_VALUES_TO_SORT // sample_count, 4)
        batches: Iterable[Candidates]
        if self._settings.search == "exact":
            batches = self._search.everything(batch_size=8 * count)
        else:
            batches = [self._search.best(self._classes, weights, count=count, effort=effort, gradients=gradients)]
        return best_split(self._classes, weights, batches, self._rule.impurity)
