"""Have every picture checked by a network that has not learned its labels."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from vj.audit.suspects import Suspect, suspects_in
from vj.detection.candidates import ONE_THREAD
from vj.detection.consultation import ask, joined
from vj.detection.network import Inference
from vj.detection.pyramid import Pyramid
from vj.errors import SettingError
from vj.formats.dataset_folder import Dataset
from vj.model.config import Config
from vj.model.network import Network
from vj.model.verifier import Consulting
from vj.parallel import Workers
from vj.progress import Progress
from vj.training.pretrained.expert import ExpertTrainer
from vj.training.pretrained.mobilenet import Trunk
from vj.training.verified import train_verified, with_steps
from vj.training.verifier.assessment import Assessor
from vj.training.verifier.combinations import with_combinations
from vj.training.verifier.pictures import labelled_pictures
from vj.training.verifier.planning import most_features, usual_steps
from vj.training.verifier.proposals import proposals_in
from vj.training.verifier.sampling import pool_of

_FOLDS = 4
_RULES = Consulting(say=0.7, least_score=0.01, sure=1, least_near=0.2)
_LEAST_SUSPICION = 0.3

Found = tuple[int, Suspect]
"""With its picture's number."""


def audit(
    dataset: Dataset, config: Config, trunk: Trunk | None, seed: int, workers: Workers, progress: Progress
) -> list[Found]:
    """The worst first. Each fold of pictures takes a head on the trunk; without one, each half takes a whole model."""
    pictures = labelled_pictures(dataset)
    counts = [len(picture.boxes) for picture in pictures]
    if np.count_nonzero(counts) < _FOLDS:
        raise SettingError(f"an audit needs at least {_FOLDS} whole pictures with boxes")
    steps = config.verifier.steps or usual_steps(sum(counts), len(pictures), has_trunk=True)
    config = with_steps(config, steps)
    # Folds are dealt out like cards, so that each has objects, and its neighbours are there to learn from.
    deck = sorted(range(len(pictures)), key=lambda number: counts[number] == 0)

    found: list[Found] = []
    if trunk:
        checker = _Checker(dataset, list(range(len(pictures))), config, seed, workers, progress)
        for fold, expert in checker.experts(trunk, [deck[first::_FOLDS] for first in range(_FOLDS)]):
            found += checker.check(fold, expert)
    else:
        for learned, checked in ((deck[::2], deck[1::2]), (deck[1::2], deck[::2])):
            checker = _Checker(dataset, learned, config, seed, workers, progress)
            found += checker.check(checked, checker.verifier.judge)
    return sorted(found, key=lambda pair: (-pair[1].suspicion, pair[0]))


def _part_of(dataset: Dataset, numbers: list[int]) -> Dataset:
    """Only those pictures, with none held out."""
    entries = [replace(dataset.index.backgrounds[number], held_out=False) for number in numbers]
    index = replace(dataset.index, backgrounds=entries)
    return Dataset(index, dataset.patches, lambda number: dataset.background(numbers[number]))


class _Checker:
    """Trains cascades and a verifier on the `learned` pictures, to find objects in all of them."""

    def __init__(
        self, dataset: Dataset, learned: list[int], config: Config, seed: int, workers: Workers, progress: Progress
    ) -> None:
        trained = train_verified(
            _part_of(dataset, learned),
            config,
            seed=seed,
            deadline=math.inf,
            saved=None,
            so_far=None,
            trunk=None,
            workers=workers,
            progress=progress,
            keeps_recall=True,
        )
        model = trained.model
        assert model.verifier
        self.verifier = model.verifier
        self._recipe = replace(trained.record["verifier"], most_features=most_features(config))
        self._rng = np.random.default_rng(seed)
        self._workers = workers
        self._progress = progress

        names, combinations = dataset.index.classes or ("",), self.verifier.combinations
        self._names = [*names, *(" + ".join(names[label] for label in labels) for labels in combinations)]
        pictures = labelled_pictures(dataset)
        self._pictures = [with_combinations(picture, combinations, len(names)) for picture in pictures]
        scan = replace(model.presets["balanced"], least_margin=0)
        proposed = [proposals.boxes for proposals in proposals_in(pictures, model.cascades, scan, workers)]
        self._assessor = Assessor(self.verifier, pictures, proposed, workers, has_expert=True)

    def experts(self, trunk: Trunk, folds: list[list[int]]) -> Iterator[tuple[list[int], Network]]:
        """Each fold, with one that has not learned it."""
        pool = pool_of(self._pictures, np.arange(len(self._pictures)), self._recipe.pool_pixels, self._rng)
        trainer = ExpertTrainer(trunk, self._assessor, pool, self._recipe, self._workers, self._progress)
        return trainer.cross_validated(trainer.features(self._pictures, self._rng), folds, self._rng)

    def check(self, numbers: list[int], network: Network) -> list[Found]:
        """The suspects that `network` sees in those pictures."""
        critic = Inference(network)
        each = self._workers.map(lambda number: self._check_picture(number, critic), numbers)
        return [pair for found in each for pair in found]

    def _check_picture(self, number: int, critic: Inference) -> list[Found]:
        picture, verifier = self._pictures[number], self.verifier
        octaves = Pyramid(picture.planes).for_crops(verifier.in_colour)
        groups = self._assessor.groups(number)
        opinions = ask(critic, octaves, groups, _RULES, verifier.mirrors, ONE_THREAD)
        groups = joined(groups, opinions, _RULES.say, verifier.merging.same_object)
        first, last = np.empty((2, len(picture.boxes), groups.shape[1]))
        critic.look_on(ONE_THREAD, 0, octaves, picture.boxes, first)
        critic.look_on(ONE_THREAD, 0, octaves, first[:, :4].copy(), last, mirrored=verifier.mirrors)
        suspects = suspects_in(picture, self._names, groups, first, last)
        return [(number, suspect) for suspect in suspects if suspect.suspicion >= _LEAST_SUSPICION]
