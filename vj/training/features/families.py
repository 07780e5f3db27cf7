"""Features that come in families of fixed shape, at every size and place: the paper's, OpenCV's, Fasel's and LBP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.model.flatten import FEATURE, LBP, TILTED, UPRIGHT

Numbers = NDArray[np.int64]


class Family(NamedTuple):
    """A grid of cells with weight -1, and parts of it (x, y, width, height in cells) with their own."""

    across: int
    down: int
    parts: tuple[tuple[int, int, int, int, float], ...] = ()
    shape: int = UPRIGHT
    mirrored: bool = False
    """The one part is the grid's mirror image about the window's vertical axis."""


_BASIC = (
    Family(2, 1, ((1, 0, 1, 1, 2),)),
    Family(1, 2, ((0, 1, 1, 1, 2),)),
    Family(3, 1, ((1, 0, 1, 1, 2),)),
    Family(1, 3, ((0, 1, 1, 1, 2),)),
    Family(2, 2, ((0, 0, 1, 1, 2), (1, 1, 1, 1, 2))),
)
_FOURS = (Family(4, 1, ((1, 0, 2, 1, 2),)), Family(1, 4, ((0, 1, 1, 2, 2),)))
_CENTRE = Family(3, 3, ((1, 1, 1, 1, 9),))
_TILTED = tuple(
    family._replace(shape=TILTED)
    for family in (
        Family(2, 1, ((0, 0, 1, 1, 2),)),
        Family(1, 2, ((0, 0, 1, 1, 2),)),
        Family(3, 1, ((1, 0, 1, 1, 3),)),
        Family(1, 3, ((0, 1, 1, 1, 3),)),
        *_FOURS,
    )
)
FAMILIES = {
    "basic": _BASIC,
    "core": (*_BASIC, *_FOURS, _CENTRE),
    "all": (*_BASIC, *_FOURS, _CENTRE, *_TILTED),
    "fasel": (*_BASIC, _CENTRE, Family(1, 1, ((0, 0, 1, 1, 1),), mirrored=True)),
    "lbp": (Family(3, 3, shape=LBP),),
}
_MOVES = np.concatenate([np.zeros((1, 4), int), np.eye(4, dtype=int), -np.eye(4, dtype=int)])


class FamilyPool:
    def __init__(self, window: tuple[int, int], families: Sequence[Family]) -> None:
        self._window, self._families = window, families
        cell_width, cell_height = (axis.ravel() + 1 for axis in np.indices(window))
        self._cells = np.column_stack([cell_width, cell_height])
        # Features are numbered by family, then by the size of a cell, then by place.
        self._room = np.array([self._places(family, cell_width, cell_height) for family in families])
        self._ends = np.cumsum(self._room[:, 1] * self._room[:, 2])

    def __len__(self) -> int:
        return int(self._ends[-1])

    def _places(self, family: Family, cell_width: Numbers, cell_height: Numbers) -> Numbers:
        """The first x, and how many places there are across and down."""
        width, height = family.across * cell_width, family.down * cell_height
        first = height * (family.shape == TILTED)
        across = (self._window[0] // 2 if family.mirrored else self._window[0]) - width - first + 1
        down = self._window[1] - height - width * (family.shape == TILTED) + 1
        return np.array([first, across.clip(min=0), down.clip(min=0)])

    def numbered(self, numbers: Numbers) -> NDArray[np.void]:
        slots = np.searchsorted(self._ends, numbers, side="right")
        kinds, sizes = np.divmod(slots, len(self._cells))
        first, across, _ = self._room[kinds, :, sizes].T
        y, x = np.divmod(self._ends[slots] - 1 - numbers, across)
        places, features = np.column_stack([first + x, y, self._cells[sizes]]), np.zeros(len(numbers), FEATURE)
        for kind, family in enumerate(self._families):
            features[kinds == kind] = self._build(family, places[kinds == kind])
        return features

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.void]:
        """All of them in random order, if there are no more than `count`."""
        return self.numbered(rng.choice(len(self), min(count, len(self)), replace=False))

    def neighbours(self, features: NDArray[np.void]) -> NDArray[np.void]:
        """Features of every family on about the same ground: shifted, scaled or mirrored."""
        ground = features["rectangles"][:, 0] * np.where(features["shape"][:, None] == LBP, (1, 1, 3, 3), 1)
        mirrors = np.column_stack([self._window[0] - ground[:, 0] - ground[:, 2], ground[:, 1:]])
        found = []
        for family in self._families:
            cells = (1, 1, family.across, family.down)
            places = np.concatenate(
                [(np.rint(ground / cells)[:, None] + _MOVES).reshape(-1, 4), np.rint(mirrors / cells)]
            )
            x, y, width, height = (places := places.astype(np.int64)).T
            first, across, down = self._places(family, width, height)
            fits = (x >= first) & (x < first + across) & (y >= 0) & (y < down) & (width > 0) & (height > 0)
            found.append(self._build(family, places[fits]))
        return np.concatenate(found)

    def _build(self, family: Family, places: Numbers) -> NDArray[np.void]:
        features, (x, y, width, height) = np.zeros(len(places), FEATURE), places.T
        features["shape"] = family.shape
        if family.shape == LBP:
            features["rectangles"][:, 0] = places
            return features
        for slot, (left, top, across, down, weight) in enumerate(
            [(0, 0, family.across, family.down, -1), *family.parts]
        ):
            right, lower = left * width, top * height
            corner = (x + right - lower, y + right + lower) if family.shape == TILTED else (x + right, y + lower)
            features["rectangles"][:, slot] = np.array([*corner, across * width, down * height]).T
            features["weights"][:, slot] = weight
        if family.mirrored:
            features["rectangles"][:, 1, 0] = self._window[0] - x - width
        return features
