"""Decide from the labelled objects which mirrors and turns the verifier's training may use.

Objects are described by histograms of oriented gradients (Dalal and Triggs 2005). Two questions are asked of a change,
such as turning upside down:

- Do the objects already come that way? Seen from above, they are as alike up and down as they are left and right.
- Does it keep the classes? Mirrored arrows and overturned sixes come nearest to objects of another class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import stack_pictures
from vj.training.verifier.geometry import Array, centres_of, crop_steps, cut, views_of
from vj.training.verifier.pictures import LabelledPicture
from vj.training.verifier.recipe import Augmentation

_SIDE = 32
_CELL = 8
_DIRECTIONS = 8
_MOST_PICTURES = 200
_MOST_OBJECTS = 600
_ASPECT_WEIGHT = 0.5
_CONFUSING = 0.25
_NEARLY = 1.3
_FEW_OBJECTS = 10
_UPRIGHTNESS = (0.0, 0.012)
_TURN_SHARES = (0.6, 0.0)
"""Turns cost upright objects little if they are rare, so in doubt there are some."""
_OBJECTS_TO_TRUST = 100
"""Fewer objects can look alike both ways up by chance, and get fewer turns."""
_LEAST_TURN_SHARE = 0.1
_CHANCE_MARGIN = 1.5
_LONGEST_TO_TURN = 2.5
"""Objects that are nearly all this much wider than high, or the reverse, do not come at any angle."""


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
        frame = np.array([[0.0, 0.0, *picture.planes.shape[1::-1]]])
        colours = (
            cut(octaves, views_of(0, centres_of(boxes), steps, frame), crop).view(np.uint8).reshape(-1, _SIDE, _SIDE, 4)
        )
        aspects = np.log(boxes[:, 2] / boxes[:, 3])
        parts.append((colours[..., :3].mean(axis=3), aspects, picture.classes[chosen], np.full(len(boxes), number)))
    return _Objects(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _descriptors(crops: Array, aspects: Array) -> Array:
    down, across = np.gradient(crops, axis=(1, 2))
    lengths = np.hypot(across, down)
    cells = _SIDE // _CELL
    histograms = []
    for angle in np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS:
        # A gradient counts for the directions within 45 degrees of it.
        strengths = (across * np.cos(angle) + down * np.sin(angle) - 0.7 * lengths).clip(min=0)
        histograms.append(strengths.reshape(-1, cells, _CELL, cells, _CELL).sum(axis=(2, 4)))
    flat = np.stack(histograms, axis=3).reshape(len(crops), -1)
    return np.column_stack([np.sqrt(flat / (flat.sum(axis=1, keepdims=True) + 1e-9)), _ASPECT_WEIGHT * aspects])


def _asymmetry(plain: Array, changed: Array) -> float:
    """The share of the descriptors' squared change that all objects have in common, less what chance gives."""
    changes = plain - changed
    return float(
        np.square(changes.mean(axis=0)).sum() / (np.square(changes).sum(axis=1).mean() + 1e-9) - 1 / len(plain)
    )


def _uprightness(classes: NDArray[np.intp], plain: Array, mirrored: Array, flipped: Array) -> float:
    """How much more the classes differ up and down than left and right, which shows what few scenes do by chance."""
    excesses = []
    for label in np.flatnonzero(np.bincount(classes) >= _FEW_OBJECTS):
        chosen = classes == label
        by_chance = max(_asymmetry(plain[chosen], mirrored[chosen]), 0)
        excesses.append(_asymmetry(plain[chosen], flipped[chosen]) - _CHANCE_MARGIN * by_chance)
    return float(np.mean(excesses)) if excesses else np.inf


def _confusion(objects: _Objects, plain: Array, changed: Array) -> float:
    """Of the class that suffers most, the net share whose nearest neighbour goes wrong once changed objects join."""

    def nearest(others: Array) -> tuple[Array, NDArray[np.bool_]]:
        distances = np.array([np.square(others - descriptor).sum(axis=1) for descriptor in plain])
        distances[objects.pictures[:, None] == objects.pictures] = np.inf
        return distances.min(axis=1), objects.classes[distances.argmin(axis=1)] == objects.classes

    plain_distances, was_right = nearest(plain)
    distances, is_right = nearest(changed)
    losses = (distances < _NEARLY * plain_distances) * (was_right.astype(float) - is_right)
    return float((np.bincount(objects.classes, losses) / (np.bincount(objects.classes) + _FEW_OBJECTS)).max())


def choose_augmentation(pictures: Sequence[LabelledPicture]) -> Augmentation:
    """The default changes, with the mirrors and turns that suit up to 600 of the pictures' objects."""
    objects = _some_objects(pictures)
    plain = _descriptors(objects.crops, objects.aspects)
    mirrored = _descriptors(objects.crops[:, :, ::-1], objects.aspects)
    flipped = _descriptors(objects.crops[:, ::-1], objects.aspects)
    overturned = _descriptors(objects.crops[:, ::-1, ::-1], objects.aspects)
    sideways = _descriptors(np.rot90(objects.crops, axes=(1, 2)), -objects.aspects)

    mirror = _confusion(objects, plain, mirrored) < _CONFUSING
    uprightness = _uprightness(objects.classes, plain, mirrored, flipped)
    trust = min(len(plain) / _OBJECTS_TO_TRUST, 1)
    turn_share = round(trust * float(np.interp(uprightness, _UPRIGHTNESS, _TURN_SHARES)), 2)
    changes = (overturned, flipped) if mirror else (overturned,)
    if turn_share < _LEAST_TURN_SHARE or any(_confusion(objects, plain, changed) >= _CONFUSING for changed in changes):
        return Augmentation(mirror=mirror)
    is_long = abs(np.median(objects.aspects)) > np.log(_LONGEST_TO_TURN)
    any_angle = not is_long and _confusion(objects, plain, sideways) < _CONFUSING
    return Augmentation(mirror=mirror, turn_share=turn_share, any_angle=any_angle)
