"""The one pass that checks a network's layers and plans their memory, for inference, training and export.

Each crop has a slab of memory. A tensor lies in it as [row][column][channel], inside a border of zeros if a filter
reads past its edge. The sources of a join lie end to end in the join's own place, so joining takes no work.
"""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError, about
from vj.kernels.steps import CROP_COLOURS, DOT_TERMS
from vj.model.network import Layer, Result, Shape

_ALIGNMENT = 32
_LARGEST_SLAB = 1 << 23
_MOST_TERMS = 1 << 15
"""So that a sum stays within 30 bits."""
_SOURCE_COUNTS = {"convolution": 1, "depthwise": 1, "dense": 1, "sum": 2}

Offsets = NDArray[np.uint32]


class Tensor(NamedTuple):
    """Where one lies in a slab. Distances are in items: bytes in detection, and floats in training."""

    shape: Shape
    result: Result
    border: int = 0
    start: int = 0

    @property
    def depth(self) -> int:
        """From one pixel to the next. A crop's three colours take four items."""
        return -(-self.shape.channels // 4) * 4

    @property
    def pitch(self) -> int:
        """From one row to the next."""
        return (self.shape.width + 2 * self.border) * self.depth

    @property
    def size(self) -> int:
        """With its border."""
        return (self.shape.height + 2 * self.border) * self.pitch

    def corner(self, padding: int = 0) -> int:
        """Where its top left pixel is, with so much of the border."""
        return self.start + (self.border - padding) * (self.pitch + self.depth)


class Step(NamedTuple):
    """What one layer reads and writes. Each of the target's pixels comes from a patch of the source."""

    layer: Layer
    source: Tensor
    target: Tensor
    first_patch: int
    rows: int
    columns: int
    """A patch's size in pixels."""
    patch_pitch: int
    """From one of its rows to the next. A sum's patch has two rows of one pixel, one in each source."""

    @property
    def mixes_channels(self) -> bool:
        """Otherwise each channel is made from that channel alone."""
        return self.layer.kind in ("convolution", "dense")

    @property
    def terms(self) -> int:
        """How many products each result adds up."""
        return self.rows * self.columns * (self.source.shape.channels if self.mixes_channels else 1)

    @property
    def row_length(self) -> int:
        """The items of a patch's row, rounded up to whole dot products."""
        return -(-self.columns * self.source.depth // DOT_TERMS) * DOT_TERMS


class Plan(NamedTuple):
    """Joins have a tensor, but no step."""

    tensors: list[Tensor]
    steps: list[Step]
    slab: int

    def pixels(self, tensor: Tensor, batch: int) -> Offsets:
        """Where each of a tensor's pixels is, in so many slabs."""
        height, width, _ = tensor.shape
        return offsets((batch, self.slab), (height, tensor.pitch), (width, tensor.depth), start=tensor.corner())

    def patches(self, step: Step, batch: int) -> Offsets:
        """Where the patch of each of a step's pixels starts."""
        height, width, _ = step.target.shape
        down = step.layer.stride * step.source.pitch
        across = step.layer.stride * step.source.depth
        return offsets((batch, self.slab), (height, down), (width, across), start=step.first_patch)


def offsets(*axes: tuple[int, int], start: int = 0) -> Offsets:
    """The flat offsets of a grid whose axes are given as (count, stride), the slowest first."""
    grid = np.array([start])
    for count, stride in axes:
        grid = np.add.outer(grid, np.arange(count) * stride).ravel()
    return grid.astype(np.uint32)


def crop_tensor(crop: tuple[int, int]) -> Tensor:
    """The input of a network with a crop of that width and height."""
    return Tensor(Shape(crop[1], crop[0], CROP_COLOURS), "crop")


def plan(inputs: Sequence[Tensor], layers: Sequence[Layer], kept: Container[int] = ()) -> Plan:
    """Raises a VjError unless the layers fit together. The memory of `kept` tensors is not used again."""
    tensors = list(inputs)
    for number, layer in enumerate(layers, 1):
        with about(f"operation {number}"):
            tensors.append(Tensor(_result_shape(layer, tensors), layer.result))
    _add_borders(tensors, layers)
    slab = _allot(tensors, layers, kept) + _ALIGNMENT  # A dot product may read a little past its patch.
    targets = tensors[len(inputs) :]
    steps = [_step(layer, tensors, target) for layer, target in zip(layers, targets, strict=True)]
    steps = [step for step in steps if step.layer.kind != "join"]
    if slab > _LARGEST_SLAB or any(step.terms > _MOST_TERMS for step in steps):
        raise VjError("its operations are too large")
    return Plan(tensors, steps, slab)


def _result_shape(layer: Layer, tensors: list[Tensor]) -> Shape:
    if not all(0 <= number < len(tensors) for number in layer.sources):
        raise VjError("it reads a tensor that is not made before it")
    if len(set(layer.sources)) != _SOURCE_COUNTS.get(layer.kind, len(layer.sources)):
        raise VjError(f"a {layer.kind} cannot have {len(layer.sources)} sources")
    sources = [tensors[number] for number in layer.sources]
    if layer.result == "crop" or any(source.result == "wide" for source in sources):
        raise VjError("only the input is a crop, and only the last result is wide")
    if layer.result == "wide" and layer.kind != "dense":
        raise VjError("only a dense layer can have a wide result")
    if layer.kind not in ("convolution", "depthwise") and (layer.size, layer.stride) != (1, 1):
        raise VjError(f"a {layer.kind} has no size or stride")
    if layer.kind == "dense":
        return Shape(1, 1, layer.channels)
    if layer.kind == "join":
        items = sum(math.prod(source.shape) for source in sources)
        if items != layer.channels or any(source.result != layer.result for source in sources):
            raise VjError("a join must have all of its sources' items as its channels, stored as they are")
        return Shape(1, 1, layer.channels)
    height, width, _ = sources[0].shape
    if layer.kind != "convolution" and any(source.shape != (height, width, layer.channels) for source in sources):
        raise VjError(f"a {layer.kind} must have the shape and the channels of its sources")
    return Shape(-(-height // layer.stride), -(-width // layer.stride), layer.channels)


def _add_borders(tensors: list[Tensor], layers: Sequence[Layer]) -> None:
    """Each is as wide as its readers need. The sources of a sum get the same, so one offset leads between them."""
    while True:
        before = list(tensors)
        for layer in layers:
            border = max(layer.size // 2, *(tensors[number].border for number in layer.sources))
            for number in layer.sources:
                tensors[number] = tensors[number]._replace(border=border)
        if tensors == before:
            return


def _allot(tensors: list[Tensor], layers: Sequence[Layer], kept: Container[int]) -> int:
    """Give each tensor the lowest place that is free for as long as it is read. Returns the size of them all."""
    input_count = len(tensors) - len(layers)
    readers = list(enumerate(layers, input_count))
    last_reads = {source: number for number, layer in readers for source in layer.sources}
    joins = _joins(tensors, readers)
    taken: dict[int, range] = {}
    for number in range(len(tensors)):
        owner, offset = joins.get(number, (number, 0))
        if owner not in taken:
            is_needed = [other in kept or last_reads.get(other, math.inf) >= number for other in taken]
            places = [place for place, needed in zip(taken.values(), is_needed, strict=True) if needed]
            taken[owner] = _first_gap(places, tensors[owner].size * (4 if tensors[owner].result == "wide" else 1))
        tensors[number] = tensors[number]._replace(start=taken[owner].start + offset)
    return max(place.stop for place in taken.values())


def _joins(tensors: list[Tensor], readers: list[tuple[int, Layer]]) -> dict[int, tuple[int, int]]:
    """For each tensor that is joined, its join's number and its offset in that."""
    reads = [source for _, layer in readers for source in layer.sources]
    joins = [(number, layer) for number, layer in readers if layer.kind == "join"]
    places = {}
    for number, layer in joins:
        offset = 0
        for source in layer.sources:
            if reads.count(source) > 1 or source in dict(joins) or tensors[number].border:
                raise VjError("what is joined may be read by nothing else, nor be a join; and a join is never padded")
            places[source] = number, offset
            offset += tensors[source].size
    return places


def _first_gap(places: list[range], size: int) -> range:
    size = -(-size // _ALIGNMENT) * _ALIGNMENT
    start = 0
    for place in sorted(places, key=lambda place: place.start):
        if start + size <= place.start:
            break
        start = max(start, place.stop)
    return range(start, start + size)


def _step(layer: Layer, tensors: list[Tensor], target: Tensor) -> Step:
    source = tensors[layer.sources[0]]
    if layer.kind == "dense":
        return Step(layer, source, target, source.corner(), source.shape.height, source.shape.width, source.pitch)
    if layer.kind == "sum":
        return Step(layer, source, target, source.corner(), 2, 1, tensors[layer.sources[1]].start - source.start)
    return Step(layer, source, target, source.corner(layer.size // 2), layer.size, layer.size, source.pitch)
