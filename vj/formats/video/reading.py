"""Decode a video as a player shows it: upright, with each frame's time, and on past any damage."""

import contextlib
import errno
import os
import time
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np

from vj.errors import VjError, about
from vj.formats.files import PathLike, wrap_os_errors
from vj.formats.images.reading import Pixels, require_size
from vj.formats.video.timeline import continuous_packets

DEFAULT_RATE = Fraction(25)
READING_OPTIONS = {"merge_pmt_versions": "1"}
"""Joined transport streams may number their tracks differently."""
_MOST_BYTES_AHEAD = 64 << 20
_NEARLY_BT709 = (3, 10, 12, 13)
"""Colour matrices of H.273 that FFmpeg does not convert: a reserved one, and close kin of the usual ones."""
_STATE_THEIR_LENGTH = ("mov", "matroska", "avi")
"""For other containers, FFmpeg estimates it."""
_SECONDS_SHORT = Fraction(1, 4)
"""What a whole video may lack of its stated length, beside one frame."""


class VideoFrame(NamedTuple):
    """One frame as it is shown."""

    pixels: Pixels
    """BGR."""
    time: Fraction
    """In seconds from the video's start."""
    duration: Fraction
    pixel_shape: Fraction = Fraction(1)
    """A pixel's width over its height."""


@contextlib.contextmanager
def open_container(path: PathLike) -> Iterator[Any]:
    """The name is never taken for an address, and a playlist in the file cannot lead to one."""
    with wrap_os_errors(path):
        os.stat(path)
    try:
        options = READING_OPTIONS | {"protocol_whitelist": "file"}
        container = av.open(f"file:{path}", options=options)
    except av.FFmpegError as error:
        raise VjError(f"{path}: not a video that vj can read ({error.strerror})") from None
    with container:
        yield container


def container_kind(container: Any) -> str:
    """Such as mov, which stands for MP4 too."""
    return container.format.name.split(",")[0]


def start_of(container: Any) -> Fraction:
    """The time stamp, in seconds, at which playing starts."""
    return Fraction(container.start_time or 0, av.time_base)


def read_frames(path: PathLike) -> Iterator[VideoFrame]:
    """Every frame that can be decoded. If some could not, an error follows the last one."""
    with open_container(path) as container, about(path):
        yield from Decoder(container).frames()


class Decoder:
    """Of an open container's best video."""

    def __init__(self, container: Any) -> None:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise VjError("holds no video that vj can read")
        require_size(max(stream.codec_context.width, 1), max(stream.codec_context.height, 1))
        self._container = container
        self._stream = stream
        self._usual_duration = 1 / Fraction(stream.guessed_rate or DEFAULT_RATE)
        self._latest: VideoFrame | None = None
        self._count = 0
        self._packet_count = 0
        self._end = Fraction(0)
        """Of the latest packet of any stream."""
        self._damaged_places = 0
        self._first_damaged = 0
        self._break = ""
        self._unread = self._packets()
        self._read_ahead: deque[Any] = deque()

    def frames(self, is_endless: bool = False) -> Iterator[VideoFrame]:
        """An error follows the last one if any were damaged. A live stream, joined anywhere, only must not break."""
        packet = True
        while packet is not None:
            packet = self._read_ahead.popleft() if self._read_ahead else next(self._unread)
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self._note_damage()
                continue
            for frame in frames:
                if frame.is_corrupt:
                    self._note_damage()
                self._latest = self._shown(frame)
                self._count += 1
                yield self._latest
        if not is_endless:
            self._require_whole()
        elif self._break or self._latest is None:
            raise VjError(self._break or "it has no frame that can be decoded")

    def arrives_faster_than_it_plays(self) -> bool:
        """As only a recording can. Reads ahead for a second; a live stream uses the first half to catch up."""
        halfway = time.monotonic() + 0.5
        size = 0
        played = Fraction(0)
        for packet in self._unread:
            self._read_ahead.append(packet)
            if packet is None or (size := size + packet.size) > _MOST_BYTES_AHEAD:
                break
            seconds = time.monotonic() - halfway
            if seconds > 0.5:
                return played > 1.5 * seconds
            if seconds > 0:
                played += (packet.duration or 0) * packet.time_base or self._usual_duration
        return True

    def _packets(self) -> Iterator[Any]:
        try:
            for packet in continuous_packets(self._container):
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._end = max(self._end, (stamp + (packet.duration or 0)) * packet.time_base)
                # An empty packet means that a frame stays on, but would tell the decoder that the video has ended.
                if packet.stream.index == self._stream.index and packet.size:
                    self._packet_count += 1
                    yield packet
        except av.FFmpegError as error:
            if error.errno != errno.EIO:  # That is what FFmpeg may say when a server closes a stream.
                self._break = "it went silent" if isinstance(error, av.ExitError) else str(error.strerror)
            self._note_damage()
        yield None  # For the frames that the decoder still holds.

    def _note_damage(self) -> None:
        self._first_damaged = self._first_damaged if self._damaged_places else self._count
        self._damaged_places += 1

    def _shown(self, frame: Any) -> VideoFrame:
        time_base = self._stream.time_base
        duration = frame.duration * time_base if frame.duration > 0 else self._usual_duration
        start = None if frame.pts is None else frame.pts * time_base - start_of(self._container)
        if self._latest and (start is None or start <= self._latest.time):
            start = self._latest.time + self._latest.duration
        require_size(frame.width, frame.height)
        pixels = _bgr(frame)
        pixel_shape = Fraction(self._stream.sample_aspect_ratio or 1)
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            if abs(b) > abs(a):
                pixels = pixels.swapaxes(0, 1)
                pixel_shape = 1 / pixel_shape
                a, d = c, b
            pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return VideoFrame(np.ascontiguousarray(pixels), Fraction(max(start or 0, 0)), duration, pixel_shape)

    def _require_whole(self) -> None:
        if self._latest is None:
            raise VjError("the video has no frame that can be decoded")
        if self._end + self._latest.duration + _SECONDS_SHORT < self._stated_length():
            raise VjError(f"the video breaks off after {self._count:,} frames")
        if self._damaged_places:
            places = f"in {self._damaged_places:,} places, first " if self._damaged_places > 1 else ""
            raise VjError(
                f"the video is damaged {places}at frame {self._first_damaged:,}; {self._count:,} frames were read"
            )

    def _stated_length(self) -> Fraction:
        kind = container_kind(self._container)
        stated_frames = self._stream.frames
        if kind not in _STATE_THEIR_LENGTH or 0 < stated_frames <= self._packet_count:
            return Fraction(0)
        if kind == "avi":  # FFmpeg shortens its duration to fit the size of the file.
            return stated_frames * self._stream.time_base
        return Fraction(self._container.duration or 0, av.time_base)


def _bgr(frame: Any) -> Pixels:
    matrix = "ITU709" if frame.colorspace in _NEARLY_BT709 else None
    try:
        return frame.to_ndarray(format="bgr24", src_colorspace=matrix, threads=1)
    except av.FFmpegError:
        kind = f"{frame.format.name}, with colour matrix {frame.colorspace} of H.273"
        raise VjError(f"vj cannot convert the video's colours ({kind})") from None
