"""The verifier's network while it trains: its parameters, their gradients, and their folding into a model's layers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vj.detection.network import Stage, feed, lay_out, offsets
from vj.detection.scanner import aligned
from vj.kernels.activations import (
    BIAS,
    GAIN,
    MEAN,
    VARIANCE,
    VARIANCE_FLOOR,
    normalisation_gradients,
    normalise_and_rectify,
)
from vj.kernels.crops import COLOURS, Packed
from vj.kernels.products import Floats, multiply_fused
from vj.model.verifier import Layer, Shape


class Tensors(NamedTuple):
    """Views, layer by layer, of one flat array of parameters, or of anything else that there is for each parameter."""

    flat: Floats
    weights: list[Floats]
    """(inputs, channels)."""
    affines: list[Floats]
    """(2, channels): the gain and bias after normalisation. The last layer has no normalisation, and uses its bias."""


class Architecture:
    """The shapes of a network whose layers are given as (channels, stride)."""

    def __init__(self, crop: tuple[int, int], layers: Sequence[tuple[int, int]]) -> None:
        self.crop = crop
        self.layers = layers
        self._weight_shapes = []
        shape = Shape(crop[1], crop[0], COLOURS)
        for channels, stride in layers:
            self._weight_shapes.append((shape.taps(stride), channels))
            shape = shape.after(channels, stride)
        self.size = sum((inputs + 2) * channels for inputs, channels in self._weight_shapes)

    def tensors(self, values: Floats | float = 0.0) -> Tensors:
        """A new flat array with those values, and its views."""
        tensors = Tensors(aligned(self.size, np.float32), [], [])
        tensors.flat[:] = values
        start = 0
        for inputs, channels in self._weight_shapes:
            block = tensors.flat[start : start + (inputs + 2) * channels].reshape(-1, channels)
            tensors.weights.append(block[:inputs])
            tensors.affines.append(block[inputs:])
            start += block.size
        return tensors

    def initial_parameters(self, rng: np.random.Generator) -> Tensors:
        """Filters of about unit length, and a last layer of zeros."""
        parameters = self.tensors()
        for weights, affine in zip(parameters.weights[:-1], parameters.affines, strict=False):
            weights[:] = rng.standard_normal(weights.shape) / math.sqrt(len(weights))
            affine[GAIN] = 1
        return parameters

    def moments(self) -> Floats:
        """Zeros for the means and variances of all layers but the last: (layers, 2 x the most channels)."""
        return np.zeros((len(self.layers) - 1, 2 * max(channels for channels, _ in self.layers)), np.float32)

    def folded(self, parameters: Tensors, moments: Floats) -> tuple[Layer, ...]:
        """Plain layers, with each normalisation multiplied into its weights and biases."""
        layers = []
        for number, (channels, stride) in enumerate(self.layers):
            weights = parameters.weights[number]
            biases = parameters.affines[number][BIAS]
            if number < len(moments):
                layer_moments = moments[number, : 2 * channels].reshape(2, channels)
                scale = parameters.affines[number][GAIN] / np.sqrt(layer_moments[VARIANCE] + VARIANCE_FLOOR)
                weights = weights * scale
                biases = biases - layer_moments[MEAN] * scale
            layers.append(Layer(channels, stride, weights.astype("<f2").tobytes(), biases.astype("<f2").tobytes()))
        return tuple(layers)


class Backpropagation:
    """One thread's memory for passes over `batch` crops, which are normalised together (Hoffer and others 2017)."""

    def __init__(self, architecture: Architecture, batch: int) -> None:
        self._architecture = architecture
        self._stages = lay_out(architecture.crop, architecture.layers, batch)
        self._input_gradients = [aligned(stage.inputs.size, np.float32) for stage in self._stages]
        self._weight_rows = [offsets((len(stage.taps), stage.sums.shape[1])) for stage in self._stages]
        self._channels = [offsets((stage.sums.shape[1], 1)) for stage in self._stages]

    def forward(self, parameters: Tensors, crops: Packed, moments: Floats) -> Floats:
        """The outputs, (batch, channels). Fills `moments`."""
        feed(self._stages[0], crops, self._architecture.crop)
        for number, stage in enumerate(self._stages):
            weights = parameters.weights[number]
            multiply_fused(stage.sums.ravel(), stage.sum_rows, stage.inputs, stage.patches, stage.taps, weights, False)
            if number + 1 < len(self._stages):
                after = self._stages[number + 1]
                affine = parameters.affines[number]
                normalise_and_rectify(stage.sums, affine, moments[number], after.inputs, after.interior)
        return self._stages[-1].sums + parameters.affines[-1][BIAS]

    def backward(
        self, parameters: Tensors, transposed: list[Floats], moments: Floats, output_gradient: Floats, out: Tensors
    ) -> None:
        """Fill `out` with the gradients for the last `forward`. `transposed` is from `transposed_weights`."""
        self._stages[-1].sums[:] = output_gradient
        out.affines[-1][BIAS] = output_gradient.sum(axis=0)
        # From here on, a stage's sums hold their own gradient.
        for number, stage in reversed(list(enumerate(self._stages))):
            weight_gradient = out.weights[number].ravel()
            rows = self._weight_rows[number]
            multiply_fused(weight_gradient, rows, stage.inputs, stage.taps, stage.patches, stage.sums, False)
            if number:
                before = number - 1
                normalisation_gradients(
                    self._stages[before].sums,
                    parameters.affines[before],
                    moments[before],
                    self._input_gradient(number, stage, transposed[number]),
                    stage.interior,
                    out.affines[before],
                )

    def _input_gradient(self, number: int, stage: Stage, transposed: Floats) -> Floats:
        """Each position in a filter adds its share to the inputs that it read. Within one, no two pixels collide."""
        gradient = self._input_gradients[number]
        gradient.fill(0)
        sums = stage.sums.ravel()
        for start, weights in zip(stage.taps[:: transposed.shape[2]].tolist(), transposed, strict=True):
            multiply_fused(gradient[start:], stage.patches, sums, stage.sum_rows, self._channels[number], weights, True)
        return gradient


def transposed_weights(weights: Floats, stride: int) -> Floats:
    """(positions in a filter, output channels, inputs at each position). A dense layer has one position."""
    by_position = weights.reshape(9 if stride else 1, -1, weights.shape[1]).transpose(0, 2, 1)
    transposed = aligned(weights.size, np.float32).reshape(by_position.shape)
    transposed[:] = by_position
    return transposed
