"""Detections matched to the truth, and the curves that they give."""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.evaluation.curve import Curve
from vj.evaluation.intervals import Interval, Intervals, Tally, resample
from vj.evaluation.matching import NEITHER, Kind, Outcomes, Pair, scores_of_objects
from vj.evaluation.picture_errors import PictureErrors, Verdict, verdicts_in
from vj.evaluation.protocols import Coco, Protocol
from vj.evaluation.trained_on import TrainedOn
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
    objects = sum(map(len, _pictures_of_objects(results, protocol).values()))
    return Curve.of(scores[counts], outcomes[counts] >= 0, objects)


def _pictures_of_objects(results: Sequence[Matched], protocol: Protocol) -> dict[str, list[int]]:
    """For each class, the picture's number of each object that there is to find."""
    pictures = collections.defaultdict(list)
    for number, result in enumerate(results):
        for item in result.picture.annotations:
            if protocol.kind(item) is Kind.COUNTED:
                pictures[item.label].append(number)
    return pictures


def _tallies_by_class(results: Sequence[Matched], protocol: Protocol) -> dict[str, Tally]:
    scores = np.concatenate([result.found.scores for result in results])
    labels = np.concatenate([result.found.labels for result in results])
    outcomes = np.concatenate([result.outcomes for result in results])
    pictures = np.repeat(np.arange(len(results)), [len(result.outcomes) for result in results])
    tallies = {}
    for label, object_pictures in sorted(_pictures_of_objects(results, protocol).items()):
        counts = (outcomes != NEITHER) & (labels == label)
        tallies[label] = Tally(scores[counts], outcomes[counts] >= 0, pictures[counts], np.array(object_pictures))
    return tallies


def curves_by_class(results: Sequence[Matched], protocol: Protocol) -> dict[str, Curve]:
    """For each class that has objects to find."""
    return {
        label: Curve.of(tally.scores, tally.is_hit, len(tally.object_pictures), protocol.ranks_one_by_one)
        for label, tally in _tallies_by_class(results, protocol).items()
    }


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
    class_thresholds: Mapping[str, float] = field(default_factory=dict)
    """The detector's own for each class, if they are not all the same. `threshold` is then None."""
    trained_on: TrainedOn | None = None
    """None if no model was run that remembers its training pictures."""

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
    def _intervals(self) -> Intervals:
        if not self.has_scores:
            return Intervals(None, dict.fromkeys(self.curves))
        return resample(_tallies_by_class(self.results, self.protocol), self.average_precisions, len(self.results))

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
        results = [Matched.of(result.picture, result.found, protocol) for result in self.results]
        means = collections.defaultdict[str, float](float)
        for least in _COCO_OVERLAPS:
            matched = [result.again(protocol, least) for result in results]
            for label, curve in curves_by_class(matched, protocol).items():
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
        """Where a class's errors are looked at."""
        return self.class_thresholds.get(label, self.working_threshold)

    def is_reported(self, found: Detections) -> NDArray[np.bool_]:
        """Which of a picture's detections reach those thresholds."""
        if not self.class_thresholds:
            return found.scores >= self.working_threshold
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
    def verdicts(self) -> list[list[Verdict]]:
        """For each picture, the true and the found class of its objects and detections."""
        return [verdicts_in(result, self.protocol, self.is_reported(result.found)) for result in self.results]

    @functools.cached_property
    def picture_errors(self) -> list[PictureErrors]:
        """A row for each picture, the worst first. Empty for the paper's ROC, which has no threshold."""
        if not self.has_scores:
            return []
        rows = map(PictureErrors.of, (result.picture.path for result in self.results), self.verdicts)
        return sorted(rows, key=lambda row: (-row.errors, row.found, str(row.path)))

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
