"""Find the JPEG pictures in a stream by their own markers, since no two cameras frame them alike."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from vj.errors import VjError
from vj.formats.video.web import CutShortError

MJPEG_START = re.compile(rb"(\s*(--|content-)[\s -~]*)?\xff\xd8\xff", re.IGNORECASE)
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
"""Not those that stand inside a picture's compressed data."""
_START_OF_IMAGE = 0xD8
_END_OF_IMAGE = 0xD9
_MOST_PICTURE_BYTES = 256 << 20


def as_multipart(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each picture with its length, so that FFmpeg's format "mpjpeg" gives it without waiting for the next."""
    with contextlib.suppress(CutShortError):  # Small cameras just hang up.
        for picture in _pictures(chunks):
            yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture)


def _pictures(chunks: Iterable[bytes]) -> Iterator[bytes]:
    data = bytearray()
    position = 0
    is_inside = False
    for chunk in chunks:
        data += chunk
        while marker := _MARKER.search(data, position):
            start, end = marker.span()
            kind = data[start + 1]
            if kind in (_START_OF_IMAGE, _END_OF_IMAGE):
                if is_inside:  # Some cameras leave out the end marker.
                    yield bytes(data[:start]) + b"\xff\xd9"
                is_inside = kind == _START_OF_IMAGE
                del data[:start]
                position = 2
            elif not is_inside:
                position = end
            elif end + 2 <= len(data):
                position = end + int.from_bytes(data[end : end + 2])  # Past the segment, which may hold a thumbnail.
            else:
                break
        else:
            position = max(position, len(data) - 1)
        if len(data) > _MOST_PICTURE_BYTES:
            raise VjError(f"a frame is larger than {_MOST_PICTURE_BYTES >> 20} MB")
    if is_inside:
        yield bytes(data)
