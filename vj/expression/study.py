"""Measure labelled sequences, train on them, and cross-validate by person."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError, listed
from vj.expression import synthesis
from vj.expression.analysis import analyse, frames_of
from vj.expression.geometry import FaceFrame, Points
from vj.expression.naming import Naming
from vj.expression.point_finder import PointFinder
from vj.expression.sequences import Labelled
from vj.expression.unit_model import Example, UnitModel, fit_units
from vj.expression.units import EXPRESSIONS, UNITS, Units, active_units, expression_of
from vj.formats.images import Pixels, as_planes
from vj.formats.tables import text_table
from vj.parallel import Workers
from vj.progress import SILENT, Progress

_RELIGHTINGS = 2


class Measured(NamedTuple):
    """A sequence, and what tracking found in it."""

    sequence: Labelled
    peak: Example
    still: list[Example]
    """Of the first frame under other light: what no movement looks like, with the errors of measuring."""


def _measure(sequence: Labelled, finder: PointFinder) -> Measured | None:
    readings = analyse(frames_of(sequence.files), finder)
    first = last = next(readings)
    for reading in readings:  # Only the last is kept, since each holds its picture.
        last = reading
    if not first.movement or not last.movement:
        return None
    peak = Example(last.movement.parameters, last.movement.furrows, sequence.units)
    return Measured(sequence, peak, _stills(as_planes(first.image), first.movement.points, finder))


def _stills(grey: Pixels, points: Points, finder: PointFinder) -> list[Example]:
    frame = FaceFrame.on_points(points, side=256)
    neutral = frame.cut(grey)
    rng = np.random.default_rng(0)
    still = []
    for _ in range(_RELIGHTINGS):
        relit = synthesis.relit(neutral, frame.inside(points), rng)
        first, second = analyse([("", neutral), ("", relit)], finder, UnitModel())
        if first.movement and second.movement:
            still.append(Example(second.movement.parameters, second.movement.furrows, frozenset()))
    return still


def measure(
    sequences: list[Labelled], finder: PointFinder, jobs: int | None = None, progress: Progress = SILENT
) -> list[Measured]:
    """Track each sequence. Those whose first or last frame shows no face are left out, and named."""
    with Workers(jobs) as workers:
        tracked = workers.map(lambda sequence: _measure(sequence, finder), sequences)
        results = list(progress.track("Tracking", tracked, len(sequences)))
    if not any(results):
        raise VjError("no sequence shows a face in both its first and its last frame")
    faceless = [sequence.files[0] for sequence, result in zip(sequences, results, strict=True) if not result]
    if faceless:
        progress.say(f"Left out, for no face in the first or last frame:{listed(faceless)}")
    return [result for result in results if result]


def train_units(measured: list[Measured], kernel: str = "linear") -> UnitModel:
    """Train on each sequence's peak, and on its relit first frames as examples of no unit at all."""
    return fit_units([item.peak for item in measured] + [still for item in measured for still in item.still], kernel)


def models_by_fold(measured: list[Measured], folds: int, kernel: str) -> list[UnitModel]:
    """For each sequence, a model that was trained without its person."""
    people = sorted({item.sequence.person for item in measured})
    if len(people) < 2:
        raise VjError("cross-validation needs at least two people")
    fold_of = {person: number % folds for number, person in enumerate(people)}
    models = {}
    for fold in set(fold_of.values()):
        others = [item for item in measured if fold_of[item.sequence.person] != fold]
        models[fold] = train_units(others, kernel)
    return [models[fold_of[item.sequence.person]] for item in measured]


def figures(measured: list[Measured], models: list[UnitModel], naming: Naming | None = None) -> dict[str, Any]:
    """How each sequence's model does on its last frame, ready for JSON.

    Rates are in percent. The confusion table goes from the truth to what was said.
    """
    said = [model.units(item.peak.parameters, item.peak.furrows) for item, model in zip(measured, models, strict=True)]
    truths = [item.sequence for item in measured]
    confusion = {truth: dict.fromkeys(EXPRESSIONS, 0) for truth in EXPRESSIONS}
    for (truth, peak, _), units in zip(measured, said, strict=True):
        if truth.expression:
            name = naming.name(peak.parameters, peak.furrows, units) if naming else expression_of(active_units(units))
            confusion[truth.expression][name] += 1
    return {
        "sequences": len(measured),
        "people": len({truth.person for truth in truths}),
        "units": {unit: _unit_figures(unit, truths, said, models) for unit in UNITS},
        "confusion": confusion,
    }


def _unit_figures(unit: int, truths: list[Labelled], said: list[Units], models: list[UnitModel]) -> dict[str, Any]:
    is_present = np.array([unit in truth.units for truth in truths])
    fires = np.array([units.get(unit, False) for units in said])
    return {
        "present": int(is_present.sum()),
        "found": _percent_true(fires[is_present]),
        "false": _percent_true(fires[~is_present]),
        "from": "/".join(sorted({model.origin_of(unit) for model in models})),
    }


def _percent_true(answers: NDArray[np.bool_]) -> float | None:
    return round(100 * float(answers.mean()), 1) if len(answers) else None


def table(results: dict[str, Any]) -> str:
    """The `figures` as text."""
    units = [
        [str(unit), str(rates["present"]), _percent_text(rates["found"]), _percent_text(rates["false"]), rates["from"]]
        for unit, rates in results["units"].items()
    ]
    names = [[truth, *map(str, row.values())] for truth, row in results["confusion"].items()]
    unit_table = text_table(["unit", "present", "found", "false", "from"], units)
    name_table = text_table(["truth \\ said", *EXPRESSIONS], names)
    return f"{results['sequences']} sequences of {results['people']} people\n\n{unit_table}\n\n{name_table}"


def _percent_text(percent: float | None) -> str:
    return "-" if percent is None else f"{percent:.1f}%"
