"""Time and memory of each job at its usual size and at ten times that, and of inputs past the limits."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import scenes
from skimage import data

import vj
from vj.model.cascade import Cascade, Haar, Stage, Table
from vj.model.model import Model

ACCEPTS_ALL = Model(Cascade((24, 24), (Stage((Table(Haar(((0, 0, 1, 1, 1.0),)), 0.0, 1.0, (1.0, 1.0)),), 0.0),), 0.0))


def measure(label: str, words: str, source=None) -> None:
    # A process inherits its parent's peak memory, so a small one stands between.
    program = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], stdout=-3, stderr=-3);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN); print(code, use.ru_utime + use.ru_stime, use.ru_maxrss)"
    )
    started = time.perf_counter()
    code, processor, peak = subprocess.check_output(
        [sys.executable, "-c", program, sys.executable, "-m", "vj", *words.split()], stdin=source
    ).split()
    wall = time.perf_counter() - started
    print(
        f"{label:44}{wall:7.1f} s, {float(processor) / wall:.1f} cores, {int(peak) / 1e6:.2f} GB, exit {int(code)}",
        flush=True,
    )


def batches() -> None:
    cv2.imwrite("small.jpg", cv2.resize(data.astronaut()[:300, 70:370, ::-1], (160, 160), interpolation=cv2.INTER_AREA))
    for folder in range(100):
        Path(f"many/{folder // 10}/{folder}").mkdir(parents=True)
        for number in range(1000):
            os.symlink(os.path.abspath("small.jpg"), f"many/{folder // 10}/{folder}/{number}.jpg")
    measure("warming up", "detect -m face small.jpg")
    for count, folder in ((10_000, "many/0"), (100_000, "many")):
        measure(f"detect in {count:,} images", f"detect -m face {folder} -o found.csv")
        rows = Path("found.csv").read_text().splitlines()
        Path("truth.csv").write_text("\n".join(row.rpartition(",")[0] for row in rows))
        measure(f"evaluate {count:,} images", "eval --truth truth.csv --detections found.csv")
    cv2.imwrite("large.jpg", np.tile(data.astronaut(), (20, 20, 1))[:10_000, :10_000])
    measure("detect in 100 megapixels", "detect -m face large.jpg")


def streams() -> None:
    """The face leaves after every 50 frames, for long enough to get a new number."""
    face = cv2.resize(data.astronaut()[40:220, 135:315, 1], (48, 48), interpolation=cv2.INTER_AREA)
    cycle = b"".join(b"FRAME\n" + (face * (number < 50)).tobytes() for number in range(100))
    for count in (10_000, 100_000):
        with open("frames.y4m", "wb") as file:
            file.writelines([b"YUV4MPEG2 W48 H48 F25:1 Ip A1:1 Cmono\n", *[cycle] * (count // 100)])
        with open("frames.y4m", "rb") as file:
            words = "detect -m face pipe: --track --counts counts.csv -o tracks.csv"
            measure(f"track through {count:,} piped frames", words, file)


def trainings() -> None:
    Path("short.yaml").write_text("cascade: {max_learners: 24}\nboosting: {gradients: false}")
    for count in (500, 5000):
        scenes.write_problem(Path(str(count)), crops=count, backgrounds=count // 5, tests=0)
        measure(f"prepare {count:,} crops", f"prep --positives {count}/signs --backgrounds {count}/backgrounds -o set")
        measure(f"train on {count:,} crops", "train set --config short.yaml -o m.json")


def limits() -> None:
    for name in ("all.json", "all.xml"):
        vj.save_model(ACCEPTS_ALL, name)
        for side in (250, 790, 6000):
            cv2.imwrite("noise.bmp", np.random.default_rng(0).integers(0, 256, (side, side), np.uint8))
            measure(f"{name} passes all of {side}x{side}", f"detect noise.bmp -m {name} --step 1 --scale-factor 1.25")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for job in (batches, streams, trainings, limits):
            if job.__name__ in (sys.argv[1:] or [job.__name__]):
                job()


if __name__ == "__main__":
    main()
