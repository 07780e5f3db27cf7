"""A test set's objects and detections, each numbered through all of its pictures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.errors import VjError
from vj.evaluation.matching import Array, Numbers
from vj.formats.annotations.records import Picture
from vj.model.detections import Detections

_NO_BOX = (np.nan,) * 4


def picture_numbers(counts: Sequence[int]) -> Numbers:
    """For things of which each picture has so many."""
    return np.repeat(np.arange(len(counts)), np.array(counts, np.intp))


class Truth:
    """The pictures, and arrays with an entry for each of their objects."""

    def __init__(self, pictures: list[Picture]) -> None:
        self.pictures = pictures
        self.objects = [item for picture in pictures for item in picture.annotations]
        self.picture_numbers = picture_numbers([len(picture.annotations) for picture in pictures])
        self.labels = np.array([item.label for item in self.objects], object)
        self.is_ignored = np.array([item.ignored for item in self.objects], bool)
        self.is_crowd = np.array([item.is_crowd for item in self.objects], bool)
        self.counts_from_one = np.array([picture.counts_from_one for picture in pictures], bool)[self.picture_numbers]
        self._boxes = np.array([item.box or _NO_BOX for item in self.objects], np.float64).reshape(-1, 4)

    def picture_of(self, target: int) -> Picture:
        """By an object's number."""
        return self.pictures[self.picture_numbers[target]]

    def boxes(self, targets: Numbers) -> Array:
        """(N, 4), by the objects' numbers."""
        boxes = self._boxes.take(targets, axis=0)
        if len(lacking := targets[np.isnan(boxes[:, 0])]):
            where = self.objects[lacking[0]].where
            raise VjError(f"{where}: evaluation needs a box for each object, and this has only points")
        return boxes


class Found(NamedTuple):
    """The detections in all pictures."""

    detections: Detections
    picture_numbers: Numbers

    @classmethod
    def joined(cls, parts: Sequence[Detections]) -> "Found":
        """From each picture's."""
        return cls(Detections.joined(parts), picture_numbers(list(map(len, parts))))

    def pick(self, chosen: NDArray[Any], **changes: Any) -> "Found":
        """Some of them, by a mask or by their numbers, and with some of the detections' fields changed."""
        return Found(self.detections.pick(chosen, **changes), self.picture_numbers[chosen])
