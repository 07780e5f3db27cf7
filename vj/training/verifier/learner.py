"""One step of the verifier's training. Its shards are fixed and added in order, so threads change no result."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vj.kernels.network import Bytes
from vj.kernels.products import Floats
from vj.kernels.steps import CHANNEL_MULTIPLE
from vj.model.network import Layer, Operation
from vj.model.quantising import quantised
from vj.parallel import Workers
from vj.training.verifier.backpropagation import Architecture, Backpropagation, transposed_weights
from vj.training.verifier.loss import loss_gradient
from vj.training.verifier.optimiser import adam_step, muon_step
from vj.training.verifier.recipe import OUTPUTS, Recipe

InputsOf = Callable[[slice], Bytes]
"""Gives the inputs of some samples, a row for each."""

_WARM_UP_STEPS = 20
_STEADY_SHARE = 0.3
"""The rate holds for this share of the steps, and then falls to nothing."""
_AVERAGING = 0.02
"""The running means of parameters and moments move this far each step."""


@dataclass
class Learned:
    """All that steps change. The first four arrays have an item for each parameter."""

    parameters: Floats
    momentum: Floats
    squares: Floats
    mean_parameters: Floats
    mean_moments: Floats
    step: int = 0


def with_outputs(layers: Sequence[Layer], input_count: int, class_count: int) -> tuple[Layer, ...]:
    """Hidden layers, and a last one with room for all outputs."""
    outputs = -(-(OUTPUTS.classes + class_count) // CHANNEL_MULTIPLE) * CHANNEL_MULTIPLE
    return *layers, Layer("dense", (input_count + len(layers) - 1,), outputs, result="wide")


def untrained(architecture: Architecture, rng: np.random.Generator) -> Learned:
    """The state before the first step."""
    parameters = architecture.initial_parameters(rng).flat
    zeros = np.zeros_like(parameters)
    return Learned(parameters, zeros, zeros.copy(), parameters.copy(), architecture.moments())


def operations_of(architecture: Architecture, learned: Learned) -> list[Operation]:
    """In integers, from the running means."""
    layers = architecture.folded(architecture.parameters(learned.mean_parameters), learned.mean_moments)
    units = [np.full(tensor.shape.channels, architecture.input_unit) for tensor in architecture.inputs]
    return quantised(architecture.inputs, units, layers)


class Learner:
    """Takes steps on `learned`, whose arrays it replaces with its own."""

    def __init__(
        self, recipe: Recipe, architecture: Architecture, class_count: int, learned: Learned, workers: Workers
    ) -> None:
        self._recipe = recipe
        self._class_count = class_count
        self._learned = learned
        self._workers = workers
        self._architecture = architecture
        self._parameters = architecture.parameters(learned.parameters)
        self._momentum = architecture.parameters(learned.momentum)
        self._squares = architecture.parameters(learned.squares)
        learned.parameters = self._parameters.flat
        learned.momentum = self._momentum.flat
        learned.squares = self._squares.flat
        self._transposed = [self._transposed_layer(number) for number in range(len(architecture.steps))]
        self._gradients = [architecture.parameters() for _ in range(recipe.shards)]
        self._moments = np.stack([architecture.moments()] * recipe.shards)
        self._memory = threading.local()
        # Layers are updated in two parts of about equal work.
        self._layer_parts = [range(first, len(architecture.steps), 2) for first in range(2)]

    def learn(self, inputs_of: InputsOf, targets: NDArray[np.void]) -> Floats:
        """Take a step for each batch of the samples. Returns the outputs that each sample had before its step."""
        outputs = np.empty((len(targets), self._architecture.layers[-1].channels), np.float32)
        for first in range(0, len(outputs), self._recipe.shards * self._recipe.shard_size):
            self._step(inputs_of, targets, first, outputs)
        return outputs

    def _step(self, inputs_of: InputsOf, targets: NDArray[np.void], first: int, outputs: Floats) -> None:
        recipe = self._recipe
        learned = self._learned
        learned.step += 1

        def run_shards(shards: slice) -> None:
            for shard in range(recipe.shards)[shards]:
                start = first + shard * recipe.shard_size
                rows = slice(start, start + recipe.shard_size)
                outputs[rows] = self._find_gradients(inputs_of, targets, rows, shard)

        def update_layers(parts: slice) -> None:
            for part in self._layer_parts[parts]:
                for number in part:
                    self._update(number)

        self._workers.split(run_shards, recipe.shards)
        self._workers.split(update_layers, len(self._layer_parts))
        share = max(_AVERAGING, min(4 / learned.step, 1))
        learned.mean_parameters += share * (learned.parameters - learned.mean_parameters)
        learned.mean_moments += share * (self._moments.mean(axis=0) - learned.mean_moments)

    def _find_gradients(self, inputs_of: InputsOf, targets: NDArray[np.void], rows: slice, shard: int) -> Floats:
        recipe = self._recipe
        if not hasattr(self._memory, "passes"):
            self._memory.passes = Backpropagation(self._architecture, recipe.shard_size)
        passes: Backpropagation = self._memory.passes
        outputs = passes.forward(self._parameters, inputs_of(rows), self._moments[shard])
        gradient = loss_gradient(outputs, targets[rows], self._class_count)
        passes.backward(self._parameters, self._transposed, self._moments[shard], gradient, self._gradients[shard])
        return outputs

    def _update(self, number: int) -> None:
        recipe = self._recipe
        step = self._learned.step
        pace = min(step / _WARM_UP_STEPS, 1, (1 - (step - 1) / recipe.steps) / (1 - _STEADY_SHARE))
        weight_gradient = self._gradients[0].weights[number]
        affine_gradient = self._gradients[0].affines[number].copy()
        for gradients in self._gradients[1:]:
            weight_gradient += gradients.weights[number]
            affine_gradient += gradients.affines[number]

        adam_rate = pace * recipe.adam_rate
        affine = self._parameters.affines[number]
        adam_step(
            affine, affine_gradient, self._momentum.affines[number], self._squares.affines[number], adam_rate, step
        )
        weights = self._parameters.weights[number]
        momentum = self._momentum.weights[number]
        if number + 1 < len(self._architecture.steps):
            muon_step(weights, weight_gradient, momentum, pace * recipe.rate, recipe.decay)
        else:
            adam_step(weights, weight_gradient, momentum, self._squares.weights[number], adam_rate, step)
        self._transposed[number] = self._transposed_layer(number)

    def _transposed_layer(self, number: int) -> Floats:
        return transposed_weights(self._parameters.weights[number], self._architecture.steps[number])
