"""Three jobs for opencv_traincascade and for `vj traincascade`: time, memory, and the cascades on unseen data.

The jobs differ in the order of the backgrounds. The peer is run only if build/traincascade lacks its results.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import bench
import numpy as np
from msgspec.structs import replace

import vj
from vj.formats.images import find_images, read_image
from vj.formats.vec import read_vec
from vj.parallel import Workers
from vj.training.samples import SampleSpace

FOLDER = Path("build/traincascade")
FLAGS = "-numPos 2000 -numNeg 1000 -numStages 5 -w 24 -h 24 -precalcValBufSize 2048 -precalcIdxBufSize 1024"
RUNS = 3
UNSEEN_FACES = 2000
UNSEEN_BACKGROUNDS = 400


def train(program: list, folder: Path, vec: Path, backgrounds: list[str]) -> None:
    """Leaves the cascade in the folder, and costs.json: wall seconds, processor seconds and GB."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "bg.txt").write_text("\n".join(backgrounds) + "\n")
    command = [*program, "-data", folder, "-vec", vec, "-bg", folder / "bg.txt", *FLAGS.split()]
    started = time.perf_counter()
    with open(folder / "log", "w") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
    if status:
        sys.exit((folder / "log").read_text()[-1000:])
    costs = time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
    (folder / "costs.json").write_text(json.dumps(costs))


def random_windows(backgrounds: list[str]) -> np.ndarray:
    rng = np.random.default_rng(0)
    windows = []
    for image in map(read_image, backgrounds):
        for stride in (1, 2, 3):
            if min((shrunk := image[::stride, ::stride]).shape) >= 24:
                places = rng.integers(np.subtract(shrunk.shape, 23), size=(100, 2))
                windows += [shrunk[y : y + 24, x : x + 24] for y, x in places]
    return np.array(windows)


def rates_by_stage(folder: Path, classes: list) -> np.ndarray:
    """(2, stages): hit rates, and false alarms."""
    cascade = vj.load_model(folder / "cascade.xml").cascade
    starts = [replace(cascade, stages=cascade.stages[: last + 1]) for last in range(len(cascade.stages))]
    rates = np.array([[np.isfinite(samples.scores(start)).mean() for start in starts] for samples in classes])
    wall, processor, memory = json.loads((folder / "costs.json").read_text())
    print(
        f"{folder.name}: {wall:.1f} s, processor {processor:.1f} s, {memory:.2f} GB; {len(starts)} stages, "
        f"{len(cascade.learners)} learners, hit rate {rates[0, -1]:.1%}, false alarms {rates[1, -1]:.2%}"
    )
    return rates


def false_alarms_at(hit_rate: float, rates: np.ndarray) -> float:
    """Between two stages, their logarithm is taken to be linear in the hit rate."""
    hits, alarms = rates[:, ::-1]
    return float(np.exp(np.interp(hit_rate, hits, np.log(alarms))))


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--peer", help="opencv_traincascade, from OpenCV 3.4")
    args = parser.parse_args()
    vec = args.data / "faces" / "viola-jones-24x24.vec"
    orders = [list(find_images(args.data.resolve() / "backgrounds")) for _ in range(RUNS)]
    for run, order in enumerate(orders):
        random.Random(run).shuffle(order)
    # A child inherits its parent's peak memory, so all are run before any is assessed. The first may compile.
    for run in (0, *range(RUNS)):
        backgrounds = orders[run][:-UNSEEN_BACKGROUNDS]
        train([Path(sys.executable).with_name("vj"), "traincascade"], FOLDER / f"vj-{run}", vec, backgrounds)
        if args.peer and not (FOLDER / f"opencv-{run}" / "costs.json").exists():
            train([args.peer], FOLDER / f"opencv-{run}", vec, backgrounds)

    space = SampleSpace((24, 24), Workers())
    faces = space.samples(read_vec(vec)[-UNSEEN_FACES:])  # Both take their positives from the start of the file.
    alarms = []
    for run, order in enumerate(orders):
        classes = [faces, space.samples(random_windows(order[-UNSEEN_BACKGROUNDS:]))]
        ours = rates_by_stage(FOLDER / f"vj-{run}", classes)
        if args.peer:
            theirs = rates_by_stage(FOLDER / f"opencv-{run}", classes)
            hit_rate = max(ours[0, -1], theirs[0, -1])
            alarms.append([false_alarms_at(hit_rate, rates) for rates in (ours, theirs)])
    if alarms:
        print(f"False alarms at the same hit rate, over the peer's: {np.divide(*np.mean(alarms, axis=0)):.2f}")


if __name__ == "__main__":
    main()
