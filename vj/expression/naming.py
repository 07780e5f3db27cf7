"""Name an expression by the direction in which a face has changed, or as neutral if the change is small.

People make the same expression faintly or strongly, so the name goes by the direction alone:

    scores = weights @ unit_length(measures / deviations) + biases
"""

from pathlib import Path

import numpy as np

from vj.expression.furrows import Furrows
from vj.expression.parameters import Parameters
from vj.expression.units import EXPRESSIONS, Units
from vj.formats.versioned import StoredFormat
from vj.model.cascade import Part


class Naming(Part, frozen=True):
    """A linear classifier of the parameters and furrows, with a score for each expression but neutral."""

    credit: str
    gate: tuple[tuple[float, ...], ...]
    """A face is neutral while gate @ parameters is shorter than 1. Furrows have no say, since shadows deepen them."""
    deviations: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...]
    biases: tuple[float, ...]

    def name(self, parameters: Parameters, furrows: Furrows, units: Units) -> str:
        """One of EXPRESSIONS. A face that shows no action unit is neutral too."""
        if not any(units.values()) or np.linalg.norm(self.gate @ parameters) < 1:
            return "neutral"
        change = np.concatenate([parameters, furrows]) / self.deviations
        scores = self.weights @ change / np.linalg.norm(change) + self.biases
        return EXPRESSIONS[scores.argmax()]


FORMAT = StoredFormat("vj-naming", Naming)


def load_naming() -> Naming:
    """The bundled one."""
    return FORMAT.load(Path(__file__).with_name("naming.json"))
