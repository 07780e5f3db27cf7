"""Make many samples from one picture of a flat object, by turning it in space and laying it on backgrounds."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.formats.images import Pixels

_CAMERA_DISTANCE = 3.0
"""In the object's longer sides."""


@dataclass(frozen=True)
class Distortion:
    """How far a pasted object may differ from its picture."""

    angles: tuple[float, float, float]
    """The most about the x, y and z axes, in radians."""
    brightness: float
    inversion: float = 0.0
    """The share of samples in negative."""


class Cutout:
    """An object's pixels, and from 0 to 255 how opaque each is."""

    def __init__(self, pixels: Pixels, mask: Pixels) -> None:
        self._pixels = pixels
        self._mask = mask
        self.size = pixels.shape[1], pixels.shape[0]

    def _corners(self, distortion: Distortion, rng: np.random.Generator) -> NDArray[np.float64]:
        about_x, about_y, about_z = distortion.angles
        tilt = rng.uniform(-1, 1) * about_x
        turn = [tilt, rng.uniform(-1, 1) * max(about_y - abs(tilt), 0), rng.uniform(-1, 1) * about_z]
        flat = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * (*self.size, 0) / (2 * max(self.size))
        turned = flat @ cv2.Rodrigues(np.array(turn))[0].T
        return turned[:, :2] / (_CAMERA_DISTANCE + turned[:, 2:])

    def paste(
        self, scene: Pixels, box: tuple[int, int, int, int], distortion: Distortion, rng: np.random.Generator
    ) -> None:
        """Draw the object into the scene, as large as fits in the box."""
        x, y, width, height = box
        corners = self._corners(distortion, rng)
        corners -= (corners.max(axis=0) + corners.min(axis=0)) / 2
        corners *= ((width, height) / np.maximum(np.ptp(corners, axis=0), 1e-9)).min()
        # Warping does not average, so the object is first shrunk to about its size in the scene.
        size = [max(min(round(1.5 * side * max(width, height) / max(self.size)), side), 2) for side in self.size]
        pixels = self._pixels.astype(np.float32)
        if rng.random() < distortion.inversion:
            pixels = 255 - pixels
        pixels = pixels + rng.uniform(-1, 1) * distortion.brightness
        opacity = (self._mask / np.float32(255)).reshape(self._mask.shape + (1,) * (pixels.ndim - 2))
        outline = np.array([(0, 0), (size[0], 0), size, (0, size[1])]) - 0.5
        warp = cv2.getPerspectiveTransform(
            outline.astype(np.float32), (corners + (np.array([width, height]) - 1) / 2).astype(np.float32)
        )
        paint, cover = (
            cv2.warpPerspective(cv2.resize(layer, size, interpolation=cv2.INTER_AREA), warp, (width, height))
            for layer in (pixels.clip(0, 255) * opacity, opacity)
        )
        behind = scene[y : y + height, x : x + width]
        behind[:] = np.rint(behind * (1 - cover.reshape(cover.shape + (1,) * (pixels.ndim - 2))) + paint).clip(0, 255)


def random_patch(picture: Pixels, size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    """A part of the picture, at a random place and scale, resized to `size`."""
    largest = min(picture.shape[1] / size[0], picture.shape[0] / size[1])
    scale = largest ** rng.random() if largest > 1 else largest
    width, height = (max(int(side * scale), 1) for side in size)
    x = rng.integers(picture.shape[1] - width + 1)
    y = rng.integers(picture.shape[0] - height + 1)
    return np.asarray(cv2.resize(picture[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA), np.uint8)
