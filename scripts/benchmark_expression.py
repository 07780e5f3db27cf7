"""Accuracy and speed of facial points, tracking and action units, on real faces."""

import collections
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bench
import cv2
import generated_units
import learned_names
import lfpw_points
import moving_faces
import numpy as np
from generated_units import seen

from vj.expression.analysis import analyse, frames_of
from vj.expression.furrows import NO_FURROWS
from vj.expression.geometry import BROWS, MOUTH, anchors_of, eye_centres
from vj.expression.naming import load_naming
from vj.expression.parameters import parameters_of
from vj.expression.point_finder import PointFinder
from vj.expression.point_training import read_points
from vj.expression.synthesis import moved
from vj.expression.unit_model import load_unit_model
from vj.expression.units import active_units, expression_of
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
        named = 0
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
            named += any(item.expression != "neutral" for item in movements if item)
        print(
            f"{name}: drift {np.mean(drifts):.1%}; "
            f"of {len(images)}, a unit fires in {fired} and {named} are not neutral; {count / seconds:.0f} frames/s"
        )


def pairs(finder: PointFinder, name: str, files: list) -> None:
    last = [list(analyse(frames_of([str(item) for item in pair]), finder))[-1].movement for pair in files]
    learned = collections.Counter(item.expression if item else "lost" for item in last)
    by_rules = collections.Counter(expression_of(active_units(item.units)) if item else "lost" for item in last)
    print(f"{name}: {dict(learned)}; by the rules {dict(by_rules)}")


def six_expressions(finder: PointFinder, data: Path) -> None:
    """The bundled naming has learned these people, so it is learned again without each of them."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, lfpw_points.__file__, data / "points", folder], check=True)
        examples = learned_names.gather(data / "expressions", Path(folder, "held-out.csv"), finder)
    learned_names.print_confusion(examples.real.names, learned_names.names_when_left_out(examples))


def turned_heads(landmarks: Path) -> None:
    faces = generated_units.Faces(landmarks)
    model = load_unit_model()
    naming = load_naming()
    people = [faces.person(np.random.default_rng([1, number])) for number in range(100)]
    moves = [parameters_of(seen(person, *pose), seen(person, 0, 0)) for person in people for pose in TURNS]
    fired = sum(bool(active_units(model.units(item))) for item in moves)
    named = sum(naming.name(item, NO_FURROWS, model.units(item)) != "neutral" for item in moves)
    print(f"Of {len(moves)} generated heads that nod or turn, a unit fires in {fired} and {named} are not neutral")


def turned_portraits(finder: PointFinder, images: list, landmarks: Path) -> None:
    """Real faces, warped as the generated head's points move, and tracked through ten frames."""
    head = generated_units.Faces(landmarks).neutral
    still = seen(head, 0, 0)
    fired = named = 0
    for image, pose in itertools.product(images, TURNS):
        start = finder.find(image)
        shapes = [seen(head, *(share * pose)) for share in np.linspace(0, 1, 10)]
        moves = [(shape - still - (shape - still)[EYES].mean()) / np.diff(eye_centres(still)) for shape in shapes]
        frames = (("", moved(image, start, move)[0]) for move in moves)
        movements = [reading.movement for reading in analyse(frames, finder) if reading.movement]
        fired += any(active_units(item.units) for item in movements)
        named += any(item.expression != "neutral" for item in movements)
    print(f"Of {len(images) * len(TURNS)} portraits, warped alike, a unit fires in {fired} and {named} are not neutral")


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
        pairs(finder, name, list(zip(kinds["1"], kinds[kind], strict=True)))
    landmarks = data / "expressions" / "facekit" / "landmarks.npz"
    turned_heads(landmarks)
    turned_portraits(finder, [read_image(path) for path in kinds["1"][::4]], landmarks)
    if (data / "expressions" / "impa").exists():
        six_expressions(finder, data)


if __name__ == "__main__":
    main()
