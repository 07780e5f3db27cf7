"""One job for opencv_traincascade and for `vj traincascade`: time, memory, and the two cascades on unseen data."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bench
import numpy as np

import vj
from vj.formats.images import find_images, read_image
from vj.formats.vec import read_vec
from vj.parallel import Workers
from vj.training.samples import Samples, SampleSpace

FLAGS = "-numPos 2000 -numNeg 1000 -numStages 7 -w 24 -h 24 -precalcValBufSize 2048 -precalcIdxBufSize 1024"
UNSEEN_FACES, UNSEEN_BACKGROUNDS = 2000, 400


def timed(command: list, log: Path) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and GB."""
    started = time.perf_counter()
    with open(log, "w") as file:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=file, stderr=file).pid, 0)
    if status:
        sys.exit(log.read_text()[-1000:])
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def quality(path: Path, faces: np.ndarray, backgrounds: list[str]) -> str:
    cascade, rng = vj.load_model(path).cascade, np.random.default_rng(0)
    windows = []
    for image in map(read_image, backgrounds):
        for stride in (1, 2, 3):
            if min((shrunk := image[::stride, ::stride]).shape) >= 24:
                places = rng.integers(np.subtract(shrunk.shape, 23), size=(100, 2))
                windows += [shrunk[y : y + 24, x : x + 24] for y, x in places]
    hits, alarms = (
        np.isfinite(Samples(SampleSpace((24, 24), Workers()), len(samples)).fill(samples).scores(cascade)).mean()
        for samples in (faces, np.array(windows))
    )
    return f"{len(cascade.learners)} learners, hit rate {hits:.1%}, false alarms {alarms:.2%}"


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--peer", help="opencv_traincascade, from OpenCV 3.4")
    args = parser.parse_args()
    vec, backgrounds = (
        args.data / "faces" / "viola-jones-24x24.vec",
        list(find_images(args.data.resolve() / "backgrounds")),
    )
    random.Random(0).shuffle(backgrounds)
    ours = [Path(sys.executable).with_name("vj"), "traincascade"]
    programs = {"vj (may compile)": ours, "vj": ours} | ({"opencv_traincascade": [args.peer]} if args.peer else {})
    with tempfile.TemporaryDirectory() as scratch:
        listing, folders = Path(scratch, "bg.txt"), [Path(tempfile.mkdtemp(dir=scratch)) for _ in programs]
        listing.write_text("\n".join(backgrounds[:-UNSEEN_BACKGROUNDS]) + "\n")
        # A child inherits its parent's peak memory, so all are run before any is assessed.
        costs = [
            timed([*program, "-data", folder, "-vec", vec, "-bg", listing, *FLAGS.split()], folder / "log")
            for program, folder in zip(programs.values(), folders, strict=True)
        ]
        for name, folder, (wall, processor, memory) in zip(programs, folders, costs, strict=True):
            # Both take their positives from the start of the file.
            result = quality(folder / "cascade.xml", read_vec(vec)[-UNSEEN_FACES:], backgrounds[-UNSEEN_BACKGROUNDS:])
            print(f"{name:20} {wall:6.1f} s, processor {processor:6.1f} s, {memory:.2f} GB; {result}")


if __name__ == "__main__":
    main()
