"""Accuracy and speed of facial points, tracking and action units, on real faces."""

import collections
import csv
import itertools
import time
from pathlib import Path

import bench
import cv2
import generated_units
import lfpw_points
import moving_faces
import numpy as np
from generated_units import seen

from vj.expression.analysis import analyse, frames_of
from vj.expression.geometry import BROWS, MOUTH, anchors_of, eye_centres
from vj.expression.parameters import parameters_of
from vj.expression.point_finder import PointFinder
from vj.expression.point_training import read_points
from vj.expression.synthesis import moved
from vj.expression.unit_model import UnitModel, load_unit_model
from vj.expression.units import EXPRESSIONS, active_units
from vj.formats.images import read_image

EYES = slice(0, 8)
CORNERS = [0, 1, 4, 5, 12, 13]
TURNS = np.radians([(15, 0), (-15, 0), (0, 15), (0, -15)])
MOTIONS = {"head": {}, "head and brows": {"brows": 1}, "head and mouth": {"jaw": 1}}


def errors(found, truth):
    """In eye distances."""
    return np.full(len(truth), np.inf) if found is None else np.abs(found - truth) / abs(np.diff(anchors_of(truth))[0])


def points(finder: PointFinder, faces: list) -> None:
    images = [read_image(path) for _, path, _ in faces]
    finder.find(images[0])
    seconds, found = bench.best_of(1, lambda: [finder.find(image) for image in images])
    hits = np.array([errors(item, truth) <= 0.1 for item, (_, _, truth) in zip(found, faces, strict=True)])
    print(
        f"{len(faces)} faces, within 10%: eyes and mouth {np.delete(hits, BROWS, 1).mean():.1%} (eyes "
        f"{hits[:, EYES].mean():.1%}, mouth {hits[:, MOUTH].mean():.1%}), brows {hits[:, BROWS].mean():.1%}; "
        f"corners {hits[:, CORNERS].mean():.1%}; {1000 * seconds / len(faces):.0f} ms a face"
    )


def tracking(finder: PointFinder, images: list) -> None:
    for name, expression in MOTIONS.items():
        drifts, fired, seconds, count, rng = [], 0, 0.0, 0, np.random.default_rng(0)
        for image in images:
            seed = rng.integers(1000)
            # The truth starts from where the points are found, since drift is the tracker's item error.
            [(first, placed)] = moving_faces.sequence(
                image, start := finder.find(image), np.random.default_rng(seed), 1
            )
            start = finder.find(first) - placed + start
            frames, truths = zip(
                *moving_faces.sequence(image, start, np.random.default_rng(seed), **expression), strict=True
            )
            started = time.process_time()
            movements = [item.movement for item in analyse((("", frame) for frame in frames), finder)]
            seconds, count = seconds + time.process_time() - started, count + len(frames)
            drifts.append(errors(movements[-1] and movements[-1].points, truths[-1]).mean())
            fired += any(active_units(item.units) for item in movements if item)
        print(
            f"{name}: drift {np.mean(drifts):.1%}; "
            f"a unit fires in {fired} of {len(images)}; {count / seconds:.0f} frames/s"
        )


def pairs(finder: PointFinder, name: str, files: list, model: UnitModel) -> None:
    last = [list(analyse(frames_of([str(item) for item in pair]), finder, model))[-1].movement for pair in files]
    print(f"{name} ({model.origin}):", dict(collections.Counter(item.expression if item else "lost" for item in last)))


def six_expressions(finder: PointFinder, folder: Path) -> None:
    rows = list(csv.DictReader((folder / "pairs.csv").read_text().splitlines()))
    for name in EXPRESSIONS[:-1]:
        files = [(folder / row["neutral"], folder / row["peak"]) for row in rows if row["expression"] == name]
        pairs(finder, f"IMPA, {name}", files, load_unit_model())


def turned_heads(landmarks: Path) -> None:
    faces = generated_units.Faces(landmarks)
    model = load_unit_model()
    people = [faces.person(np.random.default_rng([1, number])) for number in range(100)]
    moves = [parameters_of(seen(person, *pose), seen(person, 0, 0)) for person in people for pose in TURNS]
    fired = sum(bool(active_units(model.units(item))) for item in moves)
    print(f"Generated heads that nod or turn by 15 degrees: a unit fires in {fired} of {len(moves)}")


def turned_portraits(finder: PointFinder, images: list, landmarks: Path) -> None:
    """Real faces, warped as the generated head's points move, and tracked through ten frames."""
    head = generated_units.Faces(landmarks).neutral
    still = seen(head, 0, 0)
    fired = 0
    for image, pose in itertools.product(images, TURNS):
        start = finder.find(image)
        shapes = [seen(head, *(share * pose)) for share in np.linspace(0, 1, 10)]
        moves = [(shape - still - (shape - still)[EYES].mean()) / np.diff(eye_centres(still)) for shape in shapes]
        frames = (("", moved(image, start, move)[0]) for move in moves)
        fired += any(active_units(reading.movement.units) for reading in analyse(frames, finder) if reading.movement)
    print(f"Portraits that are warped likewise: a unit fires in {fired} of {len(images) * len(TURNS)}")


def main() -> None:
    data = bench.parser(__doc__).parse_args().data
    finder = PointFinder()
    cv2.setNumThreads(1)
    imm = read_points(data / "points" / "imm" / "points16.csv")
    kinds = {kind: [path for _, path, _ in imm if path.name[3] == kind] for kind in "125"}
    points(finder, [face for face in imm if face[1].name[3] in kinds])
    points(finder, read_points(data / "points" / "lfpw" / "points16.csv")[lfpw_points.TRAINED_ON :])
    tracking(finder, [read_image(path) for path in kinds["1"][::2]])
    for name, kind in (("smiling", "2"), ("side-lit", "5")):
        pairs(finder, name, list(zip(kinds["1"], kinds[kind], strict=True)), load_unit_model())
    landmarks = data / "expressions" / "facekit" / "landmarks.npz"
    turned_heads(landmarks)
    turned_portraits(finder, [read_image(path) for path in kinds["1"][::4]], landmarks)
    if (data / "expressions" / "impa").exists():
        six_expressions(finder, data / "expressions" / "impa")


if __name__ == "__main__":
    main()
