"""Training keeps its two classes apart: two sets of samples, two arrays of weights, and so on."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Array = NDArray[np.float64]


class ByClass(NamedTuple, Generic[Item]):
    """One item for the objects, and one for the background."""

    positive: Item
    negative: Item
