"""Infinite AdaBoost: an SVM whose kernel sums over every decision stump, folded into table learners."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError
from vj.kernels.distances import city_block
from vj.kernels.lanes import LANES
from vj.model.cascade import TABLE_UNIT, Haar, Table
from vj.model.validation import MAX_BINS, MAX_TABLE_ENTRY
from vj.parallel import Workers
from vj.training.boosting.rules import Array
from vj.training.boosting.tables import bins_of

Values = NDArray[np.float32]
"""(samples, features)."""

MARGIN = 64.0
"""What the SVM's margin of 1 becomes in the tables, whose entries have a fixed precision."""
TOLERANCE = 0.01


def require_solver() -> None:
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise VjError("SVMs need scikit-learn: pip install scikit-learn, or install vj with its 'svm' extra") from None


def _distances(rows: Values, columns: Values, workers: Workers) -> Values:
    padded = np.zeros((columns.shape[1], -(-len(columns) // LANES) * LANES), np.float32)
    padded[:, : len(columns)] = columns.T
    rows, out = np.ascontiguousarray(rows, np.float32), np.empty((len(rows), padded.shape[1]), np.float32)
    workers.split(lambda part: city_block(rows[part], padded, out[part]), len(rows))
    return out[:, : len(columns)]


@dataclass(frozen=True)
class StumpSvm:
    """bias - sum over support vectors i and features d of coefficients[i] x scales[d] x |x[d] - support[i, d]|"""

    support: Values
    coefficients: Array
    scales: NDArray[np.float32]
    bias: float
    penalty: float

    def decision(self, values: Values) -> Array:
        """The kernel expansion itself."""
        return np.array([self.bias - self.coefficients @ (np.abs(self.support - row) @ self.scales) for row in values])

    def _curve(self, feature: int, places: Array) -> Array:
        """One feature's part. It is linear between support values, and level outside them as coefficients sum to 0."""
        order = np.argsort(self.support[:, feature])
        knots, weights = self.support[order, feature].astype(np.float64), self.coefficients[order]
        below, moment = np.cumsum(weights), np.cumsum(weights * knots)
        at_knots = knots * (2 * below - below[-1]) - (2 * moment - moment[-1])
        return -self.scales[feature] * np.interp(places, knots, at_knots)

    def folded(self, features: list[Haar], values: Values) -> list[Table]:
        """Tables whose sum is MARGIN x `decision`, with bins enough to keep `values` well within TOLERANCE of it."""
        exact = self.bias + sum(
            self._curve(number, column.astype(np.float64)) for number, column in enumerate(values.T)
        )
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

    def _table(self, number: int, feature: Haar, bins: int) -> Table:
        least, most = self.support[:, number].min(), self.support[:, number].max()
        scale = float(np.float32((bins - 2) / max(most - least, 1e-6)))
        low = float(np.float32(least - 1 / scale))
        curve = self._curve(number, low + (np.arange(bins) + 0.5) / scale) + self.bias / self.support.shape[1]
        entries = (np.rint(MARGIN * curve / TABLE_UNIT) * TABLE_UNIT).clip(-MAX_TABLE_ENTRY, MAX_TABLE_ENTRY)
        return Table(feature, low, scale, tuple(entries.tolist()))


def fit_svm(
    training: tuple[Values, Values], validation: tuple[Values, Values], penalties: tuple[float, ...], workers: Workers
) -> StumpSvm:
    """Each pair is positives and negatives. The penalty C is the one that best ranks the validation samples."""
    require_solver()
    from sklearn.metrics import roc_auc_score
    from sklearn.svm import SVC

    values, checks = np.concatenate(training), np.concatenate(validation)
    labels, truth = (np.repeat([1, -1], [len(own) for own in pair]) for pair in (training, validation))
    scales = 1 / (values.shape[1] * np.maximum(values.std(axis=0), 1e-6))
    # The kernel is a constant minus the distance; the constant cancels, since the coefficients sum to 0.
    kernel, to_checks = (
        -_distances(own * scales, values * scales, workers).astype(np.float64) for own in (values, checks)
    )
    fits = list(workers.map(lambda penalty: SVC(C=penalty, kernel="precomputed").fit(kernel, labels), penalties))
    best = max(fits, key=lambda fit: roc_auc_score(truth, fit.decision_function(to_checks)))
    return StumpSvm(values[best.support_], best.dual_coef_[0], scales, float(best.intercept_[0]), best.C)
