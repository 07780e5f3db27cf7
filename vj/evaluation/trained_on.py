"""Notice test pictures that a model was trained on, since they flatter its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vj.evaluation.fingerprints import Array, Memory, fingerprint
from vj.formats.images import Pixels, as_planes
from vj.model.detections import Detections

if TYPE_CHECKING:
    from vj.detection.sweep import Finder


class TrainedOn(NamedTuple):
    """The test pictures that a model was trained on."""

    paths: list[Path]
    is_complete: bool
    """False if the model remembers only a sample of its pictures, so that there may be more."""

    @classmethod
    def among(cls, paths: Sequence[Path], fingerprints: Sequence[Array], memories: Sequence[Memory]) -> "TrainedOn":
        """Of several models, any one will do."""
        is_known = np.any([memory.recognises(fingerprints) for memory in memories], axis=0)
        return cls(
            [paths[number] for number in np.flatnonzero(is_known).tolist()], all(memory.is_whole for memory in memories)
        )

    def warning(self, pictures: int) -> str:
        """Empty if there are none."""
        if not self.paths:
            return ""
        count = f"{len(self.paths):,}" if self.is_complete else f"at least {len(self.paths):,}"
        return (
            f"The model was trained on {count} of these {pictures:,} pictures, such as {self.paths[0]}. "
            "That flatters its figures; test it on pictures that it has not seen."
        )


@dataclass(frozen=True)
class Fingerprinting:
    """A finder that can also take each picture's fingerprint, so that the picture is decoded once."""

    finder: "Finder"
    is_wanted: bool

    @property
    def needs_colour(self) -> bool:
        return self.finder.needs_colour

    def detect(self, image: Pixels) -> tuple[Detections, Array]:
        return self.finder.detect(image), fingerprint(as_planes(image)) if self.is_wanted else np.empty(0)

    def with_jobs(self, jobs: int | None) -> "Fingerprinting":
        return replace(self, finder=self.finder.with_jobs(jobs))
