"""A short training of the verifier on drawn shapes."""

import cv2
import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from vj.detection.pyramid import Pyramid
from vj.detection.verification import Effort, Verification
from vj.formats.config_yaml import load_config
from vj.formats.images import as_planes
from vj.model.config import Config
from vj.model.verifier import validate_verifier
from vj.parallel import Workers
from vj.training.verifier.augmentation import random_blurs, random_lights
from vj.training.verifier.mining import mine
from vj.training.verifier.pictures import LabelledPicture
from vj.training.verifier.planning import plan_recipe
from vj.training.verifier.proposals import proposal_config
from vj.training.verifier.recipe import SCREEN, Augmentation, Recipe
from vj.training.verifier.sampling import HardBoxes, Sampler
from vj.training.verifier.symmetry import choose_augmentation
from vj.training.verifier.trainer import VerifierTrainer

RECIPE = Recipe(steps=20, judge=replace(SCREEN, correction_share=0.8), shards=2, shard_size=16)


def lettered(letters, count=48):
    """Pictures of one letter each, of which every third is grey and every fifth held out, and rough proposals."""
    rng = np.random.default_rng(0)
    pictures = []
    proposals = []
    for number in range(count):
        label = number % len(letters)
        pixels = rng.integers(100, 140, (70, 90, 3), np.uint8)
        cv2.putText(pixels, letters[label], rng.integers((5, 30), (60, 60)).tolist(), 0, 1.1, (0, 0, 0), 2)
        boxes = np.array([cv2.boundingRect((pixels[..., 0] < 60).astype(np.uint8))], float)
        pixels = as_planes(pixels, colour=number % 3 > 0)
        pictures.append(LabelledPicture(pixels, boxes, np.array([label]), np.empty((0, 4)), number % 5 == 0))
        elsewhere = rng.uniform((-5, -5, 10, 10), (80, 60, 30, 30), (8, 4))
        proposals.append(np.vstack([boxes + rng.uniform(-3, 3, (3, 4)), elsewhere]))
    return pictures, proposals


def trained(recipe, jobs=1, resumes=False):
    pictures, proposals = lettered("Ox")
    with Workers(jobs) as workers:
        trainer = VerifierTrainer(pictures, proposals, proposals, 2, recipe, seed=1, workers=workers)
        state = trainer.start()
        while not trainer.is_done(state):
            trainer.train_round(state)
            if resumes:
                trainer = VerifierTrainer(pictures, proposals, proposals, 2, recipe, seed=1, workers=workers)
                state = trainer.resumed(state.arrays())
        return trainer.verifier(state), state


def test_it_learns_to_find_and_name_objects():
    _, state = trained(replace(RECIPE, steps=300, finishes_on_all=False))
    assert state.precisions.min() > 0.8


@pytest.mark.parametrize("mined_share", [0, 0.5])
def test_threads_and_resuming_change_no_byte(mined_share):
    recipe = replace(RECIPE, mined_share=mined_share)
    unbroken, _ = trained(recipe)
    resumed, _ = trained(recipe, jobs=2, resumes=True)
    assert msgspec.json.encode(resumed) == msgspec.json.encode(unbroken)


def test_mining_finds_the_candidates_that_contradict_their_labels():
    verifier, _ = trained(replace(RECIPE, steps=150))
    pictures, proposals = lettered("Ox", 12)
    pictures[7] = pictures[7]._replace(boxes=np.empty((0, 4)), classes=np.empty(0, np.intp))
    pictures[8] = pictures[8]._replace(boxes=np.empty((0, 4)), classes=np.empty(0, np.intp), ignored=pictures[8].boxes)
    candidates = HardBoxes.of(proposals)
    sampler = Sampler(pictures, np.full(12, 11), np.arange(2, 12), RECIPE)
    mine(sampler, np.arange(10), verifier, candidates, Workers(1))
    of_proposals, of_corrections = candidates.errors.reshape(12, 11, 2).transpose(2, 0, 1)
    assert np.allclose(of_proposals[:2], 0.2), "pictures outside the pool are left alone"
    assert of_corrections[:, :3].mean(axis=1).argmax() == 7
    assert not of_corrections[8, :3].any()


def test_a_share_of_crops_is_dim_or_out_of_focus(rng):
    settings = Augmentation(dim_share=0.2, defocus_share=0.3, light=0)
    whites = random_lights(settings, 2000, rng)["mixing"].sum(axis=2).mean(axis=1)
    assert np.mean(whites < 0.6) == pytest.approx(0.2, abs=0.03)
    assert np.mean(random_blurs(settings, 2000, rng) >= 4) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300, 3), (300, 2), (0, 0), (40, 40, 3)])
def test_any_picture_and_proposal_give_boxes_inside_the_picture(shape):
    verification = Verification(trained(replace(RECIPE, steps=2))[0])
    proposals = np.array([[-50, -50, 10, 10], [0, 0, 0, 0], [5, 5, 1e6, 3], [1e5, 1e5, 20, 20]])
    for count in (0, 4):
        found = verification.verify(Pyramid.of(np.zeros(shape, np.uint8), True), proposals[:count], Effort(0.0, 2))
        boxes, scores = found[:, :4], found[:, 4]
        assert (boxes[:, :2] > -1e-9).all()
        assert (boxes[:, :2] + boxes[:, 2:] < np.array(shape[1::-1]) + 1e-9).all()
        assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize(("letters", "mirror"), [("bd", False), ("()", False), ("AK", True)])
def test_mirrors_are_used_unless_they_swap_classes(letters, mirror):
    assert choose_augmentation(lettered(letters)[0]).mirror == mirror


def test_one_picture_without_proposals_is_enough():
    pictures = [lettered("O", 1)[0][0]._replace(held_out=False)]
    proposals = [np.empty((0, 4))]
    recipe = replace(plan_recipe(pictures, proposals, Config()), steps=2)
    trainer = VerifierTrainer(pictures, proposals, proposals, 100, recipe, seed=0, workers=Workers(1))
    state = trainer.start()
    trainer.train_round(state)
    validate_verifier(trainer.verifier(state), 100)


def test_a_setting_that_equals_its_default_still_counts(tmp_path):
    (tmp_path / "config.yaml").write_text("cascade: {max_learners: 2000}\njitter: {angle: 4}\nmining: {passes: 3}")
    config = load_config(tmp_path / "config.yaml")
    stored = msgspec.json.decode(msgspec.json.encode(config), type=Config)
    for chosen in (proposal_config(config, True), proposal_config(stored, True)):
        assert (chosen.cascade.max_learners, chosen.jitter.angle, chosen.mining.passes) == (2000, 4, 3)
    assert proposal_config(Config(), True).cascade.max_learners == 64
    assert config.asks_for_plain
