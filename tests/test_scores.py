"""Figures by class, and each published scorer's own."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from platforms import ODD_STEM

import vj


def table(name, header, rows):
    Path(name).write_text("\n".join([header, *rows]))


@pytest.mark.parametrize("seed", range(3))
def test_coco_figures_equal_pycocotools(run, seed):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    rng = np.random.default_rng(seed)
    objects = []
    results = []
    for number in range(1, 120):
        box = rng.integers(10, 90, 4)
        place = {"image_id": int(rng.integers(1, 13)), "category_id": int(rng.integers(1, 4))}
        objects.append(place | {"id": number, "bbox": box.tolist(), "area": 99, "iscrowd": int(number % 15 == 0)})
        for _ in range(130 if number == 7 else rng.integers(3)):
            moved = {"bbox": (box + rng.integers(-5, 6, 4)).tolist(), "score": round(rng.random(), 1)}
            results.append(place | moved | ({"category_id": 1} if rng.random() < 0.2 else {}))
    images = [{"id": int(number), "file_name": f"{number}.png"} for number in rng.permutation(12) + 1]
    categories = [{"id": number, "name": name} for number, name in enumerate("abcd", 1)]
    Path("truth.json").write_text(
        json.dumps({"info": {}, "images": images, "annotations": objects, "categories": categories})
    )
    Path("results.json").write_text(json.dumps(results))

    theirs = COCOeval(truth := COCO("truth.json"), truth.loadRes("results.json"), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    ours = vj.evaluate("truth.json", detections="results.json", protocol="coco").summary()
    strict = vj.evaluate("truth.json", detections="results.json", protocol="coco", overlap=0.75).average_precision
    assert [ours["coco_average_precision"], ours["average_precision"], strict] == pytest.approx(
        theirs.stats[:3], abs=1e-4
    )


@pytest.mark.parametrize(
    ("objects", "found", "default", "voc"),
    [
        ([(1, 40, 0), (101, 140, 1)], [(100, 40), (101, 40), (0, 40)], 1, 1),  # Twice on a difficult one.
        ([(1, 40, 0), (11, 50, 0)], [(0, 40), (3, 40)], 1, 0.5),  # The best fit is taken.
        ([(1, 40, 0), (6, 45, 1)], [(5, 40)], 1, 0),  # The best fit is difficult.
        ([(1, 10, 0)], [(0, 5)], 0, 1),  # Both corners are part of the box.
    ],
)
def test_voc_protocol_is_the_devkits(run, objects, found, default, voc):
    box = "<object><difficult>{2}</difficult><bndbox><xmin>{0}</xmin><xmax>{1}</xmax>"
    box += "<ymin>1</ymin><ymax>40</ymax></bndbox></object>"
    Path("a.xml").write_text(f"<annotation>{''.join(box.format(*item) for item in objects)}</annotation>")
    table(
        "f.csv",
        "image,x,y,width,height,score",
        [f"a,{x},0,{width},40,{9 - rank}" for rank, (x, width) in enumerate(found)],
    )
    assert [vj.evaluate("a.xml", detections="f.csv", protocol=name).average_precision for name in (None, "voc")] == [
        default,
        voc,
    ]


def test_figures_by_class(run):
    table(
        "t.csv", "image,x,y,width,height,label", ["a,0,0,9,9,cat", "a,20,0,9,9,dog", "b,0,0,9,9,dog", "b,20,0,9,9,Dog"]
    )
    found = ["a,0,0,9,9,5,Cat", "a,20,0,9,9,4,cat", "b,0,0,9,9,3,dog", "b,50,0,9,9,6,dog"]
    table("f.csv", "image,x,y,width,height,score,label", found)
    words = ("eval", "--truth", "t.csv", "--detections", "f.csv")
    figures = json.loads(run(*words, "--json", "--report", "report").stdout)
    assert {name: entry["average_precision"] for name, entry in figures["classes"].items()} == {"Dog": 0.1667, "cat": 1}
    assert (figures["average_precision"], figures["count_error"]) == (0.5833, 1)
    assert figures["confusion"] == {"classes": ["Dog", "cat"], "counts": [[1, 1, 1], [0, 1, 0], [1, 0, 0]]}
    assert (
        "Confusion" in run(*words, "--require", "ap:cat=1").stdout
        and "Confusion" in Path("report/index.html").read_text()
    )
    assert "ap of dog is 0.1667" in run(*words, "--require", "ap:dog=0.2", code=1).stderr


@pytest.mark.parametrize("name", ["f.csv", "f.jsonl", "f.json"])
def test_one_class_never_counts_for_another(run, astronaut, name):
    Path(f"{ODD_STEM}.png").write_bytes(cv2.imencode(".png", astronaut)[1].tobytes())
    Path(f"{ODD_STEM}.txt").write_text("0 0.44 0.24 0.18 0.18\n1 0.44 0.24 0.18 0.18")
    Path("classes.txt").write_text("face\nmask")
    run(
        "detect",
        ".",
        "-m",
        "face",
        "-m",
        Path(__file__).with_name("fixtures") / "model-1.json",
        "--min-size",
        80,
        "-o",
        name,
    )
    recalls = [vj.evaluate(".", detections=name, label=label).curve.recall_at(99) for label in ("face", "mask")]
    assert recalls == [1, 0]


def test_fddb_output_has_fddbs_names_and_is_read_back(run, astronaut):
    Path("pics/2002/08/11/big").mkdir(parents=True)
    cv2.imwrite("pics/2002/08/11/big/img_591.jpg", astronaut)
    run("detect", "pics", "--format", "fddb", "-o", "f.txt")
    assert Path("f.txt").read_text().startswith("2002/08/11/big/img_591\n1\n")
    Path("pics/list.txt").write_text("2002/08/11/big/img_591\n1\n55 45 1.57 224 124 1\n")
    assert vj.evaluate("pics/list.txt", detections="f.txt").average_precision == 1
