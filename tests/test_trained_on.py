"""Test pictures that a model was trained on."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from msgspec.structs import replace

import vj
from vj.evaluation import fingerprints
from vj.evaluation.fingerprints import Memory, fingerprint, remember_pictures
from vj.formats.dataset_folder import Background, Dataset, Index

MODEL = Path(__file__).with_name("fixtures") / "model-2.json"


def dataset_of(pictures):
    entries = [Background("", *picture.shape[::-1]) for picture in pictures]
    return Dataset(Index((24, 24), [], entries, ""), np.empty(0), pictures.__getitem__)


def memory_of(pictures):
    return Memory.of({"pictures": remember_pictures(dataset_of(pictures))})


def saved_anew(picture, size):
    resized = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return cv2.imdecode(cv2.imencode(".jpg", resized, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], cv2.IMREAD_UNCHANGED)


def test_a_fixed_cameras_other_frames_are_not_taken_for_copies(astronaut):
    frames = [cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY) for _ in range(40)]
    for number, frame in enumerate(frames):
        x, y = 30 + 64 * (number % 7), 30 + 64 * (number // 7)
        frame[y : y + 24, x : x + 24] += 128
    memory = memory_of(frames[::2])
    assert not memory.recognises([fingerprint(frame) for frame in frames[1::2]]).any()
    for size in ((512, 512), (300, 200), (700, 700)):
        assert memory.recognises([fingerprint(saved_anew(frame, size)) for frame in frames[::2]]).all()


def test_vj_eval_counts_renamed_copies_of_training_pictures(run, rng):
    scenes.write_streets(Path("train"), 8, rng)
    pictures = remember_pictures(vj.prepare("train/labels.csv", [], "dataset"))
    assert "train" not in json.dumps(pictures)
    vj.save_model(replace(vj.load_model(MODEL), training={"pictures": pictures}), "model.json")
    for number, path in enumerate(sorted(Path("train").glob("*.*g"))[:2]):
        cv2.imwrite(f"{number}.png", saved_anew(cv2.imread(path), (250, 200)))
    cv2.imwrite("2.png", scenes.street(rng, 3)[0])
    rows = (f"{number}.png,0,0,30,30,{scenes.CLASSES[0]}" for number in range(3))
    Path("truth.csv").write_text("\n".join(["image,x,y,width,height,label", *rows]))

    result = run("eval", "--truth", "truth.csv", "--model", "model.json", "--json", "--quiet", "--report", "report")
    assert json.loads(result.stdout)["images_trained_on"] == 2
    for text in (result.stderr, Path("report/index.html").read_text("utf-8")):
        assert "trained on 2 of these 3 pictures" in text and "flatters" in text
    trained_on = vj.evaluate("truth.csv", detector=vj.Detector("model.json")).trained_on
    assert [path.name for path in trained_on.paths] == ["0.png", "1.png"]
    assert "trained" not in run("eval", "--truth", "truth.csv", "--model", MODEL).output


def test_only_a_sample_of_many_pictures_is_remembered(rng):
    pictures = list(rng.integers(256, size=(3 * fingerprints.MOST_REMEMBERED, 8, 8), dtype=np.uint8))
    record = remember_pictures(dataset_of(pictures))
    assert len(json.dumps(record)) < 130_000
    memory = Memory.of({"pictures": record})
    assert not memory.is_whole and memory.recognises(list(map(fingerprint, pictures[-30:]))).sum() == 10


def test_stored_fingerprints_keep_their_meaning():
    picture = (np.arange(40 * 50).reshape(40, 50) ** 2 // 16000).astype(np.uint8)
    stored = {"version": 1, "count": 1, "fingerprints": "LU0YTyzOEE24TsTLZs+YTSNPQcyPzVPK"}
    assert Memory.of({"pictures": stored}).recognises([fingerprint(picture)]).all()


@pytest.mark.parametrize("record", [None, 7, {"version": 1, "count": 1, "fingerprints": "AAAA"}, {"version": 2}])
def test_a_record_that_cannot_be_read_is_passed_over(record):
    assert Memory.of({"pictures": record}) is None
