"""The flat form in which kernels take a network. `model/network_table.py` makes it, and the C runtime reads it too."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CROP_COLOURS = 3
CHANNEL_MULTIPLE = 16
"""A layer has a multiple of this many channels, which fills the lanes of any processor."""
DOT_TERMS = 8
"""Products are added up so many at a time."""
MULTIPLIER_BITS = 24

_FIELDS = (
    *("mixes_channels", "is_wide", "height", "width", "channels"),  # Of the result.
    *("first_patch", "patch_down", "patch_across"),  # Where the patches are in a crop's slab,
    *("patch_rows", "patch_pitch", "row_length"),  # and their rows.
    *("target", "target_pitch", "border_start", "border_size", "zero"),  # The result's place, and its border's.
    *("weights", "constants"),  # Where its own begin. The constants are the channels' biases, multipliers and limits.
)
STEP = np.dtype([(name, np.int32) for name in _FIELDS])


class Runnable(NamedTuple):
    """A network's table, with the offsets of every step's patches and pixels in a batch of slabs, step after step."""

    steps: NDArray[np.void]
    weights: NDArray[np.int8]
    constants: NDArray[np.int32]
    patches: NDArray[np.uint32]
    targets: NDArray[np.uint32]
    slab: int


class Intake(NamedTuple):
    """How a crop is made, and where it goes in its slab. `model/network.py` explains the settings."""

    width: int
    height: int
    context: float
    steps: float
    """0 if it is not standardised."""
    deviation_floor: float
    mean_unit: float
    corner: int
    pitch: int
    border_start: int
    border_size: int


class Readout(NamedTuple):
    """Where a network's outputs are in its slab, counted in int32, and where their multipliers are."""

    sums: int
    multipliers: int
    near: int
    fit: int
    offsets: int
    classes: int
    offset_unit: float
    most_offset: float
