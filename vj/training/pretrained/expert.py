"""Train the expert, cross-validate it, and choose when it is asked and how much it counts.

This happens while the judge has not yet seen the held-out pictures, so that those can tell how far to trust each.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from vj.detection.candidates import ONE_THREAD
from vj.detection.consultation import Opinions, ask, doubtful, joined
from vj.detection.network import Inference
from vj.detection.pyramid import Pyramid
from vj.kernels.merging import SCORE
from vj.kernels.verdicts import FIRST_CLASS, Verdicts
from vj.model.boxes import overlaps
from vj.model.network import Network
from vj.model.verifier import Consulting, Expert
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.pretrained.fetching import NOTICE
from vj.training.pretrained.heads import Features, Heads
from vj.training.pretrained.mobilenet import Trunk
from vj.training.verifier.assessment import Assessor, some_of
from vj.training.verifier.pictures import LabelledPicture
from vj.training.verifier.recipe import Recipe
from vj.training.verifier.sampling import HardBoxes, Numbers, Sampler
from vj.training.verifier.scoring import Scores

_CROPS_A_STEP = 30
_HEAD_STEPS_A_STEP = 0.5
"""The expert's work grows with the judge's steps."""
_MOST_AUGMENTATION = {"colour": 0.5, "occlusion_share": 0.1, "blend_share": 0.0}
"""The trunk's features already ignore much that the judge must be taught to."""
_SPARE_BOXES = 4
_BOXES_AN_OBJECT = 4
_LEAST_SCORES = (0.005, 0.1)
"""The lowest and the highest threshold between the judge and the expert."""
_LEAST_NEAR = 0.5
_MORE_FOLDS = 3
_ENOUGH_OBJECTS = 100
"""So many held-out objects need no cross-validation, and may choose the expert's say."""
_USUAL_SAY = 0.8
_SAYS = (0.5, 0.85)
_LEAST_GAIN = 0.01
"""The judge has two fifths of its steps still to take, and would make up less than this by itself."""
_FLAWLESS = 0.98
_FEWEST_TO_DECIDE = 20
_SURE_LEVELS = (0.6, 0.7, 0.8, 0.9)


class Outcome(NamedTuple):
    """If the expert does not help, it is None, and the scores are the judge's. Without any fold, they are None."""

    expert: Expert | None
    scores: Scores | None
    checked_objects: int


class ExpertTrainer:
    """`assessor` has the judge as it stands. `numbers` are the pictures to learn from, held out or not."""

    def __init__(
        self, trunk: Trunk, assessor: Assessor, numbers: Numbers, recipe: Recipe, workers: Workers, progress: Progress
    ) -> None:
        self._assessor = assessor
        self._pictures = assessor.pictures
        self._numbers = numbers
        self._recipe = recipe
        self._steps = max(round(_HEAD_STEPS_A_STEP * recipe.steps), 1)
        self._workers = workers
        self._progress = progress
        self._heads = Heads(trunk, recipe, assessor.verifier.class_outputs, workers)
        self._groups = dict(zip(numbers.tolist(), workers.map(assessor.groups, numbers.tolist()), strict=True))
        self._held_out = some_of([number for number in self._groups if self._pictures[number].held_out])
        self._held_out_objects = self._count_objects(self._held_out)

    def train(self, learned: Sequence[LabelledPicture], rng: np.random.Generator) -> Outcome:
        """`learned` are the pictures with their combinations as classes."""
        features = self.features(learned, rng)
        rules = Consulting(say=_USUAL_SAY, least_score=self._least_score(), sure=1, least_near=_LEAST_NEAR)
        opinions: dict[int, Opinions] = {}
        for fold, network in self.cross_validated(features, self._folds(), rng):
            opinions |= self._opinions(network, fold, rules)

        if self._held_out and opinions.keys() >= set(self._held_out):
            rules = replace(rules, sure=self._sure_level(learned))
            rules = replace(rules, say=self._best_say(opinions, rules))
        if not rules.say:
            return Outcome(None, self._scores(self._held_out, opinions, rules), self._held_out_objects)
        network = self._heads.trained(features, np.arange(len(features.values)), self._steps, rng)
        checked = self._count_objects(list(opinions))
        scores = self._scores(sorted(opinions), opinions, rules) if checked else None
        return Outcome(Expert(network, rules, NOTICE), scores, checked)

    def cross_validated(
        self, features: Features, folds: list[list[int]], rng: np.random.Generator
    ) -> Iterator[tuple[list[int], Network]]:
        """Each fold of pictures with an expert that has not learned them, if the others have any object."""
        for number, fold in enumerate(folds):
            self._progress.advance("Cross-validating the last stage", number, len(folds))
            rows = np.flatnonzero(~np.isin(features.pictures, fold))
            if features.targets["near"][rows].any():
                yield fold, self._heads.trained(features, rows, -(-self._steps // 2), rng)

    def _count_objects(self, numbers: Sequence[int]) -> int:
        return sum(len(self._pictures[number].boxes) for number in numbers)

    def features(self, learned: Sequence[LabelledPicture], rng: np.random.Generator) -> Features:
        """Of true boxes, random ones, and the judge's groups: most of all those that it is wrongly sure of."""
        self._progress.advance("Running the pretrained trunk", 0, None)
        groups = np.concatenate(list(self._groups.values()))
        fits = [
            overlaps(found[:, :4], learned[number].boxes).max(axis=1, initial=0)
            for number, found in self._groups.items()
        ]
        errors = groups[:, SCORE].clip(0.05, 0.7) * np.interp(np.concatenate(fits), (0.15, 0.4), (1, 0.3))
        boxes = HardBoxes(groups[:, :4].astype(np.float32).repeat(2, axis=0), errors.astype(np.float32).repeat(2))
        counts = np.zeros(len(learned), np.intp)
        counts[self._numbers] = [len(found) for found in self._groups.values()]
        usual = self._recipe.augmentation
        milder = replace(usual, **{name: min(getattr(usual, name), most) for name, most in _MOST_AUGMENTATION.items()})
        sampler = Sampler(learned, counts, self._numbers, replace(self._recipe, augmentation=milder))
        count = min(_CROPS_A_STEP * self._recipe.steps, self._recipe.most_features)
        return self._heads.features(sampler, boxes, count, rng)

    def _least_score(self) -> float:
        """The threshold at which the expert sees a few boxes for each object of an average picture, and a few more."""
        numbers = self._held_out or list(self._groups)
        scores = np.concatenate([self._groups[number][:, SCORE] for number in numbers])
        wanted = _SPARE_BOXES * len(numbers) + _BOXES_AN_OBJECT * self._count_objects(numbers)
        threshold = np.sort(scores)[-wanted] if wanted <= len(scores) else 0
        return round(float(np.clip(threshold, *_LEAST_SCORES)), 3)

    def _folds(self) -> list[list[int]]:
        """The held-out pictures; and if they are few, the others too, with neighbours by name together."""
        others = some_of([number for number in self._groups if not self._pictures[number].held_out])
        more = np.array_split(others, _MORE_FOLDS) if self._held_out_objects < _ENOUGH_OBJECTS else []
        return [fold for fold in (self._held_out, *(part.tolist() for part in more)) if fold]

    def _opinions(self, network: Network, numbers: list[int], rules: Consulting) -> dict[int, Opinions]:
        expert = Inference(network)
        verifier = self._assessor.verifier

        def ask_about(number: int) -> Opinions:
            octaves = Pyramid(self._pictures[number].planes).for_crops(verifier.in_colour)
            return ask(expert, octaves, self._groups[number], rules, verifier.mirrors, ONE_THREAD)

        return dict(zip(numbers, self._workers.map(ask_about, numbers), strict=True))

    def _sure_level(self, learned: Sequence[LabelledPicture]) -> float:
        """The lowest above which the judge is hardly ever wrong on held-out pictures, so the expert can be spared."""
        sureness, are_right = [], []
        for number in self._held_out:
            groups, picture = self._groups[number], learned[number]
            is_same_class = groups[:, FIRST_CLASS:].argmax(axis=1)[:, None] == picture.classes
            sureness += (groups[:, SCORE] * groups[:, FIRST_CLASS:].max(axis=1)).tolist()
            are_right += ((overlaps(groups[:, :4], picture.boxes) >= 0.5) & is_same_class).any(axis=1).tolist()
        for level in _SURE_LEVELS:
            above = [is_right for sure, is_right in zip(sureness, are_right, strict=True) if sure >= level]
            if len(above) >= _FEWEST_TO_DECIDE and np.mean(above) >= _FLAWLESS:
                return level
        return 1

    def _best_say(self, opinions: dict[int, Opinions], rules: Consulting) -> float:
        """0 if the expert does not help. Few objects can show that only where the judge leaves nothing to gain."""
        says = _SAYS if self._held_out_objects >= _ENOUGH_OBJECTS else (_USUAL_SAY,)
        if self._held_out_objects < _FEWEST_TO_DECIDE:
            return _USUAL_SAY
        alone, *others = (self._scores(self._held_out, opinions, replace(rules, say=say)).mean for say in (0, *says))
        self._progress.say(
            f"Held-out mean average precision: {max(others):.3f} with the pretrained last stage, {alone:.3f} without."
        )
        can_tell = self._held_out_objects >= _ENOUGH_OBJECTS or alone >= _FLAWLESS
        return 0 if can_tell and max(others) < alone + _LEAST_GAIN else says[int(np.argmax(others))]

    def _scores(self, numbers: list[int], opinions: dict[int, Opinions], rules: Consulting) -> Scores:
        """The judge flatters the pictures that it has learned, so in those the expert alone has the say."""

        def final_groups(number: int) -> Verdicts:
            groups = self._groups[number]
            same_object = self._assessor.verifier.merging.same_object
            if not self._pictures[number].held_out:
                return joined(groups, opinions[number], 1, same_object)
            asked, first, last = opinions[number]
            is_asked = doubtful(groups[asked], rules)
            return joined(groups, Opinions(asked[is_asked], first[is_asked], last[is_asked]), rules.say, same_object)

        return self._assessor.scores(numbers, map(final_groups, numbers))
