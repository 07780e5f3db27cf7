"""Features that come in families of fixed shape, at every size and place: the paper's, OpenCV's, Fasel's and LBP.

A Haar feature's value is a weighted sum of its rectangles' pixel sums. "Right half minus left half" is stored as
-1 x the whole plus 2 x the right half, so that no shape needs more than three rectangles.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.model.flatten import FEATURE, LBP, TILTED, UPRIGHT

Numbers = NDArray[np.int64]


class Part(NamedTuple):
    """A weighted rectangle in a family's grid, measured in cells."""

    left: int
    top: int
    across: int
    down: int
    weight: float


class Family(NamedTuple):
    """A grid of cells with weight -1, and parts of it whose weights are added to that."""

    across: int
    down: int
    parts: tuple[Part, ...] = ()
    shape: int = UPRIGHT
    mirrored: bool = False
    """The one part is the grid's mirror image about the window's vertical axis."""


# Viola and Jones's features of two, three and four rectangles.
_BASIC = (
    Family(2, 1, (Part(1, 0, 1, 1, weight=2),)),
    Family(1, 2, (Part(0, 1, 1, 1, weight=2),)),
    Family(3, 1, (Part(1, 0, 1, 1, weight=2),)),
    Family(1, 3, (Part(0, 1, 1, 1, weight=2),)),
    Family(2, 2, (Part(0, 0, 1, 1, weight=2), Part(1, 1, 1, 1, weight=2))),
)
# Lienhart and Maydt's additions.
_WIDE_LINES = (
    Family(4, 1, (Part(1, 0, 2, 1, weight=2),)),
    Family(1, 4, (Part(0, 1, 1, 2, weight=2),)),
)
_CENTRE_SURROUND = Family(3, 3, (Part(1, 1, 1, 1, weight=9),))
_TILTED = tuple(
    family._replace(shape=TILTED)
    for family in (
        Family(2, 1, (Part(0, 0, 1, 1, weight=2),)),
        Family(1, 2, (Part(0, 0, 1, 1, weight=2),)),
        Family(3, 1, (Part(1, 0, 1, 1, weight=3),)),
        Family(1, 3, (Part(0, 1, 1, 1, weight=3),)),
        *_WIDE_LINES,
    )
)
_MIRRORED = Family(1, 1, (Part(0, 0, 1, 1, weight=1),), mirrored=True)

FAMILIES = {
    "basic": _BASIC,
    "core": (*_BASIC, *_WIDE_LINES, _CENTRE_SURROUND),
    "all": (*_BASIC, *_WIDE_LINES, _CENTRE_SURROUND, *_TILTED),
    "fasel": (*_BASIC, _CENTRE_SURROUND, _MIRRORED),
    "lbp": (Family(3, 3, shape=LBP),),
}

_MOVES = np.concatenate([np.zeros((1, 4), int), np.eye(4, dtype=int), -np.eye(4, dtype=int)])
"""No move, and one pixel either way in x, y, a cell's width or its height."""


class _Room(NamedTuple):
    """Where a feature fits in the window, for each of some cell sizes."""

    first_x: Numbers
    across: Numbers
    down: Numbers
    """How many places there are in each direction."""


class FamilyPool:
    """All features of some families. They are numbered, by family, cell size and place, and built when asked for.

    A placement is a row of x, y, cell width and cell height.
    """

    def __init__(self, window: tuple[int, int], families: Sequence[Family]) -> None:
        self._width, self._height = window
        self._families = families
        cell_width, cell_height = (axis.ravel() + 1 for axis in np.indices(window))
        self._cell_sizes = np.column_stack([cell_width, cell_height])

        # A group is one family at one cell size.
        rooms = [self._room(family, cell_width, cell_height) for family in families]
        self._group_first_x = np.concatenate([room.first_x for room in rooms])
        self._group_across = np.concatenate([room.across for room in rooms])
        self._group_ends = np.cumsum([room.across * room.down for room in rooms])

    def __len__(self) -> int:
        return int(self._group_ends[-1])

    def numbered(self, numbers: Numbers) -> NDArray[np.void]:
        """The features that have these numbers."""
        groups = np.searchsorted(self._group_ends, numbers, side="right")
        family_numbers, sizes = np.divmod(groups, len(self._cell_sizes))
        y, x = np.divmod(self._group_ends[groups] - 1 - numbers, self._group_across[groups])
        placements = np.column_stack([self._group_first_x[groups] + x, y, self._cell_sizes[sizes]])
        features = np.zeros(len(numbers), FEATURE)
        for number, family in enumerate(self._families):
            is_member = family_numbers == number
            features[is_member] = self._build(family, placements[is_member])
        return features

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.void]:
        """`count` random features, or all of them in random order if there are no more."""
        return self.numbered(rng.choice(len(self), min(count, len(self)), replace=False))

    def neighbours(self, features: NDArray[np.void]) -> NDArray[np.void]:
        """Features of every family that cover about the same pixels: shifted, scaled or mirrored."""
        is_lbp = features["shape"][:, None] == LBP
        outlines = features["rectangles"][:, 0] * np.where(is_lbp, (1, 1, 3, 3), 1)  # LBP stores one cell of nine.
        x, y, width, height = outlines.T
        mirrored = np.column_stack([self._width - x - width, y, width, height])
        found = []
        for family in self._families:
            per_cell = (1, 1, family.across, family.down)
            moved = np.rint(outlines / per_cell)[:, None] + _MOVES
            placements = np.concatenate([moved.reshape(-1, 4), np.rint(mirrored / per_cell)]).astype(np.int64)
            found.append(self._build(family, placements[self._fits(family, placements)]))
        return np.concatenate(found)

    def _room(self, family: Family, cell_width: Numbers, cell_height: Numbers) -> _Room:
        width = family.across * cell_width
        height = family.down * cell_height
        first_x = np.zeros_like(width)
        if family.shape == TILTED:
            # It hangs from its top corner: the height runs down to the left, and the width down to the right.
            first_x = height
            height = height + width
        usable_width = self._width // 2 if family.mirrored else self._width
        across = usable_width - width - first_x + 1
        down = self._height - height + 1
        return _Room(first_x, across.clip(min=0), down.clip(min=0))

    def _fits(self, family: Family, placements: Numbers) -> NDArray[np.bool_]:
        x, y, cell_width, cell_height = placements.T
        room = self._room(family, cell_width, cell_height)
        fits_across = (x >= room.first_x) & (x < room.first_x + room.across)
        fits_down = (y >= 0) & (y < room.down)
        return fits_across & fits_down & (cell_width > 0) & (cell_height > 0)

    def _build(self, family: Family, placements: Numbers) -> NDArray[np.void]:
        features = np.zeros(len(placements), FEATURE)
        features["shape"] = family.shape
        rectangles = features["rectangles"]
        if family.shape == LBP:
            rectangles[:, 0] = placements
            return features

        x, y, cell_width, cell_height = placements.T
        whole = Part(0, 0, family.across, family.down, weight=-1)
        for slot, part in enumerate([whole, *family.parts]):
            left = part.left * cell_width
            top = part.top * cell_height
            if family.mirrored and part is not whole:
                corner = (self._width - x - cell_width, y)
            elif family.shape == TILTED:
                corner = (x + left - top, y + left + top)
            else:
                corner = (x + left, y + top)
            rectangles[:, slot] = np.column_stack([*corner, part.across * cell_width, part.down * cell_height])
            features["weights"][:, slot] = part.weight
        return features
