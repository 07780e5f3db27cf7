"""One picture and its halvings, made once and shared by every cascade and network that looks at it."""

import math

import numpy as np

from vj.detection.cropping import Octaves, stack_pictures
from vj.detection.levels import Octave, room_for_octaves, stack_octaves, with_halvings
from vj.detection.zones import Region
from vj.formats.files import PathLike
from vj.formats.images import Pixels, as_bgr, as_image, as_planes, grey_of
from vj.kernels.octaves import split_colours

_SAMPLED = 20
_NO_TINT = 128
_FAINT_TINT = 2
"""Compression leaves this much in a grey picture."""


class Pyramid:
    """`image` is grey or YCrCb, as `as_planes` gives it, or else BGR. Each level is resampled from an octave."""

    def __init__(self, image: Pixels, is_bgr: bool = False) -> None:
        self.shape = image.shape[:2]
        self.has_colour = image.ndim == 3
        """A grey cascade reads only the first of the three planes."""
        self.region: Region | None = None
        """If it is set, objects whose centres lie elsewhere need not be found."""
        self._image = image
        self._is_bgr = is_bgr
        self._stacked: dict[bool, tuple[int, Pixels]] = {}
        self._for_crops: dict[bool, Octaves] = {}

    @classmethod
    def of(cls, image: Pixels | PathLike, colour: bool) -> "Pyramid":
        """Of a file, or of a grey, BGR or BGRA array."""
        image = as_image(image, colour)
        if colour and image.size and image.shape[2:] in ((3,), (4,)):
            return cls(image[..., :3], is_bgr=True)
        return cls(as_planes(image))

    @property
    def looks_grey(self) -> bool:
        """Judged by a sample of its pixels. An empty picture does not."""
        if not all(self.shape) or not self.has_colour:
            return all(self.shape)
        sample = self._image[:: self.shape[0] // _SAMPLED + 1, :: self.shape[1] // _SAMPLED + 1]
        untinted = sample[..., :1] if self._is_bgr else _NO_TINT
        return bool(np.abs(sample[..., 1:].astype(np.int16) - untinted).max() <= _FAINT_TINT)

    def for_crops(self, colour: bool) -> Octaves:
        """What the verifier sees. The picture must not be empty."""
        colour = colour and self.has_colour
        if colour not in self._for_crops:
            if colour:
                picture = self._image if self._is_bgr else as_bgr(self._image)
            else:
                picture = grey_of(as_planes(self._image, colour=True) if self._is_bgr else self._image)
            self._for_crops[colour] = stack_pictures([picture])
        return self._for_crops[colour]

    def pixels(self, octaves: list[Octave], colour: bool) -> Pixels:
        """A flat array that holds at least these octaves: of grey, and with `colour` then of the other two planes."""
        depth, stacked = self._stacked.get(colour, (0, None))
        if stacked is None or len(octaves) > depth:
            if self._is_bgr:
                planes = room_for_octaves(3 if colour else 1, octaves)
                split_colours(self.for_crops(colour=True).pixels, math.prod(self.shape), planes)
                stacked = with_halvings(planes, octaves)
            elif colour:
                stacked = stack_octaves(self._image if self.has_colour else as_planes(self._image, colour), octaves)
            else:
                stacked = stack_octaves(grey_of(self._image), octaves)
            self._stacked[colour] = len(octaves), stacked
        return stacked
