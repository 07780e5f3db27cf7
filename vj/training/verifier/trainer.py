"""Train a verifier, round by round."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError
from vj.model.verifier import Verifier, validate_verifier
from vj.parallel import Workers
from vj.progress import SILENT, Progress
from vj.training.pretrained.expert import ExpertTrainer, Outcome
from vj.training.pretrained.mobilenet import Trunk
from vj.training.verifier.assessment import Assessor
from vj.training.verifier.combinations import with_combinations
from vj.training.verifier.from_scratch import FromScratch
from vj.training.verifier.geometry import Array
from vj.training.verifier.learner import Learned, Learner, untrained
from vj.training.verifier.mining import mine
from vj.training.verifier.pictures import Boxes, LabelledPicture
from vj.training.verifier.recipe import MERGING, Recipe
from vj.training.verifier.sampling import HardBoxes, Numbers, Sampler, note_errors, pool_of
from vj.training.verifier.scoring import EXPECTED_THRESHOLD

_FEWEST_ROUNDS = 5
_MOST_ROUND_STEPS = 2000
_STEPS_PER_DRAW = 20
_DRAWS_PER_POOL = 10
_DRAWS_TIMED = 3
_MORE_PROPOSALS = 2
"""A cascade does better on the pictures that it learned, so training reaches further down their lists."""
_HELD_OUT_UNTIL = 0.6
"""After this share of the steps, with thresholds and figures known, the held-out pictures are learned too."""

# Each purpose has a random stream of its own, so that a resumed run draws what an unbroken one does.
_WEIGHTS, _POOLS, _SAMPLES, _EXPERT, _MINING = range(5)


@dataclass
class State:
    """How far a training has come. With the data, recipe and seed, this decides all that follows."""

    screen: Learned
    judge: Learned
    candidates: HardBoxes
    thresholds: Array
    precisions: Array
    """Each class's latest held-out average precision, or NaN."""

    @property
    def step(self) -> int:
        """How many are taken."""
        return self.judge.step

    def arrays(self) -> dict[str, NDArray[Any]]:
        """For a checkpoint. The next round changes them."""
        arrays = {"thresholds": self.thresholds, "precisions": self.precisions, **self.candidates._asdict()}
        for network, learned in (("screen", self.screen), ("judge", self.judge)):
            arrays |= {f"{network}_{name}": np.asarray(value) for name, value in vars(learned).items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "State":
        """The inverse of `arrays`."""

        def learned(network: str) -> Learned:
            names = [field.name for field in fields(Learned) if field.name != "step"]
            parts = {name: np.array(arrays[f"{network}_{name}"]) for name in names}
            return Learned(**parts, step=int(arrays[f"{network}_step"]))

        return cls(
            screen=learned("screen"),
            judge=learned("judge"),
            candidates=HardBoxes(*(np.array(arrays[name]) for name in HardBoxes._fields)),
            thresholds=np.array(arrays["thresholds"]),
            precisions=np.array(arrays["precisions"]),
        )


class VerifierTrainer:
    """`proposals` has each picture's boxes, best first, to learn from. `proposed` has those of the final cascades."""

    def __init__(
        self,
        pictures: Sequence[LabelledPicture],
        proposals: Sequence[Boxes],
        proposed: Sequence[Boxes],
        class_count: int,
        recipe: Recipe,
        *,
        seed: int,
        workers: Workers,
        progress: Progress = SILENT,
    ) -> None:
        self._pictures = pictures
        self._proposals = [boxes[: _MORE_PROPOSALS * recipe.proposals] for boxes in proposals]
        self._learned = [with_combinations(picture, recipe.combinations, class_count) for picture in pictures]
        self._proposed = proposed
        self._class_count = class_count
        self._class_outputs = class_count + len(recipe.combinations)
        self._screen = FromScratch(recipe.screen, self._class_outputs)
        self._judge = FromScratch(recipe.judge, self._class_outputs)
        self._recipe = recipe
        self._seed = seed
        self._workers = workers
        self._progress = progress
        self._is_held_out = np.array([picture.held_out for picture in pictures], bool)
        self._has_objects = np.array([len(picture.boxes) > 0 for picture in pictures], bool)
        self._sampler: Sampler | None = None

    def start(self) -> State:
        """The state before the first round."""
        rng = self._rng(_WEIGHTS)
        return State(
            screen=untrained(self._screen.architecture, rng),
            judge=untrained(self._judge.architecture, rng),
            candidates=HardBoxes.of(self._proposals),
            thresholds=np.full(self._class_count, EXPECTED_THRESHOLD),
            precisions=np.full(self._class_count, np.nan),
        )

    def resumed(self, arrays: Mapping[str, NDArray[Any]]) -> State:
        """The state in a checkpoint's arrays, which are checked, since they will reach kernels."""
        fresh = self.start()
        validate_verifier(self.verifier(fresh), self._class_count)
        if np.shape(arrays.get("boxes", 0)) != fresh.candidates.boxes.shape:  # Another release proposed other boxes.
            arrays = {**arrays, **fresh.candidates._asdict()}
        for name, expected in fresh.arrays().items():
            array = arrays.get(name)
            fits = array is not None and array.shape == expected.shape and array.dtype == expected.dtype
            if not fits or (name != "precisions" and not (np.abs(arrays[name]) < 1e9).all()):
                raise VjError(f"the checkpoint's {name} do not fit this training; delete it to start afresh")
        state = State.from_arrays(arrays)
        if not 0 < state.screen.step == state.step or (state.candidates.boxes[:, 2:] <= 0).any():
            raise VjError("the checkpoint is damaged; delete it to start afresh")
        return state

    def is_done(self, state: State) -> bool:
        """Whether all of the recipe's steps are taken."""
        return state.step >= self._recipe.steps

    def verifier(self, state: State) -> Verifier:
        """The network as it stands."""
        recipe = self._recipe
        return Verifier(
            screen=self._screen.network(state.screen),
            judge=self._judge.network(state.judge),
            merging=MERGING,
            thresholds=tuple(state.thresholds.tolist()),
            combinations=recipe.combinations,
            mirrors=recipe.augmentation.mirror,
        )

    def train_round(self, state: State) -> None:
        """Take a round's steps, and score the held-out pictures unless they are now being learned too."""
        recipe = self._recipe
        length = min(math.ceil(recipe.steps / _FEWEST_ROUNDS), _MOST_ROUND_STEPS)
        stop = min(state.step + length, recipe.steps)
        learns_all = self.learns_all(state)
        screen, judge = self._learners(state)
        for number, step in enumerate(range(state.step, stop, _STEPS_PER_DRAW)):
            if number % _DRAWS_PER_POOL == 0:
                self._load_pool(step, learns_all)
                self._mine(state)
            self._take_steps(screen, judge, state, min(_STEPS_PER_DRAW, stop - step))
            self._progress.advance("Training the verifier", state.step, recipe.steps)
        if not learns_all and (self._has_objects & self._is_held_out).any():
            scores = self.assessor(state).held_out_scores()
            state.thresholds = scores.thresholds
            state.precisions = scores.average_precisions
            self._progress.say(
                f"Verifier, step {state.step:,} of {recipe.steps:,}: "
                f"held-out mean average precision {np.nanmean(state.precisions):.3f}"
            )

    def assessor(self, state: State, has_expert: bool = False) -> Assessor:
        """For the networks as they stand."""
        return Assessor(self.verifier(state), self._pictures, self._proposed, self._workers, has_expert)

    def learns_all(self, state: State) -> bool:
        """Whether the next round learns the held-out pictures too."""
        return self._recipe.finishes_on_all and state.step >= self._recipe.steps * _HELD_OUT_UNTIL

    def train_expert(self, state: State, trunk: Trunk) -> Outcome:
        """Its cross-validation replaces the thresholds and figures of the `state`."""
        self._sampler = None  # The expert holds pictures of its own.
        numbers = self._pool(state.step, learns_all=True)
        assessor = self.assessor(state, has_expert=True)
        trainer = ExpertTrainer(trunk, assessor, numbers, self._recipe, self._workers, self._progress)
        outcome = trainer.train(self._learned, self._rng(_EXPERT))
        if outcome.expert and outcome.scores:
            state.thresholds = outcome.scores.thresholds
            state.precisions = outcome.scores.average_precisions
        return outcome

    def seconds_per_step(self) -> float:
        """Timed on networks that are then thrown away, once the kernels are loaded."""
        state = self.start()
        screen, judge = self._learners(state)
        self._load_pool(0, learns_all=False)
        self._take_steps(screen, judge, state, 2)
        started = time.monotonic()
        for _ in range(_DRAWS_TIMED):
            self._take_steps(screen, judge, state, _STEPS_PER_DRAW)
        return (time.monotonic() - started) / (_DRAWS_TIMED * _STEPS_PER_DRAW)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose])

    def _learners(self, state: State) -> list[Learner]:
        pairs = (self._screen, state.screen), (self._judge, state.judge)
        return [
            Learner(self._recipe, network.architecture, self._class_outputs, learned, self._workers)
            for network, learned in pairs
        ]

    def _take_steps(self, screen: Learner, judge: Learner, state: State, steps: int) -> None:
        assert self._sampler
        recipe = self._recipe
        rng = self._rng(_SAMPLES, state.step)
        for learner, network in ((screen, self._screen), (judge, self._judge)):
            samples = self._sampler.draw(network.design, steps * recipe.shards, state.candidates, rng)
            outputs = learner.learn(network.inputs(self._sampler.octaves, samples), samples.targets)
            note_errors(state.candidates, samples, outputs, is_screen=learner is screen)

    def _load_pool(self, step: int, learns_all: bool) -> None:
        numbers = self._pool(step, learns_all)
        if self._sampler is None or not np.array_equal(self._sampler.numbers, numbers):
            self._sampler = None  # The old pool's memory is free before the new one's is taken.
            proposal_counts = np.array([len(boxes) for boxes in self._proposals])
            self._sampler = Sampler(self._learned, proposal_counts, numbers, self._recipe)

    def _mine(self, state: State) -> None:
        assert self._sampler
        if state.step and self._recipe.mined_share:
            draws = self._rng(_MINING, state.step).random(len(self._sampler.numbers))
            pictures = np.flatnonzero(draws < self._recipe.mined_share)
            mine(self._sampler, pictures, self.verifier(state), state.candidates, self._workers)

    def _pool(self, step: int, learns_all: bool) -> Numbers:
        numbers = np.flatnonzero(learns_all | ~self._is_held_out)
        return pool_of(self._pictures, numbers, self._recipe.pool_pixels, self._rng(_POOLS, step))
