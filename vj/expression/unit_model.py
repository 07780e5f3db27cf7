"""One SVM for each action unit. Training needs scikit-learn; using a model does not."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from vj.errors import VjError
from vj.expression.furrows import FURROWS, NO_FURROWS, Furrows
from vj.expression.parameters import PARAMETERS, Parameters
from vj.expression.units import UNITS, Units, units_by_threshold
from vj.formats.files import PathLike
from vj.formats.versioned import StoredFormat, only_adds_fields
from vj.model.cascade import Part
from vj.training.boosting.stump_svm import require_solver

_TYPICAL_MOVEMENT = 0.1
_LINEAR_PENALTY = 1 / _TYPICAL_MOVEMENT**2
_RBF_PENALTY = 5.0
_RBF_GAMMA = 0.1 / _TYPICAL_MOVEMENT**2
_FEWEST_EXAMPLES = 2

_LENGTHS = (len(PARAMETERS), len(PARAMETERS) + len(FURROWS))
"""An SVM sees the parameters, and perhaps the furrows after them."""

_Number = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Svm(Part, frozen=True, dict=True):
    """bias + the sum of weights x kernel(vectors, measures): a dot product, or with a gamma the RBF kernel."""

    vectors: Annotated[tuple[tuple[_Number, ...], ...], Meta(min_length=1)]
    weights: tuple[_Number, ...]
    bias: _Number
    gamma: Annotated[float, Meta(gt=0, le=1e12)] | None = None

    def __post_init__(self) -> None:
        lengths = [len(vector) for vector in self.vectors]
        if lengths[0] not in _LENGTHS or lengths != lengths[:1] * len(self.weights):
            raise ValueError("an SVM needs one weight for each vector, and {} or {} numbers in all".format(*_LENGTHS))

    @functools.cached_property
    def _vectors(self) -> NDArray[np.float64]:
        return np.array(self.vectors)

    def decision(self, measures: NDArray[np.float64]) -> float:
        """Above 0 if the unit shows."""
        vectors = self._vectors
        seen = measures[: vectors.shape[1]]
        kernel = np.exp(-self.gamma * ((vectors - seen) ** 2).sum(axis=1)) if self.gamma else vectors @ seen
        return float(kernel @ self.weights + self.bias)


class UnitModel(Part, frozen=True):
    """The SVMs, by their units' numbers."""

    svms: dict[int, Svm] = {}  # noqa: RUF012 - msgspec copies it
    scales: Annotated[tuple[_Number, ...], Meta(max_length=max(_LENGTHS))] = ()
    """The SVMs see the first measures times these."""

    def __post_init__(self) -> None:
        if unknown := self.svms.keys() - UNITS:
            raise ValueError(f"vj has no action unit {min(unknown)}")

    def units(self, parameters: Parameters, furrows: Furrows = NO_FURROWS) -> Units:
        """Which units show. Those without an SVM come from the thresholds."""
        measures = np.concatenate([parameters, furrows])
        measures[: len(self.scales)] *= self.scales
        return units_by_threshold(parameters) | {unit: svm.decision(measures) > 0 for unit, svm in self.svms.items()}

    def origin_of(self, unit: int) -> str:
        """What judges one unit: "svm", "thresholds" or "none"."""
        if unit in self.svms:
            return "svm"
        return "thresholds" if unit in units_by_threshold(np.zeros(len(PARAMETERS))) else "none"

    @property
    def origin(self) -> str:
        """What judges the units, such as "svm 1 2 12 + thresholds"."""
        if "thresholds" not in map(self.origin_of, UNITS):
            return "svm"
        numbers = " ".join(str(unit) for unit in sorted(self.svms))
        return f"svm {numbers} + thresholds" if numbers else "thresholds"


class Example(NamedTuple):
    """What was measured of a face, and the units that it shows."""

    parameters: Parameters
    furrows: Furrows
    units: frozenset[int]


def fit_units(examples: Sequence[Example], kernel: str = "linear") -> UnitModel:
    """A unit gets an SVM if there are a few examples both with and without it."""
    require_solver()
    values = np.array([[*example.parameters, *example.furrows] for example in examples])
    svms = {}
    for unit in UNITS:
        labels = np.array([unit in example.units for example in examples])
        if min(labels.sum(), (~labels).sum()) >= _FEWEST_EXAMPLES:
            svms[unit] = _fit_svm(values, labels, kernel)
    return UnitModel(svms)


def _fit_svm(values: NDArray[np.float64], labels: NDArray[np.bool_], kernel: str) -> Svm:
    from sklearn.svm import SVC

    if kernel == "linear":
        fit = SVC(C=_LINEAR_PENALTY, kernel=kernel, class_weight="balanced").fit(values, labels)
        # Its support vectors add up to a single one.
        return Svm(vectors=(tuple(fit.coef_.ravel().tolist()),), weights=(1.0,), bias=fit.intercept_.item())
    fit = SVC(C=_RBF_PENALTY, kernel=kernel, gamma=_RBF_GAMMA, class_weight="balanced").fit(values, labels)
    return Svm(
        vectors=tuple(tuple(vector) for vector in fit.support_vectors_.tolist()),
        weights=tuple(fit.dual_coef_.ravel().tolist()),
        bias=fit.intercept_.item(),
        gamma=_RBF_GAMMA,
    )


_FORMAT = StoredFormat("vj-units", UnitModel, migrations=(only_adds_fields,))
_BUNDLED = Path(__file__).with_name("units.json")


def load_unit_model(path: PathLike | None = None) -> UnitModel:
    """The model in a file, or else the bundled one."""
    return _FORMAT.load(path or _BUNDLED)


def save_unit_model(model: UnitModel, path: PathLike) -> None:
    """Write it as JSON. A model without any SVM is refused."""
    if not model.svms:
        raise VjError(f"no unit has {_FEWEST_EXAMPLES} sequences that show it, so there is nothing to train")
    _FORMAT.save(model, path)
