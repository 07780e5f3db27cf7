"""vj-detect's job: find the objects in the zones, and follow them if that is asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from vj.batch.runner import Examined, Job
from vj.detection.sweep import Finder
from vj.detection.tracking.numbering import LIVE_PATIENCE, Scanned, numbered
from vj.detection.tracking.weak import Sureness
from vj.detection.zones import Zone, are_in_any, region_around
from vj.formats.frames import Frame
from vj.model.detections import Detections


@dataclass(frozen=True)
class DetectingJob(Job[Detections]):
    """To track, it has `sureness`, and an examiner with lower thresholds."""

    examiner: Finder
    zones: tuple[Zone, ...] = ()
    sureness: Sureness | None = None

    @property
    def joins_pictures(self) -> bool:
        return self.sureness is not None

    def examine(self, path: str, frame: Frame) -> Detections:
        return self.examiner.detect_near(frame.pixels, region_around(self.zones))

    def followed(self, frames: Iterable[Examined[Detections]], is_live: bool) -> Iterator[Examined[Detections]]:
        """An object is tracked just outside the zones too, so that it keeps its number on their border."""
        if sureness := self.sureness:
            scanned = (Scanned(each.frame, *sureness.sort(each.found), each) for each in frames)
            tracked = numbered(scanned, LIVE_PATIENCE if is_live else np.inf)
            frames = (each._replace(found=found) for found, each in tracked)
        for each in frames:
            yield each._replace(found=each.found[are_in_any(each.found.boxes, self.zones)]) if self.zones else each
