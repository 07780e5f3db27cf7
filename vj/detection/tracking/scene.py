"""The scene's own motion, as in BoT-SORT (Aharon and others 2022): a camera is knocked, or a belt starts or jerks.

It is sought only when the tracks do not find their objects. The pixels and the boxes each suggest a shift, and that
one is taken which explains the boxes best.
"""

import numpy as np

from vj.detection.tracking.matching import Pairs, likely_pairs, neighbours, size_costs
from vj.detection.tracking.motion import Array, Differences, Sightings, Tracks
from vj.formats.images import Pixels

_THUMBNAIL = 96
_LEAST_RESPONSE = 0.08
_FURTHEST_SHIFT = 5.0
"""In objects' sizes."""
_MOST_VOTERS = 16
_MOST_VOTES = 300
_SAME_SHIFT = 0.2
_TRUST_IN_PIXELS = 0.95
_TRUST_IN_VOTES = 0.8
_CHANCE_GAIN = 5.0
"""Votes can always bring one track onto a box."""


def thumbnail(pixels: Pixels) -> Array:
    """Small, grey and square."""
    import cv2

    halfway = cv2.resize(pixels, (2 * _THUMBNAIL, 2 * _THUMBNAIL), interpolation=cv2.INTER_LINEAR)
    grey = cv2.cvtColor(halfway, cv2.COLOR_BGR2GRAY) if halfway.ndim == 3 else halfway
    return cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA).astype(np.float64)


def shift_between(before: Array, after: Array) -> Array | None:
    """How far most of a thumbnail has moved, in shares of its side; None if that is unclear (Kuglin and Hines 1975)."""
    import cv2

    shift, response = cv2.phaseCorrelate(before - before.mean(), after - after.mean())
    return np.divide(shift, _THUMBNAIL) if response >= _LEAST_RESPONSE else None


def _shift_of_pixels(before: Pixels, after: Pixels) -> Array | None:
    shift = shift_between(thumbnail(before), thumbnail(after))
    return None if shift is None else shift * after.shape[1::-1]


def _shift_by_votes(tracks: Tracks, seen: Sightings) -> Array | None:
    """Each of some tracks votes for its way to every box that looks like it (Hough 1962). None without any vote."""
    voters = tracks[:: -(-len(tracks) // _MOST_VOTERS)]
    reaches = _FURTHEST_SHIFT * voters["size"].max(axis=1, keepdims=True) * (1, 1)
    rows, columns = neighbours(voters["centre"], reaches, seen.centre)
    if not len(rows):
        return None
    differences = Differences.of(voters, seen, rows, columns)
    costs = size_costs(differences) + (voters["label"][rows] != seen.label[columns])
    best = costs.argsort()[:_MOST_VOTES]
    ways = differences.residual[best]
    in_sizes = (ways / np.median(voters["size"], axis=0)) @ (1, 1j)
    agreements = (np.abs(in_sizes[:, None] - in_sizes) < _SAME_SHIFT) * np.exp(-costs[best])
    winner = (agreements.sum(axis=1) - 0.01 * np.abs(in_sizes)).argmax()
    return np.average(ways, axis=0, weights=agreements[winner] + 1e-12)


def _gain(pairs: Pairs) -> float:
    """About that of the best assignment."""
    sums = []
    for side in (pairs.rows, pairs.columns):
        best = np.zeros(side.max(initial=0) + 1)
        np.maximum.at(best, side, pairs.gains)
        sums.append(best.sum())
    return min(sums)


def unforeseen_shift(
    tracks: Tracks, seen: Sightings, foreseen: Array, before: Pixels | None, after: Pixels
) -> Array | None:
    """For tracks that have been moved on by about `foreseen`. None if the scene seems not to have jumped."""
    options: list[tuple[float, Array | None]] = [(_gain(likely_pairs(tracks, seen)), None)]
    if before is not None and (moved := _shift_of_pixels(before, after)) is not None:
        # The pixels show either a belt, whose motion the tracks had foreseen, or a background that had stood still.
        for shift in (moved - foreseen, moved):
            options.append((_TRUST_IN_PIXELS * _gain(likely_pairs(tracks, seen, shift)), shift))
    if (voted := _shift_by_votes(tracks, seen)) is not None:
        options.append((_TRUST_IN_VOTES * (_gain(likely_pairs(tracks, seen, voted)) - _CHANCE_GAIN), voted))
    is_pair = len(tracks) > 1 and len(seen.centre) > 1
    return max(options if is_pair or voted is None else options[:-1], key=lambda option: option[0])[1]
