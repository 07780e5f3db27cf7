"""vj-detect's job: find the objects in the zones, and follow them through a video if that is asked for."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vj.batch.runner import Examined, Job
from vj.detection.sweep import Finder
from vj.detection.tracking.numbering import LIVE_PATIENCE, Scanned, numbered
from vj.detection.tracking.weak import Sureness
from vj.detection.zones import Zone, are_in_any, region_around
from vj.formats.frames import Frame
from vj.formats.video import is_video
from vj.model.boxes import overlaps
from vj.model.detections import Detections

if TYPE_CHECKING:
    from vj.batch.given_boxes import GivenBoxes
    from vj.detection.hiding.wary import WaryFinder

Frames = Iterable[Examined[Detections]]


@dataclass(frozen=True)
class DetectingJob(Job[Detections]):
    """To track with weak detections, it has `sureness`, and an examiner with lower thresholds."""

    examiner: Any
    zones: tuple[Zone, ...] = ()
    tracks: bool = False
    sureness: Sureness | None = None

    @property
    def joins_pictures(self) -> bool:
        return self.tracks

    def examine(self, path: str, frame: Frame) -> Detections:
        finder: Finder = self.examiner
        return finder.detect_near(frame.pixels, region_around(self.zones))

    def followed(self, frames: Frames, path: str) -> Iterator[Examined[Detections]]:
        """An object is tracked just outside the zones too, so that it keeps its number on their border."""
        for each in self._linked(frames, path):
            yield each._replace(found=each.found[are_in_any(each.found.boxes, self.zones)]) if self.zones else each

    def _linked(self, frames: Frames, path: str) -> Frames:
        if not self.tracks:
            return frames
        scanned = (Scanned(each.frame, *self._sorted(each.found), each) for each in frames)
        tracked = numbered(scanned, LIVE_PATIENCE if path in self.live else np.inf)
        return (each._replace(found=found) for found, each in tracked)

    def _sorted(self, found: Detections) -> tuple[Detections, NDArray[np.bool_]]:
        return self.sureness.sort(found) if self.sureness else (found, np.ones(len(found), bool))


class HidingJob(DetectingJob):
    """Its results are what --blur hides."""

    examiner: "WaryFinder"

    def examine(self, path: str, frame: Frame) -> Detections:
        """Video is not turned, which would treble its time: cameras note how they were held."""
        return self.examiner.find(frame, region_around(self.zones), turns=not frame.video)

    def _linked(self, frames: Frames, path: str) -> Frames:
        from vj.detection.hiding.evidence import hidden_in_video

        if not (self.tracks or path in self.live or is_video(path)):
            return frames
        weighed = ((each.frame, each.found, self.examiner.strengths(each.found), each) for each in frames)
        return (self._with_hidden(each, hidden) for hidden, each in hidden_in_video(weighed))

    def _with_hidden(self, each: Examined[Detections], hidden: Detections) -> Examined[Detections]:
        """A folder's pictures may be unrelated, so each also hides all that it would on its own."""
        if each.frame.number is None:
            is_new = overlaps(each.found.boxes, hidden.boxes).max(axis=1, initial=0) < 1
            hidden = Detections.joined([hidden, each.found[is_new]]).best_first()
        return each._replace(found=hidden.replace(tracks=hidden.tracks * self.tracks))


class GivenBoxesJob(DetectingJob):
    """Its results come from a file."""

    examiner: "GivenBoxes"

    def examine(self, path: str, frame: Frame) -> Detections:
        return self.examiner.find(path, frame)

    def _linked(self, frames: Frames, path: str) -> Frames:
        """Tracking gives numbers and classes, but no box is moved or left out."""
        frames = self._checked(frames)
        if not self.tracks:
            return frames
        rows = ((each, each.found.replace(neighbours=np.arange(len(each.found)))) for each in frames)
        scanned = (Scanned(each.frame, *self._sorted(found), each) for each, found in rows)
        return (_with_numbers(each, tracked) for tracked, each in numbered(scanned))

    def _checked(self, frames: Frames) -> Frames:
        for path, of_file in itertools.groupby(frames, lambda each: each.path):
            for each in of_file:
                if each.frame.number is None:
                    self.examiner.require_frames(path, 0)
                yield each
            self.examiner.require_frames(path, each.frame.number or 0)


def _with_numbers(each: Examined[Detections], tracked: Detections) -> Examined[Detections]:
    """The `neighbours` of the tracked objects say which of the given ones they are."""
    tracks, labels = each.found.tracks.copy(), each.found.labels.copy()
    tracks[tracked.neighbours], labels[tracked.neighbours] = tracked.tracks, tracked.labels
    return each._replace(found=each.found.replace(tracks=tracks, labels=labels))
