"""Arrays in the two forms that are scanned: grey (height, width), and YCrCb (height, width, 3)."""

import os

import numpy as np
from PIL import Image

from vj.errors import VjError
from vj.formats.files import PathLike
from vj.formats.images.reading import Pixels as Pixels
from vj.formats.images.reading import pixels_of, read_image, require_size

AnyImage = Pixels | Image.Image | PathLike

_NO_TINT = 128


def as_image(image: AnyImage, colour: bool = False, rgb: bool = False) -> Pixels:
    """A grey, BGR or BGRA array: the one given, or a file's or Pillow's pixels. With `rgb`, an array has red first."""
    if isinstance(image, Image.Image):
        return pixels_of(image, colour)
    if isinstance(image, str | os.PathLike):
        return read_image(image, colour)
    if not isinstance(image, np.ndarray):
        raise VjError(f"expected an image as an array, a PIL image or a path, not {type(image).__name__}")
    has_channels = image.ndim == 3 and image.shape[2] in (1, 3, 4)
    if image.dtype != np.uint8 or not (image.ndim == 2 or has_channels):
        raise VjError(f"expected a uint8 grey or BGR image, not {image.dtype} of shape {image.shape}")
    require_size(image.shape[1], image.shape[0])
    if rgb and image.size and image.shape[2:] in ((3,), (4,)):
        import cv2

        code = cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        return np.asarray(cv2.cvtColor(np.ascontiguousarray(image), code), np.uint8)
    return image


def as_planes(image: Pixels | PathLike, colour: bool = False) -> Pixels:
    """Either as the contiguous array that is scanned: grey, or YCrCb."""
    image = as_image(image, colour)
    if image.ndim == 3 and image.shape[2] > 1 and image.size:
        import cv2

        code = cv2.COLOR_BGR2YCrCb if colour else cv2.COLOR_BGR2GRAY
        return np.asarray(cv2.cvtColor(np.ascontiguousarray(image), code), np.uint8)
    grey = np.ascontiguousarray(grey_of(image))
    if not colour:
        return grey
    untinted = np.full_like(grey, _NO_TINT)
    return np.stack([grey, untinted, untinted], axis=2)


def grey_of(planes: Pixels) -> Pixels:
    """The grey plane, as a view."""
    return planes[..., 0] if planes.ndim == 3 else planes


def as_bgr(planes: Pixels) -> Pixels:
    """Grey or YCrCb planes as a picture to look at."""
    import cv2

    code = cv2.COLOR_YCrCb2BGR if planes.ndim == 3 else cv2.COLOR_GRAY2BGR
    return np.asarray(cv2.cvtColor(np.ascontiguousarray(planes), code), np.uint8)
