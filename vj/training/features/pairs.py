"""The default features: the difference between the means of two rectangles, or off grey the mean of one."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.program import COLOUR_PLANES, GRADIENT_PLANES
from vj.model.flatten import FEATURE

Edges = NDArray[np.int32]
"""(N, 2, 4): left, top, right and bottom of both rectangles."""


def _moves() -> Edges:
    """One pixel either way for: an edge, a rectangle, and the same in both rectangles together or mirrored."""
    single = [*np.eye(4, dtype=np.int32), (1, 0, 1, 0), (0, 1, 0, 1)]
    still = np.zeros(4, np.int32)
    moves = [pair for move in single for pair in ((move, still), (still, move), (move, move))]
    moves += [(single[a], single[b]) for a, b in ((0, 2), (2, 0), (1, 3), (3, 1))]
    moves += [(single[4], np.negative(single[4]))]
    return np.concatenate([np.array(moves), -np.array(moves)]).astype(np.int32)


_MOVES = _moves()


class PairPool:
    def __init__(self, window: tuple[int, int], gradients: bool = False, colours: bool = False) -> None:
        self._size = np.array(window)
        self._shares = np.array([4.0] + [gradients] * GRADIENT_PLANES + [colours] * COLOUR_PLANES)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.void]:
        """Up to `count` random pairs: adjacent, nested, centre and surround, mirrored or nearby."""
        count *= 2
        size = np.exp(rng.uniform(0, np.log(self._size * 0.75), (count, 2))).round()
        corner = (rng.random((count, 2)) * (self._size - size + 1)).astype(int)
        along = np.eye(2)[rng.integers(2, size=count)]
        other = np.maximum((size * np.exp(rng.normal(0, 0.5, (count, 2)))).round(), 1)
        rim = np.maximum((size * rng.uniform(0.2, 1, (count, 1))).round(), 1) * np.maximum(
            along, rng.random((count, 1)) < 0.5
        )
        shapes = [
            (corner + along * size, size),
            (corner + along * size, np.where(along, other, size)),
            (corner - (rng.random((count, 2)) * (other + 1)).astype(int), size + other),
            (corner - rim, size + 2 * rim),
            (np.where((1, 0), self._size - corner - size, corner), size),
            (corner + (rng.normal(0, 0.15, (count, 2)) * self._size).round(), other),
        ]
        second = np.array([np.hstack([start, start + extent]) for start, extent in shapes])
        edges = np.stack([np.hstack([corner, corner + size]), second[rng.integers(6, size=count), np.arange(count)]], 1)
        channels = rng.choice(len(self._shares), count, p=self._shares / self._shares.sum())
        alone = (channels > 0) & (rng.random(count) < 0.4)
        edges[alone, 1] = edges[alone, 0]
        return self._features(edges.astype(np.int32), channels)[: count // 2]

    def neighbours(self, features: NDArray[np.void]) -> NDArray[np.void]:
        corners, sizes = features["rectangles"][:, :2, :2], features["rectangles"][:, :2, 2:]
        edges = np.concatenate([corners, corners + sizes], axis=2)
        alone = features["weights"][:, 1] == 0
        edges[alone, 1] = edges[alone, 0]
        moved = edges[:, None] + _MOVES
        return self._features(moved.reshape(-1, 2, 4), features["channel"].repeat(len(_MOVES)))

    def _features(self, edges: Edges, channels: NDArray[np.integer]) -> NDArray[np.void]:
        """Two equal rectangles stand for one alone."""
        corners, ends = edges[..., :2], edges[..., 2:]
        rim = ((channels > 0) & (channels <= GRADIENT_PLANES))[:, None, None]
        alone = (edges[:, 0] == edges[:, 1]).all(axis=1)
        fits = ((corners >= rim) & (ends <= self._size - rim) & (ends > corners)).all(axis=(1, 2))
        fits &= (channels > 0) | ~alone
        sizes = (ends - corners)[fits]
        areas = sizes[..., 0] * sizes[..., 1]
        features = np.zeros(len(sizes), FEATURE)
        features["channel"] = channels[fits]
        features["rectangles"][:, :2] = np.concatenate([corners[fits], sizes], axis=2)
        features["weights"][:, :2] = areas[:, ::-1] // np.gcd(areas[:, :1], areas[:, 1:]) * (1, -1)
        features["weights"][alone[fits], 1] = 0
        return features
