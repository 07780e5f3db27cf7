import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_example_makefile_rebuilds_only_what_changed(problem, tmp_path):
    scenes.write_labelled(tmp_path / "train", 24, np.random.default_rng(1))
    for name in ("test", "photos"):
        shutil.copytree(problem / "test", tmp_path / name)
    shutil.copy(Path(__file__).parents[1] / "examples" / "Makefile", tmp_path)
    environment = {
        **os.environ,
        "MAKEFLAGS": "",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    def commands_run(*settings, code=0):
        command = ["make", f"TRAIN_FLAGS=--config {problem / 'quick.yaml'} --no-verifier", *settings]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == code, result.stderr
        return [line.split()[0] for line in result.stdout.splitlines() if line.startswith("vj-")]

    assert commands_run() == ["vj-prep", "vj-train", "vj-eval", "vj-detect"]
    assert commands_run() == []
    shutil.copy2(problem / "backgrounds" / "000.png", tmp_path / "train" / "new one.png")
    with open(tmp_path / "train" / "truth.csv", "a") as file:
        file.write("new one.png\n")
    assert commands_run("REQUIRE=recall=101", code=2) == ["vj-prep", "vj-train", "vj-eval"]
    assert (tmp_path / "build" / "report" / "index.html").exists()
    assert commands_run() == ["vj-eval", "vj-detect"]
    assert commands_run("REQUIRE=recall=101", code=2) == ["vj-eval"]
    assert commands_run("TEST=test/truth.csv", "REQUIRE=ap=0.1", "DETECT_FLAGS=--preset fast") == [
        "vj-eval",
        "vj-detect",
    ]
    shutil.copy(tmp_path / "test" / "003.png", tmp_path / "test" / "007.png")
    assert commands_run("TEST=test/truth.csv", "REQUIRE=ap=0.1", "DETECT_FLAGS=--preset fast")[0] == "vj-eval"
