"""One SVM for each action unit. Training needs scikit-learn; using a model does not."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from vj.errors import VjError
from vj.expression.parameters import PARAMETERS, Parameters
from vj.expression.units import UNITS, Units, units_by_threshold
from vj.formats.files import PathLike
from vj.formats.versioned import load_document, save_document
from vj.model.cascade import Part
from vj.training.boosting.stump_svm import require_solver

FORMAT, VERSION = "vj-units", 1
_TYPICAL_MOVEMENT = 0.1
_FEWEST_EXAMPLES = 2

_Number = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Svm(Part, frozen=True):
    """bias + the sum of weights x kernel(vectors, parameters): a dot product, or with a gamma the RBF kernel."""

    vectors: Annotated[tuple[tuple[_Number, ...], ...], Meta(min_length=1)]
    weights: tuple[_Number, ...]
    bias: _Number
    gamma: Annotated[float, Meta(gt=0, le=1e12)] | None = None

    def __post_init__(self) -> None:
        if [len(vector) for vector in self.vectors] != [len(PARAMETERS)] * len(self.weights):
            raise ValueError(f"an SVM needs one weight and {len(PARAMETERS)} numbers for each vector")

    def decision(self, parameters: Parameters) -> float:
        vectors = np.array(self.vectors)
        kernel = np.exp(-self.gamma * ((vectors - parameters) ** 2).sum(axis=1)) if self.gamma else vectors @ parameters
        return float(kernel @ self.weights + self.bias)


class UnitModel(Part, frozen=True):
    svms: dict[int, Svm] = {}  # noqa: RUF012 - msgspec copies it

    def __post_init__(self) -> None:
        if unknown := self.svms.keys() - UNITS:
            raise ValueError(f"vj has no action unit {min(unknown)}")

    def units(self, parameters: Parameters) -> Units:
        """Units without an SVM come from the thresholds."""
        return units_by_threshold(parameters) | {unit: svm.decision(parameters) > 0 for unit, svm in self.svms.items()}

    @property
    def origin(self) -> str:
        others = sorted(self.units(np.zeros(len(PARAMETERS))).keys() - self.svms.keys())
        trained = f"svm {' '.join(map(str, sorted(self.svms)))}"
        return "thresholds" if not self.svms else f"{trained} + thresholds" if others else "svm"


def fit_units(examples: Sequence[tuple[Parameters, frozenset[int]]], kernel: str = "linear") -> UnitModel:
    """A unit gets an SVM if there are a few examples both with and without it."""
    require_solver()
    from sklearn.svm import SVC

    values, svms = np.array([parameters for parameters, _ in examples]), {}
    gamma = 0.1 / _TYPICAL_MOVEMENT**2
    for unit in UNITS:
        labels = np.array([unit in units for _, units in examples])
        if min(labels.sum(), (~labels).sum()) < _FEWEST_EXAMPLES:
            continue
        penalty = 1 / _TYPICAL_MOVEMENT**2 if kernel == "linear" else 5.0
        fit = SVC(C=penalty, kernel=kernel, gamma=gamma, class_weight="balanced").fit(values, labels)
        vectors, weights = (
            (fit.coef_, [1.0]) if kernel == "linear" else (fit.support_vectors_, fit.dual_coef_[0].tolist())
        )
        svms[unit] = Svm(
            tuple(map(tuple, vectors.tolist())),
            tuple(weights),
            float(fit.intercept_[0]),
            None if kernel == "linear" else gamma,
        )
    return UnitModel(svms)


def load_unit_model(path: PathLike | None) -> UnitModel:
    return UnitModel() if path is None else load_document(path, FORMAT, VERSION, UnitModel)


def save_unit_model(model: UnitModel, path: PathLike) -> None:
    if not model.svms:
        raise VjError(f"no unit has {_FEWEST_EXAMPLES} sequences that show it, so there is nothing to train")
    save_document(model, path, FORMAT, VERSION)
