"""What is found, and what is falsely found, as the threshold falls."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _monotone_precision(hits: NDArray[Any], false_positives: NDArray[Any]) -> NDArray[np.float64]:
    precision = hits / np.maximum(hits + false_positives, 1)
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def area_under(hits: NDArray[Any], false_positives: NDArray[Any], objects: ArrayLike) -> NDArray[np.float64]:
    """The average precision of each curve, whose points run along the last axis."""
    return np.vecdot(np.diff(hits, prepend=0), _monotone_precision(hits, false_positives)) / np.maximum(objects, 1)


@dataclass(frozen=True)
class Curve:
    """One point for each distinct score, highest first: equal scores are admitted together."""

    thresholds: NDArray[np.float64]
    hits: NDArray[np.int64]
    false_positives: NDArray[np.int64]
    objects: int

    @classmethod
    def of(cls, scores: NDArray[np.float64], is_hit: NDArray[np.bool_], objects: int, one_by_one: bool = False) -> Self:
        """From each detection's score and outcome. With `one_by_one`, equal scores count in their given order."""
        order = np.argsort(-scores, kind="stable")
        is_point = (np.diff(scores[order], append=-np.inf) != 0) | one_by_one
        hits = np.cumsum(is_hit[order])
        false_positives = np.cumsum(~is_hit[order])
        return cls(scores[order][is_point], hits[is_point], false_positives[is_point], objects)

    @property
    def recall(self) -> NDArray[np.float64]:
        """The share of the objects that is found."""
        return self.hits / max(self.objects, 1)

    @property
    def precision(self) -> NDArray[np.float64]:
        """The share of the detections that is right."""
        return self.hits / (self.hits + self.false_positives)

    def recall_at(self, false_positives: int) -> float:
        """The highest recall with at most so many false positives."""
        return float(self.recall[self.false_positives <= false_positives].max(initial=0))

    @property
    def recall_at_equal_error(self) -> float:
        """Where misses and false positives are as many."""
        return float(self.recall[self.hits + self.false_positives <= self.objects].max(initial=0))

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, with precision made monotone, as in Pascal VOC from 2010."""
        return float(area_under(self.hits, self.false_positives, self.objects))

    @property
    def sampled_average_precision(self) -> float:
        """The same curve's mean at recalls of 0, 0.01, ... 1, as in COCO (Lin and others 2014)."""
        points = np.searchsorted(self.recall, np.linspace(0, 1, 101))
        return float(np.append(_monotone_precision(self.hits, self.false_positives), 0)[points].mean())

    def at_threshold(self, threshold: float) -> tuple[float, int]:
        """The recall and the number of false positives at this threshold."""
        admitted = self.thresholds >= threshold
        return float(self.recall[admitted].max(initial=0)), int(self.false_positives[admitted].max(initial=0))

    @property
    def best_threshold(self) -> float | None:
        """The one with the highest F1, halfway down to the next score so that it does not hang on one detection."""
        if not self.hits.any():
            return None
        best = int((self.hits / (self.hits + self.false_positives + self.objects)).argmax())
        score = float(self.thresholds[best])
        below = float(self.thresholds[best + 1]) if best + 1 < len(self.thresholds) else score - abs(score) / 2
        shortest_first = (round((score + below) / 2, digits) for digits in range(8))
        return next((threshold for threshold in shortest_first if below < threshold <= score), score)
