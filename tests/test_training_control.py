"""What a training refuses, when it stops, and what it says of itself."""

import sys
import time

import msgspec
import pytest
from msgspec.structs import replace
from tiny_training import Log, tiny_config

import vj
from vj.formats.dataset_folder import Dataset, open_dataset
from vj.model.config import Config
from vj.training.advice import advice
from vj.training.boosting.booster import Booster
from vj.training.calibration import Figures
from vj.training.checkpoint import Checkpoint
from vj.training.held_out import HeldOut
from vj.training.stopping import Reason, Stop

OPEN_CHANNELS = {"gradients": None}


@pytest.fixture
def dataset(problem):
    return open_dataset(problem / "dataset")


@pytest.fixture
def boosted(monkeypatch):
    """A list of every learner that is boosted, the pilots' too."""
    learners = []
    add_learner = Booster.add_learner

    def add_and_keep(*arguments, **options):
        learners.append(add_learner(*arguments, **options))
        return learners[-1]

    monkeypatch.setattr(Booster, "add_learner", add_and_keep)
    return learners


def with_flags(dataset, held_out, *kinds):
    """The data set with all of its "positives" or "backgrounds" on one side of the split."""
    entries = {kind: [replace(entry, held_out=held_out) for entry in getattr(dataset.index, kind)] for kind in kinds}
    return Dataset(replace(dataset.index, **entries), dataset.patches, dataset.background)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cascade": {"schedule": "infinite"}}, "need scikit-learn"),
        ({"cascade": {"schedule": "infinite"}, "boosting": {"features": "lbp", "learner": "tree"}}, "cannot weigh LBP"),
        ({"presets": {"thorough": {"min_size": 60, "max_size": 40}}}, "thorough preset .* max size 40 is below"),
        ({"dataset": {"box": (2, 2)}, "scan": {"max_size": 40}}, "max size 40 is below the min size of 48"),
        ({"scan": {"plan": "scaled"}, "boosting": {"features": "all"}}, "only upright Haar"),
        ({"scan": {"plan": "scaled"}, "boosting": {"features": "lbp", "learner": "tree"}}, "only upright Haar"),
        ({"cascade": {"positives": 1_000_000}}, "over the cap of 2.5"),
        ({"cascade": {"schedule": "staged", "negatives": 1_000_000}}, "over the cap of 2.5"),
    ],
)
def test_hopeless_config_is_refused_before_boosting(dataset, boosted, monkeypatch, changes, message):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    config = tiny_config(**{**changes, "boosting": OPEN_CHANNELS | changes.get("boosting", {})})
    with pytest.raises(vj.VjError, match=message):
        vj.train(dataset, config=config)
    assert not boosted


def test_channels_over_the_memory_cap_are_not_tried(dataset, boosted):
    model = vj.train(dataset, config=tiny_config(boosting=OPEN_CHANNELS, cascade={"memory": 0.5}))
    assert boosted == model.cascade.learners


def test_late_pilots_do_not_start(dataset, boosted):
    model = vj.train(dataset, config=tiny_config(boosting=OPEN_CHANNELS), minutes=1e-6)
    assert boosted == model.cascade.learners
    assert len(boosted) == 3
    assert model.training["config"]["boosting"]["gradients"] is False


def test_pilot_stops_at_the_deadline(dataset, boosted, monkeypatch, tmp_path):
    monkeypatch.setattr(time, "monotonic", lambda: 10.0 * len(boosted))  # Boosting has 48 s, or five learners.
    model = vj.train(dataset, config=tiny_config(boosting=OPEN_CHANNELS), minutes=1, checkpoint=tmp_path / "c.npz")
    assert (len(boosted), len(model.cascade.learners)) == (6 + 3, 3)
    assert not (tmp_path / "c.npz").exists()
    replayed = vj.train(dataset, config=msgspec.convert(model.training["config"], Config))
    assert replayed.cascade == model.cascade


def test_late_resumed_training_keeps_the_pilots_choice(dataset, monkeypatch, tmp_path):
    def save_and_interrupt(checkpoint, state):
        save(checkpoint, state)
        raise KeyboardInterrupt

    save = Checkpoint.save
    job = {"config": tiny_config(boosting=OPEN_CHANNELS), "checkpoint": tmp_path / "c.npz"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_interrupt)
        vj.train(dataset, **job)
    log = Log()
    model = vj.train(dataset, **job, minutes=1e-6, progress=log)
    assert "Channels: " in log.text
    assert "Resuming from 3 learners" in log.text
    assert len(model.cascade.learners) == 3 + 3


@pytest.mark.parametrize(
    ("sentence", "stop"),
    [
        ("the backgrounds are used up: only 7 of their windows still pass", Stop(Reason.NEGATIVES_EXHAUSTED, 7)),
        (
            "the backgrounds are used up: only 0 windows still pass. The cascade is ready to use",
            Stop(Reason.STAGE_NEGATIVES_EXHAUSTED, 0),
        ),
        (
            "the target is met: 9.5e-07 of background windows pass. The cascade is ready to use",
            Stop(Reason.TARGET_MET, 9.5e-7),
        ),
        (
            "hardly any background window scores as high as the held-out objects, so more learners cannot help",
            Stop(Reason.CONVERGED),
        ),
        (
            "more learners no longer lower the false alarms at the same held-out recall; "
            "an SVM with C = 0.3 and 29 support vectors weighs them",
            Stop(Reason.STALLED, remark="an SVM with C = 0.3 and 29 support vectors weighs them"),
        ),
        ("it reached the limit of 2000 learners (cascade: max_learners)", Stop(Reason.LEARNER_LIMIT, 2000)),
        ("all 20 stages are trained", Stop(Reason.STAGE_LIMIT, 20)),
        ("no positives pass any more", Stop(Reason.NO_POSITIVES)),
    ],
)
def test_sentences_of_version_1_checkpoints(sentence, stop):
    assert Stop.from_sentence(sentence) == stop
    assert stop.sentence() == sentence


@pytest.mark.parametrize(
    ("kinds", "measured_on", "objects"),
    [
        (["backgrounds"], "held-out objects and training backgrounds", "held-out"),
        (["positives"], "training objects and held-out backgrounds", "training"),
        (["positives", "backgrounds"], "training data", "training"),
    ],
)
def test_figures_on_training_data_say_so(dataset, kinds, measured_on, objects):
    log = Log()
    model = vj.train(with_flags(dataset, False, *kinds), config=tiny_config(), progress=log)
    assert f"of {objects} objects pass" in log.text
    assert f"On {measured_on}, balanced" in log.text
    assert f"the figures are on {measured_on}" in log.text
    assert "Held" not in log.text
    assert ("held-out" in log.text) == ("held-out" in measured_on)
    assert {figures["measured_on"] for figures in model.training["held_out"].values()} == {measured_on}


def test_holding_out_everything_holds_out_nothing(dataset):
    assert HeldOut.of(dataset) == HeldOut(objects=True, backgrounds=True)
    assert HeldOut.of(with_flags(dataset, True, "positives")) == HeldOut(objects=False, backgrounds=True)


@pytest.mark.parametrize(
    ("reason", "recall", "false_alarms", "starts"),
    [
        (Reason.STALLED, 0.99, 5, []),
        (Reason.STALLED, 0.99, 6, ["The backgrounds have taught"]),
        (Reason.CONVERGED, 0.99, 0, ["The backgrounds have taught"]),
        (Reason.NEGATIVES_EXHAUSTED, 0.99, 0, ["The backgrounds have taught"]),
        (Reason.STAGE_NEGATIVES_EXHAUSTED, 0.99, 0, ["The backgrounds have taught"]),
        (Reason.TIME_LIMIT, 0.99, 0, ["It was still improving"]),
        (
            Reason.LEARNER_LIMIT,
            0.8,
            0,
            [
                "20% of held-out objects are missed. More pictures of the object would help most: go from 100 to 300.",
                "It was still improving",
            ],
        ),
    ],
)
def test_advice_follows_the_reason_and_the_figures(dataset, reason, recall, false_alarms, starts):
    *lines, caveat = advice(dataset, reason, Figures(recall, false_alarms, images=10, megapixels=1))
    assert all(line.startswith(start) for line, start in zip(lines, starts, strict=True))
    assert caveat.startswith("The held-out figures rest on 15 objects")
