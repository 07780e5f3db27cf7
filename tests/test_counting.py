"""--track, --line and --zone, through the command."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

import vj
from vj.detection.zones import region_around

MODEL = ("--model", "face")
LEFT = "0,0,200,0,200,160,0,160"


def frame_with(astronaut, *lefts):
    frame = np.full((160, 480, 3), 90, np.uint8)
    for left in lefts:
        frame[40:120, left : left + 80] = cv2.resize(astronaut[40:200, 145:305], (80, 80), interpolation=cv2.INTER_AREA)
    return frame


def table(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


@pytest.fixture
def frames(run, astronaut):
    """A face goes from left to right. By their names alone, the frames would be in another order."""
    Path("frames").mkdir()
    for number in range(13):
        cv2.imwrite(f"frames/{number}.png", frame_with(astronaut, 5 + 30 * number))


def test_a_folder_of_frames_is_counted_over_lines_and_drawn(run, frames):
    lines = ("--line", "240,0,240,160", "--line", "0, 150, 480, 150")
    run("detect", "frames", *MODEL, *lines, "--counts", "counts.csv", "--draw", "drawn", "-o", "found.csv")
    assert table("counts.csv") == [
        ["image", "place", "direction", "face"],
        ["frames", "line 1", "left", "0"],
        ["frames", "line 1", "right", "1"],
        ["frames", "line 2", "down", "0"],
        ["frames", "line 2", "up", "0"],
    ]
    assert [(Path(row[0]).stem, row[-1]) for row in table("found.csv")[1:]] == [(str(n), "1") for n in range(13)]
    first, second, last = (cv2.imread(f"drawn/{number}.png")[:25, :100] for number in (2, 3, 12))
    assert (first == second).all() and (first != last).any()


def test_a_bad_frame_is_named_and_passed_over(run, frames):
    Path("frames/5.png").write_bytes(b"no picture")
    result = run("detect", "frames", *MODEL, "--track", "--counts", "counts.csv", "--skip-bad")
    assert "5.png" in result.stderr and table("counts.csv")[1] == ["frames", "1"]


def test_zones_keep_and_count_what_is_inside(run, frames):
    zones = ("--zone", LEFT, "--zone", "900,0,999,0,999,99")
    result = run("detect", "frames/0.png", "frames/12.png", *MODEL, *zones, "--counts", "counts.csv")
    assert len(result.stdout.splitlines()) == 2 and result.stderr.count("zone 2 lies outside") == 1
    assert [row[-1] for row in table("counts.csv")[1:]] == ["1", "0", "0", "0"]
    run("detect", "frames", *MODEL, *zones, "--track", "--counts", "tracked.csv")
    assert table("tracked.csv")[1:] == [["frames", "zone 1", "1"], ["frames", "zone 2", "0"]]


@pytest.mark.parametrize("model", ["face", "face-multiview"])
def test_a_zone_spares_the_scan_and_changes_no_result(astronaut, model):
    picture = np.tile(frame_with(astronaut, 10, 200, 390), (3, 2, 1))
    detector = vj.Detector(model)
    whole = detector.detect(picture)
    near = detector.detect_near(picture, region_around([((200, 200), (280, 200), (280, 280))]))
    [expected] = [thing for thing in whole if 200 < thing.box[0] < 280 and 200 < thing.box[1] < 280]
    assert expected in list(near) and near.windows < whole.windows / 8


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["frames", "--line", "1,2,3"], "two ends"),
        (["frames", "--line", "5,5,5,5"], "two ends"),
        (["frames", "--zone", "0,0,9,9"], "three corners"),
        (["frames", "--zone", "0,0,9,9,20,20"], "around an area"),
        (["frames", "--zone", "0,0,9,9,nan,3"], "three corners"),
        (["frames", "--line", "1,2,30,40"], "--counts or --draw"),
        (["frames/0.png", "--track"], "a folder of frames"),
        (["frames", "--track", "--shard", "0/2"], "as a whole"),
    ],
)
def test_what_cannot_work_is_refused(run, frames, words, message):
    assert message in run("detect", *words, *MODEL, code=2).stderr


@pytest.mark.parametrize("flags", [["--track"], []])
def test_live_counts_can_be_read_and_outlast_a_kill(run, astronaut, flags):
    command = [sys.executable, "-m", "vj", "detect", "pipe:", *MODEL, *flags, "--counts", "counts.csv"]
    jpeg = cv2.imencode(".jpg", frame_with(astronaut, 10, 200))[1].tobytes()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and not (os.path.exists("counts.csv") and ["2"] in last_cells()):
            process.stdin.write(jpeg)
            process.stdin.flush()
            time.sleep(0.02)
        process.kill()
    assert last_cells()[-1] == ["2"]


def last_cells():
    return [row[-1:] for row in table("counts.csv")]
