"""Hide objects for good. A missed face is a leak and a false alarm only a smudge, so this errs towards hiding."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.batch.sinks import Copies, Write, Written
from vj.detection.detector import Detector
from vj.detection.sweep import Finder, Sweep
from vj.formats.frames import Frame
from vj.formats.images import Pixels
from vj.model.boxes import around, overlaps, resized
from vj.model.detections import Detections

Boxes = NDArray[np.float64]

_THRESHOLD_SHARE = 0.2
"""Of the thorough preset's own."""
_HEAD = (1.35, 1.45)
"""The ellipse of a head with its hair and ears, in widths and heights of the face's box."""
_HEAD_RISE = 0.1
_BOX_MARGIN = 0.05
_CELLS = 3
_BRIDGED_FRAMES = 15
_SAME_OBJECT = 0.3
_GROWTH_PER_FRAME = 0.04
"""An object may have moved since it was last seen."""
_UNSEEN = 8
"""Up to this opacity of 255, nobody who checks a copy would notice a face that was missed."""


def wary(finder: Finder) -> Finder:
    """The same models and flags, with the thorough preset and a lower threshold, unless the flags give one."""
    if isinstance(finder, Sweep):
        return Sweep(list(map(_wary, finder.detectors)), mirror=finder.mirror, angles=finder.angles)
    return _wary(finder)


def _wary(detector: Detector) -> Detector:
    thorough = detector.with_preset("thorough").with_jobs(1)
    if thorough.threshold is None or detector.given.threshold is not None:
        return thorough
    return thorough.with_settings(threshold=_THRESHOLD_SHARE * thorough.threshold)


def blur_boxes(image: Pixels, boxes: Boxes) -> Pixels:
    """On a copy, each box and the head around it become a wash of nine mean colours, which holds no detail.

    Transparent pixels lose their colours, which any program that drops the opacity would show.
    """
    canvas = image.copy()
    heads = resized(boxes, _HEAD)
    heads[:, 1] -= _HEAD_RISE * boxes[:, 3]
    for box, head in zip(boxes.tolist(), heads.tolist(), strict=True):
        rows, columns = around(head, 0)
        part = canvas[rows, columns]
        if not part.size:
            continue
        means = cv2.resize(part, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        wash = cv2.resize(means, part.shape[1::-1], interpolation=cv2.INTER_LINEAR)

        x, y, width, height = head
        across = (np.arange(part.shape[1]) + columns.start + 0.5 - x) / width - 0.5
        down = (np.arange(part.shape[0]) + rows.start + 0.5 - y) / height - 0.5
        is_hidden = across**2 <= 0.25 - down[:, None] ** 2
        is_hidden[around((box[0] - columns.start, box[1] - rows.start, *box[2:]), _BOX_MARGIN)] = True
        part[:] = cv2.copyTo(wash, is_hidden.view(np.uint8), part.copy()).reshape(part.shape)
    if canvas.shape[2:] == (4,):
        canvas[canvas[..., 3] <= _UNSEEN, :3] = 0
    return canvas


def _views(frame: Frame) -> Iterator[Pixels]:
    """The ways in which a copy can be seen: on white, and if it is not opaque also on black and without its opacity."""
    yield frame.pixels
    if frame.with_opacity is not None and frame.with_opacity[..., 3].min() < 255:
        for pixels in (cv2.cvtColor(frame.with_opacity, cv2.COLOR_RGBA2mRGBA), frame.with_opacity):
            yield np.ascontiguousarray(pixels[..., :3])


def bridged(boxes_by_frame: Sequence[Boxes], frame: int) -> Boxes:
    """One frame's boxes, and those that earlier and later frames have where it has none. The nearest go first."""
    boxes = boxes_by_frame[frame]
    grown = [boxes]
    for other in sorted(range(len(boxes_by_frame)), key=lambda other: abs(other - frame))[1:]:
        candidates = boxes_by_frame[other]
        missed = candidates[overlaps(candidates, boxes).max(axis=1, initial=0) < _SAME_OBJECT]
        growth = 1 + _GROWTH_PER_FRAME * abs(other - frame)
        grown.append(resized(missed, (growth, growth)))
        boxes = np.vstack([boxes, missed])
    return np.vstack(grown)


@dataclass(frozen=True)
class BlurredCopies(Copies):
    """A sink that looks for itself, with a `wary` finder, and also hides all that is listed."""

    finder: Finder

    def prepare(self, frame: Frame) -> Boxes:
        return np.vstack([self.finder.detect(view).boxes for view in _views(frame)]).astype(np.float64)

    @contextlib.contextmanager
    def writing(self, path: str, first: Frame, written: list[Written]) -> Iterator[Write]:
        """A video's frames are held back until those after them have been seen."""
        reach = _BRIDGED_FRAMES if first.video else 0
        waiting: deque[Frame] = deque()
        recent: deque[Boxes] = deque()

        with self.appending(path, first, written) as append:

            def write_oldest() -> None:
                while len(recent) > len(waiting) + reach:
                    recent.popleft()
                boxes = bridged(list(recent), len(recent) - len(waiting))
                frame = waiting.popleft()
                append(frame, blur_boxes(frame.original, boxes))

            def take(frame: Frame, listed: Detections, boxes: Boxes) -> None:
                is_new = overlaps(listed.boxes, boxes).max(axis=1, initial=0) < 0.8
                waiting.append(frame)
                recent.append(np.unique(np.vstack([boxes, listed.boxes[is_new]]), axis=0))
                if len(waiting) > reach:
                    write_oldest()

            yield take
            while waiting:
                write_oldest()
