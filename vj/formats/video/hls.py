"""Follow an HLS playlist (RFC 8216), and give its segments as one stream of bytes."""

import base64
import re
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import urljoin

import av

from vj.errors import VjError
from vj.formats.video import web

PLAYLIST_START = re.compile(rb"(\xef\xbb\xbf)?\s*#EXTM3U")
_ATTRIBUTE = re.compile(r'(?:^|,)\s*([A-Z0-9-]+)=("[^"]*"|[^,]*)')
_MOST_PLAYLIST_BYTES = 64 << 20
_MOST_SEGMENT_BYTES = 1 << 30
_LIVE_EDGE = 3
"""A live stream is joined this many segments from its end, as the RFC advises."""


class _Segment(NamedTuple):
    address: str
    part: range | None
    """Of the bytes at that address."""
    key: str | None
    """The address of its AES key."""
    iv: int
    header: "_Segment | None" = None
    """What a fragment of an MP4 file needs before it."""


class _Playlist:
    def __init__(self, text: bytes, address: str) -> None:
        self.variants: dict[str, tuple[bool, int]] = {}
        """For each address, whether it states a frame size, which mere sound does not, and its bit rate."""
        self.segments: dict[int, _Segment] = {}
        self.seconds_per_segment = 1.0
        self.has_ended = False
        if not PLAYLIST_START.match(text):
            raise VjError("the server gave something other than a playlist")
        try:
            self._parse(text.decode("utf-8-sig", "replace").splitlines(), address)
        except (ValueError, KeyError):
            raise VjError("the playlist is malformed") from None

    def _parse(self, lines: list[str], base: str) -> None:
        number = next_byte = 0
        rank = part = key = iv = header = None
        for line in filter(None, map(str.strip, lines)):
            tag, _, value = line.partition(":")
            attributes = {name: text.strip('"') for name, text in _ATTRIBUTE.findall(value)}
            if tag == "#EXT-X-STREAM-INF":
                rank = ("RESOLUTION" in attributes, int(attributes.get("BANDWIDTH", 0)))
            elif tag == "#EXT-X-TARGETDURATION":
                self.seconds_per_segment = min(max(1.0, float(value)), 3600)
            elif tag == "#EXT-X-MEDIA-SEQUENCE":
                number = int(value)
            elif tag == "#EXT-X-ENDLIST":
                self.has_ended = True
            elif tag == "#EXT-X-BYTERANGE":
                part = _byte_range(value, next_byte)
                next_byte = part.stop
            elif tag == "#EXT-X-KEY":
                if attributes["METHOD"] not in ("NONE", "AES-128"):
                    raise VjError("of encrypted streams, vj reads only those of the method AES-128")
                key = urljoin(base, attributes["URI"]) if attributes["METHOD"] != "NONE" else None
                iv = int(attributes["IV"], 16) if "IV" in attributes else None
            elif tag == "#EXT-X-MAP":
                header_part = _byte_range(attributes["BYTERANGE"], 0) if "BYTERANGE" in attributes else None
                header = _Segment(urljoin(base, attributes["URI"]), header_part, key, iv or 0)
            elif line.startswith("#"):
                continue
            elif rank:
                self.variants[urljoin(base, line)] = rank
            else:
                self.segments[number] = _Segment(urljoin(base, line), part, key, number if iv is None else iv, header)
                number += 1
                part = None


class HlsStream:
    """Of several variants, it takes the best."""

    def __init__(self, client: web.Web, address: str, chunks: Iterable[bytes]) -> None:
        self.expired = 0
        """Segments that left the playlist before their turn."""
        self._client = client
        self._address = address
        self._has_begun = False
        self._playlist = _Playlist(_joined(chunks, _MOST_PLAYLIST_BYTES), address)
        if variants := self._playlist.variants:
            self._address = max(variants, key=variants.__getitem__)
            self._reload()
        self.is_recording = self._playlist.has_ended

    def chunks(self) -> Iterator[bytes]:
        """If one segment cannot be fetched, an error follows the others. Two in a row end the stream."""
        header = None
        problem = ""
        has_just_failed = False
        for segment in self._segments():
            try:
                if segment.header and segment.header != header:
                    yield self._decrypted(segment.header)
                    header = segment.header
                yield self._decrypted(segment)
                self._has_begun = True
                has_just_failed = False
            except VjError as error:
                problem = f"a segment is missing: {error}"
                if has_just_failed or not self._has_begun:
                    break
                has_just_failed = True
        if problem:
            raise VjError(problem)

    def _segments(self) -> Iterator[_Segment]:
        latest = None
        changed = time.monotonic()
        while True:
            playlist = self._playlist
            numbers = list(playlist.segments)
            if latest is None:
                numbers = numbers if playlist.has_ended else numbers[-_LIVE_EDGE:]
            elif numbers and numbers[-1] > latest - _LIVE_EDGE:  # Else the server has begun to count again.
                numbers = [number for number in numbers if number > latest]
                self.expired += numbers[0] - latest - 1 if numbers else 0
            for latest in numbers:
                yield playlist.segments[latest]
            if playlist.has_ended:
                return
            if numbers:
                changed = time.monotonic()
            elif time.monotonic() - changed > _LIVE_EDGE * playlist.seconds_per_segment + web.SECONDS_OF_SILENCE:
                raise VjError("the playlist gets no new segments")
            else:
                time.sleep(playlist.seconds_per_segment / 2)
            self._reload()

    def _reload(self) -> None:
        self._playlist = _Playlist(*self._fetch(self._address, _MOST_PLAYLIST_BYTES))

    def _decrypted(self, segment: _Segment) -> bytes:
        data, _ = self._fetch(segment.address, _MOST_SEGMENT_BYTES, segment.part)
        if not segment.key:
            return data
        key, _ = self._fetch(segment.key, _MOST_PLAYLIST_BYTES)
        # Python has no AES, but FFmpeg has it as a protocol, and its format "data" passes bytes through.
        name = "crypto+data:application/octet-stream;base64," + base64.b64encode(data).decode()
        options = {"key": key.hex(), "iv": f"{segment.iv:032x}", "protocol_whitelist": "crypto,data"}
        try:
            with av.open(name, format="data", options=options) as container:
                return b"".join(map(bytes, container.demux()))
        except av.FFmpegError:
            raise VjError("a segment cannot be decrypted") from None

    def _fetch(self, address: str, most_bytes: int, part: range | None = None) -> tuple[bytes, str]:
        """The bytes, and the address that redirects led to."""
        delays = iter(web.RETRY_DELAYS if self._has_begun else ())
        while True:
            try:
                with self._client.open(address, part) as response:
                    data = _joined(web.chunks_of(response), most_bytes)
                    return data[part.start : part.stop] if part and response.status != 206 else data, response.url
            except VjError:
                if (delay := next(delays, None)) is None:
                    raise
                time.sleep(delay)


def _byte_range(text: str, next_byte: int) -> range:
    length, _, offset = text.partition("@")
    start = int(offset or next_byte)
    return range(start, start + int(length))


def _joined(chunks: Iterable[bytes], most_bytes: int) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > most_bytes:
            raise VjError(f"a part of the stream is larger than {most_bytes >> 20:,} MB")
    return bytes(data)
