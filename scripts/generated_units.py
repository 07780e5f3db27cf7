"""Train the bundled action unit SVMs on generated faces: ICT-FaceKit's shapes, with the point finder's real errors."""

import argparse
from pathlib import Path

import numpy as np

from vj.expression.geometry import BROWS, MIRRORED, FaceFrame, Points
from vj.expression.parameters import parameters_of
from vj.expression.point_finder import PointFinder
from vj.expression.point_training import read_points
from vj.expression.unit_model import Example, Svm, UnitModel, save_unit_model
from vj.expression.units import UNITS

FACES = 30_000
VECTORS = 96
GAMMA = 0.025
PENALTY = 10.0
MISS_COST = 5.0
"""A name needs several units at once, so one that is missed costs more than one too many in a moving face."""
RESTING_COST = 4.0
BLINK = 45
"""Its number in FACS. It has no SVM."""
SHAPES = {
    1: {"browInnerUp": 1.2},
    2: {"browOuterUp": 0.6},
    4: {"browDown": 2},
    5: {"eyeWide": 1},
    6: {"cheekSquint": 0.9, "eyeBlink": 0.15},
    7: {"eyeSquint": 1.1, "eyeBlink": 0.2},
    9: {"noseSneer": 1, "mouthShrugLower": 0.4, "cheekSquint": 0.5},
    10: {"mouthShrugUpper": 1},
    12: {"mouthSmile": 1.15},
    15: {"mouthFrown": 0.6},
    17: {"mouthShrugLower": 0.6},
    20: {"mouthStretch": 0.55},
    23: {"mouthPucker": 0.5},
    24: {"mouthPress": 0.7},
    25: {"mouthLowerDown": 1, "mouthShrugUpper": 0.45},
    26: {"jawOpen": 0.25},
    27: {"jawOpen": 0.55, "mouthPucker": 0.6},
    BLINK: {"eyeBlink": 1},
}
"""At a unit's full strength. FaceKit has no shapes for 23, 25 and 26, so near ones stand in."""
PROTOTYPES = {
    "happiness": {12: 1, 6: 0.8, 25: 0.75},
    "sadness": {1: 1, 4: 1, 15: 1, 17: 0.4, 7: 0.25},
    "surprise": {1: 1, 2: 1, 5: 0.9, 26: 1, 27: 0.7},
    "anger": {4: 1, 7: 0.8, 5: 0.1, 23: 1, 24: 1, 17: 0.3},
    "disgust": {9: 0.85, 10: 0.3, 4: 0.6, 7: 0.9, 6: 0.4, 17: 0.4, 25: 0.3, 20: 0.3},
    "fear": {1: 1, 2: 1, 4: 1, 5: 0.9, 20: 0.5, 25: 0.9, 26: 0.4},
}
"""The chance of each unit in an expression (Ekman and Friesen)."""
MOST_TURN = np.radians(18)
STRENGTHS = (0.05, 1.2)
UNEVENNESS = 0.5
"""People differ in how far a unit moves each point: the deviation of its logarithm."""
BROW_DRAW = (0.15, 0.6)
"""FaceKit's brows draw together much further than real ones do, so they get this share of it."""
ERROR_SHARE = 0.5
"""At most. Much of the finder's error is the same in two frames of one person, and cancels."""
KINDS = {"resting": 25, "raised brows": 4, "any": 30} | dict.fromkeys(PROTOTYPES, 10) | {"fear": 15, "sadness": 12}
"""How often each is drawn. Without units on their own, an SVM would judge by what usually comes with its unit."""
CREASES = {4: (1, 0, 0), 9: (0.3, 0.5, 0.3), 6: (0, 0, 0.7), 12: (0, 0, 0.2)}
"""FaceKit has no skin. These are how deep a unit makes the furrows of brow, nose and cheek, in shares of DEEPEST."""
DEEPEST = 0.13
SMOOTH_SHARE = 0.2
"""Of faces: those too young, or too blurred, to show any furrow."""
FURROW_NOISE = 0.02
SHADOW_SHARE = 0.15
"""Of faces: those whose light has moved, and casts a shadow between the brows."""
IS_LEFT = np.arange(len(MIRRORED)) < MIRRORED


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

    def move(self, unit: int, rng: np.random.Generator) -> np.ndarray:
        """As one person makes it, on both sides alike."""
        gains = rng.normal(0, UNEVENNESS, self.neutral.shape)
        move = rng.uniform(*STRENGTHS) * self.moves[unit] * np.exp(np.where(IS_LEFT[:, None], gains, gains[MIRRORED]))
        move[BROWS, 0] *= rng.uniform(*BROW_DRAW)
        return move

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
    return np.array([error for error in errors if np.abs(error).mean() < 0.12])


def random_units(rng: np.random.Generator) -> set[int]:
    """None, raised brows, any one or two, or those of an expression."""
    kind = rng.choice(list(KINDS), p=np.divide(list(KINDS.values()), sum(KINDS.values())))
    if kind == "resting":
        return set()
    if kind == "raised brows":
        return {1, 2}
    if kind == "any":
        return consistent(set(rng.choice(UNITS, rng.integers(1, 3)).tolist()))
    return typical_units(kind, rng)


def typical_units(expression: str, rng: np.random.Generator) -> set[int]:
    return consistent({unit for unit, chance in PROTOTYPES[expression].items() if rng.random() < chance})


def consistent(units: set[int]) -> set[int]:
    """A jaw either drops or stretches, and both part the lips."""
    if 27 in units:
        units.discard(26)
    return units | {25} if units & {26, 27} else units


def random_furrows(units: set[int], rng: np.random.Generator) -> np.ndarray:
    depths = sum(rng.uniform(0, DEEPEST) * np.array(CREASES[unit]) for unit in units & CREASES.keys())
    noise = FURROW_NOISE * rng.uniform(0.3, 1.5) * rng.standard_normal(3)
    noise[0] += rng.uniform(0, DEEPEST / 2) * (rng.random() < SHADOW_SHARE)
    return depths * (rng.random() > SMOOTH_SHARE) + noise


def example(faces: Faces, errors: Points, units: set[int], rng: np.random.Generator) -> Example:
    person = faces.person(rng)
    peak = person + sum(faces.move(unit, rng) for unit in units)
    pose = rng.normal(0, 0.07, 2)
    change = rng.normal(0, 0.05, 2)
    if rng.random() < (0.1 if units else 0.7):
        change[rng.integers(2)] = rng.uniform(-MOST_TURN, MOST_TURN)
    first, last = seen(person, *pose), seen(peak, *(pose + change))
    frame = FaceFrame.on_points(last, side=32)
    error = np.subtract(*errors[rng.integers(len(errors), size=2)]) * rng.uniform(0, ERROR_SHARE)
    parameters = parameters_of(last + error * frame.eye_distance * frame.unit, first)
    return Example(parameters, random_furrows(units, rng), frozenset(units))


def fit(examples: list) -> UnitModel:
    """Reduced SVMs (Lee and Mangasarian 2001): all have the same few vectors, which keeps the model small and quick."""
    from sklearn.cluster import KMeans
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import LinearSVC

    values = np.array([[*example.parameters, *example.furrows] for example in examples])
    scales = (1 / values.std(axis=0)).round(1)
    vectors = KMeans(VECTORS, n_init=1, random_state=0).fit(values * scales).cluster_centers_.round(2)
    kernels = rbf_kernel(values * scales, vectors, gamma=GAMMA)
    svms = {}
    for unit in UNITS:
        shows = np.array([unit in example.units for example in examples])
        costs = np.where(shows, MISS_COST, [1 if example.units else RESTING_COST for example in examples])
        svm = LinearSVC(C=PENALTY).fit(kernels, shows, sample_weight=costs)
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
    save_unit_model(fit([example(faces, errors, random_units(rng), rng) for _ in range(FACES)]), args.output)


if __name__ == "__main__":
    main()
