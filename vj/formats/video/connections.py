"""Open a camera, a pipe or a network address once, and tell what kind of source it is."""

import contextlib
import errno
import itertools
import math
import os
import re
import ssl
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np

from vj.errors import VjError
from vj.formats.video import web
from vj.formats.video.addresses import CAMERA, STANDARD_INPUT, scheme_of
from vj.formats.video.hls import PLAYLIST_START, HlsStream
from vj.formats.video.mjpeg import MJPEG_START, as_multipart
from vj.formats.video.reading import DEFAULT_RATE, READING_OPTIONS, Decoder, VideoFrame

SCHEMES = ("http", "https", "rtsp", "rtsps")
_QUICK_START = READING_OPTIONS | {"analyzeduration": "100000", "fpsprobesize": "0"}
_WITHOUT_TIME_STAMPS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
_HEAD_BYTES = 512
_MP4_START = re.compile(rb"....(ftyp|free|mdat|wide)", re.DOTALL)
_HTTP_PATIENCE = 2.0
_HLS_PATIENCE = 10.0


@dataclass
class Connection:
    """An open source."""

    frames: Iterator[VideoFrame]
    patience: float = 0.0
    """The seconds by which the scan may fall behind before frames are dropped. A pipe or a recording has no limit."""
    is_reopened: bool = True
    """After it has ended or broken."""
    has_times: bool = True
    proves_a_recording: Callable[[], bool] | None = None
    """For a source that does not say what it is. It takes a second."""
    hls: HlsStream | None = None


@contextlib.contextmanager
def connect(address: str) -> Iterator[Connection]:
    """No error names the address."""
    with contextlib.ExitStack() as stack:
        if camera := CAMERA.fullmatch(address):
            yield _camera(int(camera[1]), stack)
        elif scheme_of(address).startswith("rtsp"):
            yield _rtsp(address, stack)
        elif scheme_of(address):
            yield _http(address, stack)
        else:
            yield _pipe(address, stack)


def _camera(number: int, stack: contextlib.ExitStack) -> Connection:
    camera = cv2.VideoCapture(number)
    stack.callback(camera.release)
    if not camera.isOpened():
        raise VjError("there is no such camera, or this program may not use it, or another is using it")

    def frames() -> Iterator[VideoFrame]:
        while True:
            has_frame, pixels = camera.read()
            if not has_frame:
                raise VjError("the camera gives no frames")
            yield VideoFrame(np.asarray(pixels, np.uint8), Fraction(0), 1 / DEFAULT_RATE)

    return Connection(frames(), has_times=False)


def _rtsp(address: str, stack: contextlib.ExitStack) -> Connection:
    scheme = scheme_of(address)
    options = _QUICK_START | {"protocol_whitelist": "rtp,srtp,tcp,tls,udp", "rtsp_flags": "prefer_tcp"}
    options["tls_verify"] = "1"
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    name = scheme + address[len(scheme) :]
    try:
        container = av.open(name, options=options, timeout=web.SECONDS_OF_SILENCE)
    except av.FFmpegError as error:
        cause = "no answer" if isinstance(error, av.ExitError) else error.strerror  # The whole error has the address.
        raise VjError(web.UNTRUSTED if scheme == "rtsps" and error.errno == errno.EIO else cause) from None
    decoder = Decoder(stack.enter_context(container))
    return _recording(decoder.frames()) if container.duration else Connection(decoder.frames(is_endless=True))


def _pipe(address: str, stack: contextlib.ExitStack) -> Connection:
    is_named = address != STANDARD_INPUT
    if not is_named and os.isatty(0):
        raise VjError("standard input is a terminal; pipe a video into it")
    # Unbuffered, since Python cannot exit while a thread waits in a buffered read.
    pipe = stack.enter_context(open(address if is_named else 0, "rb", buffering=0, closefd=is_named))  # noqa: SIM115
    head, chunks = _with_head(iter(lambda: pipe.read(web.CHUNK_BYTES), b""))
    feed = _Feed.of_mjpeg(chunks, stack) if MJPEG_START.match(head) else _Feed.of_file(head, chunks, stack)
    return _recording(feed.frames())


def _http(address: str, stack: contextlib.ExitStack) -> Connection:
    client = web.Web()
    response = stack.enter_context(client.open(address))
    has_length = response.length is not None
    head, chunks = _with_head(web.chunks_of(response))
    if PLAYLIST_START.match(head):
        hls = HlsStream(client, response.url, chunks)
        feed = _Feed(hls.chunks(), stack)
        if hls.is_recording:
            return _recording(feed.frames())
        return Connection(feed.frames(is_endless=True), _HLS_PATIENCE, is_reopened=False, hls=hls)
    if response.headers.get_content_maintype() == "multipart":
        return Connection(_Feed.of_mjpeg(chunks, stack).frames(is_endless=True), has_times=False)

    is_mjpeg = MJPEG_START.match(head) and not has_length
    feed = _Feed.of_mjpeg(chunks, stack) if is_mjpeg else _Feed.of_file(head, chunks, stack)
    if has_length or feed.container.duration:
        return _recording(feed.frames())
    return Connection(
        feed.frames(is_endless=True),
        _HTTP_PATIENCE,
        has_times=feed.container.format.name not in _WITHOUT_TIME_STAMPS,
        proves_a_recording=feed.decoder.arrives_faster_than_it_plays,
    )


def _recording(frames: Iterator[VideoFrame]) -> Connection:
    return Connection(frames, patience=math.inf, is_reopened=False)


def _with_head(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the chunks again."""
    head = b""
    while len(head) < _HEAD_BYTES and (chunk := next(chunks, b"")):
        head += chunk
    return head, itertools.chain([head], chunks)


class _Feed:
    """Hands chunks of bytes to FFmpeg, which may open nothing by itself."""

    def __init__(self, chunks: Iterator[bytes], stack: contextlib.ExitStack, file: Any = None, kind: str = "") -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")
        self._error: Exception | None = None
        options = _QUICK_START | {"protocol_whitelist": "none"} | ({"probesize": "32"} if kind else {})
        with self._own_error_first():
            container = av.open(file or self, "r", kind or None, options)
            self.container = stack.enter_context(container)
            self.decoder = Decoder(container)

    @classmethod
    def of_mjpeg(cls, chunks: Iterator[bytes], stack: contextlib.ExitStack) -> "_Feed":
        return cls(as_multipart(chunks), stack, kind="mpjpeg")

    @classmethod
    def of_file(cls, head: bytes, chunks: Iterator[bytes], stack: contextlib.ExitStack) -> "_Feed":
        """An MP4 file whose index comes last can be read only once it is all here."""
        if not _MP4_START.match(head) or b"moov" in head:
            return cls(chunks, stack)
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.writelines(chunks)
        file.seek(0)
        return cls(chunks, stack, file)

    def read(self, size: int) -> bytes:
        """For FFmpeg. An error ends the bytes and is kept for later, since PyAV would print it."""
        try:
            self._unread = self._unread or memoryview(next(self._chunks, b""))
        except Exception as error:
            self._error = error
        chunk, self._unread = self._unread[:size], self._unread[size:]
        return bytes(chunk)

    def frames(self, is_endless: bool = False) -> Iterator[VideoFrame]:
        with self._own_error_first():
            yield from self.decoder.frames(is_endless)
        if self._error:
            raise self._error

    @contextlib.contextmanager
    def _own_error_first(self) -> Iterator[None]:
        """Why the bytes ended says more than what FFmpeg made of that."""
        try:
            yield
        except av.FFmpegError as error:
            raise self._error or VjError(f"no video can be read from it ({error.strerror})") from None
        except VjError as error:
            raise self._error or error from None
