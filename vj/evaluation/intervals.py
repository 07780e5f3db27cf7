"""How far average precision might be off: 95% intervals from resampling whole pictures (Efron's bootstrap, 1979).

A resample is only a weight for each picture, so nothing is matched or sorted again.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.evaluation.curve import area_under
from vj.evaluation.matching import Array, Numbers

_RESAMPLES = 1000
_MOST_GROUPS = 500
"""More pictures are dealt at random into so many groups, which are drawn in their place. The spread is the same."""
_POINTS_IN_ALL = 5000
_POINTS_OF_A_CURVE = (25, 250)
"""A long curve is thinned. That moves all resamples alike, and they are centred afterwards."""
_IMAGINED_OBJECTS = 0.5


class Tally(NamedTuple):
    """One class's objects, and those of its detections that are right or false."""

    scores: Array
    is_hit: NDArray[np.bool_]
    pictures: Numbers
    """The number of each detection's picture."""
    object_pictures: Numbers


class Interval(NamedTuple):
    """On endless pictures of the same kind, the figure would be in here 19 times out of 20."""

    low: float
    high: float


class Intervals(NamedTuple):
    """None where all objects are in one picture, which shows nothing of how pictures differ."""

    mean: Interval | None
    by_class: dict[str, Interval | None]


def resample(tallies: Mapping[str, Tally], average_precisions: Mapping[str, float], pictures: int) -> Intervals:
    """The same input always gives the same intervals."""
    rng = np.random.default_rng(0)
    group_count = min(pictures, _MOST_GROUPS)
    groups = rng.permutation(pictures) % group_count
    weights = rng.multinomial(group_count, np.full(group_count, 1 / group_count), _RESAMPLES).astype(np.float64)
    points = int(np.clip(_POINTS_IN_ALL // len(tallies), *_POINTS_OF_A_CURVE))

    draws = {}
    biases = {}
    for label, tally in tallies.items():
        hits, false_positives = _curves_of_groups(tally, groups, group_count, points)
        objects = np.bincount(groups[tally.object_pictures], minlength=group_count)
        drawn_objects = weights @ objects
        areas = area_under(weights @ hits, weights @ false_positives, drawn_objects)
        # A short curve's area is too large on average, since its precision is made monotone.
        whole_area = area_under(hits.sum(axis=0), false_positives.sum(axis=0), objects.sum())
        biases[label] = float(areas[drawn_objects > 0].mean() - whole_area)
        draws[label] = _with_imagined_objects(areas, drawn_objects, rng)

    def interval(labels: list[str]) -> Interval | None:
        if not np.ptp(np.concatenate([tallies[label].object_pictures for label in labels])):
            return None
        figure = float(np.mean([average_precisions[label] for label in labels]))
        centre = figure - np.mean([biases[label] for label in labels])
        low, median, high = np.quantile(np.mean([draws[label] for label in labels], axis=0), [0.025, 0.5, 0.975])
        return Interval(
            float(np.clip(centre + low - median, 0, figure)), float(np.clip(centre + high - median, figure, 1))
        )

    return Intervals(interval(list(tallies)), {label: interval([label]) for label in tallies})


def _curves_of_groups(tally: Tally, groups: Numbers, group_count: int, most_points: int) -> tuple[Array, Array]:
    """(groups, thresholds): the hits and the false positives, at the scores of some hits from the best down."""
    hit_scores = np.sort(tally.scores[tally.is_hit])
    step = max(-(-len(hit_scores) // most_points), 1)
    thresholds = np.unique(hit_scores[::step])
    # The last column is for what lies below every hit, and cannot change the area.
    columns = len(thresholds) - np.searchsorted(thresholds, tally.scores, "right")
    cells = groups[tally.pictures] * (len(thresholds) + 1) + columns

    def curves(chosen: NDArray[np.bool_]) -> Array:
        counts = np.bincount(cells[chosen], minlength=group_count * (len(thresholds) + 1))
        return counts.reshape(group_count, -1).cumsum(axis=1, dtype=np.float64)

    return curves(tally.is_hit), curves(~tally.is_hit)


def _with_imagined_objects(areas: Array, objects: Array, rng: np.random.Generator) -> Array:
    """Add about half a found object and half a missed one to each resample, as Jeffreys's interval for a share does.

    Otherwise a few objects that are all found would give 1 to 1. A class that a resample lacks could have any figure.
    """
    found, missed = rng.gamma(_IMAGINED_OBJECTS, size=(2, len(areas)))
    return (areas * objects + found) / (objects + found + missed)
