"""The flat form in which kernels take a cascade, and the layout of the integral images that it reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Kinds of run: a run is a stretch of learners that one loop evaluates.
SMALL_TABLES, TABLES, STUMPS, TREES, LBP_TREES = range(5)

CORNERS = 16

# Kinds of channel beside grey, as bits, and how many planes each has.
GRADIENTS, COLOURS = 1, 2
GRADIENT_PLANES, COLOUR_PLANES = 5, 2

RUN = np.dtype(
    [
        ("kind", np.int32),
        ("first", np.int32),
        ("stop", np.int32),
        ("learners", np.int32),
        ("carries", np.int32),
        ("opens", np.int32),  # The kinds of channel that no earlier run reads.
        ("threshold", np.float64),
    ]
)

NODE = np.dtype(
    [
        ("weight_a", np.float32),
        ("weight_b", np.float32),
        ("weight_c", np.float32),
        ("threshold", np.float32),  # Of a table: the lower edge of its first bin.
        ("scale", np.float32),
        ("last_bin", np.float32),
        ("entries", np.int32),  # Where its table or LBP subset starts.
        ("number", np.int32),  # Within its tree; the root is 0.
        ("left", np.int32),  # Node numbers, or LEAF.
        ("right", np.int32),
        ("left_value", np.float32),
        ("right_value", np.float32),
        ("is_last", np.int32),
        ("repeats_feature", np.int32),
        ("is_colour", np.int32),
    ]
)
LEAF = -1

HIT = np.dtype([("x", np.int64), ("y", np.int64), ("total", np.float64), ("band", np.int64), ("stages_left", np.int64)])
"""A window that passed: its corner on the level, the stage's sum, its band's number, and the stages still to come."""


class Program(NamedTuple):
    runs: NDArray[np.void]
    nodes: NDArray[np.void]
    corners: NDArray[np.uint32]
    """CORNERS offsets into the integrals for each node: four for each rectangle, or an LBP cell's 4x4 grid."""
    tables: NDArray[np.float32]
    subsets: NDArray[np.int32]
    front_runs: int
    """So many runs at the start are small tables with one running sum, which float32 holds exactly."""


class Layout(NamedTuple):
    """One tile's integrals, as [plane][row][x % period][x // period].

    Windows `period` pixels apart then find the same corner in adjacent items. The planes are sums, squares and,
    where their offset is not 0, high bytes of squares, gradients, colours and tilted sums.
    """

    window_width: int
    window_height: int
    period: int
    columns: int
    """Window positions across one tile, a multiple of LANES."""
    rows: int
    phase_length: int
    squares: int
    high_squares: int
    gradients: int
    colours: int
    tilted: int
    size: int


class Groups(NamedTuple):
    """Groups of LANES adjacent windows on their way through the cascade."""

    origins: NDArray[np.uint32]
    alive: NDArray[np.int64]
    """One bit a lane."""
    inverse_deviations: NDArray[np.float32]
    totals: NDArray[np.float64]
    active: NDArray[np.uint32]
    """The groups that still have a living lane."""
    front_totals: NDArray[np.float32]


class Buffers(NamedTuple):
    pixels: NDArray[np.uint8]
    """One band, in three equal parts: grey and two colours."""
    gradients: NDArray[np.uint8]
    spans: NDArray[np.int64]
    """For each group across a tile, the first and last row with a living window."""
    scratch: NDArray[np.int32]
    integrals: NDArray[np.int32]
    opened: NDArray[np.int64]
    """For each group, its lanes before the first stage."""
    wanted: NDArray[np.int64]
    """For each group across a tile, its lanes that are on the grid."""
    carries: NDArray[np.int64]
    """For each row of a tile, whether the next window to the right is hidden."""
    packed: NDArray[np.int32]
    """The integrals of one packed group."""
    waiting_starts: NDArray[np.int32]
    """For each window that waits to be packed, where its pixels start in the band."""
    waiting_inverse_deviations: NDArray[np.float32]
    waiting_totals: NDArray[np.float64]
    hits: NDArray[np.void]
    counts: NDArray[np.int64]
    """Hits (even those without room), windows, learners evaluated, and windows waiting."""


def place(index: int, step: float) -> int:
    """Where a window of the grid stands, on either axis."""
    return int(index * step + 0.5)
