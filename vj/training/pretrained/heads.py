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
from vj.model.network import ZEROS, Layer, Network
from vj.model.network_plan import Tensor, crop_tensor, plan
from vj.model.quantising import quantised
from vj.parallel import Workers
from vj.training.pretrained.mobilenet import Trunk
from vj.training.verifier.backpropagation import Architecture
from vj.training.verifier.learner import Learner, operations_of, untrained, with_outputs
from vj.training.verifier.recipe import JUDGE, OUTPUTS, Recipe
from vj.training.verifier.sampling import HardBoxes, Sampler

DESIGN = replace(JUDGE, crop=(96, 96), context=0.2, jitter=0.25, correction_share=0.5)
"""Its crops and their mixture. Crops of 64 pixels keep only half of the gain."""

_CHANNELS = (48, 64)
"""To which each of the trunk's features is narrowed."""
_HIDDEN = 128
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
        self._recipe = recipe
        self._class_outputs = class_outputs
        self._workers = workers
        self._features = trunk.features
        crop = [crop_tensor(DESIGN.crop)]
        self._trunk = quantised(crop, [np.ones(CROP_COLOURS)], trunk.layers)
        tensors = plan(crop, [floats.layer for floats in trunk.layers]).tensors
        inputs = [Tensor(tensors[number].shape, "signed") for number in trunk.features]
        self._architecture = Architecture(
            inputs, _FEATURE_UNIT, with_outputs(_layers(inputs), len(inputs), class_outputs)
        )

    def features(self, sampler: Sampler, boxes: HardBoxes, count: int, rng: np.random.Generator) -> Features:
        """Of about `count` samples, varied as the judge's are."""
        size = self._recipe.shard_size
        samples = sampler.draw(DESIGN, math.ceil(count / size), boxes, rng)
        trunk = Inference(Network(DESIGN.crop, DESIGN.context, tuple(self._trunk), OUTPUTS), self._features)
        values = np.empty((len(samples.views), self._architecture.input_size), np.uint8)

        def run_shard(first: int) -> None:
            rows = slice(first, first + size)
            trunk.tensors(samples.crops(sampler.octaves, DESIGN.crop, rows), values[rows])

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
        return Network(DESIGN.crop, DESIGN.context, (*self._trunk, *head), OUTPUTS)


def _layers(inputs: list[Tensor]) -> list[Layer]:
    narrowed = [Layer("convolution", (number,), channels) for number, channels in enumerate(_CHANNELS)]
    items = sum(
        tensor.shape.height * tensor.shape.width * width for tensor, width in zip(inputs, _CHANNELS, strict=True)
    )
    join = Layer("join", tuple(range(len(inputs), 2 * len(inputs))), items)
    return [*narrowed, join, Layer("dense", (2 * len(inputs),), _HIDDEN)]
