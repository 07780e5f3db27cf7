"""One picture and its halvings, made once and shared by every cascade that scans it."""

from vj.detection.levels import Octave, stack_octaves
from vj.formats.images import Pixels


class Pyramid:
    """`planes` are grey or YCrCb, as `as_planes` gives them. The scanner resamples each level from an octave."""

    def __init__(self, planes: Pixels) -> None:
        self.planes = planes
        self.shape = planes.shape[:2]
        self._stacked: Pixels | None = None
        self._depth = 0

    @property
    def has_colour(self) -> bool:
        """A grey cascade reads only the first of the three planes."""
        return self.planes.ndim == 3

    def pixels(self, octaves: list[Octave]) -> Pixels:
        """A flat array that holds at least these octaves."""
        if self._stacked is None or len(octaves) > self._depth:
            self._stacked = stack_octaves(self.planes, octaves)
            self._depth = len(octaves)
        return self._stacked
