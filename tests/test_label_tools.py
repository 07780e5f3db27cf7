"""What labelling tools write. In each, a.jpg is 200x100 and has a dog at (20, 10), 40 wide and 50 tall."""

import gzip
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import pytest
from PIL import Image

import vj
from vj.dataset.sources import Findings, list_sources
from vj.formats.annotations import Wishes, read_labels

DOG = (20, 10, 40, 50)
CORNERS = [[20, 10], [60, 60]]
YOLO = "0 0.2 0.35 0.2 0.5"
STUDIO_SIZE = {"original_width": 200, "original_height": 100}
STUDIO_BOX = {"x": 10, "y": 10, "width": 20, "height": 50, "rectanglelabels": ["dog"]}
STUDIO_TURNED = STUDIO_BOX | {"x": 30, "width": 25, "height": 40, "rotation": 90}
STUDIO_OUTLINE = {"x": 10, "y": 10, "width": 20, "height": 50} | STUDIO_SIZE
VIA_BOX = {"name": "rect", "x": 20, "y": 10, "width": 40, "height": 50}
VOTT = {
    "asset": {"name": "a.jpg", "path": "file:C:/my%20photos/a.jpg", "size": {"width": 200, "height": 100}},
    "regions": [{"tags": ["dog"], "boundingBox": {"left": 20, "top": 10, "width": 40, "height": 50}}],
}
VOC = (
    "<annotation><object><name>dog</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>60</ymax></bndbox>"
)
VOC += "</object></annotation>"


def labelme(kind, *outlines):
    shapes = [{"label": "dog", "shape_type": kind, "points": points, "group_id": 1} for points in outlines]
    return {"a.json": {"shapes": shapes, "imagePath": "..\\old\\a.jpg", "imageData": None}}


def coco(annotation, category_id=1):
    entry = {"image_id": "0", "category_id": category_id, **annotation}
    images = [{"id": 0, "file_name": "a.jpg"}]
    return {"c.json": {"images": images, "annotations": [entry], "categories": [{"id": category_id, "name": "dog"}]}}


def studio(value, address):
    opinions = [{"result": [{"id": "r", **STUDIO_SIZE, "value": value}]}]
    return {"project.json": [{"data": {"image": address}, "annotations": opinions}]}


def cvat(shape):
    return {
        "annotations.xml": f'<annotations><image name="a.jpg" width="200" height="100">{shape}</image></annotations>'
    }


TOOLS = {
    "labelme": labelme("rectangle", CORNERS[::-1]),
    "labelme parts": labelme("polygon", [[20, 10], [30, 10], [30, 30]], [[50, 50], [60, 60], [50, 60]]),
    "cvat": cvat('<box label="dog" xtl="20" ytl="10" xbr="60" ybr="60"/>'),
    "cvat turned": cvat('<box label="dog" xtl="15" ytl="15" xbr="65" ybr="55" rotation="90"/>'),
    "cvat polygon": cvat('<polygon label="dog" points="20,10;60,30;40,60"/>'),
    "cvat coco": coco({"bbox": [15, 15, 50, 40], "attributes": {"rotation": 270}}),
    "via coco": coco({"bbox": DOG}, category_id=None),
    "label studio": studio(STUDIO_BOX, "/data/upload/3/0a1b2c3d-a.jpg"),
    "label studio turned": studio(STUDIO_TURNED, "/data/local-files/?d=photos/a.jpg"),
    "label studio backwards": studio(STUDIO_BOX | {"x": 30, "y": 60, "width": -20, "height": -50}, "a.jpg"),
    "label studio min, two tags": {
        "min.json": [{"image": "a.jpg", "box": [STUDIO_OUTLINE], "label": [STUDIO_OUTLINE | {"labels": ["dog"]}]}]
    },
    "cvat coco mask": coco({"bbox": DOG, "iscrowd": 1, "segmentation": {}, "attributes": {"occluded": False}}),
    "label studio min": {"min.json": [{"image": "s3://bucket/a.jpg", "label": [STUDIO_BOX | STUDIO_SIZE]}]},
    "via": {
        "v.json": {
            "a": {"filename": "a.jpg", "regions": [{"shape_attributes": VIA_BOX, "region_attributes": {"pet": "dog"}}]}
        }
    },
    "via csv": {
        "v.csv": "filename,region_shape_attributes,region_attributes\n"
        + 'a.jpg,"{}","{{""pet"":""dog""}}"'.format(json.dumps(VIA_BOX).replace('"', '""'))
    },
    "vott": {"1f-asset.json": VOTT},
    "vott export": {"export.json": {"assets": {"1f": VOTT}}},
    "vott voc": {
        "Annotations/a.xml": VOC,
        "ImageSets/Main/dog_train.txt": "a.jpg 1",
        "ImageSets/Main/dog_val.txt": "a.jpg 1",
    },
    "dlib": {
        "t.xml": "<dataset><images><image file='a.jpg'><box top='10' left='20' width='40' height='50'>"
        "<label>dog</label></box></image></images></dataset>"
    },
    "createml": {
        "c.json": [
            {
                "image": "a.jpg",
                "annotations": [{"label": "dog", "coordinates": {"x": 40, "y": 35, "width": 40, "height": 50}}],
            }
        ]
    },
    "kitti": {"label_2/a.txt": "dog 0.00 0 -1.5 20 10 60 60 1.6 1.6 3.6 -0.6 1.7 46.7 -1.5"},
    "open images toolkit": {"Label/a.txt": "dog 20.0 10.0 60.0 60.0"},
    "open images": {
        "boxes.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\n"
        "a,x,/m/0b,1,0.1,0.3,0.1,0.6\nzz,x,/m/0b,1,0,1,0,1",
        "class-descriptions.csv": "/m/0b,dog",
    },
    "keras": {"_annotations.txt": "a.jpg 20,10,60,60,1", "_classes.txt": "cat\ndog"},
    "retinanet": {"_annotations.csv": "a.jpg,20,10,60,60,dog"},
    "csv with a class-like column": {"t.csv": "filename,pet_type,xmin,xmax,ymin,ymax\na.jpg,dog,20,60,10,60"},
    "yolo twice over": {"labels/a.txt": f"{YOLO}\n{YOLO}\n0 0.5 0.5 0 0", "classes.txt": "dog"},
    "yolo turned, with a score": {"labels/a.txt": "0 .1 .1 .3 .1 .3 .6 .1 .6 0.9", "classes.txt": "dog"},
    "yolo pose": {"labels/a.txt": f"{YOLO} .2 .3 .2 .4", "p.yml": "val: images\nkpt_shape: [2, 2]\nnames: [dog]"},
    "yolo with a track": {"labels/a.txt": f"{YOLO} 0.9 17", "classes.txt": "dog"},
}


def lay_out(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".jpg"):
            Image.new("L", (200, 100)).save(name)
        elif isinstance(content, bytes):
            Path(name).write_bytes(content)
        else:
            Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def objects(source=".", **wishes):
    pictures = read_labels(source, Wishes(**wishes)).pictures
    return [
        (Path(os.path.relpath(picture.path)).as_posix(), item.label, item.box)
        for picture in pictures
        for item in picture.annotations
    ]


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_gives_the_box(run, tool):
    lay_out({"images/a.jpg": "", "previews/a.jpg": ""} if "yolo" not in tool else {"images/a.jpg": ""})
    lay_out(TOOLS[tool])
    assert objects() == [("images/a.jpg", "dog", pytest.approx(DOG))]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"a.txt": f"{YOLO} 0.9 1"}, "yolo"),
        ({"a.txt": "0 0.6 0.35 0.2 0.5 0.55 0.3 0.65 0.3"}, "YOLO"),
        ({"a.txt": "dog 20 10 60 60"}, "OpenImages"),
    ],
)
def test_a_row_with_two_readings_is_refused_until_its_format_is_named(run, files, name):
    lay_out({"a.jpg": "", **files})
    with pytest.raises(vj.VjError, match=r"a\.txt:1: .*--labels-format"):
        objects()
    assert objects(format=name)[0][2][1:] == DOG[1:]


def split_yolo(train, val):
    pictures = {f"images/{split}/{name}.jpg": "" for split, name in ((train, "a"), (val, "b"))}
    return pictures | {f"labels/{train}/a.txt": YOLO, f"labels/{val}/b.txt": YOLO}


SPLITS = {
    "years": split_yolo("train2017", "val2017") | {"images/test2017/c.jpg": ""},
    "stray files": split_yolo("train", "validation")
    | {"found.csv": "image,x,y,width,height,score\n", "notes.json": "{}"},
    "any yaml": split_yolo("x", "y") | {"mine.yaml": "train: images/x\nvalidation: images/y\ntest: null\nnc: 1"},
    "lists": split_yolo("x", "y")
    | {"d.yaml": "path: .\ntrain: x.txt\nval: y.txt\nnc: 1", "x.txt": "./images/x/a.jpg", "y.txt": "./images/y/b.jpg"},
    "voc folders": {"Train/a.jpg": "", "Train/a.xml": VOC, "Val/b.jpg": "", "Val/b.xml": VOC},
    "voc lists": {
        **{f"JPEGImages/{name}.jpg": "" for name in "ab"},
        **{f"Annotations/{name}.xml": VOC for name in "ab"},
        **{
            f"ImageSets/Main/{split}.txt": names
            for split, names in (("train", "a"), ("val", "b"), ("trainval", "a\nb"))
        },
    },
    "one table": {
        "train/a.jpg": "",
        "test/b.jpg": "",
        "t.csv": "image,x,y,w,h\ntrain/a.jpg,1,1,9,9\ntest/b.jpg,1,1,9,9",
    },
    "a column": {"a.jpg": "", "b.jpg": "", "t.csv": "image,x,y,w,h,split\na.jpg,1,1,9,9,train\nb.jpg,1,1,9,9,val"},
    "wider": {
        **{f"WIDER_{split}/images/0/{name}.jpg": "" for split, name in (("train", "a"), ("val", "b"))},
        **{
            f"wider_face_split/wider_face_{split}_bbx_gt.txt": f"0/{name}.jpg\n1\n1 1 9 9"
            for split, name in (("train", "a"), ("val", "b"))
        },
    },
}


@pytest.mark.parametrize("layout", SPLITS)
def test_training_and_testing_each_get_their_own_part(run, layout):
    lay_out(SPLITS[layout])
    for for_training, name in ((True, "a.jpg"), (False, "b.jpg")):
        [picture] = read_labels(".", Wishes(for_training=for_training)).pictures
        assert picture.path.name == name and picture.path.is_file()


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        for name in names:
            file.writestr(name, "")
    return data.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        {"photos/boxes.idl": '"a.jpg": (20, 10, 60, 60);'},
        {"photos/a.txt": "20 10 60 10 60 60 20 60 dog 0"},
        {"photos/boxes.xlsx": zipped("xl/workbook.xml")},
        {"photos/export": zipped("images/a.jpg", "annotations.xml")},
        {"photos/set.labels": {"a.jpg": [{"x": 20, "y": 10, "w": 40, "h": 50}]}},
        {"photos/marks": {"a.jpg": [DOG]}},
        {"photos/marks.yaml": "a.jpg:\n  - x: 20\n    y: 10\n    w: 40\n    h: 50"},
        {"photos/marks.log": "a.jpg 20 10 40 50".encode("utf-16")},
        {"photos/marks.gz": gzip.compress(b"a.jpg 20 10 40 50")},
        {"photos/marks.bin": pickle.dumps([DOG])},
        {"photos/a.box": "20 10 40 50"},
        {"photos/a.jpg.json": {"exterior": CORNERS}},
        {"labels/all.ann": "a.jpg 20 10 40 50"},
        {"boxes.csv": "image,x,y,width,height\na.jpg,20,10,40,50"},
        {"Annotations/a.xml": VOC},
    ],
)
def test_whole_pictures_are_not_learned_beside_unread_boxes(run, files):
    lay_out({"photos/a.jpg": "", "empty/b.jpg": "", **files})
    errors = run("prep", "--positives", "photos", "--backgrounds", "empty", "-o", "set", code=1).stderr
    assert f"{Path(next(iter(files)))} looks like boxes" in errors


def test_files_that_lie_among_crops_are_not_taken_for_boxes(run, rng):
    clutter = {
        "photos/a.xmp": '<x:xmpmeta xmlns:x="adobe:ns:meta/"><li>0, 0</li><li>255, 255</li></x:xmpmeta>',
        "photos/a.CR2": b"II*\0" + rng.bytes(60_000),
        "photos/README.md": "# Crops\nTaken on 1 May 2024; a.jpg is the best.",
        "photos/SHA256SUMS": f"{'0f' * 32}  a.jpg",
        "photos/crop.py": "import sys\nleft = 3\nfor a in sys.argv:\n    print(a)",
        "photos/originals.zip": zipped("photos/", "photos/a.jpg", "photos/.DS_Store"),
    }
    lay_out({"photos/a.jpg": "", **clutter})
    assert [Path(source.name) for source in list_sources(["photos"], Wishes(), Findings())] == [Path("photos/a.jpg")]


def test_label_studio_min_gives_the_latest_opinion_and_no_unlabelled_picture(run):
    def entry(name, day, *boxes):
        regions = {"label": [box | STUDIO_SIZE for box in boxes]} if boxes else {}
        return {"image": name, "annotation_id": day, "created_at": day and f"2026-01-0{day}", **regions}

    entries = [entry("a.jpg", 2, STUDIO_BOX), entry("a.jpg", 1, STUDIO_BOX | {"x": 11})]
    lay_out({"a.jpg": "", "b.jpg": "", "c.jpg": "", "min.json": [*entries, entry("b.jpg", None), entry("c.jpg", 3)]})
    assert [picture.path.name for picture in read_labels("min.json").pictures] == ["a.jpg", "c.jpg"]
    assert objects() == [("a.jpg", "dog", DOG)]


def vott(name):
    return {"export.json": {"assets": {"1f": VOTT | {"asset": {"name": name, "path": f"file:C:/photos/{name}"}}}}}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("my dog (1).jpg", studio(STUDIO_BOX, "/data/upload/3/0a1b2c3d-my_dog_1.jpg")),
        ("20240101-dög.jpg", studio(STUDIO_BOX, "/data/upload/3/0a1b2c3d-20240101-d%C3%B6g.jpg")),
        ("my%20dog.jpg", vott("my%20dog.jpg")),
        ("my dog.jpg", vott("my%20dog.jpg")),
        ("my dog.jpg", {"t.csv": "image,x,y,w,h,label\nmy%20dog.jpg,20,10,40,50,dog"}),
    ],
)
def test_a_picture_is_found_under_the_name_that_a_tool_gave_it(run, name, files):
    lay_out({name: "", **files})
    assert objects() == [(name, "dog", DOG)]


TWO_CLASSES = {
    "csv": {"t.csv": "image,x,y,w,h,label\na.jpg,20,10,40,50,dog\na.jpg,20,10,40,50,wet"},
    "yolo": {"a.txt": f"{YOLO}\n1{YOLO[1:]}", "classes.txt": "dog\nwet"},
    "label studio": studio(STUDIO_BOX | {"rectanglelabels": ["dog", "wet"]}, "a.jpg"),
    "label studio min": {
        "min.json": [{"image": "a.jpg", **{name: [STUDIO_OUTLINE | {"labels": [name]}] for name in ("dog", "wet")}}]
    },
    "via": {
        "v.json": {
            "a": {
                "filename": "a.jpg",
                "regions": [{"shape_attributes": VIA_BOX, "region_attributes": {"is": {"dog": True, "wet": True}}}],
            }
        }
    },
}


@pytest.mark.parametrize("tool", TWO_CLASSES)
def test_one_box_may_have_two_classes(run, tool):
    lay_out({"a.jpg": "", **TWO_CLASSES[tool]})
    assert objects() == [("a.jpg", label, pytest.approx(DOG)) for label in ("dog", "wet")]


def test_a_few_boxes_may_be_drawn_backwards(run):
    rows = ["image,xmin,ymin,xmax,ymax", "a.jpg,60,10,20,60", "a.jpg,1,1,9,9", "a.jpg,2,2,9,9"]
    lay_out({"a.jpg": "", "t.csv": "\n".join(rows)})
    assert objects()[0][2] == DOG
    lay_out({"t.csv": "\n".join([*rows, "a.jpg,90,50,30,30"])})
    with pytest.raises(vj.VjError, match=r"t\.csv:2: .*mixed up"):
        objects()


@pytest.mark.parametrize(("protocol", "count"), [("overlap", 2), ("coco", 3)])
def test_a_published_protocol_takes_every_box_as_written(run, protocol, count):
    files = coco({"bbox": DOG})
    [dog] = entries = files["c.json"]["annotations"]
    mask = {"bbox": [90, 9, 9, 9], "iscrowd": 1, "segmentation": {}, "attributes": {"occluded": False}}
    entries += [dog, dog | {"bbox": [5, 5, 0, 9]}, dog | mask]
    lay_out({"a.jpg": "", "found.csv": "image,x,y,width,height,score\na.jpg,20,10,40,50,1", **files})
    words = ("eval", "--truth", "c.json", "--detections", "found.csv", "--protocol", protocol, "--report", "report")
    figures = json.loads(run(*words, "--json").stdout)
    assert (figures["objects"], figures["all"]["recall"]) == (count, pytest.approx(100 / count, abs=0.1))


@pytest.mark.parametrize(("cell", "message"), [("n/a", "is not a number"), ("", "is not a number"), ("60", "0 to 1")])
def test_a_bad_cell_among_shares_is_named(run, cell, message):
    rows = ["ImageID,LabelName,XMin,XMax,YMin,YMax", "a,dog,0.1,0.3,0.1,0.6", f"b,dog,0.1,{cell},0.1,0.6"]
    lay_out({"a.jpg": "", "b.jpg": "", "t.csv": "\n".join(rows)})
    with pytest.raises(vj.VjError, match=rf"^t\.csv:3: xmax '{cell}' .*{message}"):
        objects("t.csv")


def test_no_row_or_column_is_dropped_in_silence(run):
    rows = ["a.jpg;1;1;9;9;name;N;Rex", "a.jpg;20;1;9;9;label;FALSCH;Tom", "a.jpg;40;1;9;9;total;Ja;Tom"]
    lay_out({"a.jpg": "", "t.csv": "\n".join(["image;x;y;width;height;label;difficult;pet", *rows])})
    [picture] = read_labels("t.csv").pictures
    assert [(item.label, item.ignored) for item in picture.annotations] == [
        ("name", False),
        ("label", False),
        ("total", True),
    ]
    Path("t.csv").write_text(
        Path("t.csv")
        .read_text()
        .replace("height;label", "height;unused")
        .replace(";name", ";")
        .replace(";label", ";")
        .replace(";total", ";")
    )
    assert "'pet' is not read" in read_labels("t.csv").notes[0]
    assert [label for _, label, _ in objects(classes=["tom"])] == ["Rex", "Tom", "Tom"]
    Path("t.csv").write_text("image,x,y,width,height,difficult\na.jpg,1,1,9,9,maybe")
    with pytest.raises(vj.VjError, match=r"t\.csv:2: difficult 'maybe'"):
        objects()


def test_shares_are_never_taken_for_pixels(run):
    lay_out({"a.jpg": "", "t.csv": "image,x,y,width,height\na.jpg,0.2,0.35,0.2,0.5"})
    with pytest.raises(vj.VjError, match="look like shares"):
        objects()


def test_a_label_does_not_hide_the_real_error(run):
    lay_out({"a.jpg": "", "t.json": '{"some": "thing"}'})
    assert (
        "not an annotation format" in run("prep", "--positives", "t.json", "--label", "dog", "-o", "set", code=1).stderr
    )
