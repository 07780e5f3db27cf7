import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from PIL import Image

import vj
from vj.formats.annotations import Wishes, read_labels

SIZE = 320, 240


def voc(name, boxes, size=SIZE, extra=""):
    objects = "".join(
        f"<object><name>{label}</name>{extra}<bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for label, (x, y, w, h) in boxes
    )
    sides = "<width>{}</width><height>{}</height>".format(*size)
    return f"<annotation><filename>{name}</filename><size>{sides}</size>{objects}</annotation>"


def write_labels(folder, kind, labels):
    """`labels` maps the names of pictures in folder/images to their classes and boxes. Returns what to read."""
    flat = [(name, label, box) for name, objects in labels.items() for label, box in objects]
    if kind == "voc":
        files = {f"Annotations/{Path(name).stem}.xml": voc(name, objects) for name, objects in labels.items()}
    elif kind == "yolo":
        files = {"labels/classes.txt": "sign\nother\n"}
        for name, label, (x, y, w, h) in flat:
            shares = np.divide([x + w / 2, y + h / 2, w, h], SIZE * 2).round(6)
            key = f"labels/{Path(name).stem}.txt"
            files[key] = files.get(key, "") + f"{int(label != 'sign')} {' '.join(map(str, shares))}\n"
    elif kind == "coco":
        document = {
            "images": [{"id": name, "file_name": name} for name in labels],
            "annotations": [{"image_id": name, "category_id": len(label), "bbox": box} for name, label, box in flat],
            "categories": [{"id": 4, "name": "sign"}, {"id": 5, "name": "other"}],
        }
        files = {"annotations/train.json": json.dumps(document)}
    elif kind == "csv":
        lines = [f"images/{name},{x},{y},{w},{h},{label}" for name, label, (x, y, w, h) in flat]
        empty = [f"images/{name}" for name, objects in labels.items() if not objects]
        files = {"boxes.csv": "\n".join(["image,x,y,width,height,label", *lines, *empty])}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    first = folder / next(iter(files))
    return first.parent if len(files) > 1 else first


def write_pictures(folder, count):
    rng, labels = np.random.default_rng(1), {}
    (folder / "images").mkdir(parents=True)
    for number in range(count):
        image, boxes = scenes.scene(rng, 3 - number % 4)
        cv2.imwrite(str(folder / "images" / f"{number:02}.png"), image)
        labels[f"{number:02}.png"] = [("sign", box) for box in boxes] + [("other", (1, 2, 30, 30))] * (number == 1)
    return labels


def test_the_same_labels_give_the_same_data_set_in_every_format(tmp_path):
    summaries = []
    for kind in ("voc", "yolo", "coco", "csv"):
        source = write_labels(tmp_path / kind, kind, write_pictures(tmp_path / kind, 12))
        assert vj.prepare(source, None, tmp_path / "set").index.classes == ("other", "sign")
        for given in (source, tmp_path / kind):
            summaries.append(vj.prepare(given, None, tmp_path / "set", label="Sign").summary())
    assert summaries == summaries[:1] * 8
    assert (summaries[0]["positives"], summaries[0]["backgrounds"]) == (18, 12)


def test_wider_marks_invalid_faces(tmp_path):
    text = "a.jpg\n2\n1 2 30 40 0 0 0 0 0 0\n5 6 7 8 0 0 0 1 0 0\nb.jpg\n0\n0 0 0 0 0 0 0 0 0 0\n"
    (tmp_path / "gt.txt").write_text(text)
    first, second = read_labels(tmp_path / "gt.txt").pictures
    assert [(mark.box, mark.ignored) for mark in first.annotations] == [((1, 2, 30, 40), False), ((5, 6, 7, 8), True)]
    assert second.annotations == []


def save_turned(path, orientation, size=SIZE):
    """Stored with a patch at (30, 20), 100 wide and 40 tall. Returns its box once upright."""
    stored, exif = np.zeros(size[::-1], np.uint8), Image.Exif()
    stored[20:60, 30:130], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(path, exif=exif)
    return cv2.boundingRect((cv2.imread(str(path), 0) > 128).view(np.uint8))


def only_box(source):
    [picture] = read_labels(source).pictures
    [annotation] = picture.annotations
    return annotation.box


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_without_exif_rotation_are_turned(orientation, tmp_path):
    upright = save_turned(tmp_path / "a.jpg", orientation)
    (tmp_path / "a.xml").write_text(voc("a.jpg", [("sign", (30, 20, 100, 40))]))
    assert only_box(tmp_path) == upright


IGNORING_EXIF = {
    "dlib.xml": "<dataset><images><image file='a.jpg'><box left='30' top='20' width='100' height='40'/>"
    "</image></images></dataset>",
    "1f-asset.json": '{"asset": {"name": "a.jpg", "path": "file:C:/a.jpg"}, '
    '"regions": [{"boundingBox": {"left": 30, "top": 20, "width": 100, "height": 40}}]}',
    "signs-export.csv": '"image","xmin","ymin","xmax","ymax","label"\n"a.jpg",30,20,130,60,"sign"',
    "a.xml": voc("a.jpg", [("sign", (30, 20, 100, 40))], (200, 200)).replace(
        "<size>", "<path>signs-PascalVOC-export/Annotations/a.jpg</path><size>"
    ),
}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", IGNORING_EXIF)
def test_the_boxes_of_dlib_and_vott_are_turned_though_no_size_tells(name, orientation, tmp_path):
    upright = save_turned(tmp_path / "a.jpg", orientation, (200, 200))
    (tmp_path / name).write_text(IGNORING_EXIF[name])
    assert only_box(tmp_path) == upright


@pytest.mark.parametrize("orientation", [3, 6, 8])
@pytest.mark.parametrize("is_polygon", [False, True])
def test_label_studios_coco_is_upright_whatever_size_it_states(is_polygon, orientation, tmp_path):
    upright = save_turned(tmp_path / "a.jpg", orientation)
    x, y, width, height = np.multiply(upright, (4 / 3, 3 / 4) * 2 if is_polygon and orientation > 4 else 1).tolist()
    outline = [[x, y, x + width, y, x, y + height]] if is_polygon else []
    document = {
        "images": [{"id": key, "file_name": "images/0a1b2c3d-a.jpg", "width": 320, "height": 240} for key in (0, 1)],
        "annotations": [
            {"image_id": 0, "bbox": [x, y, width, height], "segmentation": outline},
            {"image_id": 1, "bbox": [1, 2, 30, 40]},  # An earlier labelling.
        ],
        "info": {"contributor": "Label Studio"},
    }
    (tmp_path / "result.json").write_text(json.dumps(document))
    assert only_box(tmp_path) == pytest.approx(upright)


def test_difficult_and_crowd_marks_count_for_nothing(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((240, 320), np.uint8))
    rows = ["a.png,0,0,30,30,0,0", "a.png,50,0,30,30,1,0", "a.png,0,100,300,100,0,1"]
    (tmp_path / "truth.csv").write_text("\n".join(["image,x,y,width,height,difficult,iscrowd", *rows]))
    found = [f"a.png,{x},{y},30,30,1" for x, y in ((0, 0), (50, 0), (10, 110), (90, 110), (200, 0))]
    (tmp_path / "found.csv").write_text("\n".join(["image,x,y,width,height,score", *found]))
    figures = vj.evaluate(tmp_path / "truth.csv", detections=tmp_path / "found.csv").summary()
    assert (figures["objects"], figures["all"]) == (1, {"recall": 100, "false_positives": 1})


def test_all_problems_are_listed_together(run, tmp_path):
    labels = write_pictures(tmp_path, 12)
    labels["00.png"].append(("sign", (900, 0, 30, 30)))
    labels["gone.png"] = [("sign", (0, 0, 30, 30))]
    Path("images/02.png").write_bytes(Path("images/02.png").read_bytes()[:2000])
    words = ("prep", "--positives", write_labels(tmp_path, "csv", labels), "--label", "sign", "--output", "set")
    problems = run(*words, code=1).stderr
    assert all(words in problems for words in ("3 problems", "gone.png", "boxes.csv:5: the object lies out", "02.png"))
    assert not Path("set").exists()
    assert "Left out" in run(*words, "--skip-bad").stderr and cv2.imread("set/contact-sheet.png").std() > 20


def test_colour_is_used_when_it_tells_the_objects_apart(run, tmp_path):
    labels = write_pictures(tmp_path, 24)
    for name, objects in labels.items():
        image = cv2.cvtColor(cv2.imread(f"images/{name}") // 2 + 64, cv2.COLOR_BGR2YCrCb)
        image[..., 2] += 15
        for number, (_, (x, y, width, height)) in enumerate(objects):
            image[y : y + height, x : x + width, 1] = (150, 106)[number % 2]
        labels[name] = [(label, box) for label, box in objects[::2] if label == "sign"]
        cv2.imwrite(f"images/{name}", cv2.cvtColor(image, cv2.COLOR_YCrCb2BGR))
    Path("quick.yaml").write_text("cascade: {max_learners: 24, positives: 2000, negatives: 2000}")
    words = ("train", "--positives", write_labels(tmp_path, "csv", labels), "--config", "quick.yaml", "-o", "m.json")
    run(*words, "--no-verifier")
    assert vj.load_model("m.json").cascade.channels & {"red", "blue"}
    run("eval", "--truth", "boxes.csv", "--model", "m.json", "--require", "ap=0.9")
    run(*words, "--grey")
    run("convert", "m.json", "m.xml")


def test_one_picture_of_a_logo_is_enough(run, problem):
    logo = np.zeros((120, 120), np.uint8)
    scenes.add_sign(logo, (0, 0, 120, 120), np.random.default_rng(0))
    opacity = cv2.fillPoly(np.zeros_like(logo), [np.array([(60, 6), (114, 110), (6, 110)])], 255)
    cv2.imwrite("logo.png", np.dstack([logo, logo, logo, opacity]))
    sources = ("--positives", "logo.png", "--backgrounds", problem / "backgrounds")
    run("train", *sources, "--config", problem / "quick.yaml", "--output", "m.json")
    run("eval", "--truth", problem / "test", "--model", "m.json", "--require", "ap=0.8")


@pytest.mark.parametrize("kind", ["voc", "coco", "yolo"])
def test_split_exports_give_their_own_part(kind, tmp_path):
    for name, count in (("train", 8), ("valid", 4)):
        write_labels(tmp_path / "export" / name, kind, write_pictures(tmp_path / "export" / name, count))
    assert len(read_labels(tmp_path / "export").pictures) == 4
    assert vj.prepare(tmp_path / "export", None, tmp_path / "set", label="sign").summary()["backgrounds"] == 8


def test_unread_labels_do_not_turn_photographs_into_crops(run, tmp_path, problem):
    write_pictures(tmp_path, 8)
    Path("images/00.json").write_text('{"shapes": []}')
    words = ("prep", "--positives", "images", "--backgrounds", problem / "backgrounds", "--output", "set")
    assert "00.json looks like boxes" in run(*words, code=1).stderr


def test_yolo_labels_are_never_dropped_and_outputs_never_read(run, tmp_path):
    write_labels(tmp_path, "yolo", write_pictures(tmp_path, 4))
    Path("images/00.png").rename("images/a.png")
    Path("labels/00.txt").rename("labels/A.txt")
    run("detect", "images", "--draw", "images/drawn")
    for _ in range(2):
        summary = vj.prepare(".", None, "set", label="sign").summary()
        assert (summary["positives"], summary["backgrounds"]) == (6, 4)
    assert len(read_labels("labels", Wishes(images=Path("images"))).pictures) == 4
    Path("images/02.png").unlink()
    assert "02" in run("prep", "--positives", ".", "--label", "sign", "--output", "set", code=1).stderr


def test_csv_that_states_another_size_is_refused(tmp_path):
    write_pictures(tmp_path, 1)
    (tmp_path / "a.csv").write_text("filename,width,height,xmin,ymin,xmax,ymax\nimages/00.png,640,480,1,2,30,40")
    with pytest.raises(vj.VjError, match="was it resized"):
        read_labels(tmp_path / "a.csv")


def test_detections_of_other_classes_are_left_out(tmp_path):
    (tmp_path / "truth.csv").write_text("image,x,y,width,height,class\na.png,0,0,30,30,face")
    (tmp_path / "found.csv").write_text("image,x,y,width,height,score,class\na.png,0,0,30,30,1,cup")
    assert vj.evaluate(tmp_path / "truth.csv", detections=tmp_path / "found.csv").summary()["all"]["recall"] == 0


@pytest.mark.parametrize(
    ("row", "is_polygon"),
    [
        ("0.5 0.5 0.6 0.5 0.62 0.56 0.55 0.6 0.5 0.58", True),
        ("0.5 0.5 0.1 0.1 0.1 0.9 0.9 0.9 0.9 0.1", True),
        ("0.6 0.5 0.2 0.2 0.55 0.45 0.65 0.45 0.6 0.55 0 0", False),
        ("0.3 0.3 0.3 0.3 0.25 0.25 1 0.35 0.25 1 0.3 0.4 1 0 0 0", False),
    ],
)
def test_yolo_key_points_are_not_taken_for_a_polygon(row, is_polygon, tmp_path):
    write_labels(tmp_path, "yolo", write_pictures(tmp_path, 1))
    (tmp_path / "labels" / "00.txt").write_text(f"0 {row}\n")
    if is_polygon:
        assert len(read_labels(tmp_path).pictures[0].annotations) == 1
    else:
        with pytest.raises(vj.VjError, match=r"00\.txt:1: .*key points"):
            read_labels(tmp_path)
