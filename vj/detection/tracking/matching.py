"""Which sighting belongs to which track. With d their distance in sizes, and v its variance, a pair gains

    gate - d^2 / 2v - log(v / least v) - (what their sizes and classes differ by)

which is a log likelihood. The assignment with the greatest sum wins (Kuhn 1955), as in SORT (Bewley and others 2016).
"""

from typing import NamedTuple

import numpy as np

from vj.detection.tracking.motion import Array, Differences, Numbers, Sightings, Tracks

_GATE = 8.0
_LEAST_VARIANCE = 0.18**2
"""Boxes now and then jump much further than they usually do."""
_SIZE_VARIANCE = 0.22**2
_OTHER_CLASS = 2.0
"""So that a class may flicker without ending the track."""
_FURTHEST = 4.0
_WELL_MET = 2.0


class Pairs(NamedTuple):
    """Rows of the tracks, and columns of the sightings."""

    rows: Numbers
    columns: Numbers
    gains: Array
    is_close: np.ndarray
    """Whether the sighting is much as the track foresaw it."""

    def pick(self, chosen: np.ndarray) -> "Pairs":
        """Some of them, by a mask or by their numbers."""
        return Pairs(*(part[chosen] for part in self))


def neighbours(centres: Array, reaches: Array, points: Array) -> tuple[Numbers, Numbers]:
    """Each centre's number, with that of each point that is within its reach across and down."""
    order = points[:, 0].argsort()
    across = points[order, 0]
    firsts = across.searchsorted(centres[:, 0] - reaches[:, 0])
    counts = across.searchsorted(centres[:, 0] + reaches[:, 0]) - firsts
    rows = np.arange(len(centres)).repeat(counts)
    columns = order[np.arange(len(rows)) + (firsts - counts.cumsum() + counts)[rows]]
    is_near = np.abs(points[:, 1][columns] - centres[:, 1][rows]) <= reaches[:, 1][rows]
    return rows[is_near], columns[is_near]


def size_costs(differences: Differences) -> Array:
    """How unlikely each pair's change of size is."""
    return np.square(np.log(differences.seen_size / differences.track_size)).sum(axis=1) / (4 * _SIZE_VARIANCE)


def likely_pairs(tracks: Tracks, seen: Sightings, shift: Array | float = 0.0) -> Pairs:
    """Those that gain anything, if the scene has moved by `shift` since the tracks were foreseen."""
    variances = tracks["place_variance"] + _LEAST_VARIANCE
    reaches = np.minimum(np.sqrt(2 * _GATE * variances), _FURTHEST) + 0.5 + np.abs(tracks["cut"]).max(axis=1)
    rows, columns = neighbours(tracks["centre"] + shift, reaches[:, None] * tracks["size"], seen.centre)
    differences = Differences.of(tracks, seen, rows, columns)
    sizes = np.maximum(differences.track_size, differences.seen_size)
    variances = variances[rows]
    costs = np.square((differences.residual - shift) / sizes).sum(axis=1) / (2 * variances) + size_costs(differences)
    gains = _GATE - costs - np.log(variances / _LEAST_VARIANCE)
    gains -= _OTHER_CLASS * (tracks["label"][rows] != seen.label[columns])
    return Pairs(rows, columns, gains, costs < _WELL_MET).pick(gains > 0)


def best_pairs(pairs: Pairs) -> Pairs:
    """Those with the greatest sum of gains among which no track or sighting occurs twice."""
    is_alone = (np.bincount(pairs.rows)[pairs.rows] == 1) & (np.bincount(pairs.columns)[pairs.columns] == 1)
    if is_alone.all():
        return pairs
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Every track also gets a sighting of its own that gains nothing, so that it may go without a real one.
    tracks, sightings = np.arange(pairs.rows.max() + 1), pairs.columns.max() + 1
    rows = np.concatenate([pairs.rows, tracks]).astype(np.int32)
    columns = np.concatenate([pairs.columns, sightings + tracks]).astype(np.int32)
    costs = np.rint(1000 * (_GATE + 1 - np.concatenate([pairs.gains, np.zeros(len(tracks))])))
    _, chosen = min_weight_full_bipartite_matching(csr_array((costs, (rows, columns))))
    return pairs.pick(chosen[pairs.rows] == pairs.columns)
