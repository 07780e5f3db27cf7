"""Decide by tracks what to hide in a video.

Evidence adds up along a track. Once it is enough, the object is hidden in all of the track's frames, earlier ones too,
and is followed by its pixels through those in which it was missed. A flicker never gathers enough. A cut ends all.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from vj.detection.hiding.following import Lead, is_cut, next_lead
from vj.detection.tracking.motion import Array
from vj.detection.tracking.numbering import Luggage
from vj.detection.tracking.scene import thumbnail
from vj.detection.tracking.tracker import Tracker
from vj.formats.frames import Frame
from vj.model.boxes import clipped, overlaps
from vj.model.detections import Detections

_FRAMES_HELD = 24
# Strengths are scores over their usual thresholds.
_STARTS_A_TRACK = 0.4
_NEUTRAL = 0.5
"""A sighting that is stronger adds to the evidence."""
_FADING = 0.85
_ENOUGH = 0.9
_ENOUGH_TO_COUNT = 0.6
"""Of strength above 1, added up. What has less is hidden to be safe, but gets no number."""
_STEPS_IN_DOUBT = 12
_STEPS_IF_SURE = 75
"""For how many frames an object is followed by its pixels alone: with less than that, and with more."""
_SHORT_SHOT = 4
_SAME_OBJECT = 0.4


@dataclass
class _Held(Generic[Luggage]):
    frame: Frame
    found: Detections
    """With their tracks' keys."""
    strengths: Array
    luggage: Luggage
    leads: dict[int, Lead] = field(default_factory=dict)
    """Of all that is to be hidden, by key."""


class _Shot(Generic[Luggage]):
    """The frames between two cuts. Objects get numbers from `first_number` on."""

    def __init__(self, first_number: int) -> None:
        self.held: deque[_Held[Luggage]] = deque()
        self.next_number = first_number
        self._tracker = Tracker()
        self._count = 0
        self._evidence: dict[int, float] = {}
        self._accepted: dict[int, Detections] = {}
        """Each one's latest sighting."""
        self._surpluses: dict[int, float] = {}
        self._numbers: dict[int, int] = {}

    def add(self, frame: Frame, found: Detections, strengths: Array, luggage: Luggage) -> None:
        self._count += 1
        number = self._count if frame.number is None else frame.number
        numbered = found.replace(neighbours=np.arange(len(found)))
        tracked = self._tracker.follow(numbered, strengths >= _STARTS_A_TRACK, number, frame.pixels)
        # Steadied boxes lag, so those that were found are hidden.
        found = found.pick(tracked.neighbours, tracks=tracked.tracks, labels=tracked.labels)
        self.held.append(latest := _Held(frame, found, strengths[tracked.neighbours], luggage))

        speeds = dict(zip(self._tracker.tracks["key"].tolist(), self._tracker.tracks["speed"], strict=True))
        self._evidence = {key: _FADING * self._evidence.get(key, 0) for key in speeds}
        for row, (key, strength) in enumerate(zip(found.tracks.tolist(), latest.strengths, strict=True)):
            self._evidence[key] += max(strength - _NEUTRAL, 0)
            self._surpluses[key] = self._surpluses.get(key, 0) + max(strength - 1, 0)
            if key in self._accepted or self._evidence[key] >= _ENOUGH:
                latest.leads[key] = self._accept(key, found[[row]], speeds[key].copy(), len(self.held) - 1)
        self._follow_onward()
        in_use = speeds.keys() | {key for held in self.held for key in held.leads}
        for table in (self._accepted, self._surpluses, self._numbers):
            for key in table.keys() - in_use:
                del table[key]

    def _accept(self, key: int, sighting: Detections, speed: Array, seen_at: int) -> Lead:
        """Also hides it in the held frames before number `seen_at`, as far back as it is not yet hidden."""
        self._accepted[key] = sighting
        box = sighting.boxes[0].astype(np.float64)
        steps = _STEPS_IF_SURE if self._surpluses[key] >= _ENOUGH_TO_COUNT else _STEPS_IN_DOUBT
        lead: Lead | None = Lead(box, -speed, steps)
        for place in reversed(range(seen_at)):
            held, later = self.held[place], self.held[place + 1]
            if key in held.leads and not held.leads[key].blind_steps:
                break
            if len(boxes := held.found.boxes[held.found.tracks == key]):
                lead = Lead(boxes[0].astype(np.float64), lead.move if lead else -speed, steps)
            elif lead:
                lead = _unless_hidden(next_lead(lead, later.frame.pixels, held.frame.pixels), held, key)
            if lead and not (lead.blind_steps and key in held.leads):
                held.leads[key] = lead
        return Lead(box, speed, steps)

    def _follow_onward(self) -> None:
        if len(self.held) > 1:
            before, latest = self.held[-2], self.held[-1]
            for key in sorted(before.leads.keys() - latest.leads.keys()):
                lead = next_lead(before.leads[key], before.frame.pixels, latest.frame.pixels)
                if lead := _unless_hidden(lead, latest, key):
                    latest.leads[key] = lead

    def end(self) -> None:
        """A shot that was too short to gather evidence hides whatever reached its threshold."""
        for place, held in enumerate(self.held if self._count <= _SHORT_SHOT else ()):
            for row in np.flatnonzero(held.strengths >= 1).tolist():
                key = int(held.found.tracks[row])
                held.leads[key] = self._accept(key, held.found[[row]], np.zeros(2), place)

    def release(self) -> tuple[Detections, Luggage]:
        """What the oldest frame hides. A box that was only followed there has a score of 0."""
        held = self.held.popleft()
        for key in held.leads:
            if key not in self._numbers and self._surpluses.get(key, 0) >= _ENOUGH_TO_COUNT:
                self._numbers[key] = self.next_number
                self.next_number += 1
        scores = dict(zip(held.found.tracks.tolist(), held.found.scores.tolist(), strict=True))
        hidden = Detections.joined([self._accepted[key] for key in held.leads]).replace(
            boxes=clipped(np.reshape([lead.box for lead in held.leads.values()], (-1, 4)), held.frame.pixels.shape),
            scores=np.array([scores.get(key, 0.0) for key in held.leads]),
            tracks=np.array([self._numbers.get(key, 0) for key in held.leads], np.intp),
            lacked_colour=held.found.lacked_colour,
        )
        return hidden[hidden.boxes[:, 2:].min(axis=1) > 0].best_first(), held.luggage


def _unless_hidden(lead: Lead | None, held: _Held[Luggage], key: int) -> Lead | None:
    """None if it has run into another track's box, which is then the same object."""
    if lead is None:
        return None
    others = np.reshape([other.box for other_key, other in held.leads.items() if other_key != key], (-1, 4))
    return lead if overlaps(lead.box[None], others).max(initial=0) < _SAME_OBJECT else None


def hidden_in_video(frames: Iterable[tuple[Frame, Detections, Array, Luggage]]) -> Iterator[tuple[Detections, Luggage]]:
    """From each frame's detections and their strengths, to what must be hidden in it."""
    shot: _Shot[Luggage] = _Shot(1)
    last_thumbnail = None
    is_unlike = False

    def finish_shot() -> Iterator[tuple[Detections, Luggage]]:
        shot.end()
        while shot.held:
            yield shot.release()

    for frame, found, strengths, luggage in frames:
        small = thumbnail(frame.pixels)
        was_unlike, is_unlike = is_unlike, last_thumbnail is not None and is_cut(last_thumbnail, small)
        # In a video, several in a row are something large that rushes past.
        if is_unlike and (frame.number is None or not was_unlike):
            yield from finish_shot()
            shot = _Shot(shot.next_number)
        last_thumbnail = small
        shot.add(frame, found, strengths, luggage)
        if len(shot.held) > _FRAMES_HELD:
            yield shot.release()
    yield from finish_shot()
