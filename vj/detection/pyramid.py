"""One picture and its halvings, made once and shared by every cascade that scans it."""

from vj.detection.levels import Octave, stack_octaves
from vj.formats.files import PathLike
from vj.formats.images import Pixels, as_bgr, as_image, as_planes, grey_of


class Pyramid:
    """`planes` are grey or YCrCb, as `as_planes` gives them. The scanner resamples each level from an octave."""

    def __init__(self, planes: Pixels, bgr: Pixels | None = None) -> None:
        self.planes = planes
        self.shape = planes.shape[:2]
        self._bgr = bgr
        self._stacked: Pixels | None = None
        self._depth = 0

    @classmethod
    def of(cls, image: Pixels | PathLike, colour: bool) -> "Pyramid":
        """Of a file, or of a grey, BGR or BGRA array."""
        image = as_image(image, colour)
        return cls(as_planes(image, colour), image[..., :3] if colour and image.shape[2:] in ((3,), (4,)) else None)

    @property
    def has_colour(self) -> bool:
        """A grey cascade reads only the first of the three planes."""
        return self.planes.ndim == 3

    def picture(self, colour: bool) -> Pixels:
        """Grey or BGR, as the verifier sees it."""
        if not colour or not self.has_colour or not self.planes.size:
            return grey_of(self.planes)
        return as_bgr(self.planes) if self._bgr is None else self._bgr

    def pixels(self, octaves: list[Octave]) -> Pixels:
        """A flat array that holds at least these octaves."""
        if self._stacked is None or len(octaves) > self._depth:
            self._stacked = stack_octaves(self.planes, octaves)
            self._depth = len(octaves)
        return self._stacked
