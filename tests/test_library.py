"""The library as a notebook uses it."""

from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
import scenes
from PIL import Image, ImageSequence

import vj
from vj.model.config import Config

SIGNS = Path(__file__).with_name("fixtures") / "model-3.json"
FOUND = vj.Detections.of([(1, 2, 30, 40), (50, 60, 7, 8)], [0.9, 0.6], labels=["dog", "cat"]).replace(
    classes=("cat", "dog")
)


@pytest.mark.parametrize("as_finder", [lambda detector: detector, lambda detector: vj.Sweep([detector])])
def test_every_kind_of_picture_gives_the_same(as_finder, rng, tmp_path):
    finder = as_finder(vj.Detector(SIGNS, threshold=0.05))
    bgr = scenes.street(rng, 4)[0]
    rgb = bgr[..., ::-1]
    cv2.imwrite(str(tmp_path / "a.png"), bgr)
    expected = list(finder.detect(bgr))
    assert expected and list(finder.detect(rgb)) != expected
    pictures = [rgb, Image.fromarray(rgb), Image.fromarray(rgb).convert("RGBA"), tmp_path / "a.png"]
    assert [list(found) for found in finder.detect_all(pictures, rgb=True)] == [expected] * 4
    assert finder.detect(bgr).classes == vj.load_model(SIGNS).classes


@pytest.mark.parametrize("mode", ["L", "P", "I;16", "CMYK", "LA"])
def test_pillows_other_modes(astronaut, mode):
    grey = Image.fromarray(astronaut[:256, 100:356, 1])
    assert len(vj.Detector("face").detect(grey.convert(mode))) == 1


def test_many_pictures_keep_their_order_even_in_one_array(astronaut):
    def refilled():
        canvas = np.empty_like(astronaut)
        for number in range(12):
            canvas[:] = astronaut * (number % 3 == 0)
            yield canvas

    detector = vj.Detector("face", jobs=2)
    assert [len(found) > 0 for found in detector.detect_all(refilled())] == [True, False, False] * 4
    for one in ("a.png", astronaut, Image.fromarray(astronaut)):
        with pytest.raises(vj.VjError, match="use detect"):
            detector.detect_all(one)


def test_the_frames_of_an_open_file_are_kept_apart(astronaut, tmp_path):
    frames = [Image.fromarray(astronaut[:256, left : left + 256, 1]) for left in range(40, 140, 20)]
    frames[0].save(tmp_path / "a.tif", save_all=True, append_images=frames[1:])
    detector = vj.Detector("face", jobs=2)
    with Image.open(tmp_path / "a.tif") as file:
        found = list(map(list, detector.detect_all(ImageSequence.Iterator(file))))
    assert found == [list(detector.detect(frame)) for frame in frames]


def test_results_are_iterated_masked_and_printed():
    assert [(thing.box, thing.score, thing.label) for thing in FOUND[FOUND.scores > 0.8]] == [
        ((1, 2, 30, 40), 0.9, "dog")
    ]
    assert FOUND[-1].label == "cat" and len(FOUND[:0]) == 0
    assert FOUND.xyxy.tolist() == [[1, 2, 31, 42], [50, 60, 57, 68]] and FOUND.class_numbers.tolist() == [1, 0]
    assert FOUND.rows()[1] == {"x": 50, "y": 60, "width": 7, "height": 8, "score": 0.6, "label": "cat"}
    assert repr(FOUND).split()[:2] == ["2", "detections"] and "0.900" in repr(FOUND)
    assert repr(vj.Detections.joined([FOUND] * 50)).endswith("and 90 more")
    assert (repr(vj.Detections.of()), vj.Detections.of().xyxy.shape) == ("0 detections", (0, 4))


def test_drawing_gives_a_copy_of_the_same_kind(astronaut):
    before = astronaut.copy()
    bgr = FOUND.draw(astronaut)
    assert (astronaut == before).all() and (bgr != before).any()
    assert (FOUND.draw(astronaut[..., ::-1], rgb=True) == bgr[..., ::-1]).all()
    assert (np.asarray(FOUND.draw(Image.fromarray(astronaut[..., ::-1]))) == bgr[..., ::-1]).all()
    assert FOUND.draw(astronaut[..., 0]).shape == astronaut.shape


def test_training_takes_labelled_pictures(rng, tmp_path):
    scenes.write_streets(tmp_path / "streets", 8, rng)
    config = msgspec.convert({"verifier": {"steps": 2, "pretrained": False}, "cascade": {"max_learners": 3}}, Config)
    vj.prepare(tmp_path / "streets", None, tmp_path / "dataset", config=config)
    assert vj.train(tmp_path / "streets", config=config) == vj.train(tmp_path / "dataset", config=config)
    with pytest.raises(vj.VjError, match="already"):
        vj.train(tmp_path / "dataset", label="stop")


def test_after_patching_wrong_arguments_raise_cv2s_error(monkeypatch):
    module = type(cv2)("cv2")
    vars(module).update(vars(cv2))
    monkeypatch.setattr(vj.opencv, "cv2", module)
    vj.opencv.patch()
    classifier, grey = module.CascadeClassifier("face"), np.zeros((50, 50), np.uint8)
    for arguments in ((grey.astype(float),), (grey, 1.0), (grey, 1.1, 2.5), (grey, 1.1, 3, 0, 7), ()):
        with pytest.raises(cv2.error):
            classifier.detectMultiScale(*arguments)
    assert classifier.detectMultiScale(None) == ()
