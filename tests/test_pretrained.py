"""The pretrained last stage, with a trunk of the same shape whose weights are random."""

import hashlib
import socket
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import scenes
from msgspec.structs import replace
from test_exports import check_c, needs

import vj
from vj import reference_verifier as reference
from vj.detection.pyramid import Pyramid
from vj.detection.verification import Effort, Verification
from vj.kernels.merging import CLASS, SCORE
from vj.model.config import Config
from vj.model.verifier import Consulting, Expert
from vj.training.checkpoint import Checkpoint
from vj.training.pretrained import expert, fetching
from vj.training.pretrained.mobilenet import trunk_of

STORED = vj.load_model(Path(__file__).with_name("fixtures") / "model-3.json")
SHORT = msgspec.convert({"verifier": {"steps": 100}, "cascade": {"max_learners": 12}}, Config)


def narrow_mobilenet(rng):
    """Named as timm names them, with 16 channels throughout."""
    weights = {}

    def add(convolution, normalisation, sources, size):
        filters = rng.standard_normal((16, sources, size, size)) / np.sqrt(sources * size * size)
        weights[f"{convolution}.weight"] = filters
        for name, low, high in (
            ("weight", 0.8, 1.2),
            ("bias", 0, 0.3),
            ("running_mean", 0, 0.1),
            ("running_var", 1, 2),
        ):
            weights[f"{normalisation}.{name}"] = rng.uniform(low, high, 16)

    add("conv_stem", "bn1", 3, 3)
    for block in ("0.0", "0.1", "1.0", "1.1", "4.0"):
        add(f"blocks.{block}.conv", f"blocks.{block}.bn1", 16, 1)
    for block in (f"blocks.{group}.{number}" for group in (2, 3) for number in range(6)):
        for part, sources, size in (("dw_start", 1, 3), ("pw_exp", 16, 1), ("dw_mid", 1, 3), ("pw_proj", 16, 1)):
            add(f"{block}.{part}.conv", f"{block}.{part}.bn", sources, size)
    return {name: array.astype(np.float32) for name, array in weights.items()}


@pytest.fixture
def trunk_file(tmp_path, rng, monkeypatch):
    save = pytest.importorskip("safetensors.numpy", reason="Wine 8 cannot load it", exc_type=ImportError).save
    (path := tmp_path / "model.safetensors").write_bytes(save(narrow_mobilenet(rng)))
    monkeypatch.setattr(fetching, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    return path


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets")
    scenes.write_streets(folder / "streets", 12, np.random.default_rng(0))
    vj.prepare(folder / "streets", None, folder / "dataset")
    return folder / "dataset"


def test_the_first_layer_takes_in_imagenets_preprocessing(rng):
    weights = narrow_mobilenet(rng)
    stem = trunk_of(weights).layers[0]
    bgr = rng.integers(256, size=(3, 3, 3))
    inputs = (bgr[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    sums = np.einsum("yxc,ocyx->o", inputs, weights["conv_stem.weight"]) - weights["bn1.running_mean"]
    expected = sums / np.sqrt(weights["bn1.running_var"] + 1e-5) * weights["bn1.weight"] + weights["bn1.bias"]
    assert (bgr.ravel() - 128) @ stem.weights + stem.biases == pytest.approx(expected, abs=1e-5)


def test_threads_and_resuming_change_no_byte_and_the_model_is_whole(streets, trunk_file, tmp_path, monkeypatch, rng):
    monkeypatch.setattr(expert, "_FEWEST_TO_DECIDE", 1000)
    unbroken = vj.train(streets, config=SHORT, trunk=trunk_file, jobs=1)
    save_round = Checkpoint.save_verifier

    def save_and_stop(checkpoint, so_far):
        save_round(checkpoint, so_far)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save_verifier", save_and_stop)
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                vj.train(streets, config=SHORT, trunk=trunk_file, checkpoint=tmp_path / "partial", jobs=2)
    assert vj.train(streets, config=SHORT, trunk=trunk_file, checkpoint=tmp_path / "partial", jobs=2) == unbroken

    trunk_file.unlink()
    for name in ("model.json", "model.c"):
        vj.save_model(unbroken, tmp_path / name)
        assert "Apache License 2.0" in " ".join((tmp_path / name).read_text().split())
    assert len(vj.Detector(tmp_path / "model.json", threshold="none").detect(scenes.street(rng, 3)[0]))


def test_a_model_goes_without_a_trunk_that_does_not_help(streets, trunk_file, monkeypatch):
    for name, value in (("_FEWEST_TO_DECIDE", 1), ("_ENOUGH_OBJECTS", 1), ("_LEAST_GAIN", 1)):
        monkeypatch.setattr(expert, name, value)
    assert vj.train(streets, config=SHORT, trunk=trunk_file).verifier.expert is None


def test_the_flags(run, streets, trunk_file):
    Path("short.yaml").write_text("verifier: {steps: 5}\ncascade: {max_learners: 3}")
    train = ("train", streets, "--config", "short.yaml", "--output", "model.json")
    assert run(*train).stderr.count("from scratch") == 1
    assert "cannot be downloaded" in run(*train, "--pretrained", code=1).stderr
    assert "contradict" in run(*train, "--no-pretrained", "--trunk", trunk_file, code=2).stderr
    assert "plain cascade" in run(*train, "--pretrained", "--no-verifier", code=2).stderr
    assert "SHA-256 is right" in run(*train, "--trunk", trunk_file).stderr
    trunk_file.write_bytes(trunk_file.read_bytes()[:-1] + b"x")
    assert "it is not the model.safetensors" in run(*train, "--trunk", trunk_file, code=1).stderr


def test_no_pretrained_never_touches_the_network(streets, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    config = replace(SHORT, verifier=replace(SHORT.verifier, steps=2))
    assert vj.train(streets, config=config, pretrained=False).verifier.expert is None


def test_a_hub_that_never_answers_costs_seconds(monkeypatch):
    program = "from vj.training.pretrained.fetching import _hub_answers; print(_hub_answers())"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        answer = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
        silent.settimeout(1)
        silent.accept()[0].close()  # It did ask.
    assert answer.stdout.split() == ["False"]


def with_expert():
    """The screen stands in for it."""
    consulting = Consulting(say=0.7, least_score=0.01, sure=0.75, least_near=0.3)
    stand_in = Expert(STORED.verifier.screen, consulting, "A notice that would end a comment */ early ??/")
    return replace(STORED, verifier=replace(STORED.verifier, expert=stand_in))


def test_consulting_is_its_reference(rng):
    verifier = with_expert().verifier
    picture, objects = scenes.street(rng, 4)
    near = np.repeat([box for box, _ in objects], 8, axis=0) * rng.uniform(0.7, 1.3, (8 * len(objects), 4))
    proposals = np.vstack([near, rng.uniform((0, 0, 10, 10), (300, 200, 150, 150), (40, 4))])
    found = Verification(verifier).verify(Pyramid.of(picture, True), proposals, Effort(0.01, 2))
    expected = [[*box, score, label] for box, score, label in reference.verify(verifier, picture, proposals, 0.01, 2)]
    assert found[:, [0, 1, 2, 3, SCORE, CLASS]] == pytest.approx(np.array(expected), rel=1e-9)
    without = Verification(STORED.verifier).verify(Pyramid.of(picture, True), proposals, Effort(0.01, 2))
    assert not np.array_equal(found, without)


@needs("gcc")
def test_consulting_in_c(rng, tmp_path):
    model = with_expert()
    model = replace(model, presets={"balanced": replace(model.presets["balanced"], threshold="none")})
    check_c(model, "balanced", [scenes.street(rng, 5)[0] for _ in range(6)], tmp_path)
