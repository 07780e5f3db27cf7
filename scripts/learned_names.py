"""Learn the bundled naming of expressions from IMPA-FACE3D's posed pairs, and from generated faces."""

import argparse
import csv
from pathlib import Path
from typing import NamedTuple

import generated_units
import numpy as np

from vj.expression.analysis import analyse
from vj.expression.geometry import Points
from vj.expression.naming import FORMAT, Naming
from vj.expression.parameters import PARAMETERS
from vj.expression.point_finder import PointFinder
from vj.expression.unit_model import UnitModel, load_unit_model
from vj.expression.units import EXPRESSIONS
from vj.formats.images import read_image
from vj.formats.tables import text_table

CREDIT = (
    "Learned from 18 people of IMPA-FACE3D (VISGRAF, IMPA; research only, as far as we know), from ICT-FaceKit "
    "(MIT; copyright 2020 USC Institute for Creative Technologies), and from the point model's errors on LFPW "
    "(Belhumeur, Jacobs, Kriegman and Kumar; points by iBUG; research only)."
)
POSED = EXPRESSIONS[:-1]
GENERATED_EACH = 500
GENERATED_SHARE = 0.25
"""Of the weight of all examples."""
PENALTY = 0.02
RESTING = 3000
BLINKING = 300
RESTING_KEPT = 0.9
"""The share of generated resting faces that the gate calls neutral. Their errors are those of pictures in the wild."""
GATE_AXES = 4
LEAST_NOISE = 0.003
"""In eye distances. Two parameters are differences of others, so without it their covariance has no inverse."""


class Pairs(NamedTuple):
    """What was measured between neutral faces and expressions."""

    measures: np.ndarray
    """(pairs, 15): the parameters, then the furrows."""
    names: np.ndarray
    people: np.ndarray

    def without(self, person: str) -> "Pairs":
        return Pairs(*(column[self.people != person] for column in self))


class Examples(NamedTuple):
    real: Pairs
    mirrored: Pairs
    """The same pairs, measured again in their mirror images."""
    generated: Pairs


def joined(*parts: Pairs) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def real_pairs(folder: Path, finder: PointFinder, mirrored: bool = False) -> Pairs:
    rows = list(csv.DictReader((folder / "pairs.csv").read_text().splitlines()))
    measures = []
    for row in rows:
        images = [read_image(folder / row[column]) for column in ("neutral", "peak")]
        first, last = analyse([("", np.fliplr(image) if mirrored else image) for image in images], finder, UnitModel())
        if not first.movement or not last.movement:
            raise SystemExit(f"{row['neutral']} or {row['peak']} shows no face")
        measures.append([*last.movement.parameters, *last.movement.furrows])
    names, people = (np.array([row[column] for row in rows]) for column in ("expression", "person"))
    return Pairs(np.array(measures), names, people)


def generated_pairs(faces: generated_units.Faces, errors: Points) -> Pairs:
    """The six expressions, and neutral faces that nod, turn or blink."""
    rng = np.random.default_rng(0)
    names = [*np.repeat(POSED, GENERATED_EACH), *["neutral"] * (RESTING + BLINKING)]
    units = [generated_units.typical_units(name, rng) for name in np.repeat(POSED, GENERATED_EACH)]
    units += [set()] * RESTING + [{generated_units.BLINK}] * BLINKING
    examples = [generated_units.example(faces, errors, shown, rng) for shown in units]
    measures = np.array([[*example.parameters, *example.furrows] for example in examples])
    return Pairs(measures, np.array(names), np.full(len(names), ""))


def gather(folder: Path, points: Path, finder: PointFinder) -> Examples:
    faces = generated_units.Faces(folder / "facekit" / "landmarks.npz")
    return Examples(
        real=real_pairs(folder / "impa", finder),
        mirrored=real_pairs(folder / "impa", finder, mirrored=True),
        generated=generated_pairs(faces, generated_units.finder_errors(points)),
    )


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fit_gate(posed: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """Measure a change against how resting faces vary, along the few axes on which expressions mostly lie.

    A nod moves the parameters as far as a frown does, but resting faces nod too, so that direction counts for little.
    """
    noise = resting.T @ resting / len(resting) + LEAST_NOISE**2 * np.eye(resting.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(noise))
    axes = np.linalg.svd(unit_length(posed @ whitening.T), full_matrices=False).Vh[:GATE_AXES]
    gate = axes @ whitening
    return gate / np.quantile(np.linalg.norm(resting @ gate.T, axis=1), RESTING_KEPT)


def fit_ridge(directions: np.ndarray, names: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases whose scores come nearest to 1 for the right name, and to 0 for the others."""
    targets = names[:, None] == np.array(POSED)
    mean = shares @ directions
    centred = directions - mean
    weighted = centred.T * shares
    weights = np.linalg.solve(weighted @ centred + PENALTY * np.eye(len(mean)), weighted @ targets).T
    return weights, shares @ targets - weights @ mean


def fit(real: Pairs, generated: Pairs) -> Naming:
    is_resting = generated.names == "neutral"
    posed = Pairs(*(column[~is_resting] for column in generated))
    counts = np.array([len(real.names), len(posed.names)])
    shares = np.repeat([1 - GENERATED_SHARE, GENERATED_SHARE] / counts, counts)
    examples = joined(real, posed)
    deviations = real.measures.std(axis=0)
    weights, biases = fit_ridge(unit_length(examples.measures / deviations), examples.names, shares)
    gate = fit_gate(real.measures[:, : len(PARAMETERS)], generated.measures[is_resting, : len(PARAMETERS)])
    return Naming(CREDIT, *(part.round(4).tolist() for part in (gate, deviations, weights, biases)))


def names_when_left_out(examples: Examples) -> np.ndarray:
    """Each real pair's name, by a naming that was learned without its person."""
    real, mirrored, generated = examples
    namings = {person: fit(joined(real, mirrored).without(person), generated) for person in set(real.people)}
    model = load_unit_model()
    names = []
    for measures, person in zip(real.measures, real.people, strict=True):
        parameters, furrows = np.split(measures, [len(PARAMETERS)])
        names.append(namings[person].name(parameters, furrows, model.units(parameters, furrows)))
    return np.array(names)


def print_confusion(truths: np.ndarray, said: np.ndarray) -> None:
    print(f"With each person left out, {np.sum(said == truths)} of {len(truths)} pairs are named rightly")
    rows = [[truth, *(str(np.sum(said[truths == truth] == name)) for name in EXPRESSIONS)] for truth in POSED]
    print(text_table(["posed \\ named", *EXPRESSIONS], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expressions", type=Path, help="the folder of impa/ and facekit/")
    parser.add_argument("points", type=Path, help="labelled faces that the point finder did not learn")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    examples = gather(args.expressions, args.points, PointFinder())
    FORMAT.save(fit(joined(examples.real, examples.mirrored), examples.generated), args.output)
    print_confusion(examples.real.names, names_when_left_out(examples))


if __name__ == "__main__":
    main()
