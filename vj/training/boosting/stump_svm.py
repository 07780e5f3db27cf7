"""Infinite AdaBoost: an SVM whose kernel sums over every decision stump, folded into table learners.

Boosting weighs the few stumps that it picked. An SVM can weigh all of them at once, every threshold of every feature.
Two samples get different answers from just those stumps whose thresholds lie between their values, so the integral
over all stumps is Lin and Li's (2008) stump kernel,

    K(x, x') = constant - sum over features d of scale[d] |x[d] - x'[d]|

The SVM's decision is then a sum of one curve for each feature. A table holds such a curve, so the scanner runs the SVM
as it runs any stage, however many support vectors there are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError
from vj.kernels.distances import city_block
from vj.kernels.lanes import LANES
from vj.model.cascade import TABLE_UNIT, Haar, Table
from vj.model.validation import MAX_BINS, MAX_TABLE_ENTRY
from vj.parallel import Workers
from vj.training.boosting.tables import bins_of
from vj.training.by_class import Array, ByClass

Values = NDArray[np.float32]
"""(samples, features)."""

MARGIN = 64.0
"""What the SVM's margin of 1 becomes in the tables, whose entries have a fixed precision."""
TOLERANCE = 0.01
"""How far the tables may stray from the SVM's decision, in margins."""


def require_solver() -> None:
    """Raise an error that says what to install, if scikit-learn is missing."""
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise VjError("SVMs need scikit-learn: pip install scikit-learn, or install vj with its 'svm' extra") from None


@dataclass(frozen=True)
class StumpSvm:
    """bias - sum over support vectors i and features d of coefficients[i] x scales[d] x |x[d] - support[i, d]|"""

    support: Values
    coefficients: Array
    """(support vectors,): each one's label times its Lagrange multiplier. They add up to 0."""
    scales: NDArray[np.float32]
    """(features,)"""
    bias: float
    penalty: float
    """The C that it was fitted with."""

    def decision(self, values: Values) -> Array:
        """(samples,): the kernel expansion itself."""
        return np.array([self.bias - self.coefficients @ (np.abs(self.support - row) @ self.scales) for row in values])

    def folded(self, features: list[Haar], values: Values) -> list[Table]:
        """Tables whose sum is MARGIN x `decision`, with bins enough to keep `values` well within TOLERANCE of it."""
        curves = (self._curve(number, column.astype(np.float64)) for number, column in enumerate(values.T))
        exact = self.bias + sum(curves)
        bins = 32
        while True:
            tables = [self._table(number, feature, bins) for number, feature in enumerate(features)]
            sums = sum(
                np.array(table.values)[bins_of(column, table.low, table.scale, bins)]
                for table, column in zip(tables, values.T, strict=True)
            )
            if np.abs(sums / MARGIN - exact).max() <= 0.7 * TOLERANCE or bins >= MAX_BINS:
                return tables
            bins *= 2

    def _curve(self, feature: int, places: Array) -> Array:
        """One feature's part. It is linear between support values, and level outside them as coefficients sum to 0."""
        order = np.argsort(self.support[:, feature])
        knots = self.support[order, feature].astype(np.float64)
        coefficients = self.coefficients[order]
        # |x - knot| is x - knot for the knots below x and knot - x for the rest, so running sums give every value.
        below = np.cumsum(coefficients)
        moment = np.cumsum(coefficients * knots)
        at_knots = knots * (2 * below - below[-1]) - (2 * moment - moment[-1])
        return -self.scales[feature] * np.interp(places, knots, at_knots)

    def _table(self, number: int, feature: Haar, bins: int) -> Table:
        """The curve at the bins' centres, with its share of the bias. The outer two bins hold its level ends."""
        least = self.support[:, number].min()
        most = self.support[:, number].max()
        scale = float(np.float32((bins - 2) / max(most - least, 1e-6)))
        low = float(np.float32(least - 1 / scale))
        centres = low + (np.arange(bins) + 0.5) / scale
        curve = self._curve(number, centres) + self.bias / len(self.scales)
        entries = (np.rint(MARGIN * curve / TABLE_UNIT) * TABLE_UNIT).clip(-MAX_TABLE_ENTRY, MAX_TABLE_ENTRY)
        return Table(feature, low, scale, tuple(entries.tolist()))


def fit_svm(
    training: ByClass[Values], validation: ByClass[Values], penalties: tuple[float, ...], workers: Workers
) -> StumpSvm:
    """Fit an SVM for each penalty C, and return the one that best ranks the validation samples."""
    require_solver()
    from sklearn.metrics import roc_auc_score
    from sklearn.svm import SVC

    values, labels = _labelled(training)
    validation_values, validation_labels = _labelled(validation)
    feature_count = values.shape[1]
    scales = 1 / (feature_count * np.maximum(values.std(axis=0), 1e-6))
    kernel = _stump_kernel(values * scales, values * scales, workers)
    validation_kernel = _stump_kernel(validation_values * scales, values * scales, workers)

    fits = list(workers.map(lambda penalty: SVC(C=penalty, kernel="precomputed").fit(kernel, labels), penalties))
    best = max(fits, key=lambda fit: roc_auc_score(validation_labels, fit.decision_function(validation_kernel)))
    return StumpSvm(
        support=values[best.support_],
        coefficients=best.dual_coef_.ravel(),
        scales=scales,
        bias=best.intercept_.item(),
        penalty=best.C,
    )


def _labelled(classes: ByClass[Values]) -> tuple[Values, NDArray[np.int64]]:
    positives, negatives = classes
    return np.concatenate(classes), np.repeat([1, -1], [len(positives), len(negatives)])


def _stump_kernel(rows: Values, columns: Values, workers: Workers) -> Array:
    """(rows, columns), without the constant: that cancels, since an SVM's coefficients add up to 0."""
    count, feature_count = columns.shape
    padded_count = -(-count // LANES) * LANES
    padded = np.zeros((feature_count, padded_count), np.float32)
    padded[:, :count] = columns.T
    rows = np.ascontiguousarray(rows, np.float32)
    distances = np.empty((len(rows), padded_count), np.float32)
    workers.split(lambda part: city_block(rows[part], padded, distances[part]), len(rows))
    return -distances[:, :count].astype(np.float64)
