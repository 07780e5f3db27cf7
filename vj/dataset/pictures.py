"""Store whole pictures with their true, labelled boxes. Outside those they are background."""

import math

import cv2
import numpy as np

from vj.dataset.checks import misfit
from vj.dataset.patches import Framing
from vj.dataset.pixel_file import PixelWriter
from vj.dataset.sources import Source
from vj.dataset.split import hold_out
from vj.formats.annotations.records import Box
from vj.formats.dataset_folder import BACKGROUNDS, IGNORED, Background, TrueBox
from vj.formats.files import printable
from vj.formats.images import Pixels

_BACKGROUND_PIXELS = 4e6
_LABELLED_PIXELS = 0.6e6


def write_pictures(
    writer: PixelWriter, sources: list[Source], framing: Framing, classes: list[str], held_out: dict[str, bool]
) -> list[Background]:
    """A picture goes to the same side of the split as its objects, which `held_out` gives by its name."""
    numbers = {name: number for number, name in enumerate(classes or [""])}
    stored = writer.write(BACKGROUNDS, sources, lambda source, image: [_stored(source, image, framing, numbers)])
    entries = [entry for entry, _ in stored]
    others = sum(entry.source not in held_out for entry in entries)
    flags = hold_out(np.arange(others), framing.settings.held_out).tolist() if others else []
    for entry in entries:
        entry.held_out = held_out[entry.source] if entry.source in held_out else flags.pop()
    return entries


def _stored(source: Source, image: Pixels, framing: Framing, numbers: dict[str, int]) -> tuple[Background, Pixels]:
    height, width = image.shape[:2]
    annotations = source.annotations or []
    poses = list(map(framing.pose, annotations))
    factor = _shrinking(width * height, [pose.scale for pose in poses])
    if factor > 1:
        size = max(round(width / factor), 1), max(round(height / factor), 1)
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)

    def shrunk(box: Box) -> Box:
        x, y, across, down = (round(number / factor, 2) for number in box)
        return x, y, across, down

    entry = Background(printable(source.name), image.shape[1], image.shape[0], shrunk_by=factor)
    for annotation, pose in zip(annotations, poses, strict=True):
        window = shrunk(pose.box(framing.window))
        box = shrunk(annotation.box) if annotation.box else window
        if annotation.ignored or misfit(annotation, framing):
            entry.ignored.append(box)
        else:
            entry.objects.append(window)
        if min(box[2:]) > 0:
            entry.truth.append(TrueBox(box, IGNORED if annotation.ignored else numbers[annotation.label]))
    return entry, image


def _shrinking(pixels: int, object_scales: list[float]) -> float:
    """Detail far finer than the objects would only cost time and room."""
    factor = math.sqrt(pixels / _BACKGROUND_PIXELS)
    if object_scales:
        factor = max(factor, min(math.sqrt(pixels / _LABELLED_PIXELS), *object_scales))
    return max(factor, 1.0)
