"""Measure labelled sequences, train on them, and cross-validate by person."""

from typing import Any, NamedTuple

import numpy as np

from vj.errors import VjError, listed
from vj.expression import synthesis
from vj.expression.analysis import Movement, analyse, frames_of
from vj.expression.geometry import FaceFrame, Points
from vj.expression.point_finder import PointFinder
from vj.expression.sequences import Labelled
from vj.expression.unit_model import Example, UnitModel, fit_units
from vj.expression.units import EXPRESSIONS, UNITS, Units, active_units, expression_of
from vj.formats.images import Pixels, as_planes
from vj.parallel import Workers
from vj.progress import SILENT, Progress

_RELIGHTINGS = 2


class Measured(NamedTuple):
    """A sequence, and the movements that tracking found in it."""

    sequence: Labelled
    peak: Movement
    still: list[Movement]
    """Of the first frame under other light: what no movement looks like, with the errors of measuring."""


def _measure(sequence: Labelled, finder: PointFinder) -> Measured | None:
    readings = analyse(frames_of(sequence.files), finder)
    first = next(readings)
    last = first
    for reading in readings:  # Only the last is kept, since each holds its picture.
        last = reading
    if not first.movement or not last.movement:
        return None
    return Measured(sequence, last.movement, _still_movements(as_planes(first.image), first.movement.points, finder))


def _still_movements(grey: Pixels, points: Points, finder: PointFinder) -> list[Movement]:
    frame = FaceFrame.on_points(points, side=256)
    neutral = frame.cut(grey)
    rng = np.random.default_rng(0)
    still = []
    for _ in range(_RELIGHTINGS):
        relit = synthesis.relit(neutral, frame.inside(points), rng)
        first, second = analyse([("", neutral), ("", relit)], finder, UnitModel())
        if first.movement and second.movement:
            still.append(second.movement)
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
    peaks = [Example(item.peak.parameters, item.peak.furrows, item.sequence.units) for item in measured]
    stills = [Example(still.parameters, still.furrows, frozenset()) for item in measured for still in item.still]
    return fit_units(peaks + stills, kernel)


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


class _Verdict(NamedTuple):
    """What a model said of one sequence's last frame."""

    truth: Labelled
    model: UnitModel
    said: Units

    def origin(self, unit: int) -> str:
        if unit in self.model.svms:
            return "svm"
        return "thresholds" if unit in self.said else "none"


def figures(measured: list[Measured], models: list[UnitModel]) -> dict[str, Any]:
    """How each sequence's model does on its last frame, ready for JSON.

    Rates are in percent. The confusion table goes from the truth to what was said.
    """
    verdicts = [
        _Verdict(item.sequence, model, model.units(item.peak.parameters, item.peak.furrows))
        for item, model in zip(measured, models, strict=True)
    ]
    confusion = {truth: dict.fromkeys(EXPRESSIONS, 0) for truth in EXPRESSIONS}
    for verdict in verdicts:
        if verdict.truth.expression:
            confusion[verdict.truth.expression][expression_of(active_units(verdict.said))] += 1
    return {
        "sequences": len(measured),
        "people": len({item.sequence.person for item in measured}),
        "units": {unit: _unit_figures(unit, verdicts) for unit in UNITS},
        "confusion": confusion,
    }


def _unit_figures(unit: int, verdicts: list[_Verdict]) -> dict[str, Any]:
    when_present = [verdict.said.get(unit, False) for verdict in verdicts if unit in verdict.truth.units]
    when_absent = [verdict.said.get(unit, False) for verdict in verdicts if unit not in verdict.truth.units]
    return {
        "present": len(when_present),
        "found": _percent_true(when_present),
        "false": _percent_true(when_absent),
        "from": "/".join(sorted({verdict.origin(unit) for verdict in verdicts})),
    }


def _percent_true(answers: list[bool]) -> float | None:
    return round(100 * sum(answers) / len(answers), 1) if answers else None


def table(results: dict[str, Any]) -> str:
    """The `figures` as text."""
    lines = ["{sequences} sequences of {people} people".format(**results), "", "unit  present   found   false  from"]
    for unit, rates in results["units"].items():
        found = _percent_text(rates["found"])
        false = _percent_text(rates["false"])
        lines.append(f"{unit:4}{rates['present']:9}{found:>8}{false:>8}  {rates['from']}")
    lines.append("")
    lines.append("truth \\ said" + "".join(f"{name:>10}" for name in EXPRESSIONS))
    for truth, row in results["confusion"].items():
        lines.append(f"{truth:12}" + "".join(f"{count:10}" for count in row.values()))
    return "\n".join(lines)


def _percent_text(percent: float | None) -> str:
    return "-" if percent is None else f"{percent:.1f}%"
