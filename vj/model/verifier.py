"""The verifier: two or three convolutional networks that score, classify and correct the boxes that cascades propose.

The division of labour is that of Li, Lin, Shen, Brandt and Hua (2015), "A convolutional neural network cascade for
face detection". `vj/reference_verifier.py` runs it in plain NumPy, and `vj/detection/verification.py` quickly.
"""

from typing import Annotated

from msgspec import Meta

from vj.errors import VjError, about
from vj.model.cascade import Part
from vj.model.classes import MAX_CLASSES
from vj.model.network import Network
from vj.model.network_table import table_of

USUAL_THRESHOLD = 0.5
"""Scores are scaled so that each class's threshold comes to lie here."""

Share = Annotated[float, Meta(ge=0, le=1)]
Overlap = Annotated[float, Meta(ge=0.1, le=1)]
"""Intersection over union."""


class Merging(Part, frozen=True):
    """How boxes are thinned out between the steps, and become objects after the last."""

    same_proposal: Overlap
    """Above this, only the better of two windows is proposed."""
    same_box: Overlap
    """Above this, only the better of two screened boxes goes to the judge."""
    same_object: Overlap
    """Above this, a box is merged into a better one."""
    least_near: Share
    """A screened box votes for an object only with this chance that one is near."""
    least_score: Annotated[float, Meta(ge=1e-6, le=1)]
    least_agreement: Share
    """A look that passed over an object counts as if it gave this share of the others' fit."""
    free_votes: Share
    """What an object has before any screened box votes for it."""
    nested: Annotated[float, Meta(ge=0.5, le=1)]
    nested_doubt: Share
    """If more than `nested` of the smaller of two boxes of one class lies in the other, the weaker is mostly a part of
    the object or its surroundings. It loses this share of its score, times the score of the surer."""
    second_class: Share
    """Scales the scores of a box's less likely classes, so that by default each object is counted once."""


class Consulting(Part, frozen=True):
    """Which of the judge's objects the expert is asked about, and how much its answer counts."""

    say: Share
    least_score: Share
    sure: Share
    """It is not asked if the judge's score, times its likeliest class's probability, reaches this."""
    least_near: Share
    """It looks a second time if it gives this chance that an object is near."""


class Expert(Part, frozen=True):
    """The last stage: a pretrained trunk with a head for the user's objects. It takes as long as 15 of the judge."""

    network: Network
    consulting: Consulting
    notice: Annotated[str, Meta(max_length=2000)]
    """The trunk's name and licence."""


class Verifier(Part, frozen=True):
    """A cheap network screens and corrects all proposals, and a larger one judges those that look promising."""

    screen: Network
    judge: Network
    merging: Merging
    thresholds: tuple[Annotated[float, Meta(gt=0, lt=1)], ...]
    """For each class, the least score that is reported by default."""
    combinations: Annotated[tuple[tuple[int, ...], ...], Meta(max_length=MAX_CLASSES)] = ()
    """Sets of classes that one object can have together. Each has an output of its own, after those of the classes."""
    mirrors: bool = False
    """Whether every second look is at the mirror image."""
    in_colour: bool = True
    """One that learned from grey pictures is shown grey ones."""
    expert: Expert | None = None
    growth: Annotated[float, Meta(ge=0.5, le=2)] = 1.0
    """A reported box is this many times as wide and as high as the labels that the networks learned."""
    knows_grey: bool = False
    """Whether one in colour has learned from so many grey crops that grey pictures need no warning."""

    @property
    def networks(self) -> dict[str, Network]:
        """By their names."""
        return {"screen": self.screen, "judge": self.judge} | ({"expert": self.expert.network} if self.expert else {})

    @property
    def class_outputs(self) -> int:
        """For the classes and the combinations."""
        return len(self.thresholds) + len(self.combinations)


def validate_verifier(verifier: Verifier, class_count: int) -> None:
    """Raise a VjError unless the kernels, which check no bounds, can run it."""
    if class_count < 1 or len(verifier.thresholds) != class_count:
        raise VjError(f"the verifier has {len(verifier.thresholds)} thresholds for {class_count} classes")
    if not all(0 <= label < class_count for labels in verifier.combinations for label in labels):
        raise VjError("a combination of the verifier names a class that the model lacks")
    for name, network in verifier.networks.items():
        with about(f"the verifier's {name}"):
            table_of(network)
            _check_outputs(network, verifier.class_outputs)


def _check_outputs(network: Network, class_outputs: int) -> None:
    last = network.layers[-1]
    if last.result != "wide":
        raise VjError("its last result must be wide")
    outputs = network.outputs
    for first, count in ((outputs.near, 1), (outputs.fit, 1), (outputs.offsets, 4), (outputs.classes, class_outputs)):
        if not 0 <= first <= last.channels - count:
            raise VjError("its outputs do not fit in its last operation")
