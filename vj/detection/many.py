"""One finder over many pictures, for a program of the user's: those of a list, or the frames of a video."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from vj.detection.sweep import Finder
from vj.detection.tracking.numbering import LIVE_PATIENCE, Scanned, numbered
from vj.detection.tracking.weak import Sureness, with_lower_thresholds
from vj.errors import VjError
from vj.formats.frames import read_frames, video_frames
from vj.formats.images import AnyImage, Pixels
from vj.formats.video.addresses import is_live
from vj.model.detections import Detections
from vj.parallel import Workers


class ScannedFrame(NamedTuple):
    """One frame, and its objects."""

    number: int
    """From 0. Dropped frames leave gaps."""
    time: float
    """In seconds from the start."""
    pixels: Pixels
    """BGR."""
    found: Detections


def scan_all(finder: Finder, images: Iterable[AnyImage], rgb: bool, jobs: int) -> Iterator[Detections]:
    """In order, with a picture on each thread."""
    if isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        raise VjError("detect_all takes a list of pictures or paths; for one picture, use detect")
    if isinstance(images, np.ndarray) and images.shape[2:] in ((), (1,), (3,), (4,)):
        raise VjError("detect_all takes a list of pictures, and this array is one picture; use detect")
    on_one_thread = finder.with_jobs(1)

    def each() -> Iterator[Detections]:
        # A source may fill the same object again while the last picture is still being scanned.
        own = (image.copy() if isinstance(image, np.ndarray | Image.Image) else image for image in images)
        with Workers(jobs) as workers:
            yield from workers.map(lambda image: on_one_thread.detect(image, rgb=rgb), own, ahead=3)

    return each()


def scan_stream(finder: Finder, source: str, track: bool) -> Iterator[ScannedFrame]:
    """`source` is a file, or is live. Closing the iterator frees it."""
    from vj.formats.video.live import LiveSource

    frames = video_frames(LiveSource(source)) if is_live(source) else read_frames(source, colour=True)
    if track:
        eager, sureness = with_lower_thresholds(finder), Sureness(finder)
        scanned = (Scanned(frame, *sureness.sort(eager.detect(frame.pixels)), frame) for frame in frames)
        results = numbered(scanned, LIVE_PATIENCE if is_live(source) else np.inf)
    else:
        results = ((finder.detect(frame.pixels), frame) for frame in frames)
    for found, frame in results:
        yield ScannedFrame(frame.number or 0, frame.time or 0.0, frame.pixels, found)
