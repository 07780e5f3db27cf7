import html
import json
import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from platforms import as_markup

import vj

MARKUP = as_markup("img src=x onerror=alert(1)")
NAME = f"{MARKUP}&.png"


@pytest.fixture
def evaluate(run):
    """Two objects, of which one is found, and a surer false positive."""
    image = np.zeros((200, 200), np.uint8)
    image[100:140, 100:140] = 255
    cv2.imwrite(NAME, image)
    Path("truth.txt").write_text(f"{NAME} 2 10 10 20 20 100 100 40 40")
    Path("=a.csv").write_text(f"image,x,y,width,height,score\n{NAME},10,10,20,20,3\n{NAME},140,100,40,40,5\n")
    return lambda *words, **options: run("eval", "--truth", "truth.txt", "--detections", "=a.csv", *words, **options)


def test_page_is_self_contained_and_keeps_names_as_text(evaluate):
    table = shutil.copy("=a.csv", f"{as_markup('b')}.csv")
    figures = json.loads(evaluate("--detections", table, "--report", "report", "--json").stdout)
    page = Path("report/index.html").read_text("utf-8")
    assert MARKUP not in page and table not in page and page.count(html.escape(MARKUP)) >= 4
    assert {source[:11] for source in re.findall(r'src="([^"]*)"', page)} == {"data:image/"}
    assert page.count("<figure") == 4
    assert [(row["from"], row["recall"]) for row in figures[table]["recall_by_width"]] == [(16, 100), (32, 0)]
    assert ",./=a.csv" in Path("report/roc.csv").read_text()


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("count_error=0", 0),
        ("coco_ap=0.3", 1),
        ("ap:dog=0.1", 2),
        ("ap=0.25", 0),
        ("average-precision >= 0.3", 1),
        ("recall@1=50", 0),
        ("recall@0=1%", 1),
        ("fp<=1", 0),
        ("false_positives=0", 1),
        ("recall=0.9", 2),
        ("ap=80", 2),
        ("speed=1", 2),
        ("ap<=1", 2),
    ],
)
def test_requirements(evaluate, text, code):
    assert ("is required" in evaluate("--require", text, code=code).stderr) == (code == 1)


def test_saved_backgrounds_hold_no_object(evaluate):
    evaluate("--save-false", "false")
    [name] = [path.name for path in Path("false").glob("*.png")]
    assert cv2.imread(f"false/{name}").shape == (80, 80, 3) and cv2.imread(f"false/{name}").max() < 64


def test_one_command_stores_the_suggested_threshold(run, problem):
    shutil.copy(problem / "model.json", "my model.json")
    words = ("eval", "--truth", problem / "test", "--model", "my model.json")
    suggested = json.loads(run(*words, "--step", 1, "--json").stdout)["suggested"]
    run(*shlex.split(run(*words, "--step", 1).stderr.partition("threshold: vj")[2]))
    assert json.loads(run(*words, "--json").stdout)["at_threshold"] == suggested
    assert "add --output" in run("set", "face", "--threshold", 3, code=2).stderr


def test_each_pictures_errors_are_listed_worst_first(run):
    Path("truth.csv").write_text(
        "image,x,y,width,height,label\ngood.png,0,0,9,9,dog\nmissed.png,0,0,9,9,cat\n"
        "=bad.png,0,0,9,9,dog\n=bad.png,20,0,9,9,cat\n=bad.png,40,0,9,9,cat\n"
    )
    Path("found.csv").write_text(
        "image,x,y,width,height,label,score\ngood.png,0,0,9,9,dog,5\ngood.png,50,0,9,9,dog,1\n"
        "=bad.png,0,0,9,9,dog,5\n=bad.png,0,0,9,9,dog,5\n=bad.png,20,0,9,9,dog,5\n"
    )
    run("eval", "--truth", "truth.csv", "--detections", "found.csv", "--report", "report")
    assert Path("report/pictures.csv").read_text().splitlines() == [
        "image,objects,found,missed,false_alarms,wrong_class,source",
        "./=bad.png,3,1,1,1,1,found.csv",
        "missed.png,1,0,1,0,0,found.csv",
        "good.png,1,1,0,0,0,found.csv",
    ]
    table = Path("report/index.html").read_text("utf-8").partition("most errors")[2].partition("</table>")[0]
    assert re.findall(r"<tr><td [^>]*>(.*?)</td>", table) == ["=bad.png", "missed.png"]
    assert [row.errors for row in vj.evaluate("truth.csv", detections="found.csv").picture_errors] == [3, 1, 0]


def test_false_positives_below_the_threshold_are_no_missing_labels(run, astronaut):
    cv2.imwrite("a.png", astronaut)
    Path("truth.txt").write_text("a.png 1 400 400 50 50")
    for threshold, shown in (("0.8", 1), ("0.999", 0)):
        run("eval", "--truth", "truth.txt", "--threshold", threshold, "--report", "report")
        gallery = Path("report/index.html").read_text("utf-8").partition("missing labels")[2].partition("Worst")[0]
        assert gallery.count("<figure") == shown
