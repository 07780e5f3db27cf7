"""Encode frames as a video, with their own timing and the sound of an original."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from vj.errors import VjError, WriteError
from vj.formats.files import PathLike
from vj.formats.images import Pixels
from vj.formats.outputs.atomic import scratch_folder
from vj.formats.outputs.kinds import VIDEO_STAMP
from vj.formats.search import suffix_of
from vj.formats.video.reading import DEFAULT_RATE, VideoFrame, open_container, read_frames
from vj.formats.video.sound import sound_packets

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
_TICK = Fraction(1, 90_000)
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
    try:
        with contextlib.ExitStack() as stack:
            video = _GrowingVideo(path, _CONTAINERS[suffix_of(name)], original, stack)
            yield video.append
            video.finish()
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise WriteError(f"{name}: {error.strerror}") from None
        raise VjError(f"{name}: the video cannot be encoded ({error.strerror})") from None  # The batch may go on.


class _GrowingVideo:
    """A file has one frame size. So a larger frame begins a new part, and at the end all are joined at the largest."""

    def __init__(self, path: Path, kind: str, original: PathLike | None, stack: contextlib.ExitStack) -> None:
        self._path = path
        self._kind = kind
        self._original = original
        self._stack = stack
        self._open_part = stack.enter_context(contextlib.ExitStack())
        self._encoder: _Encoder | None = None
        self._scratch: Path | None = None
        self._starts: list[Fraction] = []
        """Of the parts, in seconds."""
        self._shape = (0, 0)
        self._count = 0

    def append(self, pixels: Pixels, frame: VideoFrame | None) -> None:
        frame = frame or VideoFrame(pixels, self._count / DEFAULT_RATE, 1 / DEFAULT_RATE)
        self._count += 1
        shape = (max(self._shape[0], pixels.shape[0]), max(self._shape[1], pixels.shape[1]))
        if self._encoder is None:
            self._encoder = self._open_part.enter_context(_encoding(self._path, self._kind, shape, self._original))
            self._starts.append(frame.time)
        elif shape != self._shape:
            self._open_part.close()
            self._encoder = self._open_part.enter_context(_encoding(self._part(len(self._starts)), "mp4", shape))
            self._starts.append(frame.time)
        self._shape = shape
        self._encoder.append(frame._replace(pixels=pixels))

    def finish(self) -> None:
        self._open_part.close()
        if len(self._starts) < 2:
            return
        shutil.copyfile(self._path, self._part(0))
        with _encoding(self._path, self._kind, self._shape, self._original) as encoder:
            for number, start in enumerate(self._starts):
                offset = None
                for frame in read_frames(self._part(number)):
                    offset = start - frame.time if offset is None else offset
                    encoder.append(frame._replace(time=frame.time + offset))

    def _part(self, number: int) -> Path:
        self._scratch = self._scratch or self._stack.enter_context(scratch_folder(self._path))
        return self._scratch / str(number)


@contextlib.contextmanager
def _encoding(path: Path, kind: str, shape: tuple[int, int], original: PathLike | None = None) -> Iterator["_Encoder"]:
    # The index goes first, where the stamp is found and where a browser needs it.
    options = {"fflags": "+bitexact"} | ({"movflags": "+faststart"} if kind in ("mp4", "mov") else {})
    with (
        open_container(original) if original else contextlib.nullcontext() as source,
        av.open(f"file:{path}", "w", kind, container_options=options) as container,
    ):
        container.metadata["comment"] = VIDEO_STAMP
        encoder = _Encoder(container, source, shape)
        yield encoder
        encoder.finish()


def _fitted(pixels: Any, shape: tuple[int, int]) -> Any:
    """Enlarged to that height and width, with black bars if its proportions differ."""
    if pixels.shape[:2] == shape:
        return pixels
    scale = min(shape[0] / pixels.shape[0], shape[1] / pixels.shape[1])
    height, width = (round(side * scale) for side in pixels.shape[:2])
    top, left = (shape[0] - height) // 2, (shape[1] - width) // 2
    canvas = np.zeros((*shape, 3), np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
    return canvas


class _Encoder:
    def __init__(self, container: Any, source: Any, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._container = container
        self._source = source
        self._stream: Any = None
        self._sound: Iterator[Any] = iter(())
        self._next_sound: Any = None
        self._durations: dict[int, int] = {}
        self._latest_tick = -1

    def _start(self, frame: VideoFrame) -> None:
        is_avi = self._container.format.name == "avi"
        rate = (1 / frame.duration).limit_denominator(1001) or Fraction(1, 1001)
        # One thread keeps the bytes the same on every run. Without B frames, each frame's duration is stored as given.
        stream = self._container.add_stream("libx264", rate, options={"preset": "veryfast", "crf": "18", "bf": "0"})
        codec = stream.codec_context
        codec.thread_count = 1
        codec.height, codec.width = self._shape
        codec.pix_fmt = "yuv444p" if codec.width % 2 or codec.height % 2 else "yuv420p"
        codec.sample_aspect_ratio = frame.pixel_shape
        codec.colorspace = _BT709
        stream.time_base = codec.time_base = 1 / rate if is_avi else _TICK
        self._stream = stream
        if self._source:
            original = self._source.streams.best("video").codec_context
            codec.color_primaries = original.color_primaries
            codec.color_trc = original.color_trc
            self._sound = sound_packets(self._source, self._container)
            self._next_sound = next(self._sound, None)

    def append(self, frame: VideoFrame) -> None:
        if self._stream is None:
            self._start(frame)
        codec = self._stream.codec_context
        picture = av.VideoFrame.from_ndarray(_fitted(frame.pixels, self._shape), format="bgr24")
        picture = picture.reformat(format=codec.pix_fmt, dst_colorspace=_BT709, threads=1)
        self._latest_tick = max(round(frame.time / codec.time_base), self._latest_tick + 1)
        picture.pts = self._latest_tick
        picture.time_base = codec.time_base
        self._durations[picture.pts] = max(round(frame.duration / codec.time_base), 1)
        self._write_video(picture)
        self._write_sound(until=frame.time)

    def finish(self) -> None:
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
