"""Detections matched to the truth, and the curves that they give."""

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vj.evaluation.curve import Curve
from vj.evaluation.matching import NEITHER, Kind, Outcomes, Pair, scores_of_objects
from vj.evaluation.protocols import Coco, Protocol
from vj.formats.annotations.records import Annotation, Picture
from vj.model.detections import Detections

_COCO_OVERLAPS = np.linspace(0.5, 0.95, 10).tolist()


class Matched(NamedTuple):
    """One picture's result."""

    picture: Picture
    found: Detections
    """Best first."""
    pairs: list[Pair]
    """Of any classes."""
    outcomes: Outcomes

    @classmethod
    def of(cls, picture: Picture, found: Detections, protocol: Protocol) -> "Matched":
        """A detection can find only an object of its class."""
        found = protocol.ranked(found)
        return cls(picture, found, protocol.pairs(picture, found), np.empty(0, np.intp)).again(protocol)

    def again(self, protocol: Protocol, least: float = 0.0) -> "Matched":
        """With only the pairs that fit at least so well."""
        objects = self.picture.annotations
        labels = self.found.labels
        pairs = [
            pair
            for pair in self.pairs
            if pair.fit >= least and objects[pair.target].label in ("", labels[pair.detection])
        ]
        return self._replace(outcomes=protocol.assign(pairs, self.picture, len(self.found)))


def pooled_curve(results: Sequence[Matched], protocol: Protocol) -> Curve:
    """All classes together."""
    scores = np.concatenate([result.found.scores for result in results])
    outcomes = np.concatenate([result.outcomes for result in results])
    counts = outcomes != NEITHER
    return Curve.of(scores[counts], outcomes[counts] >= 0, objects_by_class(results, protocol).total())


def objects_by_class(results: Sequence[Matched], protocol: Protocol) -> collections.Counter[str]:
    """How many there are to find."""
    objects = (item for result in results for item in result.picture.annotations)
    return collections.Counter(item.label for item in objects if protocol.kind(item) is Kind.COUNTED)


def curves_by_class(results: Sequence[Matched], protocol: Protocol) -> dict[str, Curve]:
    """For each class that has objects to find."""
    found = Detections.joined([result.found for result in results])
    outcomes = np.concatenate([result.outcomes for result in results])
    curves = {}
    for label, objects in sorted(objects_by_class(results, protocol).items()):
        counts = (outcomes != NEITHER) & (found.labels == label)
        curves[label] = Curve.of(found.scores[counts], outcomes[counts] >= 0, objects, protocol.ranks_one_by_one)
    return curves


@dataclass(frozen=True)
class Assessment:
    """How one detector, or one file of detections, does on a test set."""

    protocol: Protocol
    results: list[Matched]
    curve: Curve
    """Of all classes together."""
    threshold: float | None = None
    """The detector's own, if a detector was run."""
    has_scores: bool = True
    """Whether the curve's thresholds are the detections' scores."""
    files: list[Path] = field(default_factory=list)
    """The truth's label files and pictures."""

    @functools.cached_property
    def curves(self) -> dict[str, Curve]:
        """For each class."""
        curves = curves_by_class(self.results, self.protocol)
        return curves if self.has_scores else dict.fromkeys(curves, self.curve)

    @functools.cached_property
    def average_precisions(self) -> dict[str, float]:
        """For each class."""
        return {label: self.protocol.average_precision(curve) for label, curve in self.curves.items()}

    @property
    def average_precision(self) -> float:
        """The mean over the classes."""
        return float(np.mean(list(self.average_precisions.values())))

    @functools.cached_property
    def coco_average_precisions(self) -> dict[str, float]:
        """For each class, pycocotools' mean over overlaps from 0.5 to 0.95. Empty if the truth is not of boxes."""
        if not self.protocol.compares_boxes or not self.has_scores:
            return {}
        protocol = Coco(_COCO_OVERLAPS[0])
        results = [Matched.of(result.picture, result.found, protocol) for result in self.results]
        means = collections.defaultdict[str, float](float)
        for least in _COCO_OVERLAPS:
            for label, curve in curves_by_class(
                [result.again(protocol, least) for result in results], protocol
            ).items():
                means[label] += protocol.average_precision(curve) / len(_COCO_OVERLAPS)
        return dict(means)

    @property
    def working_threshold(self) -> float:
        """Where errors are looked at: the detector's own threshold, or else the suggested one."""
        if self.threshold is not None:
            return self.threshold
        suggested = self.curve.best_threshold if self.has_scores else None
        return -np.inf if suggested is None else suggested

    def objects(self) -> Iterator[tuple[Picture, Annotation, float]]:
        """Each that counts, with the score at which it was found, or minus infinity."""
        for picture, found, _, outcomes in self.results:
            scores = scores_of_objects(outcomes, found.scores, len(picture.annotations))
            for annotation, score in zip(picture.annotations, scores.tolist(), strict=True):
                if self.protocol.kind(annotation) is Kind.COUNTED:
                    yield picture, annotation, score

    def summary(self) -> dict[str, Any]:
        """The figures, as `vj-eval --json` prints them."""
        from vj.evaluation.summary import summarise

        return summarise(self)
