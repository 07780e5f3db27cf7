"""Choose the window, and cut each object out with its surroundings."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vj.formats.annotations.records import Annotation, Box
from vj.formats.dataset_folder import MARGIN, ZOOM, Dataset, patch_size
from vj.formats.images import Pixels, grey_of
from vj.model.config import DatasetSettings

_SHORT_SIDE = 24
_MAX_AREA = 1200
_MIN_SIDE = 8


class Pose(NamedTuple):
    """Where the window lies in a picture, in pixels from its top left corner."""

    x: float
    y: float
    """The centre."""
    scale: float
    angle: float = 0.0

    def box(self, window: tuple[int, int]) -> Box:
        """The window's place, if it is upright."""
        width = self.scale * window[0]
        height = self.scale * window[1]
        return self.x - width / 2, self.y - height / 2, width, height


def choose_window(sizes: NDArray[np.float64]) -> tuple[int, int]:
    """The objects' median shape, 24 pixels on its short side, unless that is costly or larger than many objects."""
    shapes = sizes[:, 0] / sizes[:, 1]
    shape = float(np.exp(np.median(np.log(shapes))))
    # The median of an even count may lie between two very different shapes, and then fits neither.
    shape = min(shape, 2 * float(np.quantile(shapes, 0.5, method="lower")))
    shape = min(max(shape, 1 / 16), 16)
    small_object = float(np.quantile(sizes.prod(axis=1), 0.1))
    area = min(_SHORT_SIDE**2 * max(shape, 1 / shape), _MAX_AREA, max(small_object, 16**2))
    return max(round(math.sqrt(area * shape)), _MIN_SIDE), max(round(math.sqrt(area / shape)), _MIN_SIDE)


def pose_of_box(box: Box, window: tuple[int, int], context: float = 0.0) -> Pose:
    """The smallest window that holds the box: boxes are padded to the window's shape, never stretched."""
    x, y, width, height = box
    return Pose(x + width / 2, y + height / 2, (1 + context) * max(width / window[0], height / window[1]))


class Framing(NamedTuple):
    """How objects are placed in a cascade's window."""

    window: tuple[int, int]
    settings: DatasetSettings

    def pose(self, annotation: Annotation) -> Pose:
        """Eye points go to (x, y) and (1 - x, y) of the window, as the settings' `eyes` give them."""
        if annotation.eyes is None:
            assert annotation.box
            return pose_of_box(annotation.box, self.window, self.settings.context)
        eye_x, eye_y = self.settings.eyes
        left, right = (complex(*eye) for eye in annotation.eyes)
        across = right - left
        middle = (left + right) / 2
        distance = abs(across)
        if annotation.mouth:
            down = complex(*annotation.mouth) - middle
            are_swapped = (down / across).imag < 0
            # A turned head's eyes draw together, while eyes and mouth stay about one frontal eye distance apart.
            distance = (distance + abs(down)) / 2
        else:
            are_swapped = across.real < 0
        if are_swapped:  # Left and right were named as the sitter sees them.
            across = -across
        scale = distance / ((1 - 2 * eye_x) * self.window[0])
        centre = middle + 1j * across / abs(across) * (0.5 - eye_y) * self.window[1] * scale
        return Pose(centre.real, centre.imag, scale, math.atan2(across.imag, across.real))


def cut_patch(image: Pixels, pose: Pose, window: tuple[int, int], margin: float = MARGIN) -> Pixels:
    """What lies beyond the picture's edge is its mirror image, which has a more natural texture than streaks."""
    width, height = patch_size(window, margin)
    ratio = pose.scale / ZOOM
    # Shrinking straight to size would alias: sample a whole multiple of the patch, then average.
    fine = min(max(math.ceil(ratio - 0.25), 1), 16)
    cosine = ratio / fine * math.cos(pose.angle)
    sine = ratio / fine * math.sin(pose.angle)
    turn = np.array([[cosine, -sine], [sine, cosine]])
    shift = np.array([pose.x, pose.y]) - 0.5 - turn @ ((np.array([width, height]) * fine - 1) / 2)
    reach = math.ceil(ratio * math.hypot(width, height) / 2) + 3
    left, top = (max(min(int(at), size - 1) - reach, 0) for at, size in zip(pose[:2], image.shape[1::-1], strict=True))
    patch = cv2.warpAffine(
        image[top : top + 2 * reach + 1, left : left + 2 * reach + 1],
        np.column_stack([turn, shift - (left, top)]),
        (width * fine, height * fine),
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if ratio < 1 else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_REFLECT,
    )
    return np.asarray(cv2.resize(patch, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def plain_windows(patches: Pixels, window: tuple[int, int]) -> Pixels:
    """Each patch's window, without jitter."""
    width, height = window
    top = (patches.shape[1] - ZOOM * height) // 2
    left = (patches.shape[2] - ZOOM * width) // 2
    inner = patches[:, top : top + ZOOM * height, left : left + ZOOM * width]
    total = sum(inner[:, y::ZOOM, x::ZOOM].astype(np.uint16) for y in range(ZOOM) for x in range(ZOOM))
    return np.asarray((total + ZOOM**2 // 2) // ZOOM**2).astype(np.uint8)


def some_windows(dataset: Dataset, about: int = 5000) -> Pixels:
    """An even choice of the positives."""
    return plain_windows(dataset.patches[:: max(len(dataset.patches) // about, 1)], dataset.window)


def mean_window(dataset: Dataset) -> Pixels:
    """In grey."""
    return grey_of(some_windows(dataset).mean(axis=0).round().astype(np.uint8))
