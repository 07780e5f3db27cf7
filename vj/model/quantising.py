"""From a network in floats to one in integers (Jacob and others 2018).

Each channel of each tensor has a unit: the value of one step of its bytes. The next layer's weights are multiplied by
those units, and are then rounded to bytes, with a scale for each of that layer's own channels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.steps import MULTIPLIER_BITS
from vj.model.network import HIGHEST, ZEROS, Layer, Operation
from vj.model.network_plan import Step, Tensor, plan
from vj.model.network_table import MOST_BIAS, MOST_PARTIAL_SUM, greatest_partial_sums

Array = NDArray[np.floating]

_MOST_WEIGHT = 127
_ROUNDING_ROOM = 4
"""Rounding four weights can add this much to their sum."""
_LEAST_MULTIPLIER = 64
_LEAST_RANGE = 1e-3


class FloatLayer(NamedTuple):
    """A sum has weights too, all 1. A join has none."""

    layer: Layer
    weights: Array
    """(terms, channels), in the order of `Operation.weights`."""
    biases: Array
    ranges: Array
    """For each channel, the greatest size of a result that must not be cut off."""


def quantised(inputs: Sequence[Tensor], input_units: Sequence[Array], layers: Sequence[FloatLayer]) -> list[Operation]:
    """The layers' operations. `input_units` has the unit of each channel of each input."""
    return quantised_with_units(inputs, input_units, layers)[0]


def quantised_with_units(
    inputs: Sequence[Tensor], input_units: Sequence[Array], layers: Sequence[FloatLayer]
) -> tuple[list[Operation], list[Array]]:
    """The same, and the units of all tensors."""
    planned = plan(inputs, [layer.layer for layer in layers])
    steps = iter(planned.steps)
    units = list(input_units)
    operations = []
    for floats in layers:
        sources = [(planned.tensors[number], units[number]) for number in floats.layer.sources]
        if floats.layer.kind == "join":
            operations.append(Operation(floats.layer))
            units.append(np.concatenate([np.resize(unit, tensor.size) for tensor, unit in sources]))
            continue
        step = next(steps)
        source_units = np.concatenate([unit for _, unit in sources])
        source_zeros = np.concatenate([np.full(len(unit), ZEROS[tensor.result]) for tensor, unit in sources])
        shape = (step.terms, 1) if step.mixes_channels else (step.terms, floats.layer.channels)
        operation, unit = _operation(step, floats, np.resize(source_units, shape), np.resize(source_zeros, shape))
        operations.append(operation)
        units.append(unit)
    return operations, units


def _operation(step: Step, floats: FloatLayer, source_units: Array, source_zeros: Array) -> tuple[Operation, Array]:
    """Also returns its channels' units."""
    result = floats.layer.result
    weights = floats.weights.astype(np.float64) * source_units
    room = MOST_PARTIAL_SUM - _ROUNDING_ROOM * HIGHEST[step.source.result]
    finest = np.maximum(np.abs(weights).max(axis=0) / _MOST_WEIGHT, greatest_partial_sums(step, weights) / room)
    if result == "wide":
        units = np.ones(len(finest))
    else:
        units = np.maximum(np.maximum(floats.ranges, _LEAST_RANGE) / (HIGHEST[result] - ZEROS[result]), finest)
    # The scale is taken from the whole multiplier, so that rounding the multiplier costs nothing.
    multipliers = np.ceil(finest / units * 2**MULTIPLIER_BITS).clip(_LEAST_MULTIPLIER, 2**MULTIPLIER_BITS)
    scales = multipliers * units / 2**MULTIPLIER_BITS
    whole_weights = _rounded(weights / scales).clip(-_MOST_WEIGHT, _MOST_WEIGHT)

    # The bias also takes away the sources' zeros, and adds the result's zero and the half that rounds it.
    shift = 0 if result == "wide" else ZEROS[result] + 0.5
    biases = np.rint((floats.biases + shift * units) / scales) - (whole_weights * source_zeros).sum(axis=0)
    operation = Operation(
        floats.layer,
        whole_weights.astype(np.int8).tobytes(),
        biases.clip(-MOST_BIAS, MOST_BIAS).astype("<i4").tobytes(),
        multipliers.astype("<i4").tobytes(),
    )
    return operation, units


def _rounded(weights: Array) -> Array:
    """Whole numbers whose sum in each channel is right too, as inputs tend to rise together (Guo and others 2022).

    Those that were nearest to rounding the other way are rounded the other way.
    """
    whole = np.rint(weights)
    errors = weights - whole
    missing = np.rint(errors.sum(axis=0))
    ranks = (-errors * np.sign(missing)).argsort(axis=0, kind="stable").argsort(axis=0)
    return whole + np.sign(missing) * (ranks < np.abs(missing))
