"""From the numbers that a file holds, of any depth and in any number of bands, to an 8-bit picture."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vj.errors import VjError
from vj.formats.images.depth import to_eight_bits

Samples = NDArray[Any]
"""(height, width, bands)."""


def image_of(colours: Samples, opacity: NDArray[Any] | None = None, is_inverted: bool = False) -> Image.Image:
    """From one band of grey or three of RGB. Only what is not bytes already is stretched."""
    colours = colours[..., 0] if colours.shape[2] == 1 else colours
    pixels = colours if colours.dtype == np.uint8 else to_eight_bits(colours)
    image = Image.fromarray(255 - pixels if is_inverted else pixels)
    if opacity is not None:
        image.putalpha(Image.fromarray(np.rint(255 * shares(opacity)).astype(np.uint8)))
    return image


def shares(samples: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 1, which is the most that their type holds."""
    most = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
    return np.nan_to_num(samples.astype(np.float32) / most).clip(0, 1)


def decoded_by_opencv(data: bytes) -> Samples:
    """Grey, RGB or RGBA at its full depth, where Pillow would keep only the top 8 bits."""
    import cv2

    pixels = None
    with contextlib.suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise VjError("damaged image, or a kind of pixel that vj does not read")
    samples = np.atleast_3d(pixels)
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.shape[2] >= 3 else samples
