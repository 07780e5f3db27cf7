"""Score each point's search region, and choose places that are both likely and a plausible face.

The points' offsets from their layout are taken to be Gaussian, with the model's covariance C. Each detector measures
its point as a peak with a variance, and those variances make the diagonal matrix R. The most likely shape is then

    shape = layout + C (C + R)^-1 (peaks - layout)

Each round looks for the peaks closer to the last round's shape.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vj.expression.gabor import LEVELS, SIDE
from vj.expression.geometry import Points, as_pairs, as_points
from vj.expression.point_model import PATCH_REACH, TABLE_UNITS, LandmarkDetector, ShapeModel
from vj.formats.images import Pixels

_SLACKS = (15.0, 10.0, 7.5, 6.0, 4.5)
"""In pixels: how far, round by round, a point may lie from where the shape puts it."""
_SHARPNESS = 4.0
"""Damped boosting understates its odds."""
_LOOSENESS = 4.0
"""On the covariance. Open mouths and raised brows are rarer by a Gaussian than they are in life."""
_DOUBTFUL_SCORE = -3.0


class _ScoreMap(NamedTuple):
    """Every place in a search region, and its score."""

    places: Points
    scores: NDArray[np.float64]


class _Peak(NamedTuple):
    place: complex
    variance: float


class _Scorer:
    """Runs one landmark detector over its whole search region at once."""

    def __init__(self, detector: LandmarkDetector) -> None:
        learners = detector.learners
        self._reach = np.array(detector.reach)
        self._planes = np.array([learner.plane for learner in learners])
        self._xs = np.array([learner.x for learner in learners])
        self._ys = np.array([learner.y for learner in learners])
        self._tables = np.array([learner.table for learner in learners], np.int16).ravel()
        self._table_starts = LEVELS * np.arange(len(learners))[:, None, None]

    def __call__(self, planes: Pixels, centre: complex) -> _ScoreMap:
        width, height = 2 * self._reach + 1
        corner = np.rint([centre.real, centre.imag]).astype(int) - self._reach
        left, top = corner.clip(PATCH_REACH, SIDE - PATCH_REACH - np.array([width, height]))
        regions = sliding_window_view(planes, (height, width), axis=(1, 2))
        levels = regions[self._planes, top + self._ys, left + self._xs]  # (learners, height, width)
        sums = self._tables.take(self._table_starts + levels).sum(axis=0)
        places = left + np.arange(width) + 1j * (top + np.arange(height))[:, None]
        return _ScoreMap(places.ravel(), sums.ravel() / TABLE_UNITS)


class ShapeFit:
    """Finds a shape model's points in a face. `places` is where they usually are."""

    def __init__(self, model: ShapeModel) -> None:
        self.places = as_points(np.array([detector.place for detector in model.detectors]))
        self._scorers = [_Scorer(detector) for detector in model.detectors]
        self._covariance = _LOOSENESS * np.array(model.covariance)

    def __call__(self, planes: Pixels, layout: Points) -> Points:
        """The points, given where they are expected. Those that are unsure, or that stray, follow the others."""
        maps = [scorer(planes, centre) for scorer, centre in zip(self._scorers, layout, strict=True)]
        variances = np.diag(self._covariance).clip(min=0).reshape(-1, 2).mean(axis=1)
        spreads = 1.5 * np.sqrt(variances) + 6
        shape = layout
        for slack in _SLACKS:
            peaks = list(map(_peak, maps, shape, spreads))
            offsets = as_pairs(np.array([peak.place for peak in peaks]) - layout).ravel()
            noise = np.diag(np.repeat([peak.variance for peak in peaks], 2))
            moves = self._covariance @ np.linalg.solve(self._covariance + noise, offsets)
            shape = layout + as_points(moves.reshape(-1, 2))
            spreads = np.full(len(maps), slack)
        return shape


def _peak(score_map: _ScoreMap, centre: complex, spread: float) -> _Peak:
    """The mean of the places, each weighted by exp(its score) and by a Gaussian around `centre`."""
    places, scores = score_map
    log_weights = _SHARPNESS * scores - np.abs(places - centre) ** 2 / (2 * spread**2)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    mean = (weights * places).sum()
    scatter = float((weights * np.abs(places - mean) ** 2).sum())
    # However sharp it is, a peak whose score is so low is probably not the point.
    doubt = _SHARPNESS * max(_DOUBTFUL_SCORE - (weights * scores).sum(), 0)
    return _Peak(mean, variance=0.3 + scatter + doubt)
