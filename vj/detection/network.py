"""Run one of the verifier's networks on crops. This module owns the memory and the kernels' tables."""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.scanner import aligned
from vj.kernels.activations import rectify
from vj.kernels.crops import COLOURS, Packed, standardise
from vj.kernels.products import Floats, Offsets, multiply
from vj.model.verifier import Network, Shape

_BATCH = 12
"""So few crops keep their activations in the second cache."""


class Stage(NamedTuple):
    """One layer's memory for a batch of crops. A pixel is one position of the layer's output, in one crop."""

    inputs: Floats
    """Flat. For a convolution, each crop has a border of zeros."""
    interior: Offsets
    """Where the pixels of the layer before go in `inputs`."""
    patches: Offsets
    """(pixels,): where each pixel's patch starts in `inputs`."""
    taps: Offsets
    """(weights' rows,): each input's place within a patch."""
    sums: Floats
    """(pixels, channels)."""
    sum_rows: Offsets
    """(pixels,): where each starts in the flattened `sums`."""


def offsets(*axes: tuple[int, int], start: int = 0) -> Offsets:
    """The flat offsets of a grid whose axes are given as (count, stride), the slowest first."""
    grid = np.array([start])
    for count, stride in axes:
        grid = np.add.outer(grid, np.arange(count) * stride).ravel()
    return grid.astype(np.uint32)


def lay_out(crop: tuple[int, int], layers: Sequence[tuple[int, int]], batch: int) -> list[Stage]:
    """Memory for `batch` crops to pass through layers that are given as (channels, stride)."""
    stages: list[Stage] = []
    source = Shape(crop[1], crop[0], COLOURS)
    for channels, stride in layers:
        target = source.after(channels, stride)
        border = 1 if stride else 0
        padded = Shape(source.height + 2 * border, source.width + 2 * border, source.channels)
        size = math.prod(padded)
        # A crop comes as one plane a colour. All later activations keep a pixel's channels together.
        column = source.channels if stages else 1
        row = column * padded.width
        channel = 1 if stages else padded.height * padded.width
        patch_height, patch_width = (3, 3) if stride else source[:2]
        pixels = batch * target.height * target.width
        stage = Stage(
            inputs=aligned(batch * size, np.float32),
            interior=offsets(
                (batch, size), (source.height, row), (source.width, column), start=border * (row + column)
            ),
            patches=offsets((batch, size), (target.height, stride * row), (target.width, stride * column)),
            taps=offsets((patch_height, row), (patch_width, column), (source.channels, channel)),
            sums=aligned(pixels * channels, np.float32).reshape(pixels, channels),
            sum_rows=offsets((pixels, channels)),
        )
        stages.append(stage)
        source = target
    return stages


def feed(stage: Stage, crops: Packed, crop: tuple[int, int]) -> None:
    """Standardise crops of that width and height into the first stage."""
    width, height = crop
    planes = stage.inputs.reshape(-1, COLOURS, height + 2, width + 2)
    standardise(crops, width, planes, np.empty(width * height, np.float32))


def aligned_copy(array: NDArray[np.floating]) -> Floats:
    """As float32 that starts on a cache line, so that no vector of it straddles two."""
    copy = aligned(array.size, np.float32).reshape(array.shape)
    copy[...] = array
    return copy


class Inference:
    """A validated network, ready to run. Safe to share between threads."""

    def __init__(self, network: Network) -> None:
        self._crop = network.crop
        self._layers = [(layer.channels, layer.stride) for layer in network.layers]
        arrays = [layer.arrays() for layer in network.layers]
        self._weights = [aligned_copy(weights) for weights, _ in arrays]
        self._biases = [biases for _, biases in arrays]
        self._memory = threading.local()

    def outputs(self, crops: Packed) -> Floats:
        """(crops, the last layer's channels). A crop's outputs do not depend on the other crops."""
        if not hasattr(self._memory, "stages"):
            self._memory.stages = lay_out(self._crop, self._layers, _BATCH)
        outputs = np.empty((len(crops), len(self._biases[-1])), np.float32)
        for first in range(0, len(crops), _BATCH):
            outputs[first : first + _BATCH] = self._forward(self._memory.stages, crops[first : first + _BATCH])
        return outputs

    def _forward(self, stages: list[Stage], crops: Packed) -> Floats:
        feed(stages[0], crops, self._crop)
        for number, stage in enumerate(stages):
            pixels = len(stage.patches) // _BATCH * len(crops)
            patches = stage.patches[:pixels]
            multiply(stage.sums.ravel(), stage.sum_rows, stage.inputs, patches, stage.taps, self._weights[number])
            if number + 1 < len(stages):
                following = stages[number + 1]
                rectify(stage.sums, self._biases[number], following.inputs, following.interior[:pixels])
        return stages[-1].sums[: len(crops)] + self._biases[-1]
