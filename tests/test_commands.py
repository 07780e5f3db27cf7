import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest


def test_pictures_to_report(run, problem):
    sources = ("--positives", problem / "signs", "--backgrounds", *sorted((problem / "backgrounds").iterdir()))
    trained = run("train", *sources, "--config", problem / "quick.yaml", "--output", "m.json")
    assert trained.stdout == "" and "Stopped at" in trained.stderr
    assert Path("m.json").read_bytes() == (problem / "model.json").read_bytes()
    run("detect", problem / "test", "--model", "m.json", "--threshold", "none", "--output", "found.csv")
    truth = ("eval", "--truth", problem / "test" / "truth.csv", "--json")
    from_file = json.loads(run(*truth, "--detections", "found.csv", "--report", "report").stdout)
    assert from_file.items() <= json.loads(run(*truth, "--model", "m.json").stdout).items()
    assert Path("report/roc.csv").read_text().startswith("threshold,false_positives,")
    assert cv2.imread("report/roc.png").std() > 0
    assert sorted(path.name for path in Path().glob("[!.]*")) == ["found.csv", "m.json", "report"]


def test_output_is_the_same_at_any_jobs(run, problem):
    one, three = (
        run("detect", problem / "test", "-m", problem / "model.json", "--jobs", jobs).stdout for jobs in (1, 3)
    )
    assert one == three and one.startswith("image,x,y,width,height,score\n") and one.count("\n") > 20


def test_drawings_keep_equal_names_apart_and_spare_inputs(run, astronaut):
    for folder in ("in/a", "in/b"):
        Path(folder).mkdir(parents=True)
        cv2.imwrite(f"{folder}/x.png", astronaut)
    for _ in range(2):
        assert run("detect", "in", "--draw", "in/drawn").stdout.count("\n") == 3
    assert sorted(path.as_posix() for path in Path("in/drawn").rglob("*.png")) == [
        "in/drawn/a/x.png",
        "in/drawn/b/x.png",
    ]
    assert (cv2.imread("in/drawn/a/x.png") != astronaut).any()
    assert "is an input" in run("detect", "in/a", "--draw", "in/a", code=2).stderr
    assert "is an input" in run("detect", "in/a", "--output", "in/a/x.png", code=2).stderr
    assert (cv2.imread("in/a/x.png") == astronaut).all()


def test_formula_names_stay_text_and_round_trip(run, astronaut):
    cv2.imwrite("=1+1.png", astronaut)
    run("detect", "=1+1.png", "--output", "found.csv")
    assert Path("found.csv").read_text().splitlines()[1].startswith("./=1+1.png,")
    Path("truth.txt").write_text("=1+1.png 1 178 78 92 92")
    assert (
        json.loads(run("eval", "--truth", "truth.txt", "--detections", "found.csv", "--json").stdout)[
            "average_precision"
        ]
        == 1
    )


def test_bad_image_fails_the_run_but_not_the_rest(run, problem):
    shutil.copytree(problem / "test", "test")
    Path("test/003.png").write_text("not a picture")
    result = run("detect", "test", "-m", problem / "model.json", code=1)
    assert "003.png: not an image" in result.stderr and "014.png" in result.stdout
    run("detect", "test", "-m", problem / "model.json", "--output", "found.csv", code=1)
    assert not Path("found.csv").exists()


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("detect nowhere.jpg", 1, "nowhere.jpg: no such file"),
        ("detect . --model nowhere.json", 1, "nowhere.json: no such model"),
        ("detect . --preset fats", 2, "did you mean 'fast'"),
        ("detect . --scale-factor 1", 2, "scale factor 1.0"),
        ("detect . --step nan", 2, "step nan"),
        ("detect . --min-size 90 --max-size 50", 2, "below the min size"),
        ("detect . --jobs 0", 2, "jobs must be"),
        ("detect .", 1, "holds no images"),
        ("train nowhere --output m.json", 1, "nowhere: no such folder"),
        ("prep --positives nowhere --backgrounds . --output set", 1, "nowhere: no such file"),
        ("prep --positives . --backgrounds . --output set --window big", 2, "WIDTHxHEIGHT"),
        ("eval --truth nowhere.csv", 1, "nowhere.csv: No such file"),
    ],
)
def test_mistakes_get_one_line(run, words, code, message):
    [line] = run(*words.split(), code=code).stderr.splitlines()
    assert message in line
    assert not list(Path().iterdir())


def test_help_imports_nothing_heavy():
    program = "import sys, vj.cli.main; print(sorted({'numpy', 'numba', 'cv2', 'PIL'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
