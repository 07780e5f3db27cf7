"""A threshold for each class, and reporting only some classes."""

import csv
import json
import pickle
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from benchmark_exports import STRICT, call, rows_of, run_program
from msgspec.structs import replace

import vj

FIXTURES = Path(__file__).with_name("fixtures")
FIRST, SECOND, THIRD = scenes.CLASSES


@pytest.fixture
def detect(run, rng):
    """The rows of vj-detect on some streets."""
    scenes.write_streets(Path("streets"), 8, rng)
    shutil.copy(FIXTURES / "model-2.json", "m.json")
    return lambda *words: list(csv.DictReader(run("detect", "streets", "-m", "m.json", *words).stdout.splitlines()))


def middle_score(rows, label):
    scores = sorted(float(row["score"]) for row in rows if row["label"] == label)
    assert scores[0] < scores[len(scores) // 2]
    return scores[len(scores) // 2]


def test_a_class_keeps_exactly_what_scored_its_threshold(run, detect):
    everything = detect("--threshold", "none")
    fast = detect("--preset", "fast")
    least = {FIRST: middle_score(detect(), FIRST), SECOND: 0.001, THIRD: 0.3}
    run("set", "m.json", "--threshold", 0.3)
    words = ("set", "m.json", "--threshold", f"{FIRST.upper()}={least[FIRST]}")
    run(*words)
    run("set", "m.json", "--threshold", f"{SECOND} = 0.001")
    once = Path("m.json").read_bytes()
    run(*words)
    assert Path("m.json").read_bytes() == once
    assert detect() == [row for row in everything if float(row["score"]) >= least[row["label"]]]
    assert detect("--threshold", "none") == everything and detect("--preset", "fast") == fast

    figures = json.loads(run("eval", "--truth", "streets/labels.csv", "-m", "m.json", "--json").stdout)
    assert {name: of_class["threshold"] for name, of_class in figures["classes"].items()} == least
    own = figures["at_threshold"]
    assert own["recall"] * figures["objects"] / 100 + own["false_positives"] == pytest.approx(len(detect()), abs=0.01)


def test_the_suggested_command_stores_each_classs_threshold(run, detect):
    words = ("eval", "--truth", "streets/labels.csv", "--model", "m.json")
    run("set", "m.json", "--threshold", 2)
    run(*shlex.split(run(*words).stderr.partition("class's suggested threshold: vj")[2]))
    for figures in json.loads(run(*words, "--json").stdout)["classes"].values():
        assert figures["suggested"].items() <= figures.items()
    assert run(*words, "--label", FIRST).stderr.count("--threshold") == 1


def test_odd_and_unknown_names(run):
    vj.save_model(replace(vj.load_model(FIXTURES / "model-2.json"), classes=("K", "k", "size=big")), "m.json")
    run("set", "m.json", "--threshold", "size=big=0.8", "--threshold", "0.4", "--threshold", "k=none")
    assert vj.Detector("m.json").class_thresholds == {"K": 0.4, "k": -np.inf, "size=big": 0.8}
    assert vj.Detector("m.json", threshold={"k": np.float32(1)}).class_thresholds == {"K": 0.4, "k": 1, "size=big": 0.8}
    assert "did you mean 'size=big'" in run("set", "m.json", "--threshold", "size=bog=0.8", code=2).stderr
    for wrong in ("K=", "K=nan", "=0.5", "size=big"):
        run("set", "m.json", "--threshold", wrong, code=2)


def test_a_plain_cascades_one_class_has_the_plain_threshold(run):
    model = vj.load_model(FIXTURES / "model-1.json")
    vj.save_model(replace(model, classes=("sign",)), "m.json")
    run("set", "m.json", "--threshold", "sign=12.5")
    assert vj.load_model("m.json").presets["balanced"].threshold == 12.5
    assert "names no classes" in run("set", "face", "--threshold", "sign=1", "-o", "x.json", code=2).stderr


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_c_export_has_the_same_thresholds(run, detect, tmp_path):
    run("set", "m.json", "--threshold", f"{FIRST}={middle_score(detect(), FIRST)}")
    run("convert", "m.json", "m.c")
    call(tmp_path, "gcc", *STRICT, "-O1", "-DVJ_MAIN", "m.c", "-lm", "-o", "program")
    pictures = [cv2.imread(path) for path in Path("streets").glob("*.*g")]
    for threshold, words in ((None, ()), (0.5, ("--threshold", "0.5"))):
        detector = vj.Detector("m.json", threshold=threshold)
        ours = [rows_of(detector.detect(picture)) for picture in pictures]
        assert run_program(tmp_path, pictures, "./program", *words)[1] == ours


def test_only_the_chosen_classes_are_listed_cropped_and_blurred(run, detect):
    everything = detect()
    rows = detect("--label", FIRST.upper(), "--label", THIRD, "--crop", "crops")
    assert {row["label"] for row in detect("--label", FIRST, "--label", THIRD, "--blur", "blurred")} == {FIRST, THIRD}
    assert rows == [row for row in everything if row["label"] != SECOND] != everything
    assert {path.parent.name for path in Path("crops").glob("*/*.png")} == {FIRST, THIRD}
    changes = {name: [] for name in scenes.CLASSES}
    for row in everything:
        x, y, width, height = (int(row[key]) for key in ("x", "y", "width", "height"))
        change = cv2.absdiff(cv2.imread(row["image"]), cv2.imread(f"blurred/{Path(row['image']).name}"))
        changes[row["label"]].append(change[y : y + height, x : x + width].mean())
    assert np.median(changes[SECOND]) < 5 < 15 < min(changes[FIRST])
    assert f"did you mean '{FIRST}'" in run("detect", "streets", "-m", "m.json", "--label", f"{FIRST}s", code=2).stderr


def test_of_several_models_those_with_the_class_run(detect):
    assert detect("-m", "face", "--label", FIRST) == detect("--label", FIRST) != []
    assert not any(row.get("label") for row in detect("-m", "face", "--label", "face"))


def test_the_choice_reaches_other_processes():
    detector = vj.Detector(FIXTURES / "model-2.json", label=SECOND, threshold={SECOND: 0.9})
    other = pickle.loads(pickle.dumps(detector))
    assert other.classes == (SECOND,) and other.class_thresholds[SECOND] == 0.9


def test_counts_label_folders_and_resuming_follow_the_choice(run, detect):
    detect("--label", THIRD, "--counts", "counts.csv", "--format", "yolo", "-o", "yolo")
    assert Path("counts.csv").read_text().splitlines()[0] == f"image,{THIRD}"
    assert Path("yolo/classes.txt").read_text().split() == [THIRD]
    Path("streets/bad.png").write_text("no picture")
    words = ("detect", "streets", "-m", "m.json", "-o", "found.csv")
    run(*words, "--label", FIRST, code=1)
    assert "classes was" in run(*words, "--label", SECOND, "--resume", "--skip-bad", code=1).stderr
