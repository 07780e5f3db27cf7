"""Mark detections on a picture."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from vj.formats.images import AnyImage, Pixels, as_image
from vj.model.detections import Detections

_BLACK = (0, 0, 0, 255)
_GOLDEN_SHARE = 0.381966


def class_colour(number: int) -> tuple[int, int, int, int]:
    """Opaque BGRA. The first is green, and each next hue lies a golden angle on, far from all before it."""
    red, green, blue = colorsys.hsv_to_rgb(1 / 3 + number * _GOLDEN_SHARE, 0.74 if number < 8 else 0.4, 1)
    return round(230 * blue), round(230 * green), round(230 * red), 255


def thickness_for(image: Pixels) -> int:
    """Of the lines that are drawn on it."""
    return max(round(max(image.shape[:2]) / 500), 1)


def write_tag(canvas: Pixels, text: str, x: int, y: int, colour: tuple[int, ...]) -> int:
    """Black on that colour, above (x, y), but inside the picture. Returns its height."""
    size = 0.4 * thickness_for(canvas) ** 0.75
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    left = max(min(x, canvas.shape[1] - width - 2), 0)
    base = max(min(y, canvas.shape[0] - 1), height + 3)
    cv2.rectangle(canvas, (left, base - height - 3), (left + width + 1, base), colour, cv2.FILLED)
    cv2.putText(canvas, text, (left + 1, base - 2), cv2.FONT_HERSHEY_SIMPLEX, size, _BLACK, 1, cv2.LINE_AA)
    return height + 4


def draw_boxes(image: Pixels, found: Detections, classes: Sequence[str] = ()) -> Pixels:
    """On a copy of a BGR or BGRA image, each box in its class's colour, with its name and score above it."""
    canvas = image.copy()
    colours = {label: class_colour(number) for number, label in enumerate(classes)}
    thickness = thickness_for(image)
    for number in reversed(range(len(found))):
        x, y, width, height = found.boxes[number].tolist()
        label = found.labels[number]
        score = found.scores[number]
        colour = colours.get(label, class_colour(0))
        cv2.rectangle(canvas, (x, y), (x + width - 1, y + height - 1), colour, thickness)

        track = f"#{found.tracks[number]} " if found.tracks[number] else ""
        text = f"{track}{label} {score:.{2 if score < 1 else 1}f}".strip()
        write_tag(canvas, text, x, y, colour)
    canvas[..., 3:] = np.maximum(canvas[..., 3:], image[..., 3:])  # Smoothed letters would let light through.
    return canvas


def drawn_like(image: AnyImage, found: Detections, rgb: bool) -> Pixels | Image.Image:
    """An array with the colours in the order of the one given; or for any other picture, Pillow's."""
    pixels = np.atleast_3d(as_image(image, colour=True, rgb=rgb))
    canvas = draw_boxes(pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels, found, found.classes)
    if isinstance(image, np.ndarray):
        return as_image(canvas, rgb=rgb)
    return Image.fromarray(as_image(canvas, rgb=True))
