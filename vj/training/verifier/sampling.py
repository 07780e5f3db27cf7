"""Draw the verifier's training samples: jittered true boxes, random boxes, and the proposals that it gets wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.detection.cropping import Octaves, stack_pictures
from vj.kernels.augmentation import match_boxes
from vj.kernels.octaves import Packed
from vj.kernels.products import Floats
from vj.training.verifier.augmentation import (
    applied,
    augmented,
    inverted,
    random_blurs,
    random_lights,
    random_pastes,
    random_turns,
    turned_boxes,
)
from vj.training.verifier.geometry import Array, centres_of, corrected, crop_steps, cut, inside, views_of
from vj.training.verifier.loss import OFFSETS, paired_overlaps, sigmoid, targets_for
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.recipe import OUTPUTS, Design, Recipe

Numbers = NDArray[np.intp]

_RANDOM_SHARE = 0.1
_FIRST_ERROR = 0.2
_ERROR_FLOOR = 0.01
"""So that no candidate is forgotten."""
_SHAKE = 0.15
"""The deviation of a candidate's random offsets, in their unit."""
_SCREEN_SAY = 0.4
"""How far the screen's opinion of a correction moves its error."""
_MOST_ERROR = 0.7
"""A box that stays wrong is often an unlabelled object, and must not take over."""
_IGNORED_SHARE = 0.3
_FOUND_OVERLAP = 0.5
"""A box with more than that share in an ignored region teaches nothing, unless it overlaps an object by this."""
_SAME_PLACE = 0.1
"""A box that overlaps no object by more is plain background."""


class HardBoxes(NamedTuple):
    """Every picture's proposals, each followed by its latest correction, and how wrong the network last was on them."""

    boxes: Floats
    """(2 x proposals, 4)."""
    errors: Floats

    @classmethod
    def of(cls, proposals: Sequence[Boxes]) -> "HardBoxes":
        """Before any training."""
        boxes = np.concatenate(proposals).astype(np.float32).repeat(2, axis=0)
        return cls(boxes, np.tile(np.array([_FIRST_ERROR, 0], np.float32), len(boxes) // 2))


class Samples(NamedTuple):
    """One row for each crop."""

    views: NDArray[np.void]
    pastes: NDArray[np.void]
    lights: NDArray[np.void]
    targets: NDArray[np.void]
    candidates: Numbers
    """The candidate that it shows, or -1."""
    boxes: Array
    """After the turn."""
    turns_back: Array

    def crops(self, octaves: Octaves, crop: tuple[int, int], rows: slice) -> Packed:
        """Those of one shard, whose pastes name each other."""
        return augmented(cut(octaves, self.views[rows], crop), crop, self.pastes[rows], self.lights[rows])


class _Listed:
    """Some pictures' boxes, end to end."""

    def __init__(self, boxes: Sequence[Boxes]) -> None:
        counts = [len(part) for part in boxes]
        self.boxes = np.concatenate(boxes).astype(np.float64).reshape(-1, 4)
        self.pictures = np.arange(len(boxes)).repeat(counts)
        self._starts = np.cumsum([0, *counts])

    def match(self, boxes: Boxes, pictures: Numbers, of_union: bool = True) -> tuple[Numbers, Array]:
        """The listed box in its picture that each box overlaps most, and that overlap."""
        nearest = np.zeros(len(boxes), np.intp)
        overlaps = np.zeros(len(boxes))
        match_boxes(boxes, pictures, self.boxes, self._starts, of_union, nearest, overlaps)
        return nearest, overlaps


def _draw(weights: Array, count: int, rng: np.random.Generator) -> Numbers:
    """Indices in proportion to their weights, in random order. Evenly spaced draws repeat as few as can be."""
    totals = np.cumsum(weights, dtype=np.float64)
    points = (rng.permutation(count) + rng.random()) * (totals[-1] / max(count, 1))
    return np.searchsorted(totals, points).clip(max=len(weights) - 1)


def pool_of(pictures: Sequence[LabelledPicture], numbers: Numbers, pixels: float, rng: np.random.Generator) -> Numbers:
    """All of those pictures, or as many random ones as fit in so many pixels, beginning with one that has an object."""
    numbers = rng.permutation(numbers)
    numbers = np.roll(numbers, -np.argmax([len(pictures[number].boxes) > 0 for number in numbers]))
    areas = [np.prod(pictures[number].planes.shape[:2]) for number in numbers]
    return np.sort(numbers[: max(np.searchsorted(np.cumsum(areas), pixels), 1)])


class Sampler:
    """Samples from the pictures with the given `numbers`, whose octaves it holds. They must have an object."""

    def __init__(
        self, pictures: Sequence[LabelledPicture], proposal_counts: Numbers, numbers: Numbers, recipe: Recipe
    ) -> None:
        chosen = [pictures[number] for number in numbers]
        self.numbers = numbers
        self.octaves = stack_pictures([picture.pixels for picture in chosen])
        self._recipe = recipe
        self._frames = np.array([(0, 0, *picture.planes.shape[1::-1]) for picture in chosen], np.float64)
        self._objects = _Listed([picture.boxes for picture in chosen])
        self._ignored = _Listed([picture.ignored for picture in chosen])
        self._classes = np.concatenate([picture.classes for picture in chosen]).astype(np.intp)
        self._object_weights = np.bincount(self._classes)[self._classes].astype(np.float64) ** -recipe.class_balance
        crowds = np.bincount(self._objects.pictures)[self._objects.pictures]
        self._object_weights *= crowds.astype(np.float64) ** -recipe.crowd_balance

        counts = 2 * proposal_counts
        starts = counts.cumsum() - counts
        self._candidates = np.concatenate([starts[number] + np.arange(counts[number]) for number in numbers])
        self._candidate_pictures = np.arange(len(numbers)).repeat(counts[numbers])

    def draw(self, design: Design, shards: int, candidates: HardBoxes, rng: np.random.Generator) -> Samples:
        """So many shards, end to end. Each has the same mixture, so that all are normalised alike."""
        recipe = self._recipe
        object_count = round(design.object_share * recipe.shard_size)
        random_count = max(round(_RANDOM_SHARE * recipe.shard_size), 1)
        if not len(self._candidates):
            random_count = recipe.shard_size - object_count
        proposed_count = recipe.shard_size - object_count - random_count
        part_count = min(round(recipe.part_share * recipe.shard_size), object_count - 1)
        parts = [
            self._random_boxes(shards * random_count, rng),
            self._jittered_objects(design, shards * (object_count - part_count), rng),
        ]
        if part_count:
            parts.append(self._parts_of_objects(shards * part_count, rng))
        if proposed_count:
            parts.append(self._hard_candidates(design, shards * proposed_count, candidates, rng))
        by_shard = np.argsort(np.concatenate([np.arange(len(boxes)) % shards for boxes, _, _ in parts]), kind="stable")
        boxes, pictures, numbers = (np.concatenate(column)[by_shard] for column in zip(*parts, strict=True))
        # Random boxes seldom hold an object, so they are what is pasted into the others.
        donors = rng.integers(random_count, size=len(boxes))
        return self._samples(design, boxes, pictures, numbers, donors, rng)

    def proposals_of(self, picture: int) -> Numbers:
        """Their numbers among the candidates. `picture` counts within the pool."""
        first, stop = self._candidate_pictures.searchsorted([picture, picture + 1])
        return self._candidates[first:stop:2]

    def targets(self, picture: int, boxes: Boxes) -> NDArray[np.void]:
        """For boxes that are shown as they are."""
        nearest, overlaps, is_ignored = self._match(boxes, np.full(len(boxes), picture))
        return targets_for(boxes, self._objects.boxes[nearest], overlaps, self._classes[nearest], is_ignored)

    def _match(self, boxes: Boxes, pictures: Numbers) -> tuple[Numbers, Array, NDArray[np.bool_]]:
        """Each box's nearest object, its overlap, and whether the box teaches nothing."""
        nearest, overlaps = self._objects.match(boxes, pictures)
        _, ignored_shares = self._ignored.match(boxes, pictures, of_union=False)
        return nearest, overlaps, (ignored_shares > _IGNORED_SHARE) & (overlaps < _FOUND_OVERLAP)

    def _jittered_objects(self, design: Design, count: int, rng: np.random.Generator) -> tuple[Boxes, Numbers, Numbers]:
        """From nearly exact, as at the last look, to as far off as a poor proposal, and some in another's shape."""
        chosen = _draw(self._object_weights, count, rng)
        objects = self._objects.boxes[chosen]
        spreads = rng.uniform(0.03, design.jitter, (count, 1))
        other_sizes = self._objects.boxes[rng.integers(len(self._classes), size=count), 2:]
        aspect_changes = np.log(other_sizes[:, 0] / other_sizes[:, 1] * objects[:, 3] / objects[:, 2])
        aspect_changes *= rng.random(count) * (rng.random(count) < 0.3)
        growth = spreads * (rng.standard_normal((count, 1)) + 0.8 * rng.standard_normal((count, 2)))
        sizes = objects[:, 2:] * np.exp(growth + aspect_changes[:, None] * (0.5, -0.5))
        centres = centres_of(objects) + 0.8 * spreads * sizes * rng.standard_normal((count, 2))
        return np.hstack([centres - sizes / 2, sizes]), self._objects.pictures[chosen], np.full(count, -1)

    def _parts_of_objects(self, count: int, rng: np.random.Generator) -> tuple[Boxes, Numbers, Numbers]:
        """Such as an eye, or a head with its shoulders. Large objects have more to show, and are drawn more often."""
        chosen = _draw(self._objects.boxes[:, 2].clip(max=200) ** 2, count, rng)
        objects = self._objects.boxes[chosen]
        is_part = rng.random((count, 1)) < 0.75
        sizes = objects[:, 2:] * np.where(is_part, rng.uniform(0.15, 0.45, (count, 1)), rng.uniform(2.2, 4, (count, 1)))
        centres = centres_of(objects) + np.maximum(objects[:, 2:], sizes / 2) * rng.uniform(-0.5, 0.5, (count, 2))
        return np.hstack([centres - sizes / 2, sizes]), self._objects.pictures[chosen], np.full(count, -1)

    def _random_boxes(self, count: int, rng: np.random.Generator) -> tuple[Boxes, Numbers, Numbers]:
        pictures = rng.integers(len(self._frames), size=count)
        sizes = self._objects.boxes[rng.integers(len(self._classes), size=count), 2:]
        sizes = sizes * np.exp(rng.uniform(-1, 0.5, (count, 1)))
        centres = rng.random((count, 2)) * self._frames[pictures, 2:]
        return np.hstack([centres - sizes / 2, sizes]), pictures, np.full(count, -1)

    def _hard_candidates(
        self, design: Design, count: int, candidates: HardBoxes, rng: np.random.Generator
    ) -> tuple[Boxes, Numbers, Numbers]:
        """Each kind of candidate is drawn in proportion to its errors, and shaken a little."""
        errors = candidates.errors[self._candidates].astype(np.float64) ** self._recipe.hardness
        correction_count = round(design.correction_share * count)
        proposals = 2 * _draw(errors[::2] + _ERROR_FLOOR, count - correction_count, rng)
        corrections = 2 * _draw(errors[1::2] + _ERROR_FLOOR / 10, correction_count, rng) + 1
        chosen = np.concatenate([proposals, corrections])
        numbers = self._candidates[chosen]
        boxes = corrected(candidates.boxes[numbers].astype(np.float64), _SHAKE * rng.standard_normal((count, 4)))
        return boxes, self._candidate_pictures[chosen], numbers

    def _random_frames(self, boxes: Boxes, pictures: Numbers, rng: np.random.Generator) -> Array:
        """The pictures' frames. Some have one edge moved up to the box or into it, as if the picture ended there."""
        count = len(boxes)
        frames = self._frames[pictures]
        depths = rng.uniform(-0.15, 0.3, (count, 1)) * boxes[:, 2:]
        edges = np.hstack([boxes[:, :2] + depths, boxes[:, :2] + boxes[:, 2:] - depths])
        is_moved = rng.integers(4, size=(count, 1)) == np.arange(4)
        is_moved &= rng.random((count, 1)) < self._recipe.augmentation.cut_off_share
        return np.where(is_moved, edges.clip(0, np.tile(frames[:, 2:], 2)), frames)

    def _samples(
        self,
        design: Design,
        boxes: Boxes,
        pictures: Numbers,
        numbers: Numbers,
        donors: Numbers,
        rng: np.random.Generator,
    ) -> Samples:
        recipe = self._recipe
        boxes = inside(boxes, self._frames[pictures])
        frames = self._random_frames(boxes, pictures, rng)
        boxes = inside(boxes, frames)
        nearest, overlaps, is_ignored = self._match(boxes, pictures)
        has_object = overlaps > _SAME_PLACE
        objects = np.where(has_object[:, None], inside(self._objects.boxes[nearest], frames), boxes)

        turns = random_turns(recipe.augmentation, objects[:, 2:], rng)
        turns_back = inverted(turns)
        turned = turned_boxes(turns, boxes)
        turned_objects = turned_boxes(turns, objects)
        overlaps = paired_overlaps(turned, turned_objects) * has_object
        targets = targets_for(turned, turned_objects, overlaps, self._classes[nearest], is_ignored)

        steps = crop_steps(turned[:, 2:], design.crop, design.context)
        centres = centres_of(boxes)
        blur = random_blurs(recipe.augmentation, len(boxes), rng)
        extents = steps * design.crop
        corners_in_crop = (turned_objects[:, :2] - applied(turns, centres)) / extents + 0.5
        objects_in_crop = np.hstack([corners_in_crop, turned_objects[:, 2:] / extents])
        return Samples(
            views=views_of(pictures, centres, turns_back * steps[:, None], frames, blur),
            pastes=random_pastes(recipe.augmentation, design.crop, objects_in_crop, donors, rng),
            lights=random_lights(recipe.augmentation, len(boxes), rng),
            targets=targets,
            candidates=numbers,
            boxes=turned,
            turns_back=turns_back,
        )


def errors_of(near: Array, fit: Array, targets: NDArray[np.void]) -> Array:
    """How wrong a network's two chances are."""
    errors = np.maximum(np.abs(fit - targets["fit"]), 0.5 * np.abs(near - targets["near"]))
    return errors.clip(max=_MOST_ERROR) * targets["score_weight"]


def note_errors(candidates: HardBoxes, samples: Samples, outputs: Floats, is_screen: bool) -> None:
    """Update the candidates from a network's outputs in training, which makes the mining of hard ones free.

    As in detection, the screen corrects proposals, and the judge corrects those corrections.
    """
    is_noted = (samples.candidates >= 0) & (samples.candidates % 2 == (0 if is_screen else 1))
    numbers = samples.candidates[is_noted]
    targets = samples.targets[is_noted]
    values = outputs[is_noted].astype(np.float64)
    near = sigmoid(values[:, OUTPUTS.near])
    errors = errors_of(near, sigmoid(values[:, OUTPUTS.fit]), targets)
    candidates.errors[numbers] = (candidates.errors[numbers] + errors) / 2

    corrections = numbers | 1
    boxes = corrected(samples.boxes[is_noted], values[:, OFFSETS])
    candidates.boxes[corrections] = turned_boxes(samples.turns_back[is_noted], boxes)
    if is_screen:
        # What the screen lets through is what the judge must learn, and above all the false.
        surprises = (near * (1 - 0.7 * targets["near"])).clip(max=_MOST_ERROR) * targets["score_weight"]
        candidates.errors[corrections] += _SCREEN_SAY * (surprises - candidates.errors[corrections])
