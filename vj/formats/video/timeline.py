"""One timeline for a video's pictures and sound, also where recordings were joined and their clocks start again."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from av.format import Flags

_SECONDS_BACK = Fraction(1, 2)
"""A smaller step back is a muxer's sloppiness, and no joint."""
_SECONDS_FORWARD = 3600
"""In a format that can be joined, a larger step is no pause. FFmpeg also turns a long step back into one."""


def continuous_packets(container: Any) -> Iterator[Any]:
    """Those of video and sound. Each part is moved as a whole to the end of the one before, so it stays in sync."""
    longest_step = _SECONDS_FORWARD if container.format.flags & Flags.ts_discont.value else math.inf
    offsets = [Fraction(0)]
    part_of: dict[int, int] = {}
    previous: dict[int, Fraction] = {}
    end = Fraction(0)
    for packet in container.demux([*container.streams.video, *container.streams.audio]):
        if packet.pts is not None:
            index = packet.stream.index
            tick = packet.time_base
            if packet.dts is not None:
                if index in previous and not -_SECONDS_BACK <= packet.dts * tick - previous[index] <= longest_step:
                    if part_of[index] == len(offsets) - 1:  # It is the first stream to reach this joint.
                        offsets.append(end - packet.pts * tick)
                    part_of[index] = len(offsets) - 1
                previous[index] = packet.dts * tick
            if shift := round(offsets[part_of.setdefault(index, len(offsets) - 1)] / tick):
                packet.pts += shift
                packet.dts = None if packet.dts is None else packet.dts + shift
            end = max(end, (packet.pts + (packet.duration or 0)) * tick)
        yield packet
