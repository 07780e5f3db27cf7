"""Turn a picture so that tilted objects stand upright, and bring the boxes found there back."""

import math

import numpy as np
from numpy.typing import NDArray

from vj.errors import SettingError, VjError
from vj.formats.images import Pixels

MAX_ANGLES = 360
_MAX_TURNED_SIDE = 32_000


def parse_angles(text: str) -> list[float]:
    """FROM:TO:STEP, or a list with commas, in degrees."""
    try:
        if ":" not in text:
            return [float(word) for word in text.split(",")]
        first, last, step = map(float, text.split(":"))
        if step > 0 and 0 <= (last - first) / step <= MAX_ANGLES:
            return [first + step * number for number in range(int((last - first) / step + 1e-9) + 1)]
    except ValueError:
        pass
    raise SettingError(f"angles are FROM:TO:STEP, such as -60:60:20, in at most {MAX_ANGLES} steps; not '{text}'")


def _rotation(angle: float) -> NDArray[np.float64]:
    """From the turned picture to the original."""
    cosine = math.cos(math.radians(angle))
    sine = math.sin(math.radians(angle))
    return np.array([[cosine, sine], [-sine, cosine]])


def turned(planes: Pixels, angle: float) -> Pixels:
    """The whole picture, turned so that objects at that angle stand upright."""
    if angle % 90 == 0:
        return np.rot90(planes, -int(angle // 90))
    import cv2

    back = _rotation(angle)
    size = np.array(planes.shape[1::-1])
    canvas = np.ceil(np.abs(back) @ size).astype(int)
    if max(*canvas, *size) > _MAX_TURNED_SIDE or canvas.prod() > 4 * size.prod() + 2**26:
        raise VjError(f"the picture is too long to turn by {angle:g} degrees")
    matrix = np.column_stack([back, (size - 1) / 2 - back @ (canvas - 1) / 2])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return np.asarray(cv2.warpAffine(planes, matrix, canvas.tolist(), None, flags, cv2.BORDER_REPLICATE), np.uint8)


def turned_back(
    boxes: NDArray[np.int32], view: tuple[int, ...], shape: tuple[int, ...], angle: float, is_mirrored: bool
) -> NDArray[np.float64]:
    """Upright boxes around the ellipses that fill the turned ones: a square keeps its size at any angle.

    `view` is the shape of the turned picture, and `shape` that of the original.
    """
    back = _rotation(angle)
    offsets = boxes[:, :2] + boxes[:, 2:] / 2 - np.divide(view[1::-1], 2)
    if is_mirrored:
        offsets[:, 0] *= -1
    centres = offsets @ back.T + np.divide(shape[1::-1], 2)
    sizes = np.sqrt(boxes[:, 2:].astype(float) ** 2 @ back**2)
    return np.hstack([centres - sizes / 2, sizes])
