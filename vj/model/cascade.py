"""The one structure that every training method fills and the scanner runs.

A cascade (Viola and Jones 2001) is a chain of stages. A stage adds up weak learners, and a weak learner turns the value
of a feature, or of a few, into a number. `vj/reference.py` shows the simplest case at work.
"""

from typing import Literal, get_args

from msgspec import Struct

Channel = Literal["grey", "edges", "across", "down", "falling", "rising", "red", "blue"]
"""Grey; the gradient's size and its parts in four directions; and the two colour differences of YCrCb."""
CHANNELS: tuple[Channel, ...] = get_args(Channel)
GRADIENT_CHANNELS = CHANNELS[1:6]

Rectangle = tuple[int, int, int, int, float]
"""x, y, width, height and weight."""

TABLE_UNIT = 2.0**-10
"""Table entries are multiples of this, so their sums are exact in whatever order they are added."""


class Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Immutable, and strict about the keys it is read from."""


class Haar(Part, frozen=True, tag="haar"):
    """A weighted sum of up to three rectangles, divided (unless in colour) by the window's area and deviation."""

    rectangles: tuple[Rectangle, ...]
    tilted: bool = False
    channel: Channel = "grey"


class Lbp(Part, frozen=True, tag="lbp"):
    """An 8-bit code from a 3x3 grid of cells, given by its top left cell."""

    cell: tuple[int, int, int, int]


Feature = Haar | Lbp


class Table(Part, frozen=True, tag="table"):
    """values[floor((feature - low) x scale)], with the outer bins open-ended."""

    feature: Haar
    low: float
    scale: float
    values: tuple[float, ...]


class Node(Part, frozen=True):
    """Goes left when a Haar value is below `threshold`, or an LBP code's bit is set in the eight `subset` words.

    A child above 0 is a later node of the tree. Any other is leaf number -child.
    """

    feature: Feature
    threshold: float = 0.0
    subset: tuple[int, ...] = ()
    left: int = 0
    right: int = -1


class Tree(Part, frozen=True, tag="tree"):
    """A decision tree, root first. With one node it is a stump."""

    nodes: tuple[Node, ...]
    leaves: tuple[float, ...]


Learner = Table | Tree


class Stage(Part, frozen=True):
    """Rejects a window whose sum is below the threshold. A carrying stage adds to the sum of the one before."""

    learners: tuple[Learner, ...]
    threshold: float
    carries: bool = False


class Cascade(Part, frozen=True):
    """Accepts a window that no stage rejects. Most windows fail an early, short stage, which is why a scan is fast."""

    window: tuple[int, int]
    """Width and height."""
    stages: tuple[Stage, ...]
    min_deviation: float | None
    """Windows whose standard deviation is no greater are rejected as flat. None, for LBP, turns normalisation off."""

    @property
    def learners(self) -> list[Learner]:
        """Those of all stages, in order."""
        return [learner for stage in self.stages for learner in stage.learners]

    @property
    def features(self) -> list[Feature]:
        """One for each table or node, in order, with repeats."""
        return [feature for learner in self.learners for feature in features_of(learner)]

    @property
    def channels(self) -> set[Channel]:
        """Those that any feature reads."""
        return {feature.channel if isinstance(feature, Haar) else "grey" for feature in self.features}


def features_of(learner: Learner) -> list[Feature]:
    """A table's feature, or those of a tree's nodes."""
    return [learner.feature] if isinstance(learner, Table) else [node.feature for node in learner.nodes]
