import csv
import io
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from platforms import ODD_STEM

import vj
from vj.formats.annotations import Wishes, read_labels
from vj.formats.images import open_picture
from vj.model.boxes import overlaps

FACE = np.array([[178, 78, 92, 92]])


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def detect(run, problem):
    shutil.copytree(problem / "test", "test")
    return lambda *words, **options: run("detect", "-m", problem / "model.json", *words, **options)


def test_folders_patterns_and_lists_agree(detect):
    expected = detect("test").stdout
    listed = "\ufeff" + "".join(f"test\\{number:03}.png\r\n\r\n" for number in range(16))
    assert (
        detect("**/*").stdout == detect("-", input=listed).stdout == detect("test", "test/001.png").stdout == expected
    )


def test_a_long_batch_runs_no_script_of_the_working_folder(run):
    for name in ("select.py", "signal.py"):
        Path(name).write_text("open('ran', 'w')")
    picture = cv2.imencode(".png", np.zeros((24, 24), np.uint8))[1].tobytes()
    for number in range(2400):
        Path(f"{number}.png").write_bytes(picture)
    as_installed = [sys.executable, "-P", "-m", "vj"]
    subprocess.run([*as_installed, *"detect . -m face --jobs 2 --counts n.csv".split()], check=True, timeout=300)
    assert len(table(Path("n.csv").read_text())) == 2400 and not Path("ran").exists()


@pytest.mark.parametrize("first", [0, 1])
def test_shards_share_out_every_file(detect, first):
    shards = [detect("test", "--shard", f"{first + number}/3").stdout.splitlines()[1:] for number in range(3)]
    assert all(shards) and sorted(itertools.chain(*shards)) == sorted(detect("test").stdout.splitlines()[1:])


def test_every_format_holds_the_same_boxes(detect, run):
    boxes = sorted([float(row[key]) for key in ("x", "y", "width", "height")] for row in table(detect("test").stdout))
    figures = []
    for name in ("a.csv", "a.jsonl", "a.json"):
        detect("test", "--output", name)
        figures.append(run("eval", "--truth", "test/truth.csv", "--detections", name, "--json").stdout)
    assert figures == figures[:1] * 3
    detect("test", "--output", "labels", "--format", "yolo")
    for source in ("a.json", "labels"):
        pictures = read_labels(source, Wishes(images=Path("test") if source == "labels" else None)).pictures
        assert sorted(list(mark.box) for picture in pictures for mark in picture.annotations) == boxes
    lines = detect("test", "--format", "fddb").stdout.splitlines()
    assert lines[:2] == [os.path.join("test", "000"), "3"] and len(lines) == 2 * 16 + len(boxes)


def test_corrected_yolo_labels_are_never_replaced(detect):
    for _ in range(2):
        detect("test", "--output", "labels", "--format", "yolo")
    Path("labels/000.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    assert "did not write" in detect("test", "--output", "labels", "--format", "yolo", code=2).stderr
    assert Path("labels/000.txt").read_text() == "0 0.5 0.5 0.1 0.1\n"


def test_resume_skips_what_is_done(detect, monkeypatch):
    expected, whole = detect("test").stdout, Path("test/005.png").read_bytes()
    Path("test/005.png").write_bytes(whole[:999])
    detect("test", "--output", "a.csv", code=1)
    assert "014.png" in Path("a.csv.partial").read_text() and not Path("a.csv").exists()
    assert "step was" in detect("test", "--output", "a.csv", "--resume", "--step", 7, code=1).stderr
    Path("test/005.png").write_bytes(whole)
    os.utime("test/009.png", (0, 0))
    opened = []
    monkeypatch.setattr("vj.formats.frames.open_picture", lambda path: opened.append(path) or open_picture(path))
    detect("test", "--output", "a.csv", "--resume")
    assert sorted(map(Path, opened)) == [Path("test/005.png"), Path("test/009.png")]
    assert Path("a.csv").read_text() == expected and sorted(os.listdir()) == [".vj-table.a.csv", "a.csv", "test"]


def test_skip_bad_succeeds_and_tells(detect):
    result = detect("-", "--skip-bad", "--output", "a.csv", input="test/000.png\ngone.png\n")
    assert "Skipped gone.png" in result.stderr and len(table(Path("a.csv").read_text())) == 3


def test_crops_and_blurs(run, astronaut):
    for name in ("a.png", "a.bmp", "a.bmp.png"):
        cv2.imwrite(name, astronaut)
    [row, _, _] = table(run("detect", ".", "--crop", "crops", "--blur", "blurred", "--threshold", "0.7").stdout)
    x, y, width, height = (int(row[key]) for key in ("x", "y", "width", "height"))
    assert np.array_equal(cv2.imread("crops/a.png-1.png"), astronaut[y : y + height, x : x + width])
    assert [len(list(Path(name).glob("*.png"))) for name in ("blurred", "crops")] == [3, 3]
    assert table(run("detect", "blurred").stdout) == []
    assert (cv2.imread("blurred/a.png") == astronaut).all(axis=2).mean() > 0.6
    shutil.copy("a.png", "a.png-1.png")
    assert "is an input" in run("detect", "*.png", "--crop", ".", code=2).stderr


@pytest.mark.parametrize("angle", [-40, 90, 160])
def test_angle_sweep_finds_a_turned_face(angle, astronaut):
    turn = cv2.getRotationMatrix2D((256, 220), angle, 1)
    sweep = vj.Sweep([vj.Detector("face")], angles=[-90, -40, 0, 40, 90, 160], mirror=True)
    found = sweep.detect(cv2.warpAffine(astronaut, turn, (512, 470)))
    assert found.angles[0] == angle
    assert overlaps(found.boxes[:1], np.array([[*(turn @ (224, 124, 1) - 46), 92, 92]])) > 0.6


def test_several_models_merge_or_vote(run, problem, stock, astronaut):
    astronaut = astronaut.copy()
    astronaut[272:, :320] = cv2.imread(str(problem / "test" / "000.png"))
    cv2.imwrite("a.png", astronaut)
    models = ("-m", "face", "-m", problem / "model.json", "-m", stock / "haarcascade_frontalface_alt2.xml")
    rows = table(run("detect", "a.png", *models).stdout)
    assert sum(int(row["y"]) < 120 and 160 < int(row["x"]) < 200 for row in rows) == 1
    assert sum(row["model"].endswith("model.json") for row in rows) >= 3
    [voted] = table(run("detect", "a.png", *models, "--votes", 2).stdout)
    assert int(voted["y"]) < 120


def test_detector_survives_pickling(astronaut):
    detector = vj.Detector(preset="fast", min_size=30, threshold="none")
    assert detector.with_jobs(1).model is detector.model
    assert np.array_equal(
        pickle.loads(pickle.dumps(detector)).detect(astronaut).scores, detector.detect(astronaut).scores
    )


def test_json_keeps_names_that_are_not_utf8(run, astronaut):
    Path(f"{ODD_STEM}.png").write_bytes(cv2.imencode(".png", astronaut)[1].tobytes())
    run("detect", ".", "--output", "a.jsonl", "--draw", "drawn")
    assert os.path.exists(json.loads(Path("a.jsonl").read_text())["image"])


def test_a_users_pictures_are_never_replaced(detect):
    Path("test/best").mkdir()
    shutil.copy("test/001.png", "test/best/000.png")
    assert "is an input" in detect("test", "--blur", "test/best", code=2).stderr
    assert "is a picture's name" in detect("--output", "test/000.png", "test/001.png", code=2).stderr
    first = detect("test/**/*.png", "--draw", "test/drawn").stdout
    assert detect("test/**/*.png").stdout == detect("test").stdout == first
