"""Keep one track for each object. In each frame:

1. Every track is moved on, and all are shifted together if the scene has jumped.
2. Sure sightings are assigned to tracks, and then weak ones to the tracks that are left (Zhang and others 2022).
3. A track whose speed is still unknown looks further away.
4. The other sure sightings start tracks, and tracks end that have left the picture or were missed for too long.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from vj.detection.tracking import motion
from vj.detection.tracking.matching import Pairs, best_pairs, likely_pairs
from vj.detection.tracking.motion import TRACK, Array, Differences, Numbers, Sightings
from vj.detection.tracking.scene import unforeseen_shift
from vj.formats.images import Pixels
from vj.model.boxes import clipped
from vj.model.detections import Detections

LONGEST_GAP = 30
"""An object that is missed in more scanned frames than this gets a new number."""
LEAST_SIGHTINGS = 3
"""What is seen in fewer frames is mostly a false alarm."""
_GAP_OF_A_NEWCOMER = 2
_GAP_AT_THE_EDGE = 3
_FAST = 0.7
"""In sizes a frame. Such an object may be in view only twice, which is enough if it moves as the others do."""
_FLEETING_FRAMES = 4
"""For an object that crosses the picture in so few, that second sighting may be a weak one."""
_LEAST_FOR_A_MEDIAN = 3
_COMMON_GAIN = 0.3
_MOSTLY_MET = 0.6
_NEWCOMER_SPEED = 0.15
_UNKNOWN_SPEED = 1.2
_SWERVE = 0.5
"""Deviations of speeds, in sizes a frame: of a newcomer's from the others', of one that does not follow the others, and
of a lone object's from its own."""
_MOST_LAG = 0.1
"""Steadying never moves a box further from where it was found, in shares of its size."""


class Tracker:
    """For the frames of one video, in order."""

    def __init__(self) -> None:
        self._tracks = np.zeros(0, TRACK)
        self._votes: dict[int, Counter[int]] = {}
        self._label_numbers: dict[str, int] = {}
        self._last_key = 0
        self._last_frame = -1
        self._last_pixels: Pixels | None = None
        self._last_shift: Array | None = None
        self._flow = np.zeros(2)
        """The usual speed of the latest objects."""
        self._flow_variance = _NEWCOMER_SPEED**2

    @property
    def tracks(self) -> motion.Tracks:
        """Those that have not ended."""
        return self._tracks

    def follow(self, found: Detections, is_sure: NDArray[np.bool_], frame: int, pixels: Pixels) -> Detections:
        """Those that belong to a track, with its key, a steadier box, and the class that it has had most often."""
        extent = np.array(pixels.shape[1::-1], np.float64)
        labels = [self._label_numbers.setdefault(label, len(self._label_numbers)) for label in found.labels]
        seen = Sightings.of(found.boxes, np.array(labels, np.intp), is_sure, extent)
        frames = max(frame - self._last_frame, 1)
        motion.foresee(self._tracks, frames)
        rows = columns = np.zeros(0, np.intp)
        if len(self._tracks) and len(found):
            rows, columns = self._meet(seen, self._pairs_in_place(seen, frames, extent, pixels), frames, extent)
        self._last_frame, self._last_pixels = frame, pixels

        rows, columns = self._start_tracks(seen, rows, columns)
        self._note_sightings(seen, rows, columns)
        followed = self._steadied(found.pick(columns), seen, rows, columns, pixels.shape)
        self._end_tracks(extent)
        return followed.pick(columns.argsort())

    def _pairs_in_place(self, seen: Sightings, frames: int, extent: Array, pixels: Pixels) -> Pairs:
        """The likely ones, once the tracks have followed any jump of the scene."""
        tracks = self._tracks
        pairs = likely_pairs(tracks, seen)
        is_recent = tracks["misses"] <= tracks["misses"][tracks["is_confirmed"]].min(initial=LONGEST_GAP)
        is_due = is_recent & ((tracks["centre"] > 0) & (tracks["centre"] < extent)).all(axis=1)
        are_all_new = not (tracks["age"][is_recent] > 1).any()
        met = min(len(set(side[pairs.is_close].tolist())) for side in (pairs.rows, pairs.columns))
        shift = None
        if are_all_new or met < _MOSTLY_MET * min(is_due.sum(), seen.is_sure.sum()):
            shift = unforeseen_shift(tracks[is_recent], seen, frames * self._flow, self._last_pixels, pixels)
        last_shift, self._last_shift = self._last_shift, shift
        if shift is None:
            return pairs
        tracks["centre"] += shift
        if are_all_new or (last_shift is not None and np.hypot(*(shift - last_shift)) < np.hypot(*shift) / 2):
            tracks["speed"] += shift / frames
        return likely_pairs(tracks, seen)

    def _meet(self, seen: Sightings, pairs: Pairs, frames: int, extent: Array) -> tuple[Numbers, Numbers]:
        """Assign sightings to tracks, and correct those. Returns the pairs."""
        tracks = self._tracks
        is_met, is_taken = np.zeros(len(tracks), bool), np.zeros(len(seen.centre), bool)
        chosen = []

        def assign(options: Pairs) -> Pairs:
            chosen.append(best_pairs(options.pick(~is_met[options.rows] & ~is_taken[options.columns])))
            is_met[chosen[-1].rows] = is_taken[chosen[-1].columns] = True
            return chosen[-1]

        sure = assign(pairs.pick(seen.is_sure[pairs.columns]))
        if not seen.is_sure.all():
            weak = assign(pairs.pick(pairs.is_close))
            is_fleeting = (np.abs(tracks["speed"][weak.rows]) * _FLEETING_FRAMES >= extent).any(axis=1)
            tracks["is_confirmed"][weak.rows[is_fleeting]] = True
        is_fast = sure.is_close & (motion.paces(tracks)[sure.rows] >= _FAST)
        tracks["is_confirmed"][sure.rows[is_fast]] = True
        has_company = len(sure.rows) >= _LEAST_FOR_A_MEDIAN
        if has_company:
            common = np.median(Differences.of(tracks, seen, sure.rows, sure.columns).residual, axis=0)
            tracks["centre"] += common
            tracks["speed"] += _COMMON_GAIN * common / frames

        is_new = tracks["age"] == 1
        searching = np.flatnonzero(~is_met & (tracks["misses"] == 0) & (is_new | (not has_company)))
        if len(searching) and (seen.is_sure & ~is_taken).any():
            variances = np.where(is_new[searching], _UNKNOWN_SPEED, _SWERVE) ** 2
            doubted = tracks[searching]
            motion.doubt_speed(doubted, np.arange(len(doubted)), variances, frames)
            further = likely_pairs(doubted, seen)
            further = assign(further._replace(rows=searching[further.rows]).pick(seen.is_sure[further.columns]))
            tracks[further.rows] = doubted[searching.searchsorted(further.rows)]

        rows = np.concatenate([part.rows for part in chosen])
        columns = np.concatenate([part.columns for part in chosen])
        motion.correct(tracks, seen, rows, columns)
        return rows, columns

    def _start_tracks(self, seen: Sightings, rows: Numbers, columns: Numbers) -> tuple[Numbers, Numbers]:
        """A newcomer is expected to move as the others do. Returns the pairs, with the new ones."""
        is_new = seen.is_sure.copy()
        is_new[columns] = False
        if not is_new.any():
            return rows, columns
        if len(others := self._tracks[self._tracks["age"] > 1]) or len(others := self._tracks[rows]):
            self._flow = np.median(others["speed"], axis=0)
            spread = np.median(np.square((others["speed"] - self._flow) / others["size"]).sum(axis=1))
            self._flow_variance = _NEWCOMER_SPEED**2 + float(spread)
        new = motion.new_tracks(seen, np.flatnonzero(is_new), self._flow, self._flow_variance)
        new["key"] = self._last_key + 1 + np.arange(len(new))
        self._last_key += len(new)
        new_rows = len(self._tracks) + np.arange(len(new))
        self._tracks = np.concatenate([self._tracks, new], dtype=TRACK)
        return np.concatenate([rows, new_rows]), np.concatenate([columns, np.flatnonzero(is_new)])

    def _note_sightings(self, seen: Sightings, rows: Numbers, columns: Numbers) -> None:
        tracks = self._tracks
        tracks["age"] += 1
        tracks["misses"] += 1
        tracks["misses"][rows] = 0
        tracks["sightings"][rows] += seen.is_sure[columns]
        tracks["is_confirmed"] |= tracks["sightings"] >= np.maximum(LEAST_SIGHTINGS, tracks["age"] / 2)
        if len(self._label_numbers) > 1:
            keys, labels = tracks["key"][rows].tolist(), tracks["label"][rows].tolist()
            for number, label in enumerate(seen.label[columns].tolist()):
                if (votes := self._votes.get(keys[number])) is None:
                    earlier = int(tracks["age"][rows[number]]) - 1
                    votes = self._votes[keys[number]] = Counter({labels[number]: earlier})
                votes[label] += 1
                labels[number] = label if votes[label] > votes[labels[number]] else labels[number]
            tracks["label"][rows] = labels

    def _steadied(
        self, found: Detections, seen: Sightings, rows: Numbers, columns: Numbers, shape: tuple[int, ...]
    ) -> Detections:
        tracks, centres, sizes = self._tracks[rows], seen.centre[columns], seen.size[columns]
        most_lag = _MOST_LAG * sizes * (seen.cut[columns] == 0)
        centres = tracks["centre"].clip(centres - most_lag, centres + most_lag)
        sizes = tracks["size"].clip(sizes - most_lag, sizes + most_lag)
        return found.replace(
            boxes=clipped(np.hstack([centres - sizes / 2, sizes]), shape),
            labels=np.array(list(self._label_numbers), object)[tracks["label"]],
            tracks=tracks["key"].copy(),
        )

    def _end_tracks(self, extent: Array) -> None:
        """One that is missed at the edge has left, so whoever comes in there next is somebody else."""
        tracks = self._tracks
        has_left = ((tracks["centre"] < 0) | (tracks["centre"] > extent)).any(axis=1)
        longest = np.where(has_left, _GAP_AT_THE_EDGE, LONGEST_GAP)
        has_ended = tracks["misses"] > np.where(tracks["is_confirmed"], longest, _GAP_OF_A_NEWCOMER)
        if has_ended.any():
            for key in tracks["key"][has_ended].tolist():
                self._votes.pop(key, None)
            self._tracks = tracks[~has_ended]
