"""Kills, full disks, closed pipes, read-only installs and input past the limits."""

import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import reference
from platforms import not_on_windows

import vj
from vj.model.cascade import Cascade, Stage
from vj.model.model import Model

# Past the limit a write fails as on a full disk; with the signal's default action, it kills the process mid-write.
LIMITED = """
import resource, signal, sys
from vj.cli.main import main
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
main(sys.argv[1:])
"""
WRITES = {
    "detect a.png --threshold none -o out/a.csv": "a.csv",
    "detect a.png --draw out": "a.png",
    "convert face out/m.xml": "m.xml",
    "set face --threshold 3 -o out/m.json": "m.json",
    "prep --positives a.txt --output out": "positives.bin",
    "eval --truth a.txt --report out": "roc.png",
    "createsamples -info a.txt -vec out/a.vec": "a.vec",
    "express points a.png -o out/a.csv": "a.csv",
    "express run a.png --draw out/a.avi": "a.avi",
}


@not_on_windows("limit on the size of files")
@pytest.mark.parametrize("words", WRITES)
def test_full_disk_or_kill_leaves_the_old_output(run, astronaut, words):
    cv2.imwrite("a.png", astronaut)
    Path("a.txt").write_text("a.png 1 178 78 92 92")
    run(*words.split())
    before = Path("out", WRITES[words]).read_bytes()
    for action in ("SIG_IGN", "SIG_DFL"):
        command = [sys.executable, "-B", "-c", LIMITED.format(action=action), *words.split()]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode != 0 and "Traceback" not in result.stderr
        assert action == "SIG_DFL" or result.stderr.splitlines()[-1].startswith("Error: ")
        assert Path("out", WRITES[words]).read_bytes() == before
    run(*words.split())


def test_closed_pipe_is_quiet(problem):
    command = [sys.executable, "-m", "vj", "detect", problem / "test", "-m", problem / "model.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_first_runs_at_once_and_without_a_cache(tmp_path, astronaut):
    """Two share an empty cache. For the third, files stand where every cache folder would go, which stops even root."""
    cv2.imwrite(str(tmp_path / "a.png"), astronaut)
    for name in ("fresh", "locked"):
        shutil.copytree(Path(vj.__file__).parent, tmp_path / name / "vj", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "locked" / "vj" / "kernels" / "__pycache__").touch()
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "a.png"))
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-m", "vj", "detect", "--model", "face", "../a.png"]

    def start(name):
        return subprocess.Popen(command, cwd=tmp_path / name, env=environment, stdout=subprocess.PIPE, text=True)

    outputs = [process.communicate()[0] for process in list(map(start, ("fresh", "fresh", "locked")))]
    assert [*outputs, start("fresh").communicate()[0]] == outputs[:1] * 4 and outputs[0].count("\n") == 2
    assert list((tmp_path / "fresh").rglob("*.nbc")) and not list((tmp_path / "locked").rglob("*.nbc"))


def test_decompression_bomb_is_refused_by_its_header(run):
    data = bytearray(cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1])
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("bomb.png").write_bytes(data)
    assert "bomb.png: over the limit" in run("detect", "bomb.png", code=1).stderr


def test_cascade_that_accepts_everything_is_refused(rng):
    model = Model(Cascade((12, 9), (Stage((reference.random_learner(rng, (12, 9), "table"),), -9.0),), 0.0))
    with pytest.raises(vj.VjError, match="rejects too little"):
        vj.Detector(model, step=1).detect(rng.integers(0, 256, (2000, 2000), np.uint8))


@pytest.mark.parametrize("name", ["m.json", "m.xml", "c.yaml"])
def test_deep_nesting_is_refused(run, name):
    Path(name).write_text("<a>" * 200_000 + "</a>" * 200_000 if name == "m.xml" else '{"model":' + "[" * 200_000)
    flag, code = ("--config", 2) if name == "c.yaml" else ("--model", 1)
    assert name in run("detect", ".", flag, name, code=code).stderr
