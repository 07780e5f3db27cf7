"""What users stored opens in every later release. A new format version adds a fixture; none is ever rewritten."""

import random
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
import readers
import scenes

import vj
from vj.model.config import Config

STRICT = ("model", "xml", "dataset", "checkpoint", "checkpoint-record", "point-model", "unit-model", "vec")
FIXTURES = Path(__file__).with_name("fixtures")


def sample(kind, name, folder):
    readers.furnish(folder)
    return readers.read(kind, readers.sample(name), folder)


def test_model_format_1():
    model, image = vj.load_model(FIXTURES / "model-1.json"), np.full((60, 80), 128, np.uint8)
    scenes.add_sign(image, (30, 10, 40, 40), np.random.default_rng(0))
    assert (len(model.cascade.learners), model.training["data"]["positives"]) == (6, 10)
    assert model.cascade_for("fast").stages[0].threshold == model.cascade.stages[0].threshold + 0.5
    assert vj.Detector(model, min_size=30).detect(image).boxes[0].tolist() == pytest.approx([30, 10, 40, 40], abs=5)


def test_data_set_and_checkpoint_format_1(tmp_path):
    shutil.copy(FIXTURES / "checkpoint-1.npz", tmp_path)
    stored = vj.load_model(FIXTURES / "model-1.json")
    config = msgspec.convert(stored.training["config"], Config)
    resumed = vj.train(FIXTURES / "dataset-1", config=config, checkpoint=tmp_path / "checkpoint-1.npz", resume=True)
    assert resumed.cascade == stored.cascade and resumed.training["data"] == stored.training["data"]


def test_model_format_2():
    picture, objects = scenes.street(np.random.default_rng(0), 3)
    found = vj.Detector(FIXTURES / "model-2.json").detect(picture)
    found = found.pick(np.argsort(found.boxes[:, 0]))
    assert found.labels.tolist() == [name for _, name in objects]
    assert found.boxes == pytest.approx(np.array([box for box, _ in objects]), abs=12)


def test_data_set_and_checkpoint_format_2(tmp_path):
    shutil.copy(FIXTURES / "checkpoint-2.npz", tmp_path)
    settings = {"cascade": {"max_learners": 3, "positives": 200, "negatives": 200}, "verifier": {"steps": 10}}
    config = msgspec.convert(settings, Config)
    resumed = vj.train(FIXTURES / "dataset-2", config=config, checkpoint=tmp_path / "checkpoint-2.npz", resume=True)
    assert resumed.classes == ("blue", "red") and resumed.verifier.judge.crop == (8, 8)


def test_model_format_3():
    picture, objects = scenes.street(np.random.default_rng(0), 3)
    found = vj.Detector(FIXTURES / "model-3.json").detect(picture)
    assert found.labels[np.argsort(found.boxes[:, 0])].tolist() == [name for _, name in objects]


def test_checkpoint_format_3(tmp_path):
    shutil.copy(FIXTURES / "checkpoint-3.npz", tmp_path)
    settings = {"cascade": {"max_learners": 3, "positives": 200, "negatives": 200}, "verifier": {"steps": 10}}
    config = msgspec.convert(settings, Config)
    resumed = vj.train(FIXTURES / "dataset-2", config=config, checkpoint=tmp_path / "checkpoint-3.npz", resume=True)
    assert resumed.classes == ("blue", "red") and resumed.verifier.judge.crop == (8, 8)


def test_checkpoint_with_an_empty_layer_is_refused(tmp_path):
    record = readers.sample("fixtures/checkpoint-2.npz").replace(b"[16,0]", b"[0,0]")
    with pytest.raises(vj.VjError, match="layers"):
        readers.read("verifier-checkpoint", record, tmp_path)


def test_expression_formats_1(tmp_path):
    assert sample("point-model", "fixtures/points-1.json", tmp_path)[0] == pytest.approx(11.8 + 14.2j, abs=0.3)
    units = sample("unit-model", "fixtures/units-1.json", tmp_path)
    assert (units[6], units[9]) == (False, True)


def test_point_model_format_2(tmp_path):
    readers.furnish(tmp_path)
    stored = readers.sample("fixtures/points-2.json.gz")
    assert readers.read("point-model", stored, tmp_path)[0] == pytest.approx(11.9 + 15.1j, abs=0.3)
    with pytest.raises(vj.VjError, match="weights for each"):
        readers.read("point-model", stored.replace(b"A" * 8, b"", 1), tmp_path)


def test_unit_model_format_2(tmp_path):
    units = sample("unit-model", "fixtures/units-2.json", tmp_path)
    assert (units[6], units[9]) == (True, False)


@pytest.mark.parametrize("name", ["boxes.csv", "info.txt", "wider.txt", "fddb.txt", "coco.json"])
def test_label_samples_agree(name, tmp_path):
    boxes = [(picture, box) for picture, marks in sample("labels", f"samples/{name}", tmp_path) for box, _ in marks]
    assert boxes == [("a.png", (10, 20, 30, 40)), ("b.png", (1.5, 2, 100, 40)), ("b.png", (50, 60, 25, 25))]


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind, (_, names) in readers.KINDS.items() for name in names]
)
def test_damage_is_refused_in_words(kind, name, tmp_path):
    """A quick, seeded cousin of scripts/fuzz.py."""
    rng, whole, refused = random.Random(0), readers.sample(name), 0
    readers.furnish(tmp_path)
    for _ in range(25):
        start = rng.randrange(len(whole))
        patch = rng.choice([b"", b"-1", b"99999999999", b"\0", b"\xff", b"nan", b'"', b"\n", b"[["])
        try:
            readers.read(kind, whole[:start] + patch + whole[start + rng.choice([0, 1, 9, len(whole)]) :], tmp_path)
        except vj.VjError as error:
            refused += bool(str(error))
    # A text of free form shrugs off much, but most damage to a stored format must be noticed.
    assert refused >= (12 if kind in STRICT else 5)
