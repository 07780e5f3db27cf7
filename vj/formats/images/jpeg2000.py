"""JPEG 2000, of which Pillow keeps only the top 8 bits of colour, and takes every fourth band for opacity."""

import struct

import numpy as np
from PIL import Image

from vj.formats.images.bands import decoded_by_opencv, image_of

_CODESTREAM = b"\xff\x4f\xff\x51"
_FIRST_DEPTH = 42
"""From the codestream's start, in its SIZ segment."""
_OPACITIES = (1, 2)


def decode(opened: Image.Image, data: bytes) -> Image.Image:
    """At 8 bits, from the file as Pillow has opened it, and its bytes."""
    start = data.index(_CODESTREAM)
    depth = (data[start + _FIRST_DEPTH] & 0x7F) + 1
    has_opacity = _defines_opacity(data[:start])
    if depth <= 8:
        opened.load()
        has_other_band = opened.mode in ("LA", "RGBA") and not has_opacity
        return opened.convert(opened.mode.removesuffix("A")) if has_other_band else opened
    if opened.mode == "I;16" and depth <= 16:
        return image_of(np.atleast_3d(np.asarray(opened)))
    samples = decoded_by_opencv(data)
    return image_of(samples[..., :3], samples[..., 3] / (2**depth - 1) if has_opacity else None)


def _defines_opacity(header: bytes) -> bool:
    """In an aerial photograph, the fourth band is near infrared."""
    _, _, definitions = header.partition(b"cdef")
    channels = definitions[2 : 2 + 6 * int.from_bytes(definitions[:2])]
    return any(meaning in _OPACITIES for _, meaning, _ in struct.iter_unpack(">HHH", channels))
