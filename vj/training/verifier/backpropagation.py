"""A network while it trains, in floats: its parameters, their gradients, and their folding into a model's operations.

It may have convolutions, dense layers and joins. Each layer but the last is normalised and rectified.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
from vj.kernels.network import Bytes
from vj.kernels.products import Floats, Offsets, multiply
from vj.model.network import ZEROS, Layer
from vj.model.network_plan import Plan, Step, Tensor, offsets, plan
from vj.model.quantising import FloatLayer

_DEVIATIONS_IN_RANGE = 8
"""Normalised sums have long tails, and cutting those off costs more than coarser steps do."""


class Parameters(NamedTuple):
    """Views, step by step, of one flat array of parameters, or of anything else that there is for each parameter."""

    flat: Floats
    weights: list[Floats]
    """(terms, channels)."""
    affines: list[Floats]
    """(2, channels): the gain and bias after normalisation. The last layer has no normalisation, and uses its bias."""


class Architecture:
    """The shapes of a network. One step of its inputs' bytes counts as `input_unit`."""

    def __init__(self, inputs: Sequence[Tensor], input_unit: float, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.input_unit = input_unit
        self.plan = plan(inputs, layers, kept=range(len(inputs) + len(layers)))
        self.inputs = self.plan.tensors[: len(inputs)]
        self.input_size = max(tensor.start + tensor.size for tensor in self.inputs)
        """The inputs lie in so many items at the start of a slab."""
        self.steps = self.plan.steps
        self.size = sum((step.terms + 2) * step.layer.channels for step in self.steps)

    def parameters(self, values: Floats | float = 0.0) -> Parameters:
        """A new flat array with those values, and its views."""
        parameters = Parameters(aligned(self.size, np.float32), [], [])
        parameters.flat[:] = values
        start = 0
        for step in self.steps:
            block = parameters.flat[start : start + (step.terms + 2) * step.layer.channels].reshape(step.terms + 2, -1)
            parameters.weights.append(block[: step.terms])
            parameters.affines.append(block[step.terms :])
            start += block.size
        return parameters

    def initial_parameters(self, rng: np.random.Generator) -> Parameters:
        """Filters of about unit length, and a last layer of zeros."""
        parameters = self.parameters()
        for weights, affine in zip(parameters.weights[:-1], parameters.affines, strict=False):
            weights[:] = rng.standard_normal(weights.shape) / math.sqrt(len(weights))
            affine[GAIN] = 1
        return parameters

    def moments(self) -> Floats:
        """Zeros for the means and variances of all steps but the last: (steps, 2 x the most channels)."""
        return np.zeros((len(self.steps) - 1, 2 * max(step.layer.channels for step in self.steps)), np.float32)

    def folded(self, parameters: Parameters, moments: Floats) -> list[FloatLayer]:
        """Plain layers, with each normalisation multiplied into its weights and biases."""
        layers = []
        numbers = iter(range(len(self.steps)))
        for layer in self.layers:
            if layer.kind == "join":
                layers.append(FloatLayer(layer, np.empty(0), np.empty(0), np.empty(0)))
                continue
            number = next(numbers)
            weights = parameters.weights[number]
            gains, biases = parameters.affines[number]
            ranges = biases + _DEVIATIONS_IN_RANGE * np.abs(gains)
            if number < len(moments):
                layer_moments = moments[number, : 2 * layer.channels].reshape(2, -1)
                scale = gains / np.sqrt(layer_moments[VARIANCE] + VARIANCE_FLOOR)
                weights = weights * scale
                biases = biases - layer_moments[MEAN] * scale
            layers.append(FloatLayer(layer, weights, biases, ranges))
        return layers


class _Tables(NamedTuple):
    """What one step needs for a batch. A pixel is one position of the step's result, in one crop."""

    patches: Offsets
    """(pixels,): where each one's patch starts in the slabs."""
    taps: Offsets
    """(terms,): each term's place within a patch."""
    targets: Offsets
    sums: Floats
    """(pixels, channels)."""
    sum_rows: Offsets
    weight_rows: Offsets
    channels: Offsets

    @classmethod
    def of(cls, planned: Plan, step: Step, batch: int) -> "_Tables":
        patches = planned.patches(step, batch)
        channels = step.layer.channels
        source = step.source
        return cls(
            patches=patches,
            taps=offsets((step.rows, step.patch_pitch), (step.columns, source.depth), (source.shape.channels, 1)),
            targets=planned.pixels(step.target, batch),
            sums=aligned(len(patches) * channels, np.float32).reshape(-1, channels),
            sum_rows=offsets((len(patches), channels)),
            weight_rows=offsets((step.terms, channels)),
            channels=offsets((channels, 1)),
        )


class Backpropagation:
    """One thread's memory for passes over `batch` crops, which are normalised together (Hoffer and others 2017)."""

    def __init__(self, architecture: Architecture, batch: int) -> None:
        self._architecture = architecture
        self._tables = [_Tables.of(architecture.plan, step, batch) for step in architecture.steps]
        self._slabs = aligned(batch * architecture.plan.slab, np.float32)
        self._gradients = aligned(len(self._slabs), np.float32)
        self._inputs = self._slabs.reshape(batch, -1)[:, : architecture.input_size]
        self._hidden_gradients = self._gradients.reshape(batch, -1)[:, architecture.input_size :]
        self._zeros = np.zeros(architecture.input_size, np.float32)
        for tensor in architecture.inputs:
            self._zeros[tensor.start : tensor.start + tensor.size] = ZEROS[tensor.result]

    def forward(self, parameters: Parameters, inputs: Bytes, moments: Floats) -> Floats:
        """The outputs, (batch, channels), for (batch, input_size) bytes. Fills `moments`."""
        np.subtract(inputs, self._zeros, out=self._inputs)
        self._inputs *= self._architecture.input_unit
        for number, step in enumerate(self._tables):
            weights = parameters.weights[number]
            multiply(step.sums.ravel(), step.sum_rows, self._slabs, step.patches, step.taps, weights, False)
            if number < len(moments):
                normalise_and_rectify(step.sums, parameters.affines[number], moments[number], self._slabs, step.targets)
        return self._tables[-1].sums + parameters.affines[-1][BIAS]

    def backward(
        self, parameters: Parameters, transposed: list[Floats], moments: Floats, gradient: Floats, out: Parameters
    ) -> None:
        """Fill `out` for the last `forward`, from its outputs' gradient. `transposed` is from `transposed_weights`."""
        self._tables[-1].sums[:] = gradient
        out.affines[-1][BIAS] = gradient.sum(axis=0)
        self._hidden_gradients.fill(0)
        for number, step in reversed(list(enumerate(self._tables))):
            if number < len(moments):  # This turns the step's sums into their own gradient.
                affine = parameters.affines[number]
                normalisation_gradients(
                    step.sums, affine, moments[number], self._gradients, step.targets, out.affines[number]
                )
            multiply(
                out.weights[number].ravel(), step.weight_rows, self._slabs, step.taps, step.patches, step.sums, False
            )
            if self._architecture.steps[number].source.start >= self._architecture.input_size:
                self._add_source_gradient(step, transposed[number])

    def _add_source_gradient(self, step: _Tables, transposed: Floats) -> None:
        """Each position in a filter adds its share to the inputs that it read. Within one, no two pixels collide."""
        sums = step.sums.ravel()
        for start, weights in zip(step.taps[:: transposed.shape[2]].tolist(), transposed, strict=True):
            multiply(self._gradients[start:], step.patches, sums, step.sum_rows, step.channels, weights, True)


def transposed_weights(weights: Floats, step: Step) -> Floats:
    """(positions in a filter, channels, terms at each position). A dense layer's positions are whole rows."""
    positions = step.rows if step.layer.kind == "dense" else step.rows * step.columns
    by_position = weights.reshape(positions, -1, weights.shape[1]).transpose(0, 2, 1)
    transposed = aligned(weights.size, np.float32).reshape(by_position.shape)
    transposed[:] = by_position
    return transposed
