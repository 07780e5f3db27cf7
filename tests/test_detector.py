import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

import vj
from vj.detection.suppression import NESTED, SAME_OBJECT, VOTES, group_by_score
from vj.model.boxes import overlaps

FACE = np.array([[178, 78, 92, 92]])


def is_the_face(boxes):
    return len(boxes) == 1 and overlaps(boxes, FACE)[0, 0] > 0.6


@pytest.mark.parametrize("preset", ["fast", "balanced", "thorough"])
def test_bundled_model_finds_the_one_face(preset, astronaut):
    assert is_the_face(vj.Detector("face", preset=preset).detect(astronaut).boxes)


def test_bundled_model_on_mit_cmu(data):
    figures = vj.evaluate(data / "test" / "mit-cmu", detector=vj.Detector("face")).summary()
    assert figures["objects"] == 507
    assert figures["recall_at_false_positives"]["10"] >= 92
    assert figures["recall_at_false_positives"]["50"] >= 94
    assert figures["at_threshold"]["recall"] >= 90
    assert figures["at_threshold"]["false_positives"] <= 20


@pytest.mark.parametrize(("preset", "least"), [("fast", 89), ("balanced", 92), ("thorough", 93.5)])
def test_default_model_on_fddb(data, preset, least):
    figures = vj.evaluate(data / "test" / "fddb-dev", detector=vj.Detector(preset=preset)).summary()
    assert figures["recall_at_false_positives"]["100"] >= least
    assert figures["at_threshold"]["false_positives"] <= 70


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", ["fast", "balanced", "thorough"])
def test_default_model_finds_a_face_in_colour_in_grey_and_in_dim_light(astronaut, preset):
    detector = vj.Detector(preset=preset)
    for image in (astronaut, cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY), astronaut // 5):
        assert is_the_face(detector.detect(image).boxes)


def test_a_model_prints_as_one_line():
    assert repr(vj.load_model("face")) == "<Model of 1,500 learners; classes ()>"


def test_path_colour_and_grey_agree(astronaut, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), astronaut)
    grey, with_alpha = cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY), cv2.cvtColor(astronaut, cv2.COLOR_BGR2BGRA)
    detector = vj.Detector("face", threshold="none")
    scores = [detector.detect(image).scores.tolist() for image in (astronaut, grey, with_alpha, tmp_path / "a.png")]
    assert scores == scores[:1] * 4


def test_threads_change_nothing(astronaut):
    image = np.tile(astronaut, (3, 3, 1))
    alone, shared = vj.Detector(jobs=1, threshold="none").detect(image), vj.Detector(jobs=3, threshold="none")
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(shared.detect, [image] * 4):
            assert np.array_equal(found.boxes, alone.boxes)
            assert np.array_equal(found.scores, alone.scores)


@pytest.mark.parametrize("shape", [(0, 0), (0, 50, 3), (1, 1), (5, 900), (900, 1), (24, 24), (60, 61, 3)])
def test_nothing_found_keeps_its_shape(shape):
    found = vj.Detector().detect(np.zeros(shape, np.uint8))
    assert (found.boxes.shape, found.scores.shape) == ((0, 4), (0,))


@pytest.mark.parametrize("image", [None, np.zeros((30, 30)), np.zeros(30, np.uint8), np.zeros((30, 30, 2), np.uint8)])
def test_wrong_arrays_are_refused(image):
    with pytest.raises(vj.VjError, match="expected"):
        vj.Detector().detect(image)


def test_size_limits(astronaut):
    assert is_the_face(vj.Detector(min_size=80, max_size=110).detect(astronaut).boxes)
    assert len(vj.Detector(max_size=50).detect(astronaut)) == len(vj.Detector(min_size=200).detect(astronaut)) == 0


def test_min_size_below_the_window_enlarges(astronaut):
    small = cv2.resize(astronaut, None, fx=1 / 6, fy=1 / 6, interpolation=cv2.INTER_AREA)
    assert is_the_face(vj.Detector(min_size=12).detect(small).boxes * 6)


def test_face_cut_by_the_edge_is_found_and_clipped(astronaut):
    [[x, _, width, _]] = vj.Detector("face").detect(astronaut[:, 186:]).boxes
    assert (x, width > 60) == (0, True)


def test_settings_resolve_in_order(tmp_path):
    (tmp_path / "c.yaml").write_text("scan: {scale_factor: 1.3, step: 4}")
    settings, stored = (
        vj.Detector("face", config=tmp_path / "c.yaml", step=1.5).settings,
        vj.load_model("face").presets["balanced"],
    )
    assert (settings.step, settings.scale_factor, settings.threshold) == (1.5, 1.3, stored.threshold)
    assert vj.Detector(type(vj.load_model("face"))(vj.load_model("face").cascade)).settings.scale_factor == 1.25


def test_grouping_equals_reference(rng):
    boxes = np.column_stack([rng.uniform(-5, 300, (400, 2)), np.outer(rng.uniform(1, 4, 400), (20, 14))])
    scores = rng.uniform(0, 9, 400)
    left, groups = list(np.argsort(-scores)), []
    while left:
        members = [box for box in left if overlaps(boxes[[left[0]]], boxes[[box]]) > SAME_OBJECT]
        groups.append((scores[members][:VOTES].sum(), np.average(boxes[members], 0, scores[members])))
        left = [box for box in left if box not in members]
    groups.sort(key=lambda group: -group[0])

    def nested(a, b):
        shared = (np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
        return shared / min(a[2:].prod(), b[2:].prod()) > NESTED

    kept = [
        group for rank, group in enumerate(groups) if not any(nested(group[1], other[1]) for other in groups[:rank])
    ]
    found_boxes, found_scores, _ = group_by_score(boxes, scores)
    np.testing.assert_allclose(found_scores, [score for score, _ in kept])
    np.testing.assert_allclose(found_boxes, [box for _, box in kept], atol=1e-3)


def test_kernels_are_cached_but_never_stale_or_damaged(tmp_path):
    """A change to a file that a kernel only calls into must still recompile it."""
    shutil.copytree(Path(vj.__file__).parent, tmp_path / "vj", ignore=shutil.ignore_patterns("__pycache__"))
    program = (
        "import numpy as np; from vj.kernels.resample import halve; a = np.zeros((1, 200), np.uint8);"
        "halve(a, np.array([[0, 2, 2], [100, 1, 1]])); print(len(halve.stats.cache_hits))"
    )

    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def cache_hits():
        return int(
            subprocess.run(
                [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, check=True
            ).stdout
        )

    assert [cache_hits(), cache_hits()] == [0, 1]
    for pattern in ("*.nbc", "*.nbi"):
        for path in (tmp_path / "cache").rglob(pattern):
            data = bytearray(path.read_bytes())
            data[len(data) // 2 :: 1000] = bytes(255 - byte for byte in data[len(data) // 2 :: 1000])
            path.write_bytes(data if pattern == "*.nbc" else data[:40])
        assert [cache_hits(), cache_hits()] == [0, 1]
    with open(tmp_path / "vj" / "kernels" / "lanes.py", "a") as file:
        file.write("\n")
    assert cache_hits() == 0
