"""Encode frames as a video, with their own timing and the sound of an original."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from vj.errors import WriteError
from vj.formats.files import PathLike
from vj.formats.images import Pixels
from vj.formats.outputs.kinds import VIDEO_STAMP
from vj.formats.search import suffix_of
from vj.formats.video.reading import DEFAULT_RATE, VideoFrame, open_container, start_of

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
_TICK = Fraction(1, 90_000)
_COPIED_SOUND = ("aac", "ac3", "alac", "eac3", "mp3")
"""Other sound is encoded afresh, since few players take it in an MP4 file."""
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_BT709 = 1

Append = Callable[[Pixels, VideoFrame | None], None]
"""Takes BGR pixels, and the frame whose timing they are to have. Without one, they come at the default rate."""


def require_video_name(path: PathLike) -> None:
    """Refuse a kind of video that vj does not write."""
    if suffix_of(path) not in _CONTAINERS:
        raise WriteError(f"{path}: vj writes videos as {', '.join(_CONTAINERS)}")


@contextlib.contextmanager
def writing_video(path: Path, name: PathLike, original: PathLike | None = None) -> Iterator[Append]:
    """Gives a function that appends a frame to the file `path`, whose kind goes by `name`.

    The sound and the colour primaries come from `original`. None of its other metadata is copied.
    """
    require_video_name(name)
    kind = _CONTAINERS[suffix_of(name)]
    # The index goes first, where the stamp is found and where a browser needs it.
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if kind in ("mp4", "mov") else {})
    try:
        with contextlib.ExitStack() as stack:
            source = stack.enter_context(open_container(original)) if original else None
            container = stack.enter_context(av.open(f"file:{path}", "w", kind, container_options=options))
            container.metadata["comment"] = VIDEO_STAMP
            encoder = _Encoder(container, source)
            yield encoder.append
            encoder.finish()
    except av.FFmpegError as error:
        raise WriteError(f"{name}: {error.strerror}") from None


class _Encoder:
    def __init__(self, container: Any, source: Any) -> None:
        self._container = container
        self._source = source
        self._stream: Any = None
        self._sound: Iterator[Any] = iter(())
        self._next_sound: Any = None
        self._durations: dict[int, int] = {}
        self._latest_tick = -1
        self._count = 0

    def _start(self, frame: VideoFrame) -> None:
        is_avi = self._container.format.name == "avi"
        rate = (1 / frame.duration).limit_denominator(1001) or Fraction(1, 1001)
        # One thread keeps the bytes the same on every run. Without B frames, each frame's duration is stored as given.
        stream = self._container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "18", "bf": "0"})
        codec = stream.codec_context
        codec.thread_count = 1
        codec.height, codec.width = frame.pixels.shape[:2]
        codec.pix_fmt = "yuv444p" if codec.width % 2 or codec.height % 2 else "yuv420p"
        codec.sample_aspect_ratio = frame.pixel_shape
        codec.colorspace = _BT709
        stream.time_base = codec.time_base = 1 / rate if is_avi else _TICK
        self._stream = stream
        if self._source:
            original = self._source.streams.best("video").codec_context
            codec.color_primaries = original.color_primaries
            codec.color_trc = original.color_trc
            self._sound = _sound_packets(self._source, self._container)
            self._next_sound = next(self._sound, None)

    def append(self, pixels: Any, frame: VideoFrame | None) -> None:
        frame = frame or VideoFrame(pixels, self._count / DEFAULT_RATE, 1 / DEFAULT_RATE)
        self._count += 1
        if self._stream is None:
            self._start(frame._replace(pixels=pixels))
        codec = self._stream.codec_context
        if pixels.shape[:2] != (codec.height, codec.width):
            pixels = cv2.resize(pixels, (codec.width, codec.height), interpolation=cv2.INTER_AREA)
        picture = av.VideoFrame.from_ndarray(pixels, format="bgr24")
        picture = picture.reformat(format=codec.pix_fmt, dst_colorspace=_BT709, threads=1)
        self._latest_tick = max(round(frame.time / codec.time_base), self._latest_tick + 1)
        picture.pts = self._latest_tick
        picture.time_base = codec.time_base
        self._durations[picture.pts] = max(round(frame.duration / codec.time_base), 1)
        self._write_video(picture)
        self._write_sound(until=frame.time)

    def finish(self) -> None:
        if self._stream is not None:
            self._write_video(None)
            self._write_sound(until=float("inf"))

    def _write_video(self, picture: Any) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)

    def _write_sound(self, until: Fraction | float) -> None:
        while self._next_sound is not None and self._next_sound.dts * self._next_sound.time_base <= until:
            self._container.mux(self._next_sound)
            self._next_sound = next(self._sound, None)


def _sound_packets(source: Any, container: Any) -> Iterator[Any]:
    """Add a stream to `container` for each sound track of `source`, and give their packets in order."""
    tracks = {
        track.index: _Track(track, container, start_of(source)) for track in source.streams.audio if track.codec_context
    }
    if not tracks:
        return
    with contextlib.suppress(av.FFmpegError):  # Whoever reads the frames tells of the damage.
        for packet in source.demux([source.streams[index] for index in tracks]):
            yield from tracks[packet.stream.index].packets_for(packet)


class _Track:
    def __init__(self, original: Any, container: Any, start: Fraction) -> None:
        self._start = start
        self._is_copied = (
            original.codec_context.codec.canonical_name in _COPIED_SOUND and container.format.name != "avi"
        )
        self._latest: Fraction | None = None
        if self._is_copied:
            self._stream = container.add_stream_from_template(original)
        else:
            rate = original.rate if original.rate in _AAC_RATES else _AAC_RATES[-1]
            layout = {1: "mono", 6: "5.1"}.get(original.channels, "stereo")
            self._stream = container.add_stream("aac", rate, layout=layout)

    def packets_for(self, packet: Any) -> Iterator[Any]:
        for result in self._copied(packet) if self._is_copied else self._encoded(packet):
            time = result.dts * result.time_base
            if self._latest is None or time > self._latest:  # A container refuses sound that steps back in time.
                self._latest = time
                yield result

    def _copied(self, packet: Any) -> Iterator[Any]:
        if packet.dts is not None and packet.size:
            packet.pts = packet.dts = packet.dts - round(self._start / packet.time_base)
            packet.stream = self._stream
            yield packet

    def _encoded(self, packet: Any) -> Iterator[Any]:
        with contextlib.suppress(av.FFmpegError, ValueError):
            for sound in packet.decode():
                if sound.pts is not None:
                    sound.pts -= round(self._start / sound.time_base)
                yield from self._stream.encode(sound)
        if packet.dts is None and not packet.size:
            yield from self._stream.encode(None)
