import gzip
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import reference
from bench import ask_oracle
from compare_opencv import SETTINGS
from msgspec.structs import replace

import vj
from vj.export.classic import classic
from vj.model.boxes import overlaps
from vj.model.model import Model
from vj.opencv import CascadeClassifier, groupRectangles

FACE = np.array([[178, 78, 92, 92]])


def rows(results):
    return sorted(zip(*(np.asarray(part).tolist() for part in results), strict=True))


def assert_same_as_cv2(oracle, images, calls):
    theirs, loaded = ask_oracle(oracle, images, calls), {path: CascadeClassifier(path) for path, *_ in calls}
    for (path, image, method, arguments), expected in zip(calls, theirs, strict=True):
        assert rows(getattr(loaded[path], method)(images[image], **arguments)) == rows(expected), (path, arguments)
    assert sum(len(answer[0]) for answer in theirs) > 20


def test_stock_cascades_give_cv2s_boxes(oracle, stock, astronaut):
    images = {"colour": astronaut[:301, 60:397], "grey": cv2.resize(astronaut[..., 1], (233, 257))}
    calls = [
        (str(path), image, "detectMultiScale2", settings)
        for path in sorted(stock.glob("*.xml"))
        for image, settings in zip(list(images) * 3, SETTINGS, strict=True)
    ]
    path = str(stock / "haarcascade_frontalface_alt2.xml")
    assert_same_as_cv2(oracle, images, [*calls, (path, "grey", "detectMultiScale3", {"outputRejectLevels": True})])


@pytest.mark.parametrize(
    ("kind", "old"), [(kind, False) for kind in ("table", "tree", "tilted", "lbp")] + [("mixed", True)]
)
def test_exports_load_in_cv2_and_agree(oracle, kind, old, rng, tmp_path):
    vj.save_model(Model(reference.random_cascade(rng, kind)), tmp_path / "m.xml", old)
    calls = [(str(tmp_path / "m.xml"), "noise", "detectMultiScale2", {"scaleFactor": 1.3, "minNeighbors": 0})]
    assert_same_as_cv2(oracle, {"noise": reference.noise(rng, kind, 50, 71)}, calls)


@pytest.mark.parametrize("kind", ["table", "long table", "tree", "tilted", "lbp", "mixed"])
def test_export_and_import_keep_every_sum(kind, rng, tmp_path):
    cascade = reference.random_cascade(rng, kind)
    vj.save_model(Model(cascade), tmp_path / "m.xml")
    imported, windows = vj.load_model(tmp_path / "m.xml").cascade, reference.noise(rng, kind, 60, 9, 12)
    sums = [
        [reference.window_sum(version, window) for window in windows]
        for version in (cascade, classic(cascade), imported)
    ]
    assert sums[1] == sums[2] and any(sums[0])
    assert all(before in (None, after) for before, after in zip(sums[0], sums[2], strict=True))


def test_grouping_equals_cv2(oracle, rng):
    boxes = np.column_stack([rng.integers(0, 120, (300, 2)), rng.integers(20, 70, 300).repeat(2).reshape(-1, 2)])
    asks = [
        {"rectList": boxes.tolist(), "groupThreshold": count, "eps": eps} for count in (0, 1, 3) for eps in (0.1, 0.3)
    ]
    for ask, expected in zip(asks, ask_oracle(oracle, {}, [(None, None, None, ask) for ask in asks]), strict=True):
        assert rows(groupRectangles(**ask)) == rows(expected)


def test_bundled_face_exports_and_cv2_finds_the_face(oracle, run, astronaut):
    assert "is not exactly" in run("convert", "face", "face.xml").stderr
    [[boxes, _]] = ask_oracle(oracle, {"a": astronaut}, [("face.xml", "a", "detectMultiScale2", {})])
    assert len(boxes) == 1 and overlaps(np.array(boxes), FACE) > 0.6
    run("convert", "face.xml", "back.json")
    assert run("inspect", "back.json").stdout == run("inspect", "face.xml").stdout


def test_stand_in_takes_our_models_on_many_threads(astronaut):
    classifier = CascadeClassifier("face")
    with ThreadPoolExecutor(3) as pool:
        for boxes in pool.map(classifier.detectMultiScale, [astronaut] * 3):
            assert boxes.dtype == np.int32 and overlaps(boxes, FACE).tolist() == [[pytest.approx(0.8, abs=0.2)]]
    assert classifier.detectMultiScale(np.zeros((50, 50), np.uint8)) == ()


def test_wrong_path_fails_at_load():
    assert CascadeClassifier().empty()
    with pytest.raises(vj.VjError, match=r"nowhere\.xml: .*opencv-data"):
        CascadeClassifier("nowhere.xml")


def test_min_neighbors_gives_the_stand_ins_boxes(run, stock, astronaut):
    cv2.imwrite("a.png", astronaut)
    path = stock / "haarcascade_frontalface_default.xml"
    lines = run("detect", "a.png", "--model", path, "--min-neighbors", 1).stdout.splitlines()[1:]
    expected = CascadeClassifier(path).detectMultiScale(astronaut, 1.1, 1).tolist()
    assert sorted(list(map(int, line.split(",")[1:5])) for line in lines) == sorted(expected)


def test_channels_do_not_export(rng, tmp_path):
    with pytest.raises(vj.VjError, match="--grey"):
        vj.save_model(Model(reference.random_cascade(rng, "channels")), tmp_path / "m.xml")


def test_flat_windows_are_named_as_a_difference(rng, tmp_path):
    cascade = replace(reference.random_cascade(rng, "stump"), min_deviation=2.0)
    assert any("deviation is 10 or less" in line for line in vj.save_model(Model(cascade), tmp_path / "m.xml"))


XML = """<?xml version="1.0"?><opencv_storage><cascade><stageType>BOOST</stageType><featureType>HAAR</featureType>
<height>8</height><width>8</width><stages><_><stageThreshold>-1.</stageThreshold><weakClassifiers><_>
<internalNodes>0 1 0 1.5e-002 -1 -2 0 0.1</internalNodes><leafValues>1 2 3</leafValues></_></weakClassifiers></_>
</stages><features><_><rects><_>0 0 4 4 -1.</_><_>0 0 2 4 2.</_></rects></_></features></cascade></opencv_storage>"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 0 4 4", "5 0 4 4", "outside the 8x8 window"),
        ("0 0 4 4", "0 0 -4 4", "outside the 8x8 window"),
        ("</rects>", "</rects><tilted>1</tilted>", "outside the 8x8 window"),
        ("-2 0 0.1", "-2 7 0.1", "names feature 7"),
        ("-1 -2 0", "1 -2 0", "loops back"),
        ("-1 -2 0", "-1 -9 0", "does not have"),
        ("1 2 3", "1 2", "one more leaf"),
        ("1 2 3", "1 2 nan", "numbers"),
        ("<width>8", "<width>80000", "sides must be"),
        ("HAAR", "HOG", "HOG cascades are not supported"),
        ("?><open", '?><!DOCTYPE a [<!ENTITY a "aaaa">]><open', "entities"),
        ("</cascade>", "", "damaged XML"),
    ],
)
def test_hostile_xml_is_refused(old, new, message, tmp_path):
    path = Path(tmp_path, "m.xml")
    path.write_text(XML)
    assert len(vj.load_model(path).cascade.features) == 2
    path.write_text(XML.replace(old, new))
    with pytest.raises(vj.VjError, match=rf"m\.xml: .*{message}"):
        vj.load_model(path)


def test_umat_and_none_arguments(astronaut):
    classifier = CascadeClassifier("face")
    boxes = classifier.detectMultiScale(astronaut)
    assert len(boxes) and np.array_equal(classifier.detectMultiScale(cv2.UMat(astronaut), None, None), boxes)


def test_classifier_loads_what_cv2_loads(stock, tmp_path):
    data = (stock / "haarcascade_frontalface_alt2.xml").read_bytes()
    (tmp_path / "packed.xml.gz").write_bytes(gzip.compress(data))
    (tmp_path / "bare").write_bytes(data)
    for name in ("packed.xml.gz", "bare"):
        loaded = CascadeClassifier(tmp_path / name)
        assert (loaded.getOriginalWindowSize(), loaded.getFeatureType(), loaded.isOldFormatCascade()) == (
            (20, 20),
            0,
            False,
        )
    assert CascadeClassifier(Path(__file__).with_name("samples") / "lbp.xml").getFeatureType() == 1


def test_with_settings_agrees_with_the_constructor(stock, astronaut):
    path = stock / "haarcascade_frontalface_alt2.xml"
    changed = vj.Detector(path).with_settings(min_neighbors=0)
    assert changed.settings == vj.Detector(path, min_neighbors=0).settings and len(changed.detect(astronaut)) > 10


def test_a_patched_cv2_runs_an_old_program(stock, astronaut, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), astronaut)
    program = f"""
import vj; vj.opencv.patch()
import cv2
faces = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_absent.xml")
try:
    faces.detectMultiScale(cv2.imread("a.png"))
except cv2.error as error:
    print(error)
if faces.empty() and faces.load("{stock}/haarcascade_frontalface_alt2.xml"):
    print(len(faces.detectMultiScale(cv2.imread("a.png"), minSize=(80, 80), flags=cv2.CASCADE_SCALE_IMAGE)))
"""
    lines = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).splitlines()
    assert "opencv-data" in lines[0] and int(lines[1]) >= 1
