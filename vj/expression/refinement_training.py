"""Learn the steps of supervised descent: ridge regression from what wrong shapes see to their errors."""

from collections.abc import Sequence

import numpy as np

from vj.expression.geometry import Points, as_pairs, as_points
from vj.expression.point_model import RefinementStep
from vj.expression.refinement import EYE_DISTANCE, Floats, describe, moves_by, orientation_planes
from vj.expression.views import LabelledFace
from vj.parallel import Workers
from vj.progress import Progress

_CELLS = (7.5, 5.5, 4.0)
"""The width of each step's cells, in pixels."""
_STARTS_PER_VIEW = 3
_RIDGE = 3e-4
_POINT_NOISE = 0.015 * EYE_DISTANCE


def train_refinement(
    views: Sequence[LabelledFace], rng: np.random.Generator, workers: Workers, progress: Progress
) -> tuple[RefinementStep, ...]:
    """From coarse to fine."""
    truths = np.array([view.points for view in views])[:, None]
    errors = _first_errors(truths, rng)
    steps = []
    for cell in progress.track("Learning to correct the points", _CELLS, len(_CELLS)):
        descriptions = _descriptions(views, truths + errors, cell, workers)
        step = _regression(descriptions, -errors, cell)
        steps.append(step)
        errors = errors + moves_by(step, descriptions).reshape(errors.shape)
        # A step does too well on its own views, so one start of each takes another view's error.
        errors[:, 1] = 1.15 * rng.permutation(errors[:, 1])
    return tuple(steps)


def _first_errors(truths: Points, rng: np.random.Generator) -> Points:
    """(views, starts, 16): a part of the way to another view's shape, and a little for each point."""
    starts = (len(truths), _STARTS_PER_VIEW)
    others = truths[rng.integers(len(truths), size=starts), 0]
    noise = as_points(rng.normal(0, _POINT_NOISE, (*others.shape, 2)))
    return (others - truths) * rng.uniform(0.1, 1, (*starts, 1)) + noise


def _descriptions(views: Sequence[LabelledFace], shapes: Points, cell: float, workers: Workers) -> Floats:
    def of_view(number: int) -> Floats:
        return describe(orientation_planes(views[number].pixels), shapes[number], cell)

    return np.concatenate(list(workers.map(of_view, range(len(views)))))


def _regression(descriptions: Floats, moves: Points, cell: float) -> RefinementStep:
    """weights = (X'X + ridge x samples x I)^-1 X'Y, with X less its mean."""
    targets = as_pairs(moves).reshape(len(descriptions), -1).astype(np.float32)
    mean = descriptions.mean(axis=0)
    centred = descriptions - mean
    gram = centred.T @ centred + _RIDGE * len(centred) * np.eye(len(mean))
    weights = np.linalg.solve(gram, centred.T @ targets).astype("<f2")
    biases = targets.mean(axis=0) - mean @ weights
    return RefinementStep(cell, weights.tobytes(), tuple(biases.astype(float).round(4).tolist()))
