"""What --draw puts on each frame: the boxes, the zones and lines, and the running totals."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from vj.batch.drawing import draw_boxes, thickness_for, write_tag
from vj.batch.listing import sequence_of
from vj.batch.sinks import Copies, Write, Written
from vj.batch.tallies import Places, Tally
from vj.formats.detections.records import Contents
from vj.formats.frames import Frame
from vj.formats.images import Pixels
from vj.model.detections import Detections

_YELLOW = (40, 220, 255, 255)
_WHITE = (255, 255, 255, 255)
_MOST_CLASSES = 3


@dataclass(frozen=True)
class DrawnCopies(Copies):
    """A sink."""

    contents: Contents
    places: Places
    _tallies: dict[str, Tally] = field(default_factory=dict)
    """That of the latest folder of frames, each of which is an input of its own."""

    @contextlib.contextmanager
    def writing(self, path: str, first: Frame, written: list[Written]) -> Iterator[Write]:
        tally = Tally(self.places)
        if self.contents.has_tracks and first.number is None:
            folder = sequence_of(path, has_own_frames=False)
            tally = self._tallies.get(folder, tally)
            self._tallies.clear()
            self._tallies[folder] = tally
        with self.appending(path, first, written) as append:
            yield lambda frame, found: append(frame, self._marked(frame.original, found, tally))

    def _marked(self, image: Pixels, found: Detections, tally: Tally) -> Pixels:
        canvas = draw_boxes(image, found, self.contents.named_classes)
        for name, corners in self.places.shapes.items():
            points = np.rint(corners).astype(np.int32)
            cv2.polylines(canvas, [points], True, _YELLOW, thickness_for(image) + 1)
            x, y = max(points.tolist(), key=lambda point: (point[1], -point[0]))
            write_tag(canvas, name, x, y, _YELLOW)
        if self.contents.has_tracks and self.places.shapes:
            tally.add(found, self.contents.classes_of(found))
            self._write_totals(canvas, tally)
        canvas[..., 3:] = np.maximum(canvas[..., 3:], image[..., 3:])
        return canvas

    def _write_totals(self, canvas: Pixels, tally: Tally) -> None:
        y = 0
        for row in self.places.rows:
            counts = {name: count for name in self.contents.class_numbers if (count := tally.totals[row, name])}
            text = f"{' '.join(row).strip()}: {sum(counts.values())}"
            if len(self.contents.class_numbers) > 1 and 0 < len(counts) <= _MOST_CLASSES:
                text += f" ({', '.join(f'{count} {name}' for name, count in counts.items())})"
            height = write_tag(canvas, text, 0, y, _WHITE)
            y = max(y, height) + height
