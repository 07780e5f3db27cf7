"""Find objects in one frame after another, for a program of the user's."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from vj.detection.tracking import Tracker
from vj.formats.frames import read_frames, video_frames
from vj.formats.images import Pixels
from vj.formats.video.addresses import is_live
from vj.model.detections import Detections


class ScannedFrame(NamedTuple):
    """One frame, and its objects."""

    number: int
    """From 0. Dropped frames leave gaps."""
    time: float
    """In seconds from the start."""
    pixels: Pixels
    found: Detections


def scan_stream(detect: Callable[[Pixels], Detections], source: str, track: bool) -> Iterator[ScannedFrame]:
    """`source` is a file, or is live. Closing the iterator frees it."""
    from vj.formats.video.live import LiveSource

    tracker = Tracker()
    for frame in video_frames(LiveSource(source)) if is_live(source) else read_frames(source, colour=True):
        number = frame.number or 0
        found = detect(frame.pixels)
        if track:
            found = tracker.follow(found, number, frame.pixels.shape)
        yield ScannedFrame(number, frame.time or 0.0, frame.pixels, found)
