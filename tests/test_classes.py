"""One model for several classes, from labels to counts."""

import csv
from pathlib import Path

import msgspec
import numpy as np
import pytest
import scenes
from tiny_training import Log

import vj
from vj.detection.pyramid import Pyramid
from vj.formats.images import read_image
from vj.model.config import Config
from vj.training.checkpoint import Checkpoint

SHORT = {"cascade": {"max_learners": 16, "positives": 1500, "negatives": 1500}}


def config(steps):
    return msgspec.convert(SHORT | {"verifier": {"steps": steps}}, Config)


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    scenes.write_streets(folder / "train", 40, np.random.default_rng(0))
    scenes.write_streets(folder / "test", 12, np.random.default_rng(1))
    vj.prepare(folder / "train" / "labels.csv", [], folder / "dataset")
    return folder


def test_every_class_is_learned_found_counted_and_cropped(streets, run):
    Path("short.yaml").write_bytes(msgspec.yaml.encode(SHORT | {"verifier": {"steps": 250}}))
    run("train", "--positives", streets / "train" / "labels.csv", "--config", "short.yaml", "--output", "m.json")
    run("eval", "--truth", streets / "test" / "labels.csv", "--model", "m.json", "--require", "ap=0.85")
    run("detect", streets / "test", "--model", "m.json", "--counts", "counts.csv", "--crop", "crops")
    counts = list(csv.DictReader(Path("counts.csv").read_text().splitlines()))
    totals = [sum(int(row[name]) for name in scenes.CLASSES) for row in counts]
    assert np.abs(np.subtract(totals, [3, 2, 1, 0] * 3)).sum() <= 3
    assert sorted(path.name for path in Path("crops").iterdir() if path.is_dir()) == list(scenes.CLASSES)
    assert "judge" in run("inspect", "m.json").output and Path("m.json").stat().st_size < 1e6
    assert "verifier" in run("convert", "m.json", "m.xml", code=1).output


def test_a_verifier_that_learned_grey_too_takes_it_without_a_warning(streets):
    settings = SHORT | {
        "boosting": {"colour": False},
        "verifier": {"steps": 10, "grey": 0.5, "large": True},
        "pruning": {"fast": {"survivors": 20}},
    }
    model = vj.train(streets / "dataset", config=msgspec.convert(settings, Config))
    assert {feature.channel for feature in model.cascade.features}.isdisjoint({"red", "blue"})
    detector = vj.Detector(model)
    grey = read_image(next((streets / "test").glob("*.jpg")))
    assert detector.needs_colour and not detector.detect(grey).lacked_colour

    balanced, fast = (
        len(vj.Detector(model, preset, step=2).pipeline.proposer.propose(Pyramid(grey)).boxes)
        for preset in ("balanced", "fast")
    )
    assert fast < balanced / 2


def test_jobs_and_an_interruption_change_no_byte(streets, tmp_path, monkeypatch):
    whole = vj.train(streets / "dataset", config=config(30), jobs=2)
    save = Checkpoint.save_verifier

    def save_and_stop(checkpoint, so_far):
        save(checkpoint, so_far)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save_verifier", save_and_stop)
        vj.train(streets / "dataset", config=config(30), jobs=1, checkpoint=tmp_path / "partial")
    log = Log()
    resumed = vj.train(streets / "dataset", config=config(30), jobs=1, checkpoint=tmp_path / "partial", progress=log)
    assert "Resuming the verifier" in log.text and resumed == whole


def test_a_plain_cascade_needs_one_class(streets, run):
    assert "--label" in run("train", streets / "dataset", "--no-verifier", "--output", "m.json", code=2).output


def test_a_picture_with_far_more_objects_than_in_training_is_counted_whole():
    picture, objects = scenes.street(np.random.default_rng(0), 3)
    detector = vj.Detector(Path(__file__).with_name("fixtures") / "model-2.json")
    assert len(detector.detect(np.tile(picture, (4, 4, 1)))) == pytest.approx(16 * len(objects), abs=5)


def test_a_plain_cascade_is_not_tried_on_a_few_held_out_objects(tmp_path):
    scenes.write_labelled(tmp_path / "train", 12, np.random.default_rng(0))
    log = Log()
    model = vj.train(vj.prepare(tmp_path / "train", [], tmp_path / "dataset"), config=config(5), progress=log)
    assert model.verifier and "tried against" not in log.text
