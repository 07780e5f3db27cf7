"""Where each track is expected next, and how surely: a Kalman (1960) filter of its centre, at a steady speed.

Variances are in shares of the object's size, and are the same across and down. With p that of the place, s that of the
speed, c their covariance and r that of a box that is found:

    after t frames   p <- p + 2 t c + t^2 s       c <- c + t s              s <- s + t x acceleration^2
    at a sighting    place += residual x p / (p + r)                        speed += residual x c / (p + r)
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Numbers = NDArray[np.intp]
Tracks = NDArray[np.void]

TRACK = np.dtype(
    [(name, np.float64, 2) for name in ("centre", "size", "speed", "cut")]
    + [(name, np.float64) for name in ("place_variance", "covariance", "speed_variance")]
    + [(name, np.intp) for name in ("key", "label", "sightings", "age", "misses")]
    + [("is_confirmed", np.bool_)]
)
"""Speeds are in pixels a frame. `sightings` are the sure ones, and `misses` count the frames since any."""

_BOX_NOISE = 0.08
_ACCELERATION = 0.012
_ACCELERATION_A_SPEED = 0.06
_SIZE_GAIN = 0.3
_NEAR_THE_EDGE = 0.05


class Sightings(NamedTuple):
    """One frame's boxes."""

    centre: Array
    size: Array
    cut: Array
    """Across and down: -1 if the picture's first edge may cut the object, 1 if its last may, and else 0."""
    label: Numbers
    is_sure: NDArray[np.bool_]

    @classmethod
    def of(cls, boxes: NDArray[np.number], labels: Numbers, is_sure: NDArray[np.bool_], extent: Array) -> "Sightings":
        """In a picture of that width and height."""
        corners = boxes[:, :2].astype(np.float64)
        sizes = np.maximum(boxes[:, 2:], 1.0)
        margins = _NEAR_THE_EDGE * sizes
        cut = (corners + sizes >= extent - margins).astype(np.float64) - (corners <= margins)
        return cls(corners + sizes / 2, sizes, cut, labels, is_sure)


class Differences(NamedTuple):
    """Between tracks and sightings, pair by pair. A box that the edge cuts is first made as large as the other."""

    residual: Array
    """From the track's centre to the sighting's."""
    track_size: Array
    seen_size: Array

    @classmethod
    def of(cls, tracks: Tracks, seen: Sightings, rows: Numbers, columns: Numbers) -> "Differences":
        """For tracks[rows] and seen[columns]."""
        track_size, seen_size = tracks["size"][rows], seen.size[columns]
        larger = np.maximum(track_size, seen_size)
        track_growth = tracks["cut"][rows] * (larger - track_size)
        seen_growth = seen.cut[columns] * (larger - seen_size)
        residual = seen.centre[columns] - tracks["centre"][rows] + (seen_growth - track_growth) / 2
        return cls(residual, track_size + np.abs(track_growth), seen_size + np.abs(seen_growth))


def new_tracks(seen: Sightings, columns: Numbers, speed: Array, speed_variance: float) -> Tracks:
    """For seen[columns], which are expected to have that speed."""
    tracks = np.zeros(len(columns), TRACK)
    for name in ("centre", "size", "cut", "label"):
        tracks[name] = getattr(seen, name)[columns]
    tracks["speed"] = speed
    tracks["place_variance"] = _BOX_NOISE**2
    tracks["speed_variance"] = speed_variance
    return tracks


def paces(tracks: Tracks) -> Array:
    """Their speeds, in sizes a frame."""
    return np.hypot(*(tracks["speed"] / tracks["size"]).T)


def foresee(tracks: Tracks, frames: int) -> None:
    """Move them on by so many frames."""
    tracks["centre"] += frames * tracks["speed"]
    tracks["place_variance"] += 2 * frames * tracks["covariance"]
    tracks["speed_variance"] += frames * (_ACCELERATION + _ACCELERATION_A_SPEED * paces(tracks)) ** 2
    tracks["place_variance"] += frames**2 * tracks["speed_variance"]
    tracks["covariance"] += frames * tracks["speed_variance"]


def doubt_speed(tracks: Tracks, rows: Numbers, variance: Array | float, frames: int) -> None:
    """As if those tracks' speeds had been so much less sure when they were last moved on."""
    tracks["speed_variance"][rows] += variance
    tracks["covariance"][rows] += frames * variance
    tracks["place_variance"][rows] += frames**2 * variance


def correct(tracks: Tracks, seen: Sightings, rows: Numbers, columns: Numbers) -> None:
    """Those tracks have been seen there."""
    residual, track_size, seen_size = Differences.of(tracks, seen, rows, columns)
    met = tracks[rows]
    total = met["place_variance"] + _BOX_NOISE**2
    place_gain, speed_gain = met["place_variance"] / total, met["covariance"] / total
    met["centre"] += met["cut"] * (track_size - met["size"]) / 2 + place_gain[:, None] * residual
    met["speed"] += speed_gain[:, None] * residual
    met["size"] = track_size + _SIZE_GAIN * (seen_size - track_size)
    met["cut"] *= met["cut"] == seen.cut[columns]
    met["speed_variance"] -= speed_gain * met["covariance"]
    met["covariance"] *= 1 - place_gain
    met["place_variance"] *= 1 - place_gain
    tracks[rows] = met
