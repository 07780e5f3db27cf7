"""The verifier: two small convolutional networks that score, classify and correct the boxes that cascades propose.

The division of labour is that of Li, Lin, Shen, Brandt and Hua (2015), "A convolutional neural network cascade for
face detection". `vj/detection/verification.py` runs it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError
from vj.model.cascade import Part

# The last layer's outputs. Any after the classes only fill its channels up.
NEAR = 0
"""The logit that an object is close enough for the box to be corrected onto it."""
FIT = 1
"""The logit that the box fits an object as it is."""
OFFSETS = slice(2, 6)
"""The move of the centre, in widths and heights, and the logarithms of their growth; all in OFFSET_UNIT."""
FIRST_CLASS = 6
OFFSET_UNIT = 0.2

COLOURS = 3
COLUMN_MULTIPLE = 16
"""A layer has a multiple of this many channels, which fills the lanes of any processor."""
USUAL_THRESHOLD = 0.5
"""Scores are scaled so that each class's threshold comes to lie here."""

_MOST_SIDE = 128
_MOST_CHANNELS = 1024
_MOST_ACTIVATIONS = 1 << 17
_MOST_LAYERS = 32
MOST_LOOKS = 8
_LONGEST_SHORTLIST = 100_000


class Layer(Part, frozen=True):
    """A 3x3 convolution over an input padded with zeros, or with a stride of 0 a dense layer over all of its input.

    ReLU follows every layer but the last.
    """

    channels: int
    stride: int
    weights: bytes
    """Little-endian float16, as [input row][input column][input channel][output channel]."""
    biases: bytes

    def arrays(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The weights, (inputs, channels), and the biases."""
        weights = np.frombuffer(self.weights, "<f2").astype(np.float32)
        return weights.reshape(-1, self.channels), np.frombuffer(self.biases, "<f2").astype(np.float32)


class Network(Part, frozen=True):
    """From the crop around a box to the outputs above."""

    crop: tuple[int, int]
    """The width and height of its input."""
    context: float
    """A crop is wider and higher than its box by this many times the root of the box's area."""
    layers: tuple[Layer, ...]


class Verifier(Part, frozen=True):
    """A cheap network screens and corrects all proposals, and a larger one judges the few that are left."""

    screen: Network
    judge: Network
    thresholds: tuple[float, ...]
    """For each class, the least score that is reported by default."""
    shortlist: int
    """How many boxes of a picture the judge sees, unless more are likely objects."""
    mirrors: bool = False
    """Whether every second look is at the mirror image."""
    screen_looks: int = 1
    judge_looks: int = 2
    """How many times each network scores and corrects a promising box."""
    in_colour: bool = True
    """One that learned from grey pictures is shown grey ones."""


class Shape(NamedTuple):
    """Of a layer's input or output."""

    height: int
    width: int
    channels: int

    def after(self, channels: int, stride: int) -> "Shape":
        """The output of such a layer, for this input."""
        if not stride:
            return Shape(1, 1, channels)
        return Shape(-(-self.height // stride), -(-self.width // stride), channels)

    def taps(self, stride: int) -> int:
        """How many inputs each output of such a layer reads."""
        return 9 * self.channels if stride else math.prod(self)


def validate_verifier(verifier: Verifier, class_count: int) -> None:
    """Raise a VjError unless the kernels, which check no bounds, can run it."""
    if class_count < 1 or len(verifier.thresholds) != class_count:
        raise VjError(f"the verifier has {len(verifier.thresholds)} thresholds for {class_count} classes")
    if not all(0 < threshold < 1 for threshold in verifier.thresholds):
        raise VjError("the verifier's thresholds must be between 0 and 1")
    if not all(1 <= looks <= MOST_LOOKS for looks in (verifier.screen_looks, verifier.judge_looks)):
        raise VjError(f"the verifier's looks must be from 1 to {MOST_LOOKS}")
    if not 1 <= verifier.shortlist <= _LONGEST_SHORTLIST:
        raise VjError(f"the verifier's shortlist must be from 1 to {_LONGEST_SHORTLIST:,}")
    _validate_network(verifier.screen, class_count, "the verifier's screen")
    _validate_network(verifier.judge, class_count, "the verifier's judge")


def _validate_network(network: Network, class_count: int, name: str) -> None:
    width, height = network.crop
    if not (0 < width <= _MOST_SIDE and 0 < height <= _MOST_SIDE) or width % 4 or height % 4:
        raise VjError(f"{name} has a {width}x{height} crop; its sides must be multiples of 4, up to {_MOST_SIDE}")
    if not 0 <= network.context <= 4:
        raise VjError(f"{name} must have a context from 0 to 4, not {network.context}")
    if not 2 <= len(network.layers) <= _MOST_LAYERS:
        raise VjError(f"{name} must have from 2 to {_MOST_LAYERS} layers, not {len(network.layers)}")
    if not network.layers[0].stride or network.layers[-1].stride:
        raise VjError(f"{name} must begin with a convolution, and end with a dense layer")
    shape = Shape(height, width, COLOURS)
    for number, layer in enumerate(network.layers, 1):
        _validate_layer(layer, shape, f"layer {number} of {name}")
        shape = shape.after(layer.channels, layer.stride)
        if math.prod(shape) > _MOST_ACTIVATIONS:
            raise VjError(f"layer {number} of {name} has more than {_MOST_ACTIVATIONS:,} outputs")
    if shape.channels < FIRST_CLASS + class_count:
        raise VjError(f"{name} has too few outputs for {class_count} classes")


def _validate_layer(layer: Layer, source: Shape, name: str) -> None:
    if not 0 < layer.channels <= _MOST_CHANNELS or layer.channels % COLUMN_MULTIPLE:
        raise VjError(f"{name} must have a multiple of {COLUMN_MULTIPLE} channels, up to {_MOST_CHANNELS}")
    if layer.stride not in (0, 1, 2):
        raise VjError(f"{name} has a stride of {layer.stride}, not 0, 1 or 2")
    if len(layer.weights) != 2 * source.taps(layer.stride) * layer.channels or len(layer.biases) != 2 * layer.channels:
        raise VjError(f"{name} has the wrong number of weights or biases")
    if not all(np.isfinite(array).all() for array in layer.arrays()):
        raise VjError(f"{name} has weights that are not finite")
