"""What the verifier learns from: whole pictures and the boxes in them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

Boxes = NDArray[np.float64]
"""(N, 4): x, y, width and height."""


class LabelledPicture(NamedTuple):
    """One picture with all of its objects."""

    pixels: Pixels
    """(height, width) or BGR (height, width, 3). May be memory-mapped."""
    boxes: Boxes
    """Each has an area."""
    classes: NDArray[np.intp]
    """(N,): the class of each box."""
    ignored: Boxes
    """Regions that are neither object nor background."""
    held_out: bool = False
