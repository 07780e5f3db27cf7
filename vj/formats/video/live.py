"""Frames from a camera, a pipe or the network, as they arrive."""

import contextlib
import math
import queue
import threading
import time
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from vj.errors import SettingError, VjError, about
from vj.formats.files import wrap_os_errors
from vj.formats.video import web
from vj.formats.video.addresses import CAMERA, HIDDEN, scheme_of, without_secrets
from vj.formats.video.connections import SCHEMES, Connection, connect
from vj.formats.video.reading import VideoFrame

_SECONDS_TO_RECOVER = 60
"""A stream that has run so long gets all its tries back."""
_SECONDS_BETWEEN_LOOKS = 0.05
_FRAMES_WAITING = 2


class LiveSource:
    """A thread reads ahead. What cannot wait drops its oldest frame; a pipe or a recording is made to wait."""

    def __init__(self, address: str) -> None:
        self.name = without_secrets(address)
        if scheme_of(address) not in ("", *SCHEMES):
            raise SettingError(f"{self.name}: vj reads only addresses that begin with {', '.join(SCHEMES)}")
        self.given = 0
        self.dropped = 0
        self.reconnections = 0
        self._address = address
        self._connection = Connection(iter(()))
        self._closing = contextlib.ExitStack()
        self._waiting: queue.Queue[tuple[int, VideoFrame]] = queue.Queue(_FRAMES_WAITING)
        self._is_stopped = False
        self._has_closed = False
        self._error: BaseException | None = None
        self._started = 0.0
        self._delay = -math.inf
        """By how many seconds the clock is ahead of the frames' times while the scan keeps up."""

    def stop(self) -> None:
        """End the frames as if the source had. A signal handler may call this."""
        self._is_stopped = True

    def notes(self) -> list[str]:
        """What was lost on the way."""
        expired = self._connection.hls.expired if self._connection.hls else 0
        notes = {
            f"dropped {self.dropped:,} frame(s) that came faster than they were scanned": self.dropped,
            f"{expired:,} segment(s) left the playlist before they could be fetched": expired,
            f"the stream broke, and was taken up again {self.reconnections:,} time(s)": self.reconnections,
            f"the server closed the stream, and {len(web.RETRY_DELAYS)} more tries are used up": self._has_closed,
        }
        return [f"{self.name}: {note}" for note, applies in notes.items() if applies]

    def __iter__(self) -> Iterator[tuple[int, VideoFrame]]:
        """Each frame with its number, in which dropped ones leave gaps."""
        if self._is_stopped:
            raise VjError(f"{self.name}: it was never read, as the run was stopped before its turn")
        self._started = time.monotonic()
        is_camera = bool(CAMERA.fullmatch(self._address))
        if is_camera:  # macOS asks the user for permission only from the main thread.
            with about(self.name):
                self._connect()
        # A daemon, since a silent source must not keep the process.
        reader = threading.Thread(target=self._read, args=[is_camera], daemon=True)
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

    def _connect(self) -> None:
        try:
            self._connection = self._closing.enter_context(connect(self._address))
        except VjError as error:
            advice = "; in a password, write / ? # as %2F %3F %23" if self.name.endswith(f"//{HIDDEN}") else ""
            raise VjError(f"{error}{advice}") from None

    def _read(self, is_connected: bool) -> None:
        try:
            with about(self.name), wrap_os_errors(self.name), self._closing:
                if not is_connected:
                    self._connect()
                for number, frame in enumerate(self._with_retries()):
                    self._hand_over(number, frame)
                    if self._is_stopped:
                        return
        except BaseException as error:  # It is raised on the caller's thread.
            self._error = None if self._is_stopped else error

    def _hand_over(self, number: int, frame: VideoFrame) -> None:
        while not self._is_stopped:
            if self._is_too_late(frame):
                with contextlib.suppress(queue.Empty):
                    self._waiting.get_nowait()
                    self.dropped += 1
            with contextlib.suppress(queue.Full):
                return self._waiting.put((number, frame), timeout=_SECONDS_BETWEEN_LOOKS)

    def _is_too_late(self, frame: VideoFrame) -> bool:
        """Whether the scan is so far behind that an older frame must give way."""
        connection = self._connection
        delay = float(self._clock() - frame.time)
        if self._waiting.empty() or not self.given:  # The first scan may have to compile.
            self._delay = max(self._delay, delay)
        if not self._waiting.full() or (connection.patience and delay - self._delay < connection.patience):
            return False
        proves_a_recording, connection.proves_a_recording = connection.proves_a_recording, None
        if proves_a_recording and proves_a_recording():
            connection.patience = math.inf
            return False
        return self._waiting.full()

    def _with_retries(self) -> Iterator[VideoFrame]:
        """A camera that restarts may close its stream in good order, so the end of one is doubted too."""
        if not self._connection.is_reopened:
            yield from self._frames()
            return
        delays = iter(web.RETRY_DELAYS)
        first_pixels = None
        has_ended = False
        latest = Fraction(0)
        while not self._is_stopped:
            opened = time.monotonic()
            offset = Fraction(0) if first_pixels is None else max(self._clock(), latest)
            count = 0
            try:
                if first_pixels is not None:
                    self._connect()
                for count, frame in enumerate(self._frames(), 1):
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
                if first_pixels is None:
                    raise
                problem = str(error)
            self._closing.close()
            if has_ended and count == 1:
                return
            if time.monotonic() - opened > _SECONDS_TO_RECOVER:
                delays = iter(web.RETRY_DELAYS)
            if (delay := next(delays, None)) is None:
                if has_ended:
                    self._has_closed = True
                    return
                raise VjError(f"the stream broke, and {len(web.RETRY_DELAYS)} more tries failed: {problem}")
            time.sleep(delay)

    def _clock(self) -> Fraction:
        return Fraction(round(1000 * (time.monotonic() - self._started)), 1000)

    def _frames(self) -> Iterator[VideoFrame]:
        start = None
        for frame in self._connection.frames:
            start = self._clock() if start is None else start
            yield frame if self._connection.has_times else frame._replace(time=self._clock() - start)
