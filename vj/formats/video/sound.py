"""Carry a video's sound over to its copy."""

import contextlib
import io
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

from vj.formats.video.reading import container_kind, start_of
from vj.formats.video.timeline import continuous_packets

_COPIED_CODECS = ("aac", "ac3", "alac", "eac3", "mp3")
"""Other sound is encoded afresh, since few players take it in an MP4 file."""
_COPIED_FROM = ("mov", "matroska")
"""In other containers, the rate and the channels may change on the way."""
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)


def sound_packets(source: Any, container: Any) -> Iterator[Any]:
    """Add a stream to `container` for each sound track of `source`, and give their packets in order."""
    tracks = {track.index: _Track(track, container) for track in source.streams.audio if track.codec_context}
    if not tracks:
        return
    with contextlib.suppress(av.FFmpegError):  # Whoever reads the frames tells of the damage.
        for packet in continuous_packets(source):
            if packet.stream.index in tracks and packet.size:
                yield from tracks[packet.stream.index].packets_for(packet)
    for track in tracks.values():
        yield from track.packets_for(None)


def _can_be_copied(original: Any, kind: str) -> bool:
    codec = original.codec_context.codec.canonical_name
    if codec not in _COPIED_CODECS or container_kind(original.container) not in _COPIED_FROM or kind == "avi":
        return False
    try:  # Only the muxer knows all that it refuses, such as MP3 at 11 kHz.
        with av.open(io.BytesIO(), "w", kind) as trial:
            trial.add_stream_from_template(original)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


class _Track:
    def __init__(self, original: Any, container: Any) -> None:
        self._original = original
        self._start = start_of(original.container)
        self._is_copied = _can_be_copied(original, container.format.name)
        self._latest: int | None = None
        self._resampler: Any = None
        self._resampled_from: tuple[str, str, int] | None = None
        self._sample_count = 0
        if self._is_copied:
            self._stream = container.add_stream_from_template(original)
        else:
            codec = original.codec_context
            rate = codec.rate if codec.rate in _AAC_RATES else _AAC_RATES[-1]
            layout = {1: "mono", 6: "5.1"}.get(codec.channels, "stereo")
            self._stream = container.add_stream("aac", rate, layout=layout)

    def packets_for(self, packet: Any) -> Iterator[Any]:
        """None ends the track."""
        for result in self._copied(packet) if self._is_copied else self._encoded(packet):
            if self._latest is not None and result.dts <= self._latest:  # A container refuses a step back in time.
                result.pts = result.dts = self._latest + (result.duration or 1)
            self._latest = result.dts
            yield result

    def _copied(self, packet: Any) -> Iterator[Any]:
        if packet is not None and packet.dts is not None:
            packet.pts = packet.dts = packet.dts - round(self._start / packet.time_base)
            packet.stream = self._stream
            yield packet

    def _encoded(self, packet: Any) -> Iterator[Any]:
        with contextlib.suppress(av.FFmpegError):  # A damaged packet is left out.
            for sound in self._original.decode(packet):
                for resampled in self._resampled(sound):
                    yield from self._stream.encode(resampled)
        if packet is None:
            yield from self._stream.encode(None)

    def _resampled(self, sound: Any) -> Iterator[Any]:
        """In the encoder's own form, and timed in its samples."""
        rate = self._stream.codec_context.rate
        if self._resampled_from != (form := (sound.format.name, sound.layout.name, sound.rate)):
            self._resampled_from = form
            self._resampler = av.AudioResampler("fltp", self._stream.codec_context.layout, rate)
        if sound.pts is not None:
            due = round((sound.pts * self._original.time_base - self._start) * rate)
            if due > self._sample_count + rate // 50:  # A gap, and no rounding of the time stamps.
                self._sample_count = due
        sound.pts = None
        for resampled in self._resampler.resample(sound):
            resampled.pts = self._sample_count
            resampled.time_base = Fraction(1, rate)
            self._sample_count += resampled.samples
            yield resampled
