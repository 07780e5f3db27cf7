"""Train the bundled action unit SVMs on generated faces: ICT-FaceKit's shapes, with the point finder's real errors."""

import argparse
from pathlib import Path

import numpy as np

from vj.expression.geometry import INNER_BROWS, FaceFrame, Points
from vj.expression.parameters import parameters_of
from vj.expression.point_finder import PointFinder
from vj.expression.point_training import read_points
from vj.expression.unit_model import Svm, UnitModel, save_unit_model
from vj.expression.units import UNITS

FACES = 12_000
VECTORS = 64
GAMMA = 0.05
PENALTY = 3.0
MISS_COST = 2.0
SHAPES = {
    1: {"browInnerUp": 1},
    2: {"browOuterUp": 1},
    4: {"browDown": 1.5},
    5: {"eyeWide": 0.7},
    6: {"cheekSquint": 0.6, "eyeBlink": 0.15},
    7: {"eyeSquint": 0.5, "eyeBlink": 0.15},
    9: {"noseSneer": 0.8},
    10: {"mouthShrugUpper": 1},
    12: {"mouthSmile": 0.9},
    15: {"mouthFrown": 1},
    17: {"mouthShrugLower": 0.7},
    20: {"mouthStretch": 0.7},
    23: {"mouthPucker": 0.5},
    24: {"mouthPress": 1},
    25: {"mouthLowerDown": 0.7},
    26: {"jawOpen": 0.3},
    27: {"jawOpen": 0.7},
}
"""At a unit's full strength. FaceKit has no shapes for 23, 25 and 26, so near ones stand in."""
PROTOTYPES = (
    {12: 1, 6: 0.7, 25: 0.6},
    {1: 1, 4: 1, 15: 1, 17: 0.5},
    {1: 1, 2: 1, 5: 0.8, 25: 1, 26: 0.5, 27: 0.5},
    {4: 1, 7: 0.6, 5: 0.2, 23: 1, 24: 1, 17: 0.3},
    {9: 0.85, 10: 0.4, 4: 0.7, 7: 0.8, 6: 0.3, 15: 0.3, 17: 0.5, 25: 0.3},
    {1: 1, 2: 1, 4: 1, 5: 0.8, 20: 0.7, 25: 0.7, 26: 0.15},
)
"""The chance of each unit in happiness, sadness, surprise, anger, disgust and fear (Ekman and Friesen)."""
MOST_TURN = np.radians(18)
ERROR_SHARE = 0.6
"""At most. Much of the finder's error is the same in two frames of one person, and cancels."""


class Faces:
    def __init__(self, path: Path) -> None:
        kit = np.load(path)
        to_points = kit["vj_weights"]
        self.neutral = to_points @ kit["neutral"]
        self.identities = to_points @ kit["identity"]
        shapes = to_points @ kit["expression"]
        names = np.array([name.split("_")[0] for name in kit["expression_names"]])
        self.moves = {
            unit: sum(share * shapes[names == name].sum(axis=0) for name, share in parts.items())
            for unit, parts in SHAPES.items()
        }

    def person(self, rng: np.random.Generator) -> np.ndarray:
        return self.neutral + np.tensordot(rng.standard_normal(len(self.identities)), self.identities, 1)


def seen(face: np.ndarray, nod: float, turn: float) -> Points:
    x, y, z = face.T
    depth = z * np.cos(turn) - x * np.sin(turn)
    return x * np.cos(turn) + z * np.sin(turn) - 1j * (y * np.cos(nod) - depth * np.sin(nod))


def finder_errors(table: Path) -> Points:
    """(faces, 16), in eye distances along the face's axes."""
    finder = PointFinder()
    errors = []
    for row in read_points(table):
        if (found := finder.find(row.picture)) is not None:
            frame = FaceFrame.on_points(row.points, side=32)
            errors.append((frame.inside(found) - frame.inside(row.points)) / frame.eye_distance)
    return np.array([own for own in errors if np.abs(own).mean() < 0.12])


def random_units(rng: np.random.Generator) -> set[int]:
    """None, raised brows, any one or two, or those of an expression."""
    kind = rng.random()
    if kind < 0.3:
        return set()
    if kind < 0.36:
        return {1, 2}
    if kind < 0.46:
        units = set(rng.choice(UNITS, rng.integers(1, 3)).tolist())
    else:
        units = {unit for unit, chance in PROTOTYPES[rng.integers(len(PROTOTYPES))].items() if rng.random() < chance}
    if 27 in units:
        units.discard(26)
    return units | {25} if units & {26, 27} else units


def example(faces: Faces, errors: Points, rng: np.random.Generator) -> tuple[np.ndarray, set[int]]:
    units = random_units(rng)
    person = faces.person(rng)
    peak = person + sum(rng.uniform(0.3, 1.1) * faces.moves[unit] for unit in units)
    pose = rng.normal(0, 0.07, 2)
    change = rng.normal(0, 0.05, 2) if units and rng.random() < 0.8 else rng.uniform(-MOST_TURN, MOST_TURN, 2)
    first, last = seen(person, *pose), seen(peak, *(pose + change))
    frame = FaceFrame.on_points(last, side=32)
    error = np.subtract(*errors[rng.integers(len(errors), size=2)]) * rng.uniform(0, ERROR_SHARE)
    # FaceKit's brows part as they rise, more than many real ones do.
    if 1 in units and 4 not in units:
        error[INNER_BROWS] += rng.uniform(0, 0.02) * np.array([1, -1])
    return parameters_of(last + error * frame.eye_distance * frame.unit, first), units


def fit(examples: list) -> UnitModel:
    """Reduced SVMs (Lee and Mangasarian 2001): all have the same few vectors, which keeps the model small and quick."""
    from sklearn.cluster import KMeans
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import LinearSVC

    values = np.array([parameters for parameters, _ in examples])
    scales = (1 / values.std(axis=0)).round(1)
    vectors = KMeans(VECTORS, n_init=1, random_state=0).fit(values * scales).cluster_centers_.round(2)
    kernels = rbf_kernel(values * scales, vectors, gamma=GAMMA)
    svms = {}
    for unit in UNITS:
        svm = LinearSVC(C=PENALTY, class_weight={True: MISS_COST}).fit(kernels, [unit in own for _, own in examples])
        weights = tuple(svm.coef_.ravel().round(3).tolist())
        svms[unit] = Svm(tuple(map(tuple, vectors.tolist())), weights, round(svm.intercept_.item(), 3), GAMMA)
    return UnitModel(svms, scales=tuple(scales.tolist()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("landmarks", type=Path, help="FaceKit's landmarks.npz")
    parser.add_argument("points", type=Path, help="labelled faces that the point finder did not learn")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    faces = Faces(args.landmarks)
    errors = finder_errors(args.points)
    rng = np.random.default_rng(0)
    save_unit_model(fit([example(faces, errors, rng) for _ in range(FACES)]), args.output)


if __name__ == "__main__":
    main()
