"""What the verifier learns from: whole pictures and the boxes in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.formats.dataset_folder import IGNORED, Dataset
from vj.formats.images import Pixels, as_bgr

Boxes = NDArray[np.float64]
"""(N, 4): x, y, width and height."""


class LabelledPicture(NamedTuple):
    """One picture with all of its objects."""

    planes: Pixels
    """Grey or YCrCb. May be memory-mapped."""
    boxes: Boxes
    """Each has an area."""
    classes: NDArray[np.intp]
    """(N,): the class of each box."""
    ignored: Boxes
    """Regions that are neither object nor background."""
    held_out: bool = False

    @property
    def pixels(self) -> Pixels:
        """Grey or BGR."""
        return as_bgr(self.planes) if self.planes.ndim == 3 else self.planes


def labelled_pictures(dataset: Dataset, least_width: float = 0) -> Sequence[LabelledPicture]:
    """All of a data set's whole pictures. Objects that were narrower than `least_width` are ignored."""
    pictures = []
    for number, entry in enumerate(dataset.index.backgrounds):
        boxes = np.array([item.box for item in entry.truth], np.float64).reshape(-1, 4)
        classes = np.array([item.label for item in entry.truth], np.intp)
        counts = (classes != IGNORED) & (boxes[:, 2] * entry.shrunk_by >= least_width)
        planes = dataset.background(number)
        pictures.append(LabelledPicture(planes, boxes[counts], classes[counts], boxes[~counts], entry.held_out))
    return pictures
