"""Know a model's training pictures again, even resized or saved anew, from a few numbers that show nothing of them.

A fingerprint is a picture's brightness and a random projection of its coarse shapes. Such a projection roughly keeps
distances (Johnson and Lindenstrauss 1984), so a copy lies near its original, and a frame in which an object has moved
does not.
"""

import functools
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from vj.formats.dataset_folder import Dataset
from vj.formats.images import Pixels

Array = NDArray[np.float64]

MOST_REMEMBERED = 4000
"""That is 128 kB of a model's file."""
_NUMBERS = 12
_STORED_AS = np.dtype("<f2")
_FIRST_SIDE = 256
_SIDE = 32
_FREQUENCIES = 16
_BRIGHTNESS_WEIGHT = 0.25
"""Encoders shift brightness more than they change shapes."""
_ROWS_AT_ONCE = 500

# Distances are in grey levels, as a root mean square over the picture.
_IDENTICAL = 0.05
_LEAST_REACH = 0.2
_ENCODING_ERROR = 0.7
_RESIZING_ERROR = 0.05
"""As a share of the picture's contrast."""
_SHARE_OF_GAP = 0.35


class _Record(msgspec.Struct):
    """What a model holds as `training["pictures"]`."""

    version: Literal[1]
    count: int
    fingerprints: bytes


@functools.cache
def _projection() -> Array:
    """Its signs come from a hash, since NumPy's random numbers may change between releases."""
    shape = _NUMBERS - 1, _FREQUENCIES**2 - 1
    noise = np.frombuffer(hashlib.shake_128(b"vj").digest(shape[0] * shape[1]), np.uint8).reshape(shape)
    return np.where(noise < 128, -1, 1) / np.sqrt(shape[0])


def fingerprint(grey: Pixels) -> Array:
    """It hardly depends on the picture's size or shape."""
    height, width = grey.shape
    smaller = cv2.resize(grey, (min(width, _FIRST_SIDE), min(height, _FIRST_SIDE)), interpolation=cv2.INTER_AREA)
    thumbnail = cv2.resize(smaller.astype(np.float64), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    waves = cv2.dct(thumbnail)[:_FREQUENCIES, :_FREQUENCIES].ravel() / _SIDE
    return np.array([_BRIGHTNESS_WEIGHT * waves[0], *_projection() @ waves[1:]])


def remember_pictures(dataset: Dataset) -> dict[str, Any]:
    """For `training["pictures"]`: the fingerprints of the whole pictures, or of an even sample if they are many."""
    count = len(dataset.index.backgrounds)
    kept = min(count, MOST_REMEMBERED)
    pictures = (dataset.background(step * count // kept) for step in range(kept))
    prints = [fingerprint(np.atleast_3d(planes)[..., 0]) for planes in pictures]
    return msgspec.to_builtins(_Record(1, count, np.array(prints, _STORED_AS).tobytes()))


class Memory(NamedTuple):
    """What a model knows of its training pictures."""

    fingerprints: Array
    is_whole: bool
    """False if they are only a sample."""

    @classmethod
    def of(cls, training: Mapping[str, Any]) -> "Memory | None":
        """None if the model's training record holds nothing that this release can read."""
        try:
            record = msgspec.convert(training.get("pictures"), _Record)
            prints = np.frombuffer(record.fingerprints, _STORED_AS).reshape(-1, _NUMBERS)[:MOST_REMEMBERED]
        except (msgspec.ValidationError, ValueError):
            return None
        is_sound = len(prints) and np.isfinite(prints).all()
        return cls(prints.astype(np.float64), len(prints) >= record.count) if is_sound else None

    def recognises(self, fingerprints: Sequence[Array]) -> NDArray[np.bool_]:
        """Which are those of training pictures."""
        reaches = self._reaches()
        return np.concatenate([(part <= reaches**2).any(axis=1) for part in self._squared_distances(fingerprints)])

    def _reaches(self) -> Array:
        """How far each picture's copies may lie from it.

        A fixed camera's frames lie close together, so a copy must also be much nearer than the next training picture.
        """
        parts = self._squared_distances(self.fingerprints)
        gaps = np.sqrt(np.concatenate([part.min(axis=1, where=part > _IDENTICAL**2, initial=np.inf) for part in parts]))
        contrasts = np.linalg.norm(self.fingerprints[:, 1:], axis=1)
        return np.clip(_SHARE_OF_GAP * gaps, _LEAST_REACH, _ENCODING_ERROR + _RESIZING_ERROR * contrasts)

    def _squared_distances(self, fingerprints: Sequence[Array] | Array) -> Iterator[Array]:
        """(some of those, all of its own), in parts."""
        own = self.fingerprints
        for start in range(0, len(fingerprints), _ROWS_AT_ONCE):
            some = np.array(fingerprints[start : start + _ROWS_AT_ONCE])
            yield (some**2).sum(axis=1, keepdims=True) + (own**2).sum(axis=1) - 2 * some @ own.T
