"""OpenCV's .vec sample files.

A header gives the count, a sample's area and four unused bytes. Each sample is a zero byte and then its pixels, as
little-endian 16-bit numbers, so that every second byte is a grey level.
"""

import math
import struct

import numpy as np

from vj.errors import VjError
from vj.formats.files import PathLike, read_bytes
from vj.formats.images import Pixels
from vj.formats.outputs.atomic import atomic_write
from vj.formats.outputs.kinds import VEC_STAMP
from vj.model.validation import MAX_WINDOW_SIDE, MIN_WINDOW_SIDE

_HEADER = struct.Struct("<ii4s")


def read_vec(path: PathLike, window: tuple[int, int] | None = None) -> Pixels:
    """All samples, (N, height, width). The file's length counts, since the count in its header is often wrong.

    The format stores only the area. Without a `window` of that area, the shape is found from the pixels.
    """
    data = read_bytes(path)
    area = _HEADER.unpack_from(data)[1] if len(data) >= _HEADER.size else 0
    if not MIN_WINDOW_SIDE**2 <= area <= MAX_WINDOW_SIDE**2:
        raise VjError(f"{path}: not a .vec file")
    count, spare = divmod(len(data) - _HEADER.size, 1 + 2 * area)
    if spare or not count:
        raise VjError(f"{path}: the file is cut short, after {count} whole samples")
    samples = np.frombuffer(data, np.uint8, offset=_HEADER.size).reshape(count, -1)[:, 1::2]
    width = window[0] if window and math.prod(window) == area else _likeliest_width(samples, path)
    return np.ascontiguousarray(samples.reshape(count, area // width, width))


def _likeliest_width(samples: Pixels, path: PathLike) -> int:
    """A pixel is most like the one that is a row's length further on."""
    area = samples.shape[1]
    some = samples[:500].astype(np.float32)
    widths = [width for width in range(MIN_WINDOW_SIDE, area // MIN_WINDOW_SIDE + 1) if area % width == 0]
    widths = [width for width in widths if 1 / 8 <= width * width / area <= 8]
    if not widths:
        raise VjError(f"{path}: no likely window has its {area} pixels; give the shape with --window")

    def unlikeness(lag: int) -> float:
        return float(np.abs(some[:, lag:] - some[:, :-lag]).mean())

    def rank(width: int) -> tuple[float, int]:
        """The sharpest drop in unlikeness first, and then the squarest shape."""
        return unlikeness(width) - unlikeness(width - 1), abs(width * width - area)

    return min(widths, key=rank)


def write_vec(path: PathLike, samples: Pixels) -> None:
    """Write samples of shape (N, height, width)."""
    count, height, width = samples.shape
    records = np.zeros((count, 1 + 2 * height * width), np.uint8)
    records[:, 1::2] = samples.reshape(count, -1)
    with atomic_write(path, "wb") as file:
        file.write(_HEADER.pack(count, height * width, VEC_STAMP) + records.tobytes())
