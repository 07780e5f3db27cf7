import os
from pathlib import Path

import msgspec
import pytest
from tiny_training import tiny_config

import vj
from vj.model.config import Config
from vj.training.checkpoint import Checkpoint

SOFT = """
boosting: {gradients: false, candidates: 200, search_samples: 1024}
cascade: {max_learners: 18, positives: 500, negatives: 500}
mining: {passes: 0.2}
scan: {scale_factor: 1.25, step: 2}
"""
STAGED = """
boosting: {features: basic, learner: tree, candidates: 300, search_samples: 1024}
cascade: {schedule: staged, positives: 500, negatives: 500}
stages: {count: 4}
mining: {passes: 0.2}
scan: {scale_factor: 1.25, step: 2}
"""


@pytest.mark.parametrize(("staged", "failure"), [(False, KeyboardInterrupt()), (True, OSError(28, "No space left"))])
def test_resumed_run_gives_the_same_model(run, problem, monkeypatch, failure, staged):
    Path("c.yaml").write_text(STAGED if staged else SOFT)
    words, save = ("train", problem / "dataset", "--config", "c.yaml", "--output", "m.json"), Checkpoint.save
    run(*words)
    unbroken = Path("m.json").read_bytes()

    def save_twice(self, state):
        if len(state.stages) > (2 if staged else 4):
            raise failure
        save(self, state)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_twice)
        run(*words, code=1)
    assert Path("m.json").read_bytes() == unbroken
    saved = Path("m.json.partial").read_bytes()
    for flags in ((), ("--resume",), ("--force",)):
        message = run(*words, *flags, "--seed", 5, code=1).stderr
        assert "seed was 0 and is 5" in message and "run the same command" not in message
    with pytest.raises(vj.VjError, match="seed was 0"):
        vj.train(problem / "dataset", config="c.yaml", seed=5, checkpoint="m.json.partial")
    assert Path("m.json.partial").read_bytes() == saved
    assert "Resuming from" in run(*words, "--resume", "--jobs", 3).stderr
    assert Path("m.json").read_bytes() == unbroken and sorted(os.listdir()) == ["c.yaml", "m.json"]


def test_time_budget_records_what_replays_it(problem):
    hurried = vj.train(problem / "dataset", config=tiny_config(boosting={"gradients": None}), minutes=1e-6)
    assert "time is up" in hurried.training["stopped"]
    replayed = vj.train(problem / "dataset", config=msgspec.convert(hurried.training["config"], Config))
    assert (replayed.cascade, replayed.presets) == (hurried.cascade, hurried.presets)


def test_memory_cap_is_checked_before_training(run, problem):
    assert "over the cap of 0.1" in run("train", problem / "dataset", "--memory", 0.1, "-o", "m.json", code=2).stderr
