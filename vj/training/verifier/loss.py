"""What the verifier's outputs should be, and the gradient of its loss."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.products import Floats
from vj.training.verifier.geometry import Array, centres_of
from vj.training.verifier.recipe import OUTPUTS

OFFSETS = slice(OUTPUTS.offsets, OUTPUTS.offsets + 4)
TARGET = np.dtype(
    [(name, np.float32) for name in ("near", "fit", "score_weight", "box_weight", "class_weight")]
    + [("offsets", np.float32, 4), ("label", np.intp)]
)

# Each of these rises from 0 to 1 between two overlaps with the nearest object.
_NEAR = (0.15, 0.4)
_FIT = (0.3, 0.68)
_BOX_WEIGHT = (0.15, 0.35)
_CLASS_WEIGHT = (0.3, 0.55)
_BOX_LOSS = 0.5
_SMOOTHING = 0.05
_HUBER = 0.5
"""Errors of offsets beyond this, in their unit, count in proportion and not by their squares."""


def sigmoid(logits: Array) -> Array:
    """1 / (1 + exp(-logits)), in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def softmax(logits: Array) -> Array:
    """Each row's exponentials, scaled to add up to 1."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _ramp(overlaps: Array, ends: tuple[float, float]) -> Array:
    return np.interp(overlaps, ends, (0, 1))


def paired_overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of each box with the one in the same row."""
    near = np.maximum(first[:, :2], second[:, :2])
    far = np.minimum(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
    shared = (far - near).clip(min=0).prod(axis=1)
    return shared / (first[:, 2:].prod(axis=1) + second[:, 2:].prod(axis=1) - shared)


def targets_for(
    boxes: Array, objects: Array, overlaps: Array, classes: NDArray[np.intp], is_ignored: NDArray[np.bool_]
) -> NDArray[np.void]:
    """TARGET records for boxes, given the nearest object of each, its overlap and its class."""
    targets = np.empty(len(boxes), TARGET)
    targets["near"] = _ramp(overlaps, _NEAR)
    targets["fit"] = _ramp(overlaps, _FIT)
    targets["score_weight"] = ~is_ignored
    targets["box_weight"] = _ramp(overlaps, _BOX_WEIGHT) * ~is_ignored
    targets["class_weight"] = _ramp(overlaps, _CLASS_WEIGHT) * ~is_ignored
    moves = (centres_of(objects) - centres_of(boxes)) / boxes[:, 2:]
    targets["offsets"] = np.hstack([moves, np.log(objects[:, 2:] / boxes[:, 2:])]) / OUTPUTS.offset_unit
    targets["label"] = classes
    return targets


def loss_gradient(outputs: Floats, targets: NDArray[np.void], class_count: int) -> Floats:
    """By the (N, channels) outputs, of the sum of cross-entropies for near, fit and class, and Huber's for the box."""
    values = outputs.astype(np.float64)
    gradient = np.zeros_like(outputs)
    gradient[:, OUTPUTS.near] = 0.5 * (sigmoid(values[:, OUTPUTS.near]) - targets["near"]) * targets["score_weight"]
    gradient[:, OUTPUTS.fit] = (sigmoid(values[:, OUTPUTS.fit]) - targets["fit"]) * targets["score_weight"]
    box_errors = (values[:, OFFSETS] - targets["offsets"]).clip(-_HUBER, _HUBER)
    gradient[:, OFFSETS] = _BOX_LOSS * box_errors * targets["box_weight"][:, None]
    classes = slice(OUTPUTS.classes, OUTPUTS.classes + class_count)
    class_errors = softmax(values[:, classes]) - _SMOOTHING / class_count
    class_errors[np.arange(len(targets)), targets["label"]] -= 1 - _SMOOTHING
    gradient[:, classes] = class_errors * targets["class_weight"][:, None]
    return gradient
