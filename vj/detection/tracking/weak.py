"""Detections below their thresholds, which may carry a track through the frames in which its object is unclear."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vj.detection.detector import Detector
from vj.detection.sweep import Finder, as_sweep
from vj.model.detections import Detections

_THRESHOLD_SHARE = 0.4


def with_lower_thresholds(finder: Finder, share: float = _THRESHOLD_SHARE) -> Finder:
    """Each is that share of what it was."""
    if not isinstance(finder, Detector):
        return finder.with_detectors([_lowered(detector, share) for detector in finder.detectors])
    return _lowered(finder, share)


def _lowered(detector: Detector, share: float) -> Detector:
    def lower(threshold: float | None) -> float | str:
        return "none" if threshold is None or threshold == -np.inf else min(threshold, share * threshold)

    by_class = {name: lower(threshold) for name, threshold in detector.class_thresholds.items()}
    return detector.with_settings(threshold=by_class or lower(detector.threshold))


def least_scores(finder: Finder, found: Detections) -> NDArray[np.float64]:
    """The finder's threshold for each, by its model and its class."""
    least = np.empty(len(found))
    for number, detector in enumerate(as_sweep(finder).detectors):
        least[found.models == number] = detector.least_scores(found.labels[found.models == number])
    return least


@dataclass(frozen=True)
class Sureness:
    """Tells a finder's own detections from those that lower thresholds have added."""

    finder: Finder

    def sort(self, found: Detections) -> tuple[Detections, NDArray[np.bool_]]:
        """The detections, without weak ones that are only other classes for a better one's box; and which are sure."""
        is_sure = found.scores >= least_scores(self.finder, found)
        if is_sure.all():
            return found, is_sure
        first_with = {box.tobytes(): number for number, box in reversed(list(enumerate(found.boxes)))}
        is_kept = is_sure.copy()
        is_kept[list(first_with.values())] = True
        return found.pick(is_kept), is_sure[is_kept]
