"""Detections matched to the truth, and the curves that they give."""

import collections
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.evaluation.curve import Curve
from vj.evaluation.intervals import Interval, Intervals, Tally, resample
from vj.evaluation.matching import NEITHER, Kind, Outcomes, Pairs, scores_of_objects
from vj.evaluation.picture_errors import PictureErrors, Verdicts, verdicts_of
from vj.evaluation.protocols import Coco, Protocol
from vj.evaluation.records import Found, Truth
from vj.evaluation.trained_on import TrainedOn
from vj.formats.annotations.records import Annotation

_COCO_OVERLAPS = np.linspace(0.5, 0.95, 10).tolist()


class Matched(NamedTuple):
    """A test set's result."""

    truth: Truth
    found: Found
    """By picture, and best first."""
    pairs: Pairs
    """Of any classes."""
    outcomes: Outcomes

    @classmethod
    def of(cls, truth: Truth, found: Found, protocol: Protocol) -> "Matched":
        """A detection can find only an object of its class."""
        found = protocol.ranked(found)
        return cls(truth, found, protocol.pairs(truth, found), np.empty(0, np.intp)).again(protocol)

    def again(self, protocol: Protocol, least: float = 0.0) -> "Matched":
        """With only the pairs that fit at least so well."""
        pairs = self.pairs.pick(self.pairs.fits >= least)
        true_labels = self.truth.labels[pairs.targets]
        agrees = (true_labels == "") | (true_labels == self.found.detections.labels[pairs.detections])
        return self._replace(outcomes=protocol.assign(pairs.pick(agrees), self.truth, len(self.found.detections)))


def pooled_curve(matched: Matched, protocol: Protocol) -> Curve:
    """All classes together."""
    counts = matched.outcomes != NEITHER
    objects = int((protocol.kinds(matched.truth) == Kind.COUNTED).sum())
    return Curve.of(matched.found.detections.scores[counts], matched.outcomes[counts] >= 0, objects)


def _tallies_by_class(matched: Matched, protocol: Protocol) -> dict[str, Tally]:
    truth, (found, pictures), _, outcomes = matched
    is_counted = protocol.kinds(truth) == Kind.COUNTED
    tallies = {}
    for label in sorted(set(truth.labels[is_counted])):
        counts = (outcomes != NEITHER) & (found.labels == label)
        object_pictures = truth.picture_numbers[is_counted & (truth.labels == label)]
        tallies[label] = Tally(found.scores[counts], outcomes[counts] >= 0, pictures[counts], object_pictures)
    return tallies


def curves_by_class(matched: Matched, protocol: Protocol) -> dict[str, Curve]:
    """For each class that has objects to find."""
    return {
        label: Curve.of(tally.scores, tally.is_hit, len(tally.object_pictures), protocol.ranks_one_by_one)
        for label, tally in _tallies_by_class(matched, protocol).items()
    }


@dataclass(frozen=True)
class Assessment:
    """How one detector, or one file of detections, does on a test set."""

    protocol: Protocol
    matched: Matched
    curve: Curve
    """The curve of all classes together."""
    threshold: float | None = None
    """The detector's own, if a detector was run."""
    has_scores: bool = True
    """Whether the curve's thresholds are the detections' scores."""
    files: list[Path] = field(default_factory=list)
    """The truth's label files and pictures."""
    class_thresholds: Mapping[str, float] = field(default_factory=dict)
    """The detector's own for each class, if they are not all the same. `threshold` is then None."""
    trained_on: TrainedOn | None = None
    """None if no model was run that remembers its training pictures."""

    @property
    def picture_count(self) -> int:
        """Of the test set."""
        return len(self.matched.truth.pictures)

    @functools.cached_property
    def curves(self) -> dict[str, Curve]:
        """Each class's curve, by its name."""
        curves = curves_by_class(self.matched, self.protocol)
        return curves if self.has_scores else dict.fromkeys(curves, self.curve)

    @functools.cached_property
    def average_precisions(self) -> dict[str, float]:
        """Each class's average precision, by its name."""
        return {label: self.protocol.average_precision(curve) for label, curve in self.curves.items()}

    @property
    def average_precision(self) -> float:
        """The mean of the classes' average precisions."""
        return float(np.mean(list(self.average_precisions.values())))

    @functools.cached_property
    def _intervals(self) -> Intervals:
        if not self.has_scores:
            return Intervals(None, dict.fromkeys(self.curves))
        return resample(_tallies_by_class(self.matched, self.protocol), self.average_precisions, self.picture_count)

    @property
    def interval(self) -> Interval | None:
        """The 95% interval of the mean average precision; None for one picture, and for the paper's ROC."""
        return self._intervals.mean

    @property
    def intervals(self) -> dict[str, Interval | None]:
        """The same for each class."""
        return self._intervals.by_class

    @functools.cached_property
    def coco_average_precisions(self) -> dict[str, float]:
        """For each class, pycocotools' mean over overlaps from 0.5 to 0.95. Empty if the truth is not of boxes."""
        if not self.protocol.compares_boxes or not self.has_scores:
            return {}
        protocol = Coco(_COCO_OVERLAPS[0])
        matched = Matched.of(self.matched.truth, self.matched.found, protocol)
        means = collections.defaultdict[str, float](float)
        for least in _COCO_OVERLAPS:
            for label, curve in curves_by_class(matched.again(protocol, least), protocol).items():
                means[label] += protocol.average_precision(curve) / len(_COCO_OVERLAPS)
        return dict(means)

    @functools.cached_property
    def working_threshold(self) -> float:
        """The detector's own threshold, or else the suggested one."""
        if self.threshold is not None:
            return self.threshold
        suggested = self.curve.best_threshold if self.has_scores else None
        return -np.inf if suggested is None else suggested

    def threshold_of(self, label: str) -> float:
        """The threshold at which a class's mistakes are counted."""
        return self.class_thresholds.get(label, self.working_threshold)

    @functools.cached_property
    def is_reported(self) -> NDArray[np.bool_]:
        """Which detections reach those thresholds."""
        found = self.matched.found.detections
        return found.scores >= np.array([self.threshold_of(label) for label in found.labels])

    def at_own_threshold(self, label: str | None = None) -> tuple[float, int]:
        """Recall and false positives, of one class or of all. Without a threshold, every detection counts."""
        threshold = -np.inf if self.threshold is None else self.threshold
        if label is not None:
            return self.curves[label].at_threshold(self.class_thresholds.get(label, threshold))
        if not self.class_thresholds:
            return self.curve.at_threshold(threshold)
        recalls, false_positives = zip(*map(self.at_own_threshold, self.curves), strict=True)
        objects = [curve.objects for curve in self.curves.values()]
        return float(np.average(recalls, weights=objects)), sum(false_positives)

    @functools.cached_property
    def verdicts(self) -> Verdicts:
        """The true and the found class of the objects and the detections."""
        return verdicts_of(self.matched, self.protocol, self.is_reported)

    @functools.cached_property
    def picture_errors(self) -> list[PictureErrors]:
        """A row for each picture, the worst first. Empty for the paper's ROC, which has no threshold."""
        if not self.has_scores:
            return []
        rows = self.verdicts.by_picture([picture.path for picture in self.matched.truth.pictures])
        return sorted(rows, key=lambda row: (-row.errors, row.found, str(row.path)))

    def objects(self) -> list[tuple[int, Annotation, float]]:
        """Each that counts: its number, itself, and the score at which it was found, or minus infinity."""
        truth, found, _, outcomes = self.matched
        scores = scores_of_objects(outcomes, found.detections.scores, len(truth.objects)).tolist()
        counted = np.flatnonzero(self.protocol.kinds(truth) == Kind.COUNTED).tolist()
        return [(number, truth.objects[number], scores[number]) for number in counted]

    def summary(self) -> dict[str, Any]:
        """The figures, as `vj-eval --json` prints them."""
        from vj.evaluation.summary import summarise

        return summarise(self)
