"""What vj writes for labelling tools, for pycocotools and as crops."""

import json
from pathlib import Path

import numpy as np
import pytest
import scenes
from msgspec.structs import replace
from pycocotools.coco import COCO

import vj
from vj.batch.framing import CropShape
from vj.formats.annotations import Wishes, read_labels
from vj.formats.images import read_image


@pytest.fixture
def expected(run, rng):
    """Pictures and a model in the working folder, and the boxes and classes that it finds in each."""
    scenes.write_streets(Path("pictures"), 4, rng)
    Path("pictures/labels.csv").unlink()
    model = vj.load_model(Path(__file__).with_name("fixtures") / "model-2.json")
    vj.save_model(replace(model, classes=("<a & b>", "größe", "warning")), "m.json")
    found = {path.name: vj.Detector("m.json").detect(path) for path in sorted(Path("pictures").iterdir())}
    assert sum(map(len, found.values())) >= 4
    return {name: list(zip(objects.boxes.tolist(), objects.labels, strict=True)) for name, objects in found.items()}


@pytest.mark.parametrize("folder", ["pictures", "labels"])
@pytest.mark.parametrize("kind", ["voc", "labelme", "yolo"])
def test_labels_are_read_back(kind, folder, run, expected):
    for _ in range(2):
        run("detect", "pictures", "-m", "m.json", "--format", kind, "-o", folder)
    read = read_labels(Path(folder), Wishes(images=Path("pictures") if kind == "yolo" else None)).pictures
    assert {
        picture.path.name: [(np.rint(item.box).tolist(), item.label) for item in picture.annotations]
        for picture in read
    } == expected


def test_corrected_labels_are_not_replaced(run, expected):
    run("detect", "pictures", "-m", "m.json", "--format", "voc", "-o", "labels")
    corrected = Path("labels/000.xml").read_text().replace("<difficult>0", "<difficult>1")
    Path("labels/000.xml").write_text(corrected)
    run("detect", "pictures", "-m", "m.json", "--format", "voc", "-o", "labels", code=2)
    assert Path("labels/000.xml").read_text() == corrected


@pytest.mark.parametrize("kind", ["voc", "labelme", "yolo"])
def test_labelling_one_more_picture_keeps_accepted_and_corrected_labels(kind, run, expected):
    words = ("-m", "m.json", "--format", kind, "-o", "labels")
    run("detect", "pictures/000.jpg", "pictures/001.jpg", *words)
    next(Path("labels").glob("001.*")).write_text("")
    before = {path: path.read_bytes() for path in Path("labels").glob("[!.]*")}
    run("detect", "pictures/002.jpg", *words)
    run("detect", "pictures/001.jpg", *words, code=2)
    assert {path: path.read_bytes() for path in before} == before and list(Path("labels").glob("002.*"))


def test_yolo_class_numbers_keep_their_meaning(run, expected):
    Path("labels").mkdir()
    Path("labels/000.txt").write_text("1 0.5 0.5 0.2 0.2\n")
    words = ("detect", *(f"pictures/{name}" for name in list(expected)[1:]), "-m", "m.json", "--format", "yolo")
    assert "no classes.txt" in run(*words, "-o", "labels", code=2).stderr
    Path("labels/classes.txt").write_bytes(b"\xef\xbb\xbfwarning\r\ncat")
    run(*words, "-o", "labels")
    read = read_labels(Path("labels"), Wishes(images=Path("pictures"))).pictures
    classes = {name: [label for _, label in objects] for name, objects in expected.items()} | {"000.jpg": ["cat"]}
    assert {picture.path.name: [item.label for item in picture.annotations] for picture in read} == classes


def test_coco_boxes_have_every_field_that_cvat_needs(run, expected):
    annotations = json.loads(run("detect", "pictures", "-m", "m.json", "--format", "coco").stdout)["annotations"]
    needed = {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation"}
    assert annotations and all(needed <= annotation.keys() for annotation in annotations)


def test_pycocotools_loads_results_with_the_truths_ids(run, expected):
    images = [{"id": 70 - number, "file_name": f"old\\{name}"} for number, name in enumerate(expected)]
    categories = [{"id": 9 - number, "name": name} for number, name in enumerate(("Warning", "<a & b>", "größe"))]
    Path("truth.json").write_text(
        json.dumps({"info": {}, "images": images, "categories": categories, "annotations": []})
    )
    for _ in range(2):
        run(
            "detect", "pictures", "-m", "m.json", "--format", "coco-results", "--coco-ids", "truth.json", "-o", "r.json"
        )
    results = COCO("truth.json").loadRes("r.json")
    for image, objects in zip(images, expected.values(), strict=True):
        listed = results.imgToAnns[image["id"]]
        assert [(result["bbox"], results.cats[result["category_id"]]["name"].lower()) for result in listed] == objects


def test_results_take_ids_from_numbered_files(run, expected):
    results = json.loads(run("detect", "pictures", "-m", "m.json", "--format", "coco-results").stdout)
    assert {result["image_id"] for result in results} == {
        int(name[:3]) for name, objects in expected.items() if objects
    }


def test_crops_have_the_size_that_is_asked_for(run, expected):
    run("detect", "pictures", "-m", "m.json", "--crop", "crops", "--crop-margin", "0.5", "--crop-size", "48x64")
    shapes = [read_image(path, colour=True).shape for path in Path("crops").rglob("*.png")]
    assert shapes == [(64, 48, 3)] * sum(map(len, expected.values()))


def test_a_crop_is_centred_and_never_stretched():
    picture = np.zeros((100, 100), np.uint8)
    picture[2:22, 40:60] = 255
    assert CropShape(0.5).cut(picture, (40, 2, 20, 20)).shape == (32, 40)
    rows, columns = np.nonzero(CropShape(0.5, (20, 40)).cut(picture, (40, 2, 20, 20)))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (15, 24, 5, 14)
