"""Count objects on simulated belts and follow TUD's pedestrians, beside ByteTrack and BoT-SORT on the same detections.

It needs `trackers` and `motmetrics`, which vj does not. Each model's file name begins with its project's.
"""

import itertools
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import bench
import cv2
import motmetrics
import numpy as np
import supervision
import trackers
from scipy.optimize import linear_sum_assignment

import vj
from vj.detection.tracking.numbering import Scanned, numbered
from vj.detection.tracking.weak import Sureness, with_lower_thresholds
from vj.formats.annotations import read_labels
from vj.formats.frames import Frame
from vj.model.boxes import overlaps

PACES = (0.25, 0.5, 1.0, 2.0)
"""In object sizes a frame."""
PICTURES_A_BELT = 8
TROUBLE = 0.03
"""The chance in each frame of a jolt, of one to three frames in which nothing is found, and of a dropped frame."""
PEERS = {"ByteTrack": trackers.ByteTrackTracker, "BoT-SORT": trackers.BoTSORTTracker}


def belt(project: Path, rng: np.random.Generator) -> tuple[np.ndarray, float, int]:
    """Test pictures side by side between two empty stretches; the objects' usual size; and their number."""
    pictures = read_labels(project / "test" / "labels.csv").pictures
    chosen = [pictures[number] for number in rng.permutation(len(pictures))[:PICTURES_A_BELT]]
    images = [cv2.imread(str(picture.path)) for picture in chosen]
    height = max(image.shape[0] for image in images)
    images = [np.pad(image, ((0, height - len(image)), (0, 0), (0, 0)), "edge") for image in images]
    sizes = [np.sqrt(thing.box[2] * thing.box[3]) for picture in chosen for thing in picture.annotations]
    return np.hstack(images), float(np.median(sizes)), len(sizes)


def filmed(
    strip: np.ndarray, size: float, pace: float, rng: np.random.Generator
) -> Iterator[tuple[Frame, bool, float]]:
    """The frames of a camera 640 pixels wide, whether each is in a gap, and where on the strip it begins."""
    margin = round(0.2 * size)
    strip = np.pad(strip, ((margin, margin), (640, 640), (0, 0)), constant_values=128)
    left, top, gap = 0.0, margin, 0
    for number in itertools.count():
        left += pace * size
        if rng.random() < TROUBLE:
            left, top = max(left + rng.uniform(-1.5, 1.5) * size, 0), rng.integers(2 * margin + 1)
        if left + 640 > strip.shape[1]:
            return
        gap = rng.integers(1, 4) if rng.random() < TROUBLE / 2 else max(gap - 1, 0)
        if rng.random() >= TROUBLE:
            pixels = strip[top:, round(left) :][: len(strip) - 2 * margin, :640].copy()
            yield Frame(number, pixels), gap > 0, left - 640


def follow_with_vj(frames: list[Scanned]) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(found.boxes, found.tracks) for found, _ in numbered(frames)]


def follow_with_peer(name: str, frames: list[Scanned], has_pixels: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """With its own defaults, and scores such that vj's sure detections are its high ones."""
    tracker = PEERS[name]()
    results = []
    for frame, found, is_sure, _ in frames:
        scores = np.where(is_sure, 0.9, 0.4)
        boxes = supervision.Detections(found.xyxy.astype(float), confidence=scores, class_id=found.class_numbers)
        tracked = tracker.update(boxes, frame.pixels if has_pixels and name == "BoT-SORT" else None)
        tracked = tracked[tracked.tracker_id >= 0] if len(tracked) else tracked
        corners = tracked.xyxy
        results.append((np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]), tracked.tracker_id))
    return results


def by_all(frames: list[Scanned], has_pixels: bool, peers: list[str]) -> dict[str, list]:
    return {"vj": follow_with_vj(frames)} | {name: follow_with_peer(name, frames, has_pixels) for name in peers}


def count_on_belts(model: Path, project: Path, seed: int, peers: list[str]) -> Iterator[tuple[float, dict[str, int]]]:
    """For each pace: the labelled objects, those found at rest, how many of them pass in view, and each count."""
    detector = vj.Detector(model, jobs=1)
    eager, sureness = with_lower_thresholds(detector), Sureness(detector)
    for pace in PACES:
        rng = np.random.default_rng([seed, round(100 * pace)])
        strip, size, labelled = belt(project, rng)
        at_rest = detector.detect(strip).boxes
        centres = at_rest[:, 0] + at_rest[:, 2] / 2
        views = np.zeros(len(centres))
        frames = []
        started = time.process_time()
        for frame, is_gap, left in filmed(strip, size, pace, rng):
            views += (centres >= left) & (centres < left + 640) & (not is_gap)
            found = eager.detect(frame.pixels)
            frames.append(Scanned(frame, *sureness.sort(found[: 0 if is_gap else None]), None))
        detecting = time.process_time() - started
        tracking, _ = bench.best_of(2, lambda frames=frames: follow_with_vj(frames))
        counts = {"labelled": labelled, "at rest": len(at_rest), "in view twice": int((views >= 2).sum())}
        for name, results in by_all(frames, True, peers).items():
            counts[name] = len({int(number) for boxes, numbers in results if len(boxes) for number in numbers})
        print(f"{project.name} at {pace}: {counts}; tracking takes {tracking / detecting:.0%} more", flush=True)
        yield pace, counts


def idf1(truth: list[np.ndarray], results: list) -> float:
    """Ristani and others (2016). The truth has rows of a number and a box."""
    together: dict[tuple[int, int], int] = defaultdict(int)
    for rows, (boxes, numbers) in zip(truth, results, strict=True):
        for row, column in np.argwhere(overlaps(rows[:, 1:], boxes) >= 0.5):
            together[int(rows[row, 0]), int(numbers[column])] += 1
    table = np.zeros(np.max(list(together), axis=0) + 1)
    table[tuple(np.transpose(list(together)))] = list(together.values())
    hits = table[linear_sum_assignment(table, maximize=True)].sum()
    return 2 * hits / (sum(map(len, truth)) + sum(len(boxes) for boxes, _ in results))


def follow_pedestrians(name: str, noise: float, misses: float, seeds: range, peers: list[str]) -> None:
    table = np.loadtxt(Path(motmetrics.__file__).with_name("data") / name / "gt.txt", delimiter=",")
    truth = [table[table[:, 0] == number, 1:6] for number in np.unique(table[:, 0])]
    blank = np.zeros((480, 640), np.uint8)
    scores = defaultdict(list)
    for rng in map(np.random.default_rng, seeds):
        frames = []
        for number, rows in enumerate(truth):
            boxes = rows[rng.random(len(rows)) >= misses, 1:]
            boxes = boxes + noise * rng.standard_normal(boxes.shape) * np.tile(boxes[:, 2:], 2)
            found = vj.Detections.of(boxes, np.ones(len(boxes)))
            frames.append(Scanned(Frame(number, blank), found, np.ones(len(boxes), bool), None))
        for tracker, results in by_all(frames, False, peers).items():
            scores[tracker].append(idf1(truth, results))
    means = ", ".join(f"{tracker} {np.mean(values):.3f}" for tracker, values in scores.items())
    print(f"{name}, noise {noise:.0%}, misses {misses:.0%}: IDF1 {means}")


def time_crowd(count: int) -> None:
    """At the same density, whatever the count."""
    rng = np.random.default_rng(0)
    side = round(50 * np.sqrt(count))
    corners = rng.uniform(0, side, (count, 2))
    blank = np.zeros((side + 100, side + 300), np.uint8)
    frames = []
    for number in range(40):
        boxes = np.hstack([corners + np.array([6 * number, 0]) + rng.normal(0, 1, (count, 2)), np.full((count, 2), 20)])
        frames.append(Scanned(Frame(number, blank), vj.Detections.of(boxes, [1] * count), np.ones(count, bool), None))
    seconds, results = bench.best_of(3, lambda: follow_with_vj(frames))
    print(f"{count:,} objects: {1000 * seconds / len(frames):.2f} ms a frame, {results[-1][1].max():,} numbers")


def main() -> None:
    parser = bench.parser(__doc__)
    parser.add_argument("--models", type=Path, nargs="*", default=[])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", nargs="*", default=list(PEERS))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    warnings.simplefilter("ignore")
    for name, (noise, misses) in itertools.product(("TUD-Campus", "TUD-Stadtmitte"), ((0.03, 0.1), (0.08, 0.3))):
        follow_pedestrians(name, noise, misses, range(5 * args.seed, 5 * args.seed + 5), args.peers)
    for count in (10, 100, 1000):
        time_crowd(count)
    totals: dict[float, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for model in args.models:
        [project] = [folder for folder in (args.data / "objects").iterdir() if model.name.startswith(folder.name)]
        for pace, counts in count_on_belts(model, project, args.seed, args.peers):
            for name, count in counts.items():
                totals[pace][name] += count
    for pace, counts in totals.items():
        print(f"All at {pace}: {dict(counts)}")


if __name__ == "__main__":
    main()
