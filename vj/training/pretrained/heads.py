"""The trunk's features of many training crops, and the small networks that learn from them.

The trunk is frozen, so each crop passes through it once. A head then takes seconds, and several can be trained.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from vj.detection.network import Inference
from vj.kernels.network import Bytes
from vj.kernels.steps import CROP_COLOURS
from vj.model.network import ZEROS, Layer, Network, Operation
from vj.model.network_plan import Tensor, crop_tensor, plan
from vj.model.quantising import quantised
from vj.parallel import Workers
from vj.training.pretrained.mobilenet import Trunk, with_pooling
from vj.training.verifier.backpropagation import Architecture
from vj.training.verifier.learner import Learner, operations_of, untrained, with_outputs
from vj.training.verifier.recipe import JUDGE, OUTPUTS, Recipe
from vj.training.verifier.sampling import HardBoxes, Sampler

DESIGN = replace(JUDGE, crop=(96, 96), context=0.2, jitter=0.27, correction_share=0.5)
"""Its crops and their mixture. Crops of 64 pixels keep only half of the gain."""
_RATE = 0.05

_CHANNELS = (32, 48)
"""To which the trunk's first two features are narrowed."""
_HIDDEN = (96, 64)
"""Units that see those, and units that see the pooled feature."""
_FEATURE_UNIT = 0.1
"""About a deviation of a feature is ten steps of its byte."""
_DROPPED = 0.2
"""The share of a sample's features that a step does not see (Srivastava and others 2014)."""


class Features(NamedTuple):
    """One row for each crop."""

    values: Bytes
    targets: NDArray[np.void]
    pictures: NDArray[np.intp]


class Heads:
    """Makes networks that are the trunk with a head."""

    def __init__(self, trunk: Trunk, recipe: Recipe, class_outputs: int, workers: Workers) -> None:
        self._recipe = replace(recipe, rate=_RATE)
        self._class_outputs = class_outputs
        self._workers = workers
        trunk = with_pooling(trunk, DESIGN.crop[0])
        self._features = trunk.features
        crop = [crop_tensor(DESIGN.crop)]
        self._trunk = quantised(crop, [np.ones(CROP_COLOURS)], trunk.layers)
        tensors = plan(crop, [floats.layer for floats in trunk.layers]).tensors
        inputs = [Tensor(tensors[number].shape, "signed") for number in trunk.features]
        self._architecture = Architecture(
            inputs, _FEATURE_UNIT, with_outputs(_layers(inputs), len(inputs), class_outputs)
        )

    def features(self, sampler: Sampler, boxes: HardBoxes, count: int, rng: np.random.Generator) -> Features:
        """Of about `count` samples."""
        size = self._recipe.shard_size
        samples = sampler.draw(DESIGN, math.ceil(count / size), boxes, rng)
        trunk = Inference(self._network([]), self._features)
        values = np.empty((len(samples.views), self._architecture.input_size), np.uint8)
        starts = [tensor.start for tensor in self._architecture.inputs]

        def run_shard(first: int) -> None:
            rows = slice(first, first + size)
            trunk.tensors(samples.crops(sampler.octaves, DESIGN.crop, rows), values[rows], starts)

        for _ in self._workers.map(run_shard, range(0, len(values), size)):
            pass
        return Features(values, samples.targets, sampler.numbers[samples.views["picture"]])

    def trained(self, features: Features, rows: NDArray[np.intp], steps: int, rng: np.random.Generator) -> Network:
        """From those rows of the features."""
        recipe = replace(self._recipe, steps=steps)
        count = steps * recipe.shards * recipe.shard_size
        order = np.concatenate([rng.permutation(rows) for _ in range(math.ceil(count / len(rows)))])[:count]
        # Drawing a fresh mask for each sample would take as long as the step, so masks are slices of one.
        width = features.values.shape[1]
        are_seen = rng.random((recipe.shard_size + 1) * width) >= _DROPPED
        mask_starts = rng.integers(width, size=count)

        def inputs_of(shard: slice) -> Bytes:
            mask = are_seen[mask_starts[shard.start] :][: recipe.shard_size * width].reshape(-1, width)
            return features.values[order[shard]] * mask + ~mask * np.uint8(ZEROS["signed"])

        learned = untrained(self._architecture, rng)
        learner = Learner(recipe, self._architecture, self._class_outputs, learned, self._workers)
        learner.learn(inputs_of, features.targets[order])

        head = operations_of(self._architecture, learned)
        numbers = [*self._features, *range(len(self._trunk) + 1, len(self._trunk) + 1 + len(head))]
        for position, operation in enumerate(head):
            sources = tuple(numbers[source] for source in operation.layer.sources)
            head[position] = replace(operation, layer=replace(operation.layer, sources=sources))
        return self._network(head)

    def _network(self, head: list[Operation]) -> Network:
        return Network(DESIGN.crop, DESIGN.context, (*self._trunk, *head), OUTPUTS)


def _layers(inputs: list[Tensor]) -> list[Layer]:
    """Tensors 0 to 2 are the trunk's features, and each layer adds the next."""
    cells = [tensor.shape.height * tensor.shape.width for tensor in inputs]
    return [
        Layer("convolution", (0,), _CHANNELS[0]),
        Layer("convolution", (1,), _CHANNELS[1]),
        Layer("join", (3, 4), cells[0] * _CHANNELS[0] + cells[1] * _CHANNELS[1]),
        Layer("dense", (5,), _HIDDEN[0]),
        Layer("dense", (2,), _HIDDEN[1]),
        Layer("join", (6, 7), sum(_HIDDEN)),
    ]
