"""The one policy for writing, tried on every output of every command."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import pytest
from platforms import IS_WINDOWS, not_on_windows

from vj.cli.main import main
from vj.formats.files import has_content
from vj.formats.outputs.atomic import sole_writer

TINY = "cascade: {max_learners: 3, positives: 1000, negatives: 1000}\nboosting: {candidates: 50, search_samples: 512}"
TRAIN = "train --positives truth.txt --config tiny.yaml --grey --no-verifier"

# A command, with {} for its output; the output's name; a file that it writes; and one of its inputs.
OUTPUTS = [
    ("detect a.png -m m.json -o {}", "out.csv", "out.csv", "m.json"),
    ("detect a.png -o {}", "out.jsonl", "out.jsonl", "a.png"),
    ("detect a.png -o {}", "out.json", "out.json", "a.png"),
    ("detect a.png --format fddb -o {}", "out.txt", "out.txt", "a.png"),
    ("detect a.png --format yolo -o {}", "out", "out/a.txt", "a.png"),
    ("detect a.png --counts {}", "out.csv", "out.csv", "a.png"),
    ("detect a.png --draw {}", "out", "out/a.png", "a.png"),
    ("detect a.png --blur {}", "out", "out/a.png", "a.png"),
    ("detect a.png --crop {}", "out", "out/a.png-1.png", "a.png"),
    ("eval --truth truth.txt --report {}", "out", "out/index.html", "truth.txt"),
    ("prep --positives truth.txt -o {}", "out", "out/dataset.json", "truth.txt"),
    (TRAIN + " -o {}", "out.json", "out.json", "a.png"),
    ("set m.json --threshold 3 --config tiny.yaml -o {}", "out.json", "out.json", "tiny.yaml"),
    ("convert m.json {}", "out.xml", "out.xml", "m.json"),
    ("convert m.json --old-layout {}", "out.xml", "out.xml", "m.json"),
    ("inspect m.json -o {}", "out.png", "out.png", "m.json"),
    ("createsamples -info truth.txt -vec {}", "out.vec", "out.vec", "a.png"),
    ("createsamples -img a.png -num 3 -vec {} -show", "out", "out.png", "a.png"),
    ("createsamples -img a.png -bg bg.txt -info {}", "out.lst", "out.lst", "bg.txt"),
    ("express points a.png -o {}", "out.csv", "out.csv", "a.png"),
    ("express points a.png --draw {}", "out", "out/a.png", "a.png"),
    ("express run a.png -o {}", "out.csv", "out.csv", "a.png"),
    ("express run a.png --plot {}", "out.png", "out.png", "a.png"),
    ("express run a.png --draw {}", "out.mp4", "out.mp4", "a.png"),
    ("express run a.png --draw {}", "out", "out/frame-000000.png", "a.png"),
]


@pytest.fixture(autouse=True)
def inputs(run, astronaut):
    cv2.imwrite("a.png", astronaut[:300, 100:400])
    shutil.copy(Path(__file__).with_name("fixtures") / "model-1.json", "m.json")
    Path("truth.txt").write_text("a.png 1 78 78 92 92")
    Path("bg.txt").write_text("a.png")
    Path("tiny.yaml").write_text(TINY)


def tree():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(("command", "name", "written", "source"), OUTPUTS)
def test_an_output_replaces_only_its_own_kind(run, command, name, written, source):
    words = command.format(name).split()
    written = Path(written)
    written.parent.mkdir(exist_ok=True)

    os.link(source, written)
    before = tree()
    assert "is an input" in run(*words, "--force", code=2).stderr
    assert tree() == before

    written.unlink()
    written.write_text("the user's")
    before = tree()
    assert written.name in run(*words, code=2).stderr
    assert tree() == before

    run(*words, "--force")
    written.chmod(0o600)
    first = written.read_bytes()
    run(*words)
    assert written.read_bytes() == first != b"the user's"
    assert IS_WINDOWS or written.stat().st_mode & 0o777 == 0o600
    assert not [name for name in tree() if "partial" in name]


def test_every_command_takes_force():
    commands = [*main.commands.values(), *main.commands["express"].commands.values()]
    assert [command.name for command in commands if "force" not in [option.name for option in command.params]] == [
        "express"
    ]


@pytest.mark.parametrize(
    "command",
    [
        "express train-points points.csv -o notes.txt",
        "traincascade -data . -vec a.vec -bg bg.txt",
        "detect a.png -o m.json",
    ],
)
def test_other_kinds_of_file_are_strangers(run, command):
    run(*"createsamples -info truth.txt -vec a.vec".split())
    for name in ("notes.txt", "checkpoint.npz"):
        Path(name).write_text("the user's")
    assert "--force" in run(*command.split(), code=2).stderr


def test_labels_are_no_detections(run):
    Path("truth.csv").write_text("image,x,y,width,height\na.png,1,2,3,4\n")
    for flag in ("--output", "--counts"):
        run("detect", "a.png", flag, "truth.csv", code=2)


LONG_NAMES = pytest.param(255, marks=not_on_windows("paths of over 260 characters by default"))


@pytest.mark.parametrize("length", [9, LONG_NAMES])
def test_empty_files_streams_and_long_names_work(run, length):
    Path("empty.csv").touch()
    Path("y.partial").mkdir()
    Path("y.partial/mine").touch()
    long_picture = shutil.copy("a.png", "p" * (length - 4) + ".bmp")
    for name in ("empty.csv", os.devnull, "o" * length):
        run("detect", long_picture, "-o", name, "--draw", "drawn", "--crop", "crops")
    run("detect", "a.png", "--format", "yolo", "-o", "y")
    assert Path("o" * length).read_text() == Path("empty.csv").read_text() != ""
    assert Path("y.partial/mine").exists()
    assert "name is empty" in run("detect", "a.png", "--blur", "", code=2).stderr


@not_on_windows("/dev/stdout, and cannot close a standard stream")
def test_the_shells_redirections_lose_nothing():
    command = f"'{sys.executable}' -m vj detect"
    Path("all.csv").write_text("earlier\n")
    assert subprocess.run(f"{command} a.png -o /dev/stdout >> all.csv 2>&-", shell=True).returncode == 0
    assert Path("all.csv").read_text().startswith("earlier\nimage,")
    for words, message in (
        ("- -o bg.txt --force < bg.txt", "is an input"),
        ("a.png >&-", "closed"),
        ("- <&-", "closed"),
    ):
        assert (
            message
            in subprocess.run(f"{command} {words}", shell=True, capture_output=True, text=True).stderr.splitlines()[0]
        )
    assert Path("bg.txt").read_text() == "a.png"


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*") if path.is_file())


FOLDERS = ["--blur", "--draw", "--crop", "--format voc -o", "--format yolo -o"]


@pytest.mark.parametrize("flags", FOLDERS)
def test_a_run_keeps_the_results_of_other_inputs(run, flags):
    def detect(*inputs, **options):
        return run("detect", *inputs, *flags.split(), "out", **options)

    Path("other").mkdir()
    for name in ("b.png", "other/a.png"):
        shutil.copy("a.png", name)
    detect("a.png")
    of_a = {name: Path("out", name).read_bytes() for name in names_in("out")}
    detect("b.png")
    assert len(names_in("out")) == len(of_a) + 1
    before = tree()
    assert "made from another input" in detect("other", code=2).stderr
    assert tree() == before
    detect("-", input="typo.png", code=1)
    detect("-", "--skip-bad", input="typo.png")
    Path("a.png").write_text("damaged since")
    detect("a.png", "b.png", "--skip-bad")
    Path("a.png").unlink()
    detect("-", "--skip-bad", input="a.png")
    assert {name: Path("out", name).read_bytes() for name in of_a} == of_a


def test_an_input_is_known_again_by_another_spelling_and_after_a_move(run):
    Path("job").mkdir()
    shutil.copy("a.png", "job")
    run("detect", "job", "--draw", "job/out")
    os.rename("job", "moved")
    for _ in range(3):
        run("detect", Path("moved/a.png").absolute(), "--draw", "moved/out")
    assert len(Path("moved/out/.vj-drawn").read_text().splitlines()) == 2


@pytest.mark.parametrize("lists_sources", [True, False])
def test_only_a_pictures_own_stale_crops_go(run, lists_sources):
    cv2.imwrite("a.png", cv2.hconcat([cv2.imread("a.png")] * 3))
    shutil.copy("a.png", "b.png")
    run("detect", "a.png", "b.png", "--crop", "out")
    if not lists_sources:  # As in version 0.2.
        manifest = Path("out/.vj-crops")
        manifest.write_text(re.sub(r', "\w+"\]', "]", manifest.read_text()))
    Path("out/b.png-3.png").write_text("retouched")
    cv2.imwrite("a.png", cv2.imread("a.png")[:, :300])
    run("detect", "a.png", "--crop", "out")
    assert names_in("out") == ["a.png-1.png", "b.png-1.png", "b.png-2.png", "b.png-3.png"]
    run("detect", "a.png", "--crop", "out", "--min-size", 250)
    assert names_in("out") == ["b.png-1.png", "b.png-2.png", "b.png-3.png"]


def test_results_follow_their_inputs_when_the_common_folder_changes(run):
    Path("in/deep").mkdir(parents=True)
    shutil.copy("a.png", "in/deep/x.png")
    shutil.copy("a.png", "in/deep/y.png")
    run("detect", "in", "--draw", "out")
    shutil.copy("a.png", "in/x.png")
    run("detect", "in", "--draw", "out")
    assert names_in("out") == ["deep/x.png", "deep/y.png", "x.png"]


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("--counts", "image,owner,year\na.png,someone,2020\n"),
        ("--counts", "image,label\na.png,0\n"),
        ("--counts", "image,face-multiview\na.png,7\n"),
        ("--output", "image,x,y,width,height,score\na.png,70,70,90,90,0.93\n"),
    ],
)
def test_a_table_that_only_looks_like_ours_stays(run, flag, text):
    Path("mine.csv").write_bytes(text.encode())
    assert "--force" in run("detect", "a.png", flag, "mine.csv", code=2).stderr
    assert Path("mine.csv").read_text() == text


@pytest.mark.parametrize("command", ["detect a.png --counts", "detect a.png --output", "express points a.png -o"])
def test_a_table_is_replaced_until_somebody_edits_it(run, command):
    words = [*command.split(), "t.csv"]
    shutil.copy("a.png", "b.png")
    run(*words)
    Path(".vj-table.t.csv").unlink()  # Without its record, it is known by being what this run gives.
    run(*words)
    run(*words, "b.png")
    rows = Path("t.csv").read_bytes().splitlines(keepends=True)
    assert len(rows) == 3
    Path("t.csv").write_bytes(b"".join([*rows, rows[-1]]))
    before = tree()
    assert "changed since" in run(*words, code=2).stderr
    assert tree() == before


@pytest.mark.parametrize("flag", ["--counts", "--output"])
@pytest.mark.parametrize("listed", ["", "typo.png"])
def test_a_run_that_reads_nothing_empties_no_table(run, flag, listed):
    for _ in range(2):
        run("detect", "-", "--skip-bad", flag, "t.csv", input=listed)
    run("detect", "a.png", flag, "t.csv")
    before = Path("t.csv").read_text()
    assert "no picture was read" in run("detect", "-", "--skip-bad", flag, "t.csv", input=listed, code=1).stderr
    assert Path("t.csv").read_text() == before


def live(*words, **streams):
    command = [sys.executable, "-m", "vj", "detect", "pipe:", "-m", "m.json", *words]
    return subprocess.Popen(command, stdin=subprocess.PIPE, **streams)


def grey_video(frames):
    return b"YUV4MPEG2 W64 H48 F10:1 Ip A1:1 Cmono\n" + (b"FRAME\n" + bytes(64 * 48)) * frames


def test_a_live_recording_survives_a_closed_reader_and_an_empty_run():
    outputs = ("--draw", "rec", "--counts", "n.csv")
    with live(*outputs, "--format", "fddb", stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
        process.stdin.write(grey_video(1))
        process.stdin.flush()
        with contextlib.suppress(OSError):
            while process.poll() is None:  # The source never ends by itself.
                os.write(process.stdin.fileno(), grey_video(1).partition(b"\n")[2])
    with av.open("rec/pipe.mp4") as video:
        assert len(list(video.decode())) == Path("n.csv").read_text().count("\n") - 1 > 0
    before = tree()
    empty = live(*outputs, "-o", "found.csv")
    empty.communicate(b"")
    assert empty.returncode == 1 and tree() == before


def test_a_killed_live_run_can_be_started_again():
    with live("-o", "found.csv") as process:
        process.stdin.write(grey_video(20))
        process.stdin.flush()
        while process.poll() is None and not has_content("found.csv"):
            time.sleep(0.05)
        process.kill()
    again = live("-o", "found.csv")
    again.communicate(grey_video(2))
    assert again.returncode == 0 and Path("found.csv").read_text().startswith("image,")


def test_no_sharp_face_lies_among_blurred_copies(run):
    assert "blurred copies" in run("detect", "a.png", "--blur", "out", "--crop", "out/crops", code=2).stderr
    run("detect", "a.png", "--draw", "out/drawn")
    assert "holds drawn copies" in run("detect", "a.png", "--blur", "out", "--force", code=2).stderr
    Path("out/drawn/a.png").unlink()
    run("detect", "a.png", "--blur", "out")
    assert names_in("out") == ["a.png"]


def test_outputs_neither_hide_pictures_nor_join_them(run):
    Path("album").mkdir()
    shutil.copy("a.png", "album/mine.png")
    expected = run("detect", ".", "--threshold", "none").stdout
    run("detect", "a.png", "--draw", "album", "--crop", ".")
    run("eval", "--truth", "truth.txt", "--min-size", 12, "--report", "album", "--save-false", "album/false")
    run("inspect", "m.json", "-o", "album/features.png")
    assert run("detect", ".", "--threshold", "none").stdout == expected
    run("detect", ".", "--counts", "counts.csv")
    assert Path("counts.csv").read_text().count("\n") == 3


def test_resume_redoes_pictures_that_have_gone(run):
    shutil.copy("a.png", "b.png")
    Path("c.png").write_text("not a picture")
    words = ("detect", "a.png", "b.png", "c.png", "-o", "found.csv", "--blur", "out")
    run(*words, code=1)
    Path("out/a.png").unlink()
    run(*words, "--resume", "--skip-bad")
    assert sorted(path.name for path in Path("out").glob("*.png")) == ["a.png", "b.png"]


def test_two_trainings_do_not_share_an_output(run):
    with sole_writer("out.json"):
        assert "another run" in run(*TRAIN.split(), "-o", "out.json", code=1).stderr


def test_training_to_xml_tells_what_differs(run):
    assert "presets are left out" in run(*TRAIN.split(), "-o", "out.xml").stderr
