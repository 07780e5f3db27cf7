"""The default features: the difference between the means of two rectangles.

In a gradient or colour channel the mean of one rectangle says something too, so it is also a feature.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.program import COLOUR_PLANES, GRADIENT_PLANES
from vj.model.flatten import FEATURE
from vj.training.by_class import Array

Edges = NDArray[np.int32]
"""(N, 2, 4): left, top, right and bottom of both rectangles. Two equal rectangles stand for a single one."""

_GREY = 0
_GREY_ODDS = 4.0
"""Grey is drawn so many times as often as any other channel."""
_SINGLE_SHARE = 0.4


def _moves() -> Edges:
    """One pixel either way for: an edge, a rectangle, and the same in both rectangles together or mirrored."""
    left, top, right, bottom = np.eye(4, dtype=np.int32)
    across = left + right
    down = top + bottom
    still = np.zeros(4, np.int32)
    moves = []
    for move in (left, top, right, bottom, across, down):
        moves += [(move, still), (still, move), (move, move)]
    moves += [(left, right), (right, left), (top, bottom), (bottom, top), (across, -across)]
    return np.concatenate([np.array(moves), -np.array(moves)]).astype(np.int32)


_MOVES = _moves()


class PairPool:
    """There are too many pairs to list, so they are drawn at random and then improved by small moves."""

    def __init__(self, window: tuple[int, int], gradients: bool = False, colours: bool = False) -> None:
        self._window = np.array(window)
        odds = np.concatenate([[_GREY_ODDS], np.full(GRADIENT_PLANES, gradients), np.full(COLOUR_PLANES, colours)])
        self._channel_chances = odds / odds.sum()

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.void]:
        """Up to `count` random features."""
        tries = 2 * count  # Many second rectangles fall outside the window.
        size = np.exp(rng.uniform(0, np.log(self._window * 0.75), (tries, 2))).round()
        corner = (rng.random((tries, 2)) * (self._window - size + 1)).astype(int)
        first = np.hstack([corner, corner + size])
        edges = np.stack([first, self._partners(corner, size, rng)], axis=1)

        channels = rng.choice(len(self._channel_chances), tries, p=self._channel_chances)
        is_single = (channels != _GREY) & (rng.random(tries) < _SINGLE_SHARE)
        edges[is_single, 1] = edges[is_single, 0]
        return self._features(edges.astype(np.int32), channels)[:count]

    def neighbours(self, features: NDArray[np.void]) -> NDArray[np.void]:
        """The features that differ from these by one of the small moves."""
        corners, sizes = np.split(features["rectangles"][:, :2], 2, axis=2)
        edges = np.concatenate([corners, corners + sizes], axis=2)
        is_single = features["weights"][:, 1] == 0
        edges[is_single, 1] = edges[is_single, 0]
        moved = edges[:, None] + _MOVES
        return self._features(moved.reshape(-1, 2, 4), features["channel"].repeat(len(_MOVES)))

    def _partners(self, corner: NDArray[np.int64], size: Array, rng: np.random.Generator) -> Array:
        """(N, 4): the edges of a second rectangle for each first one, in one of six arrangements."""
        count = len(corner)
        direction = np.eye(2)[rng.integers(2, size=count)]
        other_size = np.maximum((size * np.exp(rng.normal(0, 0.5, (count, 2)))).round(), 1)
        rim = np.maximum((size * rng.uniform(0.2, 1, (count, 1))).round(), 1)
        rim *= np.maximum(direction, rng.random((count, 1)) < 0.5)  # On two sides, or all round.
        overhang = (rng.random((count, 2)) * (other_size + 1)).astype(int)
        offset = (rng.normal(0, 0.15, (count, 2)) * self._window).round()

        adjacent = (corner + direction * size, size)
        adjacent_unequal = (corner + direction * size, np.where(direction, other_size, size))
        enclosing = (corner - overhang, size + other_size)
        surround = (corner - rim, size + 2 * rim)
        mirrored = (np.where((1, 0), self._window - corner - size, corner), size)
        nearby = (corner + offset, other_size)
        arrangements = (adjacent, adjacent_unequal, enclosing, surround, mirrored, nearby)
        choices = rng.integers(len(arrangements), size=count)
        edges = np.empty((count, 4))
        for number, (starts, extents) in enumerate(arrangements):
            chosen = np.flatnonzero(choices == number)
            start = starts.take(chosen, axis=0)
            edges[chosen] = np.hstack([start, start + extents.take(chosen, axis=0)])
        return edges

    def _features(self, edges: Edges, channels: NDArray[np.integer]) -> NDArray[np.void]:
        """The features of those pairs that lie inside the window."""
        corners, ends = np.split(edges, 2, axis=2)
        is_gradient = (channels != _GREY) & (channels <= GRADIENT_PLANES)
        border = is_gradient.astype(np.int32)[:, None, None]  # A gradient needs the pixels to either side.
        is_single = (edges[:, 0] == edges[:, 1]).all(axis=1)
        fits = ((corners >= border) & (ends <= self._window - border) & (ends > corners)).all(axis=(1, 2))
        fits &= (channels != _GREY) | ~is_single

        sizes = (ends - corners)[fits]
        features = np.zeros(len(sizes), FEATURE)
        features["channel"] = channels[fits]
        features["rectangles"][:, :2] = np.concatenate([corners[fits], sizes], axis=2)
        # Weighting each sum by the other's area compares the means, in whole numbers.
        first_area, second_area = sizes.prod(axis=2).T
        divisor = np.gcd(first_area, second_area)
        features["weights"][:, 0] = second_area // divisor
        features["weights"][:, 1] = np.where(is_single[fits], 0, -first_area // divisor)
        return features
