"""Choose the verifier's recipe from the data, by the same rules for any objects."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from vj.formats.images import Pixels
from vj.model.boxes import overlaps
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.recipe import JUDGE, SCREEN, Augmentation, Design, Recipe
from vj.training.verifier.symmetry import choose_augmentation

MOST_PROPOSALS = 384
"""How many of each picture's proposals planning and training can use."""
DEFAULT_MINUTES = 1.5
"""About what the longest default training takes on two desktop cores."""

_PROPOSAL_COUNTS = (48, 64, 96, 128, 192, 256, MOST_PROPOSALS)
_NEAR_OVERLAP = 0.35
_RECALL_GIVEN_UP = 0.02
_LEAST_TINT = 8
_TINY_OBJECT = 20
_TINY_SCREEN = replace(SCREEN, crop=(16, 16))
_TINY_JUDGE = replace(JUDGE, crop=(32, 32))
_LONGEST_CROP = 4.0
_STEPS_PER_ROOT_OBJECT = 250
_FEWEST_STEPS = 1000
_MOST_STEPS = 3600
_VIEWS = (200, 1500)
_STRENGTHS = (0.4, 1.0)
"""Strong augmentation only slows a training that sees each object too seldom to learn it by heart."""
_SHORTEST_TRAINING = 50


def plan_recipe(
    pictures: Sequence[LabelledPicture], proposals: Sequence[Boxes], minutes: float | None = None
) -> Recipe:
    """`proposals` has up to MOST_PROPOSALS boxes for each picture, best first.

    `minutes` sets the steps by a fixed rate and never by the clock, so that a training can be repeated.
    """
    sizes = np.concatenate([picture.boxes[:, 2:] for picture in pictures])
    augmentation = choose_augmentation(pictures)
    aspect = 1.0 if augmentation.any_angle else float(np.median(sizes[:, 0] / sizes[:, 1]))
    is_tiny = np.quantile(np.sqrt(sizes.prod(axis=1)), 0.75) < _TINY_OBJECT
    crowd = float(np.quantile([len(picture.boxes) for picture in pictures], 0.95))
    recipe = Recipe(
        steps=_steps(len(sizes), minutes),
        screen=_shaped(_TINY_SCREEN if is_tiny else SCREEN, aspect),
        judge=_shaped(_TINY_JUDGE if is_tiny else JUDGE, aspect),
        colour=any(_has_colour(picture.pixels) for picture in pictures),
        proposals=_proposal_count(pictures, proposals),
        shortlist=round(14 + 1.5 * crowd),
    )
    views = recipe.steps * recipe.shards * recipe.shard_size / len(sizes)
    strength = round(float(np.interp(views, _VIEWS, _STRENGTHS)), 2)
    return replace(recipe, augmentation=_weakened(augmentation, strength))


def _has_colour(pixels: Pixels) -> bool:
    return pixels.ndim == 3 and bool(np.ptp(pixels[::8, ::8, :3], axis=2).max() > _LEAST_TINT)


def _weakened(augmentation: Augmentation, strength: float) -> Augmentation:
    pasting = strength * strength
    return replace(
        augmentation,
        light=augmentation.light * math.sqrt(strength),
        colour=augmentation.colour * strength,
        grey_share=augmentation.grey_share * strength,
        occlusion_share=augmentation.occlusion_share * strength,
        background_share=augmentation.background_share * pasting,
        blend_share=augmentation.blend_share * pasting,
    )


def _steps(objects: int, minutes: float | None) -> int:
    if minutes is not None:
        return max(round(_MOST_STEPS * minutes / DEFAULT_MINUTES), _SHORTEST_TRAINING)
    return min(max(round(_STEPS_PER_ROOT_OBJECT * math.sqrt(objects)), _FEWEST_STEPS), _MOST_STEPS)


def _shaped(design: Design, aspect: float) -> Design:
    """With a crop of about the same area, in the shape that a box of that aspect has with its context."""
    root = math.sqrt(aspect)
    crop_aspect = (root + design.context) / (1 / root + design.context)
    stretch = math.sqrt(min(max(crop_aspect, 1 / _LONGEST_CROP), _LONGEST_CROP))
    width, height = design.crop
    return replace(design, crop=(8 * round(width * stretch / 8), 8 * round(height / stretch / 8)))


def _proposal_count(pictures: Sequence[LabelledPicture], proposals: Sequence[Boxes]) -> int:
    """The count that comes near to almost all the objects that any proposal does, and half as many again.

    A cascade flatters the pictures that it learned, and the held-out ones are few, so both must be served.
    """
    ranks: dict[bool, list[int]] = {False: [], True: []}
    for picture, boxes in zip(pictures, proposals, strict=True):
        is_near = overlaps(picture.boxes, boxes[:MOST_PROPOSALS]) >= _NEAR_OVERLAP
        ranks[picture.held_out] += [int(row.argmax()) + 1 for row in is_near if row.any()]
    needed = max((np.quantile(part, 1 - _RECALL_GIVEN_UP) for part in ranks.values() if part), default=math.inf)
    return next((count for count in _PROPOSAL_COUNTS if count >= 1.5 * needed), MOST_PROPOSALS)
