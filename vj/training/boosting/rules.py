"""Boosting rules: how samples are weighted, and what a learner says in each of its cells (bins or leaves).

A sample's margin is its label (+1 or -1) times the learners' sum, less their centres. A new rule is one more class.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels import screening

Array = NDArray[np.float64]


class Tally(NamedTuple):
    """For each cell of a learner, sums over the samples in it. The weights of all cells add up to 1."""

    positive: Array
    negative: Array
    curvature: Array


class Rule:
    impurity = screening.GINI
    """What the choice of features and cuts minimises."""

    def log_weights(self, margins: Array) -> Array:
        return -margins

    def curvature(self, margins: Array) -> Array | None:
        """The loss's second derivative over its first, if that is not 1."""
        return None

    def outputs(self, tally: Tally) -> Array:
        raise NotImplementedError

    def centre(self, tally: Tally) -> float:
        """The output that speaks for neither class."""
        return 0.0


class Discrete(Rule):
    """AdaBoost as in Viola and Jones.

    A learner with error e votes log(1 / beta) for the object, where beta = e / (1 - e), and otherwise 0. As its centre
    is half of that vote, exp(-margin) leaves the samples that it got right beta times as heavy as the rest.
    """

    impurity = screening.ERROR

    @staticmethod
    def _vote(tally: Tally) -> float:
        error = max(np.minimum(tally.positive, tally.negative).sum(), 1e-10)
        beta = error / (1 - error)
        return float(np.log(1 / beta))

    def outputs(self, tally: Tally) -> Array:
        return np.where(tally.positive > tally.negative, self._vote(tally), 0.0)

    def centre(self, tally: Tally) -> float:
        return self._vote(tally) / 2


class Real(Rule):
    """RealBoost: half the log ratio of the classes' weights, smoothed so that a pure cell stays finite."""

    impurity = screening.EXPONENTIAL

    def outputs(self, tally: Tally) -> Array:
        smoothing = 0.008 / max(len(tally.positive), 8)
        return np.log((tally.positive + smoothing) / (tally.negative + smoothing)) / 2


class Gentle(Rule):
    """GentleBoost: the weighted mean of the labels, which is a Newton step."""

    def outputs(self, tally: Tally) -> Array:
        return (tally.positive - tally.negative) / (tally.curvature + 1e-9)


class Logit(Gentle):
    """LogitBoost: Newton steps on the logistic loss, under which no sample's weight grows without bound."""

    def log_weights(self, margins: Array) -> Array:
        return -np.logaddexp(0, 2 * margins)

    def curvature(self, margins: Array) -> Array:
        return np.maximum(1 + np.tanh(margins), 0.5)  # The floor bounds a step, as Friedman and others advise.


RULES = {"discrete": Discrete(), "real": Real(), "gentle": Gentle(), "logit": Logit()}
