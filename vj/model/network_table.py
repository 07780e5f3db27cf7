"""The flat form in which the kernels and the C runtime take a network. Making it checks every number."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError
from vj.kernels.steps import CHANNEL_MULTIPLE, DOT_TERMS, MULTIPLIER_BITS, STEP, Intake, Readout
from vj.model.network import HIGHEST, ZEROS, Network, Operation, Outputs, Standardising
from vj.model.network_plan import Plan, Step, Tensor, crop_tensor, plan

MOST_BIAS = 2**30
MOST_PARTIAL_SUM = 2**15 - 1


class NetworkTable(NamedTuple):
    """`vj/kernels/steps.py` describes its parts."""

    plan: Plan
    steps: NDArray[np.void]
    weights: NDArray[np.int8]
    constants: NDArray[np.int32]
    intake: Intake
    readout: Readout


def table_of(network: Network, kept: Container[int] = ()) -> NetworkTable:
    """Raises a VjError unless the kernels, which check no bounds, can run it and give exact sums."""
    planned = plan([crop_tensor(network.crop)], network.layers, kept)
    operations = [operation for operation in network.operations if operation.layer.kind != "join"]
    records = np.zeros(len(operations), STEP)
    weights: list[NDArray[np.int8]] = []
    constants: list[NDArray[np.int32]] = []
    for record, step, operation in zip(records, planned.steps, operations, strict=True):
        _check(step, operation)
        step_weights, biases, multipliers = operation.arrays()
        _describe(step, record)
        record["weights"] = sum(map(len, weights))
        record["constants"] = sum(map(len, constants))
        weights.append(_in_tiles(step, step_weights))
        constants += [biases, multipliers, np.int32(2**31 - 1) // multipliers]
    if network.layers[-1].kind == "join":
        raise VjError("it must not end with a join")
    return NetworkTable(
        plan=planned,
        steps=records,
        weights=np.concatenate(weights),
        constants=np.concatenate(constants),
        intake=intake_of(network.context, network.standardising, planned.tensors[0]),
        readout=_readout(network.outputs, records[-1]),
    )


def intake_of(context: float, standardising: Standardising | None, crop: Tensor) -> Intake:
    """For a crop that has its place in a plan."""
    return Intake(
        width=crop.shape.width,
        height=crop.shape.height,
        context=float(context),
        steps=float(standardising.steps) if standardising else 0.0,
        deviation_floor=float(standardising.deviation_floor) if standardising else 0.0,
        mean_unit=float(standardising.mean_unit) if standardising else 0.0,
        corner=crop.corner(),
        pitch=crop.pitch,
        border_start=crop.start,
        border_size=crop.size if crop.border else 0,
    )


def _readout(outputs: Outputs, last: np.void) -> Readout:
    return Readout(
        sums=int(last["target"]) // 4,
        multipliers=int(last["constants"] + last["channels"]),
        near=outputs.near,
        fit=outputs.fit,
        offsets=outputs.offsets,
        classes=outputs.classes,
        offset_unit=float(outputs.offset_unit),
        most_offset=float(outputs.most_offset),
    )


def _describe(step: Step, record: np.void) -> None:
    target = step.target
    record["mixes_channels"] = step.mixes_channels
    record["is_wide"] = target.result == "wide"
    record["height"], record["width"], record["channels"] = target.shape
    record["first_patch"] = step.first_patch
    record["patch_down"] = step.layer.stride * step.source.pitch
    record["patch_across"] = step.layer.stride * step.source.depth
    record["patch_rows"] = step.rows
    record["patch_pitch"] = step.patch_pitch
    record["row_length"] = step.row_length
    record["target"] = target.corner()
    record["target_pitch"] = target.pitch
    record["border_start"] = target.start
    record["border_size"] = target.size if target.border else 0
    record["zero"] = ZEROS[target.result]


def _check(step: Step, operation: Operation) -> None:
    channels = step.layer.channels
    sizes = len(operation.weights), len(operation.biases), len(operation.multipliers)
    if sizes != (step.terms * channels, 4 * channels, 4 * channels):
        raise VjError(f"a {step.layer.kind} has the wrong number of weights, biases or multipliers")
    weights, biases, multipliers = operation.arrays()
    are_in_range = np.abs(biases.astype(np.int64)) <= MOST_BIAS
    are_in_range &= (multipliers >= 1) & (multipliers <= 2**MULTIPLIER_BITS)
    if not are_in_range.all() or (greatest_partial_sums(step, weights.astype(np.int32)) > MOST_PARTIAL_SUM).any():
        raise VjError(f"a {step.layer.kind} has weights, biases or multipliers that are out of range")


def _by_dot_product(step: Step, weights: NDArray[np.number]) -> NDArray[np.number]:
    """(dot products, DOT_TERMS, channels), with zeros for the bytes of a patch's row that belong to no term."""
    weights = weights.reshape(step.rows, step.columns, step.source.shape.channels, -1)
    padded = np.zeros((step.rows, step.row_length, step.layer.channels), weights.dtype)
    pixels = padded[:, : step.columns * step.source.depth].reshape(step.rows, step.columns, step.source.depth, -1)
    pixels[:, :, : step.source.shape.channels] = weights
    return padded.reshape(-1, DOT_TERMS, step.layer.channels)


def greatest_partial_sums(step: Step, weights: NDArray[np.number]) -> NDArray[np.number]:
    """For each channel, the size that the 16-bit sums of `kernels/dots.py` can reach with any input."""
    if not step.mixes_channels:
        return np.zeros(step.layer.channels)
    pairs = _by_dot_product(step, weights).reshape(-1, 2, 2, 2, step.layer.channels)
    extremes = np.maximum(pairs.clip(min=0).sum(axis=(1, 3)), -pairs.clip(max=0).sum(axis=(1, 3)))
    return extremes.max(axis=(0, 1)) * HIGHEST[step.source.result]


def _in_tiles(step: Step, weights: NDArray[np.int8]) -> NDArray[np.int8]:
    """In the order in which they are read: CHANNEL_MULTIPLE channels at a time, and for each, four terms together."""
    tiles = step.layer.channels // CHANNEL_MULTIPLE
    if not step.mixes_channels:
        return weights.reshape(-1, tiles, CHANNEL_MULTIPLE).transpose(1, 0, 2).ravel()
    fours = _by_dot_product(step, weights).reshape(-1, 4, tiles, CHANNEL_MULTIPLE)
    return fours.transpose(2, 0, 3, 1).ravel().astype(np.int8)
