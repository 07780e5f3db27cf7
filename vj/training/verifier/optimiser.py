"""The updates of the verifier's parameters: Muon for the hidden layers' weights, and Adam for the few others."""

import functools
import math

import numpy as np

from vj.kernels.products import Floats, multiply
from vj.model.network_plan import offsets

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 4

_line = functools.cache(offsets)


def product(left: Floats, right: Floats, transpose_left: bool = False) -> Floats:
    """The matrix product, summed in a fixed order, which a BLAS library does not promise."""
    rows = _line((left.shape[0], left.shape[1]))
    columns = _line((left.shape[1], 1))
    if transpose_left:
        rows, columns = columns, rows
    out = np.empty((len(rows), right.shape[1]), np.float32)
    multiply(out.ravel(), _line(out.shape), left.ravel(), rows, columns, right, False)
    return out


def orthogonalised(matrix: Floats) -> Floats:
    """The matrix with its singular values moved towards 1.

    A Newton-Schulz step is X <- X Z, where Z = a + b G + c G^2 and G = X'X. Then G <- Z G Z, so all steps can work on
    the small, square G, and X is multiplied only once.
    """
    a, b, c = _NEWTON_SCHULZ
    gram = product(matrix, matrix, transpose_left=True)
    # This bounds G's greatest eigenvalue more tightly than its trace does, which saves a step.
    bound = math.sqrt(np.square(gram, dtype=np.float64).sum()) + 1e-20
    gram /= bound
    identity = np.eye(len(gram), dtype=np.float32)
    transform = identity / math.sqrt(bound)
    for step in range(_NEWTON_SCHULZ_STEPS):
        factor = a * identity + b * gram + c * product(gram, gram)
        transform = product(transform, factor)
        if step + 1 < _NEWTON_SCHULZ_STEPS:
            gram = product(factor, product(gram, factor))
    return product(matrix, transform)


def muon_step(weights: Floats, gradient: Floats, momentum: Floats, rate: float, decay: float) -> None:
    """Move along the orthogonalised Nesterov momentum (Jordan and others 2024). Changes `weights` and `momentum`."""
    momentum *= _MOMENTUM
    momentum += gradient
    weights *= 1 - rate * decay
    weights -= rate * orthogonalised(gradient + _MOMENTUM * momentum)


def adam_step(values: Floats, gradient: Floats, momentum: Floats, squares: Floats, rate: float, step: int) -> None:
    """Kingma and Ba (2015), for a `step` that counts from 1. Changes `values`, `momentum` and `squares`."""
    momentum += (1 - _MOMENTUM) * (gradient - momentum)
    squares += (1 - _SQUARES_MOMENTUM) * (gradient * gradient - squares)
    correction = math.sqrt(1 - _SQUARES_MOMENTUM**step) / (1 - _MOMENTUM**step)
    values -= rate * correction * momentum / (np.sqrt(squares) + 1e-8)
