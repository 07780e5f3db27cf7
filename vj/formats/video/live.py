"""Frames from a camera, a pipe or the network, as they arrive."""

import contextlib
import errno
import os
import queue
import ssl
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np

from vj.errors import SettingError, VjError, about
from vj.formats.video.addresses import CAMERA, STANDARD_INPUT, scheme_of, without_secrets
from vj.formats.video.reading import DEFAULT_RATE, VideoFrame, decoded_frames

RETRY_DELAYS = (0.25, 1.0, 2.0, 4.0)
"""Seconds before each new try."""
_SECONDS_TO_RECOVER = 60
"""A stream that has run so long gets all its tries back."""
_SECONDS_OF_SILENCE = 10
_SECONDS_BETWEEN_LOOKS = 0.05
_FRAMES_WAITING = 2
_SCHEMES = ("http", "https", "rtsp", "rtsps")
_NETWORK_PROTOCOLS = "crypto,http,httpproxy,https,rtp,srtp,tcp,tls,udp"
"""Without `file`, so that no playlist can lead to one."""
_QUICK_START = {"analyzeduration": "100000", "fpsprobesize": "0"}
_WITHOUT_TIME_STAMPS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")


class LiveSource:
    """A thread reads ahead. What cannot wait drops its oldest frame; a pipe or a recording is made to wait."""

    def __init__(self, address: str) -> None:
        self.name = without_secrets(address)
        if scheme_of(address) not in ("", *_SCHEMES):
            raise SettingError(f"{self.name}: vj reads only addresses that begin with {', '.join(_SCHEMES)}")
        self.given = 0
        self.dropped = 0
        self.reconnections = 0
        self._address = address
        self._can_wait = not (scheme_of(address) or CAMERA.fullmatch(address))
        self._waiting: queue.Queue[tuple[int, VideoFrame]] = queue.Queue(_FRAMES_WAITING)
        self._is_stopped = False
        self._has_closed = False
        self._error: BaseException | None = None
        self._started = 0.0

    def stop(self) -> None:
        """End the frames as if the source had. A signal handler may call this."""
        self._is_stopped = True

    def notes(self) -> list[str]:
        """What was lost on the way."""
        notes = []
        if self.dropped:
            notes.append(f"{self.name}: dropped {self.dropped:,} frame(s) that came faster than they were scanned")
        if self.reconnections:
            notes.append(f"{self.name}: the stream broke, and was taken up again {self.reconnections:,} time(s)")
        if self._has_closed:
            notes.append(f"{self.name}: the server closed the stream, and {len(RETRY_DELAYS)} more tries are used up")
        return notes

    def __iter__(self) -> Iterator[tuple[int, VideoFrame]]:
        """Each frame with its number, in which dropped ones leave gaps."""
        self._started = time.monotonic()
        reader = threading.Thread(target=self._read, daemon=True)  # A silent source must not keep the process.
        reader.start()
        try:
            while not self._is_stopped and (reader.is_alive() or not self._waiting.empty()):
                with contextlib.suppress(queue.Empty):
                    yield self._waiting.get(timeout=_SECONDS_BETWEEN_LOOKS)
                    self.given += 1
        finally:
            self.stop()
            reader.join(10 * _SECONDS_BETWEEN_LOOKS)
        if self._error:
            raise self._error

    def _read(self) -> None:
        try:
            with about(self.name):
                for numbered in enumerate(self._connection() if self._can_wait else self._with_retries()):
                    self._hand_over(numbered)
                    if self._is_stopped:
                        return
        except BaseException as error:  # It is raised on the caller's thread.
            self._error = None if self._is_stopped else error

    def _hand_over(self, numbered: tuple[int, VideoFrame]) -> None:
        if not self._can_wait and self._waiting.full():
            with contextlib.suppress(queue.Empty):
                self._waiting.get_nowait()
                self.dropped += 1
        while not self._is_stopped:
            with contextlib.suppress(queue.Full):
                return self._waiting.put(numbered, timeout=_SECONDS_BETWEEN_LOOKS)

    def _with_retries(self) -> Iterator[VideoFrame]:
        """A camera that restarts may close its stream in good order, so the end of one is doubted too."""
        delays = iter(RETRY_DELAYS)
        first_pixels = None
        has_ended = False
        latest = Fraction(0)
        while not self._is_stopped:
            opened = time.monotonic()
            offset = Fraction(0) if first_pixels is None else max(self._clock(), latest)
            count = 0
            try:
                for count, frame in enumerate(self._connection(), 1):
                    if count == 1 and first_pixels is not None:
                        if has_ended and np.array_equal(frame.pixels, first_pixels):
                            return  # It is a recording, which has begun again.
                        self.reconnections += 1
                    first_pixels = frame.pixels.copy() if count == 1 else first_pixels
                    has_ended = False
                    latest = offset + frame.time + frame.duration
                    yield frame._replace(time=offset + frame.time)
                has_ended = True
                problem = ""
            except VjError as error:
                if self._can_wait or first_pixels is None:
                    raise
                problem = str(error)
            if self._can_wait or (has_ended and count == 1):
                return
            if time.monotonic() - opened > _SECONDS_TO_RECOVER:
                delays = iter(RETRY_DELAYS)
            if (delay := next(delays, None)) is None:
                if has_ended:
                    self._has_closed = True
                    return
                raise VjError(f"the stream broke, and {len(RETRY_DELAYS)} more tries failed: {problem}")
            time.sleep(delay)

    def _clock(self) -> Fraction:
        return Fraction(round(1000 * (time.monotonic() - self._started)), 1000)

    def _connection(self) -> Iterator[VideoFrame]:
        if camera := CAMERA.fullmatch(self._address):
            yield from self._timed_by_the_clock(_camera_frames(int(camera[1])))
            return
        with _open(self._address) as container:
            self._can_wait = self._can_wait or bool(container.duration) or bool(container.size)  # A recording.
            frames = decoded_frames(container, is_endless=not self._can_wait)
            needs_times = not self._can_wait and container.format.name in _WITHOUT_TIME_STAMPS
            yield from self._timed_by_the_clock(frames) if needs_times else frames

    def _timed_by_the_clock(self, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        start = None
        for frame in frames:
            start = self._clock() if start is None else start
            yield frame._replace(time=self._clock() - start)


def _open(address: str) -> Any:
    timeout = None
    if scheme := scheme_of(address):
        name = scheme + address[len(scheme) :]
        options = {"protocol_whitelist": _NETWORK_PROTOCOLS, "rtsp_flags": "prefer_tcp", "tls_verify": "1"}
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        timeout = _SECONDS_OF_SILENCE
    elif address == STANDARD_INPUT:
        if os.isatty(0):
            raise VjError("standard input is a terminal; pipe a video into it")
        name = "pipe:0"
        options = {"protocol_whitelist": "pipe"}
    else:
        name = f"file:{address}"
        options = {"protocol_whitelist": "file"}
    try:
        return av.open(name, options=options | _QUICK_START, timeout=timeout, metadata_errors="ignore")
    except av.FFmpegError as error:
        cause = "no answer" if isinstance(error, av.ExitError) else error.strerror  # The whole error has the address.
        if scheme in ("https", "rtsps") and error.errno == errno.EIO:
            cause = "no secure connection; if its certificate is your own, name it in SSL_CERT_FILE"
    raise VjError(f"no video can be read from it ({cause})")


def _camera_frames(number: int) -> Iterator[VideoFrame]:
    camera = cv2.VideoCapture(number)
    try:
        if not camera.isOpened():
            raise VjError("there is no such camera, or this program may not use it, or another is using it")
        while True:
            has_frame, pixels = camera.read()
            if not has_frame:
                raise VjError("the camera gives no frames")
            yield VideoFrame(np.asarray(pixels, np.uint8), Fraction(0), 1 / DEFAULT_RATE)
    finally:
        camera.release()
