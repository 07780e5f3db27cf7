"""Train a default model on each of users' projects, and measure its accuracy, its cost, and its speed beside YuNet."""

import csv
import itertools
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import bench
import cv2
import peers
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

import vj

CURVE_SETS = ("microcontrollers", "raccoon")
CURVE_SIZES = (10, 20, 50, 100)
CURVE_WAYS = {"--pretrained": "o-", "--no-pretrained": "o:"}


def train(labels: Path, model: Path, flags: list[str]) -> str:
    """What it cost. A model that is there already is kept, so that a broken run can go on."""
    if model.exists():
        return "kept"
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "vj", "train", "-q", "--positives", labels, "-o", model, *flags])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"training failed on {labels}")
    return f"{time.monotonic() - started:.0f} s, {usage.ru_utime:.0f} s of processor, {usage.ru_maxrss / 1e6:.1f} GB"


def precision(model: Path, project: Path) -> float:
    detector = vj.Detector(model, jobs=1, threshold="none")
    return vj.evaluate(project / "test" / "labels.csv", detector=detector).average_precision


def against_yunet(model: Path, project: Path, yunet: str) -> float:
    """The ratio of their times."""
    pictures = [cv2.imread(str(path)) for path in sorted((project / "test").rglob("*.jpg"))[:40]]
    greys = [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture in pictures]
    detector = vj.Detector(model, jobs=1)
    peer = peers.yunet(yunet)
    ours, _ = bench.best_of(3, lambda: list(map(detector.detect, pictures)))
    return ours / bench.best_of(2, lambda: list(map(peer, greys)))[0]


def some_pictures(project: Path, count: int, labels: Path, at_random: bool) -> Path:
    """A table of so many training pictures: random ones, or the first. A larger table holds the smaller."""
    header, *rows = csv.reader((project / "train" / "labels.csv").read_text().splitlines())
    names = sorted({row[0] for row in rows})
    if at_random:
        random.Random(0).shuffle(names)
    chosen = [[(project / "train" / name).resolve(), *rest] for name, *rest in rows if name in names[:count]]
    with open(labels, "w", newline="") as file:
        csv.writer(file).writerows([header, *chosen])
    return labels


def learning_curves(projects: Path, work: Path, flags: list[str], plot: Path) -> None:
    axes = Figure(figsize=(6.4, 4), dpi=100, layout="constrained").subplots()
    for (number, name), (way, line) in itertools.product(enumerate(CURVE_SETS), CURVE_WAYS.items()):
        precisions = []
        for count in CURVE_SIZES:
            model = work / f"{name}-of-{count}{way}.json"
            labels = some_pictures(projects / name, count, model.with_suffix(".csv"), at_random=True)
            cost = train(labels, model, [way, *flags])
            precisions.append(precision(model, projects / name))
            print(f"{name}, {count} pictures, {way}: {precisions[-1]:.3f}; {cost}", flush=True)
        axes.plot(CURVE_SIZES, precisions, line, color=f"C{number}", label=f"{name} {way}")
    axes.set(xscale="log", ylim=(0, 1), xlabel="Labelled pictures", ylabel="Mean average precision")
    axes.set_xticks(CURVE_SIZES, map(str, CURVE_SIZES))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(plot, metadata={"Software": None})


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--yunet", help="YuNet's ONNX file")
    parser.add_argument("--seeds", nargs="*", default=["0", "1", "2"])
    parser.add_argument("--first", type=int, metavar="N", help="train on only the first N pictures")
    parser.add_argument("--curves", type=Path, metavar="PLOT", help="also train on fewer pictures, and plot that there")
    parser.add_argument("--work", type=Path, default=Path("build/objects"), help="where the models go")
    args, flags = parser.parse_known_args()
    args.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    for seed in args.seeds:
        precisions = []
        for project in sorted(filter(Path.is_dir, (args.data / "objects").iterdir())):
            model = args.work / f"{project.name}-{args.first or 'all'}{''.join(flags)}-{seed}.json"
            labels = project / "train" / "labels.csv"
            if args.first:
                labels = some_pictures(project, args.first, model.with_suffix(".csv"), at_random=False)
            cost = train(labels, model, ["--seed", seed, *flags])
            precisions.append(precision(model, project))
            speed = f"; {against_yunet(model, project, args.yunet):.2f} of YuNet's time" if args.yunet else ""
            print(
                f"{project.name}: {precisions[-1]:.3f}; {cost}; {model.stat().st_size / 1e6:.2f} MB{speed}", flush=True
            )
        print(f"Seed {seed}: mean {statistics.mean(precisions):.3f}")
    if args.curves:
        learning_curves(args.data / "objects", args.work, flags, args.curves)


if __name__ == "__main__":
    main()
