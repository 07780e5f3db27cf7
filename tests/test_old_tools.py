import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from bench import ask_oracle

import vj
from vj.formats.opencv_stages import haar_places, lbp_places
from vj.formats.vec import read_vec
from vj.parallel import Workers
from vj.training.samples import Samples, SampleSpace

TRAIN = "traincascade -data out -vec pos.vec -bg bg.txt -numPos 90 -numNeg 200 -w 16 -h 16"


@pytest.fixture
def project(run, problem):
    """As a tutorial leaves it on Windows."""
    for name in ("signs", "backgrounds"):
        shutil.copytree(problem / name, name)
    Path("bg.txt").write_bytes(b"".join(b"backgrounds\\%03d.png\r\n" % number for number in range(32)))
    sides = {path: cv2.imread(str(path)).shape[0] for path in sorted(Path("signs").iterdir())}
    Path("info.txt").write_text("".join(f"{path} 1 0 0 {side} {side}\n" for path, side in sides.items()))
    run(*"createsamples -info info.txt -vec pos.vec -num 1000 -w 16 -h 16".split())


@pytest.mark.parametrize(
    "flags",
    ["-bt DAB", "-bt RAB -mode CORE", "-bt LB -maxDepth 2", "-bt GAB -mode ALL", "-featureType LBP", "-baseFormatSave"],
)
def test_tutorial_gives_a_cascade_for_cv2(run, project, oracle, flags):
    log = run(*f"{TRAIN} -numStages 3 {flags}".split()).stderr
    assert "leaving out 2 of 32" in log
    cascade, space = vj.load_model("out/cascade.xml").cascade, SampleSpace((16, 16), Workers(1), tilted=True)
    others = np.array([scenes.clutter(np.random.default_rng(seed), 64, 64)[:16, :16] for seed in range(200)])
    hits, alarms = (
        np.isfinite(Samples(space, 200).fill(windows).scores(cascade)).mean()
        for windows in (read_vec("pos.vec"), others)
    )
    assert hits >= 0.9 and alarms < 0.15
    image = cv2.resize(cv2.imread("signs/000.png", 0), (18, 18), interpolation=cv2.INTER_AREA)
    [[boxes, _]] = ask_oracle(
        oracle, {"a": image}, [("out/cascade.xml", "a", "detectMultiScale2", {"minNeighbors": 0})]
    )
    assert boxes


def test_second_run_goes_on_and_refuses_other_flags(run, project):
    run(*"createsamples -img signs/000.png -bg bg.txt -vec pos.vec -num 100 -w 16 -h 16 -randinv".split())
    run(*f"{TRAIN} -numStages 1".split())
    first = vj.load_model("out/cascade.xml").cascade.stages
    assert "fewer than -numPos" in run(*f"{TRAIN} -numStages 9 -numPos 5000".split()).stderr
    stages = vj.load_model("out/cascade.xml").cascade.stages
    assert stages[:1] == first and len(stages) > 1
    assert "-bt was GAB and is RAB" in run(*f"{TRAIN} -bt RAB".split(), code=1).stderr


def test_mistyped_flag_gets_a_suggestion(run):
    assert "did you mean '-minHitRate'" in run(*f"{TRAIN} -minhitrate 0.99".split(), code=2).stderr


def test_samples_from_one_picture(run, project):
    run(*"createsamples -img signs/000.png -bg bg.txt -vec one.vec -num 30 -w 20 -h 12 -bgthresh 0 -show".split())
    assert read_vec("one.vec", (20, 12)).shape == (30, 12, 20) and Path("one.vec.png").exists()
    run(*"createsamples -img signs/000.png -bg bg.txt -info made/info.lst -num 5".split())
    run(*"createsamples -info made/info.lst -vec made.vec".split())
    assert len(read_vec("made.vec")) == 5


def test_windows_project_is_read_as_it_is(run, data):
    folder = data / "wild" / "windows-project"
    assert "397 samples" in run("inspect", folder / "pos.vec").stdout
    words = ("traincascade", "-data", "out", "-vec", folder / "pos.vec", "-bg", folder / "neg.txt", "-numStages", 6)
    assert "look 15x15" in run(*words, code=1).stderr
    run(*words, "-w", 15, "-h", 15)
    assert len(vj.load_model("out/cascade.xml").cascade.stages) >= 2


def test_transparent_parts_of_a_logo_show_the_background(run):
    cv2.imwrite("logo.png", cv2.circle(np.zeros((60, 60, 4), np.uint8), (30, 30), 20, (60, 60, 60, 255), -1))
    run(*"createsamples -img logo.png -vec a.vec -num 5 -bgcolor 9 -maxidev 0".split())
    samples = read_vec("a.vec")
    assert (samples[:, 0, 0] == 9).all() and (samples[:, 12, 12] == 60).all() and samples.max() == 60


def test_labels_are_neither_replaced_nor_taken_for_backgrounds(run, project):
    labels, make = Path("info.txt").read_text(), "createsamples -img signs/000.png -num 3 -bg backgrounds -info"
    assert "would be replaced" in run(*make.split(), "info.txt", code=2).stderr
    assert Path("info.txt").read_text() == labels
    run(*make.split(), "backgrounds/info.lst")
    assert "info.lst looks like boxes" in run(*TRAIN.replace("bg.txt", "backgrounds").split(), code=1).stderr
    assert "labelled as holding objects" in run(*TRAIN.replace("bg.txt", "info.txt").split(), code=1).stderr


def test_two_lists_share_a_folder_and_a_rerun_leaves_nothing_stale(run, project):
    for name, count in (("a", 4), ("b", 4), ("a", 2)):
        run(*f"createsamples -img signs/000.png -bg bg.txt -info made/{name}.lst -pngoutput made -num {count}".split())
    listed = [line.split()[0] for name in "ab" for line in Path(f"made/{name}.lst").read_text().splitlines()]
    assert sorted(listed) == sorted(path.name for path in Path("made").glob("*.jpg")) and len(listed) == 6


def test_cut_background_is_left_out(run, project):
    Path("cut.jpg").write_bytes(cv2.imencode(".jpg", cv2.imread("backgrounds/000.png"))[1].tobytes()[:-400])
    Path("bg.txt").write_text("cut.jpg\nbackgrounds/001.png\n")
    assert "Leaving out cut.jpg" in run(*f"{TRAIN} -numStages 1".split()).stderr


def test_features_are_numbered_as_in_opencv():
    assert [sum(1 for _ in haar_places((24, 24), mode)) for mode in ("BASIC", "CORE", "ALL")] == [
        162_336,
        210_400,
        261_600,
    ]
    assert sum(1 for _ in lbp_places((24, 24))) == 8464


def test_stages_of_opencv_are_taken_up(run, project):
    Path("out").mkdir()
    Path("out/params.xml").write_text(
        "<opencv_storage><params><featureType>HAAR</featureType><height>16</height><width>16</width>"
        "<featureParams><mode>BASIC</mode></featureParams></params></opencv_storage>"
    )
    Path("out/stage0.xml").write_text(
        "<opencv_storage><stage0><stageThreshold>0.5</stageThreshold><weakClassifiers><_><internalNodes>0 -1 4 -0.25"
        "</internalNodes><leafValues>-1. 1.</leafValues></_></weakClassifiers></stage0></opencv_storage>"
    )
    assert "-w 16 -h 16 -featureType HAAR" in run(*f"{TRAIN} -featureType LBP".split(), code=1).stderr
    run(*f"{TRAIN} -numStages 2".split())
    first, _ = vj.load_model("out/cascade.xml").cascade.stages
    [node] = first.learners[0].nodes
    assert (node.threshold, node.feature.rectangles) == (-0.25, ((0, 0, 2, 2, -1), (0, 0, 1, 1, 2), (1, 1, 1, 1, 2)))
