"""Boosting rules: how samples are weighted, and what a weak learner outputs.

Boosting builds a sum F(x) = f_1(x) + f_2(x) + ... of weak learners. Each puts a window into one of a few cells, the
bins of a table or the leaves of a tree, and outputs that cell's value. A sample with label y (+1 or -1) has the
margin y F(x), which is negative while it is misclassified. Below, W+ and W- are the summed weights of the positives
and the negatives in a cell.

Margins are (samples,) and outputs (cells,). A new rule is one more class in `RULES`.
"""

from typing import NamedTuple

import numpy as np

from vj.kernels import screening
from vj.training.by_class import Array


class Histogram(NamedTuple):
    """Sums over the samples in each cell of a learner, all (cells,). The weights of all cells add up to 1."""

    positive: Array
    """W+"""
    negative: Array
    """W-"""
    curvature: Array
    """The loss's second derivative. For the exponential loss it is W+ + W-."""


class Rule:
    """What the rules share: unless they say otherwise, they lower the exponential loss, exp(-margin)."""

    impurity = screening.GINI
    """What the choice of features and splits minimises."""

    def log_weights(self, margins: Array) -> Array:
        """The logarithm of each sample's weight, up to a constant."""
        return -margins

    def curvature(self, margins: Array) -> Array | None:
        """For each sample, the loss's second derivative over its weight. None if that is always 1."""
        return None

    def outputs(self, histogram: Histogram) -> Array:
        """The learner's value in each cell."""
        raise NotImplementedError

    def centre(self, histogram: Histogram) -> float:
        """The output that speaks for neither class. Margins are measured from the sum of these."""
        return 0.0


class Discrete(Rule):
    """AdaBoost (Freund and Schapire, 1997), as in table 1 of Viola and Jones (2001).

        e = the sum over cells of min(W+, W-),   beta = e / (1 - e)
        f = log(1 / beta) where W+ > W-, and 0 elsewhere

    The centre is half of that vote, so exp(-margin) leaves the samples that the learner got right beta times as heavy
    as the rest, which is the paper's update.
    """

    impurity = screening.ERROR

    @staticmethod
    def _vote(histogram: Histogram) -> float:
        error = max(np.minimum(histogram.positive, histogram.negative).sum(), 1e-10)
        beta = error / (1 - error)
        return float(np.log(1 / beta))

    def outputs(self, histogram: Histogram) -> Array:
        return np.where(histogram.positive > histogram.negative, self._vote(histogram), 0.0)

    def centre(self, histogram: Histogram) -> float:
        return self._vote(histogram) / 2


class Real(Rule):
    """Real AdaBoost (Schapire and Singer, 1999): the output that minimises the exponential loss in each cell.

        f = log((W+ + s) / (W- + s)) / 2

    The smoothing s keeps a cell of one class finite. The loss that remains is the sum of 2 sqrt(W+ W-).
    """

    impurity = screening.EXPONENTIAL

    def outputs(self, histogram: Histogram) -> Array:
        smoothing = 0.008 / max(len(histogram.positive), 8)
        return np.log((histogram.positive + smoothing) / (histogram.negative + smoothing)) / 2


class Gentle(Rule):
    """GentleBoost (Friedman, Hastie and Tibshirani, 2000): one Newton step on the exponential loss.

        f = (W+ - W-) / (W+ + W-)

    That is the weighted mean of the labels, so it never leaves [-1, 1].
    """

    def outputs(self, histogram: Histogram) -> Array:
        return (histogram.positive - histogram.negative) / (histogram.curvature + 1e-9)


class Logit(Gentle):
    """LogitBoost (Friedman, Hastie and Tibshirani, 2000): one Newton step on the loss log(1 + exp(-2 margin)).

        w = 1 / (1 + exp(2 margin))
        f = (W+ - W-) / (the cell's sum of w (1 + tanh(margin)))

    No sample's weight grows without bound, so wrong labels do less harm.
    """

    def log_weights(self, margins: Array) -> Array:
        return -np.logaddexp(0, 2 * margins)

    def curvature(self, margins: Array) -> Array:
        return np.maximum(1 + np.tanh(margins), 0.5)  # The floor bounds a step, as its authors advise.


RULES = {"discrete": Discrete(), "real": Real(), "gentle": Gentle(), "logit": Logit()}
