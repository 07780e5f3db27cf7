import shutil

import cv2
import numpy as np
import pytest

import vj
from vj.dataset.patches import Framing, choose_window, cut_patch, plain_windows, pose_of_box
from vj.dataset.split import split_positives
from vj.formats.annotations.records import Annotation
from vj.formats.dataset_folder import open_dataset
from vj.formats.vec import write_vec
from vj.model.config import DatasetSettings


@pytest.mark.parametrize(
    ("size", "window"), [((200, 200), (24, 24)), ((100, 40), (55, 22)), ((60, 90), (24, 36)), ((19, 19), (19, 19))]
)
def test_window_follows_the_shape(size, window):
    assert choose_window(np.array([size] * 5, float)) == window


def test_boxes_are_padded_not_stretched():
    image = np.zeros((200, 300), np.uint8)
    image[80:120, 100:180] = 255
    [window] = plain_windows(cut_patch(image, pose_of_box((100, 80, 80, 40), (20, 20)), (20, 20))[None], (20, 20))
    assert (window[5:15] > 240).all()
    assert (window[:5] < 15).all() and (window[15:] < 15).all()


@pytest.mark.parametrize("order", [1, -1])
def test_eyes_land_on_their_places(order):
    image, eyes = np.zeros((200, 200), np.uint8), ((70.5, 80.5), (120.5, 100.5))
    for x, y in eyes:
        cv2.circle(image, (int(x), int(y)), 3, 255, -1)
    pose = Framing((20, 20), DatasetSettings(eyes=(0.275, 0.325))).pose(Annotation("", eyes=eyes[::order]))
    [window] = plain_windows(cut_patch(image, pose, (20, 20))[None], (20, 20))
    assert np.argwhere(window > 100).tolist() == [[6, 5], [6, 14]]


def test_mirrors_and_jitters_stay_on_one_side(rng):
    originals = [
        cv2.resize(rng.integers(0, 256, (7, 7), np.uint8), (50, 50), interpolation=cv2.INTER_CUBIC) for _ in range(600)
    ]
    copies = [(original[:48, :48], original[:48, 47::-1], original[1:49, 1:49]) for original in originals]
    windows = np.array(
        [cv2.resize(copy, (24, 24), interpolation=cv2.INTER_AREA) for family in copies for copy in family]
    )
    held, twins = split_positives(windows, np.arange(len(windows)), 0.15, np.zeros(len(windows), int))
    assert len(twins) and 0.1 < held.mean() < 0.2
    assert (held.reshape(-1, 3).sum(axis=1) % 3 == 0).all()


def test_objects_of_one_picture_stay_together(problem, tmp_path):
    entries = vj.prepare(problem / "test" / "truth.csv", problem / "backgrounds", tmp_path / "set").index.positives
    held = {entry.source for entry in entries if entry.held_out}
    assert held and held.isdisjoint(entry.source for entry in entries if not entry.held_out)


def test_sources_add_up(problem, tmp_path, rng):
    write_vec(tmp_path / "more.vec", rng.integers(0, 256, (7, 24, 24), np.uint8))
    (tmp_path / "bg.txt").write_bytes(
        b"".join(b"%s\r\n\r\n" % bytes(path) for path in (problem / "backgrounds").glob("00*"))
    )
    summary = vj.prepare([problem / "signs", tmp_path / "more.vec"], tmp_path / "bg.txt", tmp_path / "set").summary()
    assert (summary["positives"], summary["backgrounds"]) == (107, 10)


def test_failed_run_keeps_the_old_set_and_other_files(problem, tmp_path):
    shutil.copytree(problem / "dataset", tmp_path / "set")
    (tmp_path / "set" / "notes.txt").write_text("mine")
    (tmp_path / "bad.png").write_text("not a picture")
    with pytest.raises(vj.VjError, match=r"bad\.png"):
        vj.prepare(problem / "signs", tmp_path / "bad.png", tmp_path / "set")
    assert open_dataset(tmp_path / "set").summary() == open_dataset(problem / "dataset").summary()
    assert vj.prepare(problem / "signs", problem / "backgrounds", tmp_path / "set", window="16x16").window == (16, 16)
    assert (tmp_path / "set" / "notes.txt").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.png", "set"]


def test_the_split_gives_each_class_its_share(rng):
    pictures = np.repeat(np.arange(100), 3)
    classes = np.where(pictures < 4, 2, np.where(pictures < 24, 1, 0))
    classes[-1] = 3
    held, _ = split_positives(rng.integers(0, 256, (300, 24, 24), np.uint8), pictures, 0.15, classes)
    assert [held[classes == label].sum() for label in range(4)] == [36, 9, 3, 0]


def test_whole_pictures_keep_their_true_boxes(problem, tmp_path):
    shutil.copy(problem / "test" / "000.png", tmp_path)
    rows = ["000.png,10,20,30,40,b,0", "000.png,100,20,90,12,a,0", "000.png,200,100,30,30,a,1"]
    (tmp_path / "boxes.csv").write_text("\n".join(["image,x,y,width,height,label,ignore", *rows]))
    index = vj.prepare(tmp_path / "boxes.csv", None, tmp_path / "set").index
    assert index.classes == ("a", "b")
    assert [(item.box, item.label) for item in index.backgrounds[0].truth] == [
        ((10, 20, 30, 40), 1),
        ((100, 20, 90, 12), 0),
        ((200, 100, 30, 30), -1),
    ]


def test_cut_short_set_is_refused(problem, tmp_path):
    shutil.copytree(problem / "dataset", tmp_path / "set")
    (tmp_path / "set" / "positives.bin").write_bytes(b"123")
    with pytest.raises(vj.VjError, match=r"positives\.bin: has 3 bytes"):
        open_dataset(tmp_path / "set")
