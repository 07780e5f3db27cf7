"""Choose the verifier's recipe from the data, by the same rules for any objects."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from vj.model.boxes import overlaps
from vj.model.config import Config
from vj.training.verifier.combinations import find_combinations
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.proposals import NEAR_OVERLAP, RECALL_GIVEN_UP
from vj.training.verifier.recipe import JUDGE, LARGE_JUDGE, LARGE_SCREEN, SCREEN, Augmentation, Design, Recipe
from vj.training.verifier.symmetry import choose_augmentation

MOST_PROPOSALS = 384
"""How many of each picture's proposals planning and training can use."""

_PROPOSAL_COUNTS = (48, 64, 96, 128, 192, 256, MOST_PROPOSALS)
_TINY_OBJECT = 20
_TINY_SCREEN = replace(SCREEN, crop=(16, 16))
_TINY_JUDGE = replace(JUDGE, crop=(32, 32))
_LONGEST_CROP = 4.0
_STEPS_PER_ROOT_OBJECT = 250
_FEWEST_STEPS = 1000
_MOST_STEPS = 3600
_STEPS_A_PICTURE = 30
_FEATURES_PER_GB = 40_000
_VIEWS = (200, 1500)
_STRENGTHS = (0.4, 1.0)
"""Strong augmentation only slows a training that sees each object too seldom to learn it by heart."""
_POOL_PIXELS_PER_GB = 48e6
"""With their octaves, they take a quarter of the memory."""


def plan_recipe(
    pictures: Sequence[LabelledPicture], proposals: Sequence[Boxes], config: Config, has_trunk: bool = False
) -> Recipe:
    """`proposals` has up to MOST_PROPOSALS boxes for each picture, best first."""
    sizes = np.concatenate([picture.boxes[:, 2:] for picture in pictures])
    augmentation = choose_augmentation(pictures)
    if config.jitter.mirror is not None:
        augmentation = replace(augmentation, mirror=config.jitter.mirror)
    if "angle" in config.stated("jitter"):
        augmentation = replace(augmentation, angle=2 * config.jitter.angle)
    if (turns := config.verifier.turns) is not None:
        augmentation = replace(augmentation, turn_share=float(turns), any_angle=turns)
    aspect = 1.0 if augmentation.any_angle else float(np.median(sizes[:, 0] / sizes[:, 1]))
    is_tiny = np.quantile(np.sqrt(sizes.prod(axis=1)), 0.75) < _TINY_OBJECT
    screen, judge = (_TINY_SCREEN, _TINY_JUDGE) if is_tiny else (SCREEN, JUDGE)
    if config.verifier.large:
        screen, judge = LARGE_SCREEN, LARGE_JUDGE
    recipe = Recipe(
        steps=config.verifier.steps or usual_steps(len(sizes), len(pictures), has_trunk),
        screen=_shaped(screen, aspect),
        judge=_shaped(judge, aspect),
        proposals=_proposal_count(pictures, proposals),
        combinations=find_combinations(pictures),
        crowd_balance=config.verifier.crowd_balance,
        hardness=config.verifier.hardness,
        part_share=config.verifier.parts,
        mined_share=config.verifier.mined,
        pool_pixels=_POOL_PIXELS_PER_GB * config.cascade.memory,
        most_features=most_features(config) if has_trunk else 0,
    )
    views = recipe.steps * recipe.shards * recipe.shard_size / len(sizes)
    strength = round(float(np.interp(views, _VIEWS, _STRENGTHS)), 2)
    augmentation = replace(
        _weakened(augmentation, strength),
        grey_share=config.verifier.grey or augmentation.grey_share * strength,
        dim_share=config.verifier.dim,
        defocus_share=config.verifier.defocus,
    )
    return replace(recipe, augmentation=augmentation)


def _weakened(augmentation: Augmentation, strength: float) -> Augmentation:
    pasting = strength * strength
    return replace(
        augmentation,
        light=augmentation.light * math.sqrt(strength),
        colour=augmentation.colour * strength,
        occlusion_share=augmentation.occlusion_share * strength,
        background_share=augmentation.background_share * pasting,
        blend_share=augmentation.blend_share * pasting,
    )


def describe(recipe: Recipe) -> str:
    """What was decided, for the user."""
    changes = ["mirrored"] if recipe.augmentation.mirror else []
    if recipe.augmentation.turn_share:
        changes.append("at any angle" if recipe.augmentation.any_angle else "upside down")
    width, height = recipe.judge.crop
    also = f", also {' and '.join(changes)}" if changes else ""
    return f"The verifier learns from {width}x{height} crops{also}, for {recipe.steps:,} steps."


def most_features(config: Config) -> int:
    """Of how many crops the trunk's features fit in memory."""
    return int(_FEATURES_PER_GB * config.cascade.memory)


def usual_steps(objects: int, pictures: int, has_trunk: bool) -> int:
    """Before an expert, the judge need only find what is worth asking about, so it learns for half as long."""
    steps = min(max(round(_STEPS_PER_ROOT_OBJECT * math.sqrt(objects)), _FEWEST_STEPS), _MOST_STEPS)
    return max(min(steps // 2, _STEPS_A_PICTURE * pictures), _FEWEST_STEPS // 2) if has_trunk else steps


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
        is_near = overlaps(picture.boxes, boxes[:MOST_PROPOSALS]) >= NEAR_OVERLAP
        ranks[picture.held_out] += [int(row.argmax()) + 1 for row in is_near if row.any()]
    needed = max((np.quantile(part, 1 - RECALL_GIVEN_UP) for part in ranks.values() if part), default=math.inf)
    return next((count for count in _PROPOSAL_COUNTS if count >= 1.5 * needed), MOST_PROPOSALS)
