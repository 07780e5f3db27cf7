import shutil
from pathlib import Path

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
    held, twins = split_positives(windows, np.arange(len(windows)), windows, 0.15, np.zeros(len(windows), int))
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
    windows = rng.integers(0, 256, (300, 24, 24), np.uint8)
    held, _ = split_positives(windows, pictures, windows[: pictures.max() + 1], 0.15, classes)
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


def bean(rng):
    """A speckled thing in the middle of a white picture."""
    picture = np.full((96, 96), 255, np.uint8)
    inside = cv2.ellipse(np.zeros_like(picture), (48, 48), (int(rng.integers(28, 32)), 22), 0, 0, 360, 1, -1)
    speckles = cv2.resize(rng.integers(60, 100, (12, 12), np.uint8), (96, 96), interpolation=cv2.INTER_CUBIC)
    return np.where(inside, speckles, picture)


@pytest.mark.parametrize("count", [12, 40])
def test_things_on_a_white_ground_are_near_duplicates_only_if_they_are_copies(run, rng, count):
    beans = [bean(rng) for _ in range(count)]
    for names, pictures in (("apart", beans), ("copied", [*beans, beans[3][:, ::-1]])):
        Path(names).mkdir()
        for number, picture in enumerate(pictures):
            cv2.imwrite(f"{names}/{number}.jpg", picture)
        rows = "".join(f"{number}.jpg,17,25,62,46\n" for number in range(len(pictures)))
        Path(names, "labels.csv").write_text("image,x,y,width,height\n" + rows)
    assert "duplicates" not in run("prep", "--positives", "apart", "--output", "one").stderr
    assert "2 pictures have near-duplicates" in run("prep", "--positives", "copied", "--output", "other").stderr


def test_every_box_is_accounted_for(run, rng):
    cv2.imwrite("a.png", rng.integers(256, size=(200, 400), dtype=np.uint8))
    boxes = [f"{40 * number},10,30,30,0" for number in range(8)] + ["0,100,200,10,0", "5,150,4,4,0", "90,150,30,30,1"]
    Path("labels.csv").write_text("image,x,y,width,height,difficult\n" + "".join(f"a.png,{box}\n" for box in boxes))
    said = run("prep", "--positives", "labels.csv", "--output", "one").stderr
    assert "10 objects" in said and "lacks 2 that are too small" in said and "1 more are ignored" in said
    said = run("prep", "--positives", "labels.csv", "--output", "other", "--no-verifier").stderr
    assert "8 positives" in said and "2 more are left out" in said
