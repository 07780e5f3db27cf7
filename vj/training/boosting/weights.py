"""Weigh the samples for the next weak learner, and add the weights up in its cells."""

import numpy as np
from numpy.typing import NDArray

from vj.training.boosting.rules import Histogram, Rule
from vj.training.by_class import Array, ByClass

Cells = ByClass[NDArray[np.integer]]
"""(samples,) for each class: the leaf or bin that each sample falls in."""


def sample_weights(
    margins: ByClass[Array], rule: Rule, *, cap: float = 0, balance_classes: bool = False
) -> ByClass[Array]:
    """(samples,) for each class, adding up to 1 over both. Under the exponential loss,

        w = exp(-margin) / (samples in the class)

    Both classes thus begin equally heavy, and the worse the sum does on a sample, the more the next learner heeds it.
    No weight exceeds `cap` times its class's mean, unless that is 0. `balance_classes` holds each class at one half
    for good, which suits a sum whose negatives are swapped for harder ones as it grows.
    """
    log_positive = rule.log_weights(margins.positive) - np.log(len(margins.positive))
    log_negative = rule.log_weights(margins.negative) - np.log(len(margins.negative))

    # Shifting the logarithms to at most 0 keeps exp finite, and drops out in the division.
    if balance_classes:
        positive = _capped(np.exp(log_positive - log_positive.max()), cap)
        negative = _capped(np.exp(log_negative - log_negative.max()), cap)
        return ByClass(positive / (2 * positive.sum()), negative / (2 * negative.sum()))

    largest = max(log_positive.max(), log_negative.max())
    positive = _capped(np.exp(log_positive - largest), cap)
    negative = _capped(np.exp(log_negative - largest), cap)
    total = positive.sum() + negative.sum()
    return ByClass(positive / total, negative / total)


def _capped(weights: Array, cap: float) -> Array:
    """Without a cap, a few mislabelled samples end up with all of the weight."""
    if cap:
        np.minimum(weights, cap * weights.mean(), out=weights)
    return weights


def weight_histogram(
    cells: Cells, cell_count: int, weights: ByClass[Array], margins: ByClass[Array], rule: Rule
) -> Histogram:
    """What the rule needs to know of each cell to give its output."""
    totals = []
    curvature = np.zeros(cell_count)
    for class_cells, class_weights, class_margins in zip(cells, weights, margins, strict=True):
        total = np.bincount(class_cells, class_weights, cell_count).astype(np.float64)
        totals.append(total)
        factors = rule.curvature(class_margins)
        curvature += total if factors is None else np.bincount(class_cells, class_weights * factors, cell_count)
    positive, negative = totals
    return Histogram(positive, negative, curvature)
