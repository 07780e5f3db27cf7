"""Boosting itself, for features of any kind. Each step of it (Friedman, Hastie and Tibshirani, 2000) is:

    weigh the samples by how badly the sum F does on them     `BoostedSum.reweigh`
    choose the feature that best parts them at those weights  the caller
    give each of its cells an output f, and let F = F + f     `BoostedSum.add_table` or `add_tree`

The cascade's `Booster` chooses among rectangle features, and the facial point trainer among Gabor responses.
"""

import numpy as np
from numpy.typing import NDArray

from vj.training.boosting.rules import Histogram, Rule
from vj.training.boosting.weights import Cells, sample_weights, weight_histogram
from vj.training.by_class import Array, ByClass


class BoostedSum:
    """A sum F(x) of weak learners, which is to be high on the positives and low on the negatives."""

    sums: ByClass[Array]
    """(samples,) for each class: F(x), or minus infinity for a sample that a cascade has rejected."""
    centre: float
    """The sum that speaks for neither class: for discrete AdaBoost, half of all votes."""

    def __init__(
        self, rule: Rule, sums: ByClass[Array], *, weight_cap: float = 0, balance_classes: bool = False
    ) -> None:
        self.sums = sums
        self.centre = 0.0
        self._rule = rule
        self._weight_cap = weight_cap
        self._balance_classes = balance_classes

    def reweigh(self) -> ByClass[Array]:
        """(samples,) for each class: the weights that the next learner is chosen and fitted by."""
        # A rejected positive cannot be won back, so it gets an infinite margin, and with that no weight.
        is_rejected = self.sums.positive == -np.inf
        self._margins = ByClass(
            positive=np.where(is_rejected, np.inf, self.sums.positive - self.centre),
            negative=self.centre - self.sums.negative,
        )
        self._weights = sample_weights(
            self._margins, self._rule, cap=self._weight_cap, balance_classes=self._balance_classes
        )
        return self._weights

    def add_table(self, bins: Cells, bin_count: int, shrinkage: float, units: int) -> Array:
        """Fit and add a table. Returns its (bins,) outputs, in steps of 1 / `units` so that they add up exactly."""
        histogram = weight_histogram(bins, bin_count, self._weights, self._margins, self._rule)
        outputs = np.round(shrinkage * self._rule.outputs(histogram) * units) / units
        self._add(outputs, bins, histogram, shrinkage)
        return outputs

    def add_tree(self, leaves: Cells, leaf_count: int, shrinkage: float) -> NDArray[np.float32]:
        """Fit and add a tree's leaves. Returns their (leaves,) outputs, in float32 as the scanner holds them."""
        histogram = weight_histogram(leaves, leaf_count, self._weights, self._margins, self._rule)
        outputs = (shrinkage * self._rule.outputs(histogram)).astype(np.float32)
        self._add(outputs, leaves, histogram, shrinkage)
        return outputs

    def _add(self, outputs: NDArray[np.floating], cells: Cells, histogram: Histogram, shrinkage: float) -> None:
        for sums, class_cells in zip(self.sums, cells, strict=True):
            sums += outputs[class_cells]
        self.centre += shrinkage * self._rule.centre(histogram)
