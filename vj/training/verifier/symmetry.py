"""Decide from the labelled objects which mirrors and turns the verifier's training may use.

Objects are described by histograms of oriented gradients (Dalal and Triggs 2005), and each is compared with those of
other pictures. Two questions are asked of a change, such as turning upside down:

- Is it natural? If so, an object's nearest neighbour is as often a changed object as an unchanged one.
- Does it keep the classes? Mirrored arrows and overturned sixes are nearest to objects of another class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import Array, Views, crop_steps, cut, stack_pictures, warps_of
from vj.detection.verification import centres_of
from vj.training.verifier.pictures import LabelledPicture

_SIDE = 32
_CELL = 8
_DIRECTIONS = 8
_MOST_PICTURES = 200
_MOST_OBJECTS = 600
_ASPECT_WEIGHT = 0.5
_NATURAL = 0.3
_CONFUSING = 0.5


class Symmetries(NamedTuple):
    """For mirroring, turning upside down and transposing, in that order."""

    naturalness: tuple[float, ...]
    """The share of objects that are nearer to a changed object than to an unchanged one; about 0.5 at most."""
    confusion: tuple[float, ...]
    """Of the class that suffers most, the share of its objects that the change leads astray."""


class _Objects(NamedTuple):
    crops: Array
    aspects: Array
    classes: NDArray[np.intp]
    pictures: NDArray[np.intp]


def _some_objects(pictures: Sequence[LabelledPicture]) -> _Objects:
    numbers = [number for number, picture in enumerate(pictures) if len(picture.boxes)]
    numbers = numbers[:: -(-len(numbers) // _MOST_PICTURES)]
    rng = np.random.default_rng(0)
    crop = (_SIDE, _SIDE)
    parts = []
    for number in numbers:
        picture = pictures[number]
        chosen = rng.permutation(len(picture.boxes))[: _MOST_OBJECTS // len(numbers)]
        boxes = picture.boxes[chosen].astype(np.float64)
        octaves = stack_pictures([picture.pixels])
        steps = crop_steps(boxes[:, 2:], crop, 0.1)[:, None] * np.eye(2)
        frame = np.array([[0.0, 0.0, *picture.pixels.shape[1::-1]]])
        views = Views(np.zeros(len(boxes), np.intp), centres_of(boxes), steps, frame)
        colours = cut(octaves, warps_of(octaves, views, crop), crop).view(np.uint8).reshape(-1, _SIDE, _SIDE, 4)
        aspects = np.log(boxes[:, 2] / boxes[:, 3])
        parts.append((colours[..., :3].mean(axis=3), aspects, picture.classes[chosen], np.full(len(boxes), number)))
    return _Objects(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _descriptors(crops: Array, aspects: Array) -> Array:
    down, across = np.gradient(crops, axis=(1, 2))
    angles = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
    cells = _SIDE // _CELL
    histograms = []
    for angle in angles:
        strength = (across * np.cos(angle) + down * np.sin(angle) - 0.7 * np.hypot(across, down)).clip(min=0)
        histograms.append(strength.reshape(-1, cells, _CELL, cells * _CELL).sum(axis=2).reshape(-1, _CELL).sum(axis=1))
    flat = np.stack(histograms, axis=1).reshape(len(crops), -1)
    return np.column_stack([np.sqrt(flat / (flat.sum(axis=1, keepdims=True) + 1e-9)), _ASPECT_WEIGHT * aspects])


def measure_symmetries(pictures: Sequence[LabelledPicture]) -> Symmetries:
    """Of up to 600 of the pictures' objects."""
    objects = _some_objects(pictures)
    plain = _descriptors(objects.crops, objects.aspects)

    def nearest(others: Array) -> tuple[Array, NDArray[np.intp]]:
        distances = np.array([np.square(others - descriptor).sum(axis=1) for descriptor in plain])
        distances[objects.pictures[:, None] == objects.pictures] = np.inf
        return distances.min(axis=1), objects.classes[distances.argmin(axis=1)]

    plain_distances, plain_classes = nearest(plain)
    changes = (
        _descriptors(objects.crops[:, :, ::-1], objects.aspects),
        _descriptors(objects.crops[:, ::-1], objects.aspects),
        _descriptors(objects.crops.swapaxes(1, 2), -objects.aspects),
    )
    naturalness = []
    confusion = []
    for changed in changes:
        distances, classes = nearest(changed)
        is_nearer = distances < plain_distances
        naturalness.append(float(is_nearer.mean()))
        is_misled = is_nearer & (plain_classes == objects.classes) & (classes != objects.classes)
        is_helped = is_nearer & (plain_classes != objects.classes) & (classes == objects.classes)
        net_losses = np.bincount(objects.classes, is_misled.astype(float) - is_helped)
        confusion.append(float((net_losses / (np.bincount(objects.classes) + 10)).max()))
    return Symmetries(tuple(naturalness), tuple(confusion))
