"""Train the published methods, and set their results on MIT+CMU beside the published ones.

Models are kept in build/papers, and are trained only if they are missing.
"""

import json
import time
from pathlib import Path

import bench
import cv2
import numpy as np
from msgspec.structs import replace

import vj
from vj.dataset.split import families, hold_out, near_duplicates
from vj.evaluation.curve import Curve
from vj.evaluation.plots import roc_png
from vj.formats.images import find_images, read_image
from vj.formats.vec import read_vec
from vj.model.cascade import Cascade, Stage
from vj.model.config import BoostingSettings
from vj.model.flatten import feature_array
from vj.model.model import Model
from vj.parallel import Workers
from vj.training.boosting.booster import Booster
from vj.training.boosting.stump_svm import fit_svm
from vj.training.by_class import ByClass
from vj.training.samples import Samples, SampleSpace

FOLDER = Path("build/papers")
COUNTS = (10, 31, 50, 65, 78, 95, 167)
PUBLISHED = {
    "Viola and Jones, published": (76.1, 88.4, 91.4, 92.0, 92.1, 92.9, 93.9),
    "voting, published": (81.1, 89.7, 92.1, 93.1, 93.1, 93.2, 93.7),
}
CBCL_FACES, CBCL_OTHERS, CBCL_FEATURES = 1500, 2000, 200


def trained(name: str, dataset, config, seed: int = 0) -> vj.Detector:
    path, clock = FOLDER / f"{name}.json", FOLDER / f"{name}.seconds"
    if not path.exists():
        started = time.perf_counter()
        vj.save_model(vj.train(dataset, config=config, seed=seed, checkpoint=f"{path}.partial"), path)
        Path(f"{path}.partial").unlink()
        clock.write_text(json.dumps(round(time.perf_counter() - started)))
    detector = vj.Detector(path)
    print(f"{name}: {len(detector.model.cascade.learners)} learners, trained in {int(clock.read_text())} s", flush=True)
    return detector


def row(name: str, truth: Path, detector, **options) -> Curve:
    result = vj.evaluate(truth, detector=detector, **options)
    recalls = " | ".join(f"{100 * result.curve.recall_at(count):.1f}" for count in COUNTS)
    figures = result.summary()
    cost = f"{figures['windows'] / 1e6:.0f} million windows at {figures['features_per_window']:.1f}"
    print(f"| {name} | {recalls} | {cost} |", flush=True)
    return result.curve


def split(windows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole families of near-repeats, up to `count` windows, and the rest."""
    family, chosen = families(len(windows), near_duplicates(windows)), np.zeros(len(windows), bool)
    for number in np.random.default_rng(0).permutation(np.unique(family)):
        if chosen.sum() + (family == number).sum() <= count:
            chosen |= family == number
    return windows[chosen], windows[~chosen]


def on_cbcl(data: Path, truth: Path) -> None:
    """AdaBoost picks the features, and the SVM weighs the same ones. Each is one stage, which sees every window."""
    faces, others = (read_vec(data / "faces" / "cbcl" / f"{name}-19x19.vec") for name in ("faces", "non-faces"))
    training, unseen = zip(split(faces, CBCL_FACES), split(others, CBCL_OTHERS), strict=True)
    space, rng = SampleSpace((19, 19), Workers()), np.random.default_rng(0)
    classes, tests = ([Samples(space, len(item)).fill(item) for item in pair] for pair in (training, unseen))
    settings = BoostingSettings(features="basic", rule="discrete", learner="tree", weight_cap=0, candidates=12_000)
    booster = Booster(space, settings, rng)
    booster.start(ByClass(*classes), rng)
    stumps = tuple(booster.add_learner() for _ in range(CBCL_FEATURES))
    features = list(dict.fromkeys(stump.nodes[0].feature for stump in stumps))
    values = [item.values(space.candidates(feature_array(features))).T for item in classes]
    parts = [split_off(item, windows) for item, windows in zip(values, training, strict=True)]
    penalty = fit_svm(*zip(*parts, strict=True), (0.3, 1, 3, 10, 30), space.workers).penalty
    tables = tuple(
        fit_svm(tuple(values), tuple(values), (penalty,), space.workers).folded(features, np.concatenate(values))
    )
    for name, learners in (("AdaBoost, CBCL", stumps), (f"infinite AdaBoost (C = {penalty:g}), CBCL", tables)):
        cascade = Cascade((19, 19), (Stage(learners, -1e30),), 2.0)
        sums = [item.scores(cascade, keep_flat=True) for item in tests]
        curve = Curve.of(np.concatenate(sums), np.arange(sum(map(len, sums))) < len(sums[0]), len(sums[0]))
        print(
            f"{name}: of {len(sums[0])} faces and {len(sums[1])} others left, {curve.recall_at(0):.1%} at 0 false "
            f"positives, {curve.recall_at(10):.1%} at 10, and {curve.recall_at_equal_error:.1%} at equal error"
        )
        middle = (
            np.quantile(classes[0].scores(cascade, True), 0.01) + np.quantile(classes[1].scores(cascade, True), 0.99)
        ) / 2
        # CBCL's crops run from brows to mouth, and a box is of the whole face.
        model = Model(replace(cascade, stages=(Stage(learners, float(middle)),)), box=(1.3, 1.3))
        row(name, truth, vj.Detector(model, step=1.0))


def split_off(values: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows."""
    is_held = hold_out(families(len(windows), near_duplicates(windows)), 0.25)
    return values[~is_held], values[is_held]


def frames_a_second(model, truth: Path) -> float:
    images = [
        cv2.resize(read_image(path), (384, 288), interpolation=cv2.INTER_AREA) for path in find_images(truth / "test")
    ]
    detector = vj.Detector(model, "fast", jobs=1)
    return len(images) / bench.best_of(3, lambda: [detector.detect(image) for image in images])[0]


def main() -> None:
    data = bench.parser(__doc__).parse_args().data
    truth, faces = data / "test" / "mit-cmu", FOLDER / "faces"
    if not faces.exists():
        vj.prepare(data / "faces" / "viola-jones-24x24.vec", data / "backgrounds", faces, window="24x24")
    voters = [trained(f"viola-jones-2001-{seed}", faces, "viola-jones-2001", seed) for seed in range(3)]
    variants = {name: trained(name, faces, name) for name in ("fasel-2005", "infinite-adaboost")}
    curves = {"viola-jones-2001": row("viola-jones-2001", truth, voters[0])}
    for seed in (1, 2):
        row(f"viola-jones-2001, seed {seed}", truth, voters[seed])
    row("viola-jones-2001, the paper's ROC", truth, voters[0], paper_roc=True)
    curves["voting"] = row("voting, two of three", truth, vj.Sweep(voters, votes=2))
    curves |= {name: row(name, truth, detector) for name, detector in variants.items()}
    print(f"384x288 at the fast setting: {frames_a_second(voters[0].model, truth):.0f} frames a second", flush=True)
    on_cbcl(data, truth)
    points = {name: (COUNTS, recalls) for name, recalls in PUBLISHED.items()}
    Path("docs/papers.png").write_bytes(roc_png(curves, "MIT+CMU", points, most=300))


if __name__ == "__main__":
    main()
