"""A convolutional network as data: a list of operations on bytes, with its preprocessing and its named outputs.

A tensor is an array of height x width x channels. Tensor 0 is the crop, and tensor n is the result of operation n.
`vj/reference_verifier.py` says in plain NumPy what each operation computes.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from vj.kernels.steps import CHANNEL_MULTIPLE
from vj.model.cascade import Part

Kind = Literal["convolution", "depthwise", "dense", "sum", "join"]
Result = Literal["crop", "rectified", "signed", "wide"]
"""How a tensor's numbers are stored. Only a network's last operation is wide, which means sums of 32 bits."""
ZEROS: dict[Result, int] = {"crop": 128, "rectified": 0, "signed": 64, "wide": 0}
"""The byte that stands for zero."""
HIGHEST: dict[Result, int] = {"crop": 255, "rectified": 127, "signed": 127}

Side = Annotated[int, Meta(ge=4, le=128, multiple_of=4)]


class Layer(Part, frozen=True):
    """An operation without its weights."""

    kind: Kind
    sources: Annotated[tuple[int, ...], Meta(min_length=1, max_length=8)]
    """The tensors that it reads. A sum adds two, a join lays several end to end, and the other kinds read one."""
    channels: Annotated[int, Meta(ge=CHANNEL_MULTIPLE, le=1 << 15, multiple_of=CHANNEL_MULTIPLE)]
    size: Annotated[int, Meta(ge=1, le=15)] = 1
    """A filter's width and height. Its source is padded with zeros, by half of that."""
    stride: Annotated[int, Meta(ge=1, le=8)] = 1
    result: Result = "rectified"


class Operation(Part, frozen=True):
    """A layer in integers. A channel's result is (its weighted sum + its bias) x its multiplier / 2^24."""

    layer: Layer
    weights: bytes = b""
    """Signed bytes, as [filter's row][filter's column][source's channel][channel]."""
    biases: bytes = b""
    multipliers: bytes = b""
    """Like the biases, one little-endian int32 a channel."""

    def arrays(self) -> tuple[NDArray[np.int8], NDArray[np.int32], NDArray[np.int32]]:
        """The weights, (terms, channels), the biases and the multipliers."""
        weights = np.frombuffer(self.weights, np.int8).reshape(-1, self.layer.channels)
        return weights, np.frombuffer(self.biases, "<i4"), np.frombuffer(self.multipliers, "<i4")


class Standardising(Part, frozen=True):
    """Faint detail is raised even under a strong tint, while brightness and tint can still be told:

        byte = 128 + steps x ((value - mean) / (deviation + deviation_floor) + (mean - 128) / mean_unit)

    The mean is that of the value's colour in the crop. The deviation is over all colours, each about its own mean.
    """

    steps: Annotated[float, Meta(ge=1, le=64)]
    deviation_floor: Annotated[float, Meta(ge=1, le=255)]
    mean_unit: Annotated[float, Meta(ge=16, le=1e6)]


class Outputs(Part, frozen=True):
    """Where each output is among the last operation's channels."""

    near: int
    """The logit that an object is close enough for the box to be corrected onto it."""
    fit: int
    """The logit that the box fits an object as it is."""
    offsets: int
    """The first of four: the centre's move, in widths and heights, and the logarithms of their growth."""
    classes: int
    """The first class's logit."""
    offset_unit: Annotated[float, Meta(gt=0, le=10)]
    most_offset: Annotated[float, Meta(ge=0, le=4)]


class Network(Part, frozen=True):
    """From the crop around a box to its outputs."""

    crop: tuple[Side, Side]
    """Its width and height. Its colours are blue, green and red."""
    context: Annotated[float, Meta(ge=0, le=4)]
    """A crop is wider and higher than its box by this many times the root of the box's area."""
    operations: Annotated[tuple[Operation, ...], Meta(min_length=1, max_length=256)]
    outputs: Outputs
    standardising: Standardising | None = None
    """Without it, the crop's bytes go in as they are."""

    @property
    def layers(self) -> list[Layer]:
        """One for each operation."""
        return [operation.layer for operation in self.operations]


class Shape(NamedTuple):
    """Of a tensor."""

    height: int
    width: int
    channels: int
