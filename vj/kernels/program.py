"""The flat form in which kernels take a cascade, the layout of the integral images that it reads, and a scan's state.

The words, from large to small:

    level   the image at one scale
    band    some rows of windows on a level, resampled at once
    tile    a part of a band whose integral images fit in the processor's cache
    block   some rows of windows in a tile, which go through the cascade together
    group   LANES adjacent windows, one in each lane of a vector

A cascade is cut into runs: stretches of one stage's weak learners that are of one kind, which one loop evaluates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Kinds of run.
SMALL_TABLES, TABLES, STUMPS, TREES, LBP_TREES = range(5)

CORNERS = 16
"""Offsets into the integrals for each node: four for each rectangle, or an LBP feature's 4x4 grid."""

# Kinds of channel beside grey, as bits, and how many planes each has.
GRADIENT_KIND = 1
COLOUR_KIND = 2
GRADIENT_PLANES = 5
COLOUR_PLANES = 2

RUN = np.dtype(
    [
        ("kind", np.int32),
        ("first", np.int32),  # Its nodes are nodes[first:stop].
        ("stop", np.int32),
        ("learners", np.int32),
        ("carries", np.int32),  # Whether it adds to the sum of the run before.
        ("opens", np.int32),  # The kinds of channel that no earlier run reads.
        ("threshold", np.float64),  # Minus infinity, unless the run ends its stage.
    ]
)

NODE = np.dtype(
    [
        ("weight_a", np.float32),  # Of a Haar feature's three rectangles.
        ("weight_b", np.float32),
        ("weight_c", np.float32),
        ("threshold", np.float32),  # Of a table: the lower edge of its first bin.
        ("scale", np.float32),  # A table's bins per unit.
        ("last_bin", np.float32),
        ("entries", np.int32),  # Where its table or LBP subset starts.
        ("number", np.int32),  # Within its tree; the root is 0.
        ("left", np.int32),  # Node numbers, or LEAF.
        ("right", np.int32),
        ("left_value", np.float32),
        ("right_value", np.float32),
        ("is_last", np.int32),  # Of its learner.
        ("repeats_feature", np.int32),  # Of the node before, whose value can be used again.
        ("is_colour", np.int32),
    ]
)
"""A table, a stump, or one node of a tree."""
LEAF = -1

HIT = np.dtype([("x", np.int64), ("y", np.int64), ("total", np.float64), ("band", np.int64), ("stages_left", np.int64)])
"""A window that passed: its corner on the level, the stage's sum, its band's number, and the stages still to come."""

COUNTS = np.dtype([("hits", np.int64), ("windows", np.int64), ("learners", np.int64), ("waiting", np.int64)])
"""A scan's hits (even those without room), windows met, learners evaluated, and windows waiting to be packed."""

SPAN = np.dtype([("top", np.int64), ("bottom", np.int64)])
"""The first and last row with a living window."""


class Program(NamedTuple):
    """A cascade, bound to one layout of the integral images."""

    runs: NDArray[np.void]
    nodes: NDArray[np.void]
    corners: NDArray[np.uint32]
    """(nodes x CORNERS,), counted from a window's top left corner."""
    tables: NDArray[np.float32]
    subsets: NDArray[np.int32]
    front_runs: int
    """So many runs at the start are small tables with one running sum, which float32 holds exactly."""


class Layout(NamedTuple):
    """One tile's integrals, as [plane][row][x % period][x // period]. A phase is the columns with one x % period.

    Windows `period` pixels apart then find the same corner in adjacent items, so a group reads it with one load.
    The plane of sums comes first. The others are given by their offsets, which are 0 for a plane that is absent.
    """

    window_width: int
    window_height: int
    period: int
    columns: int
    """Window positions across one tile, a multiple of LANES."""
    rows: int
    phase_length: int
    squares: int
    """As this is the second plane, its offset is also the size of a plane."""
    high_squares: int
    """The squares' high bytes, for windows whose sum of squares may pass 32 bits."""
    gradients: int
    colours: int
    tilted: int
    size: int


class Groups(NamedTuple):
    """Groups on their way through the cascade. Float arrays have one item a window, and the others one a group."""

    origins: NDArray[np.uint32]
    """The top left corner of the group's first window, in the integrals."""
    alive: NDArray[np.int64]
    """One bit a lane."""
    inverse_deviations: NDArray[np.float32]
    totals: NDArray[np.float64]
    """The sum of the weak learners' outputs so far."""
    active: NDArray[np.uint32]
    """The numbers of the groups that still have a living lane."""
    front_totals: NDArray[np.float32]


class Buffers(NamedTuple):
    """All other memory that a scan works in."""

    pixels: NDArray[np.uint8]
    """One band. With colour, it is in three equal parts: grey and two colours."""
    gradients: NDArray[np.uint8]
    spans: NDArray[np.void]
    """A SPAN for each group across a tile."""
    scratch: NDArray[np.int32]
    integrals: NDArray[np.int32]
    alive_at_start: NDArray[np.int64]
    """For each group, its lanes before the first stage."""
    on_grid: NDArray[np.int64]
    """For each group across a tile, its lanes that are windows of the scan's grid."""
    next_hidden: NDArray[np.int64]
    """For each row of a tile, whether the next window to the right is hidden; see `Rules.skip_after`."""
    packed: NDArray[np.int32]
    """The integrals of one packed group."""
    waiting_starts: NDArray[np.int32]
    """For each window that waits to be packed, where its pixels start in the band."""
    waiting_inverse_deviations: NDArray[np.float32]
    waiting_totals: NDArray[np.float64]
    hits: NDArray[np.void]
    counts: NDArray[np.void]
    """One COUNTS record."""


def place(index: int, step: float) -> int:
    """Where a window of the grid stands, on either axis."""
    return int(index * step + 0.5)
