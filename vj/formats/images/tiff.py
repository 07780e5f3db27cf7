"""The pages of a TIFF file.

tifffile and imagecodecs decode nearly all. Pillow is given the rest, such as YCbCr, in the layouts that it reads well.
"""

import contextlib
import logging
import math
from functools import cached_property
from typing import IO, Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT

from vj.errors import VjError
from vj.formats.images.bands import Samples, image_of, shares

MAX_PAGES = 100_000
MAX_PAGE_BYTES = 4 << 30
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_OPACITIES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

# It logs odd metadata that does not touch the pixels.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffPages:
    """Thumbnails and masks are no pages."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        self._tiff = tifffile.TiffFile(file, name="picture", is_lsm=False, is_ndpi=False, is_scanimage=False)
        self._directories: list[int] = []
        page: Any
        for directory, page in enumerate(self._tiff.pages):
            if directory >= MAX_PAGES:
                raise VjError(f"over the limit of {MAX_PAGES:,} pages")
            if not directory or not (page.is_reduced or page.is_mask):
                self._directories.append(directory)
        if not self._directories or self._promises_more():
            raise VjError("damaged image (a page is missing)")

    def _promises_more(self) -> bool:
        """tifffile stops quietly where a file was cut short."""
        self._file.seek(self._tiff.pages.next_page_offset or 0)
        return any(self._file.read(self._tiff.tiff.offsetsize))

    def __len__(self) -> int:
        return len(self._directories)

    def _page(self, number: int) -> Any:
        return self._tiff.pages[self._directories[number]]

    def stored_size(self, number: int) -> tuple[int, int]:
        """Width and height."""
        page = self._page(number)
        return int(page.imagewidth), int(page.imagelength)

    def orientation(self, number: int) -> object:
        """The tag's value."""
        return self._page(number).tags.valueof(ExifTags.Base.Orientation)

    def profile(self, number: int) -> object:
        """The value of the tag for an ICC colour profile."""
        return self._page(number).iccprofile

    def decode(self, number: int) -> tuple[Image.Image, bool]:
        """At 8 bits, and whether it has been turned upright, as Pillow does."""
        page = self._page(number)
        if page.nbytes > MAX_PAGE_BYTES:
            raise VjError(f"over the limit of {MAX_PAGE_BYTES >> 30} GB a page")
        ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
        if len(ends) < math.prod(page.chunked) or max(ends) > self._tiff.filehandle.size:
            raise VjError("damaged image (some of its pixels are missing)")
        if page.photometric in (*_GREYS, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED):
            with contextlib.suppress(ValueError, ImportError, NotImplementedError):  # It lacks the codec.
                planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
                return _interpreted(np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1), page), False
        if (image := self._decoded_by_pillow(page)) is None:
            raise VjError("damaged image, or a rare kind of TIFF")
        return image, True

    def _decoded_by_pillow(self, page: Any) -> Image.Image | None:
        is_one_band = page.samplesperpixel == 1
        is_planar_grey = page.planarconfig == PLANARCONFIG.SEPARATE and page.photometric in _GREYS and not is_one_band
        if page.sampleformat != SAMPLEFORMAT.UINT or page.bitspersample > (16 if is_one_band else 8) or is_planar_grey:
            return None
        try:
            image = self._pillow
            image.seek(page.index)
        except (UnidentifiedImageError, SyntaxError):
            return None
        image.info.pop("xmp", None)
        if page.bitspersample > 8:
            return _interpreted(np.atleast_3d(np.asarray(image)), page)
        is_whole = page.photometric not in _GREYS or _bands_shown(page) == 1
        return image.copy() if is_whole else None

    @cached_property
    def _pillow(self) -> Image.Image:
        # Given a name instead of a file, Pillow maps a turned TIFF into memory with its sides mixed up.
        return Image.open(self._file, formats=["TIFF"])


def _opacity_band(page: Any) -> int | None:
    """Any other extra band, such as near infrared, is not shown."""
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 and not page.extrasamples:
        return 3  # As OpenCV writes it.
    first = page.samplesperpixel - len(page.extrasamples)
    return next((band for band, meaning in enumerate(page.extrasamples, first) if meaning in _OPACITIES), None)


def _bands_shown(page: Any) -> int:
    """GDAL marks colour as grey with extra bands unless it has 8 bits."""
    return 3 if (_opacity_band(page) or page.samplesperpixel) >= 3 else 1


def _interpreted(samples: Samples, page: Any) -> Image.Image:
    band = _opacity_band(page)
    opacity = None if band is None else samples[..., band]
    if page.photometric == PHOTOMETRIC.PALETTE:
        colours = (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0].astype(np.intp)]
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        light = 1 - shares(samples[..., :4])
        colours = np.rint(255 * light[..., :3] * light[..., 3:]).astype(np.uint8)
    elif page.bitspersample < 8:
        colours = samples[..., : _bands_shown(page)].astype(np.uint8) * (255 // (2**page.bitspersample - 1))
    else:
        colours = samples[..., : _bands_shown(page)]
    image = image_of(colours, opacity, is_inverted=page.photometric == PHOTOMETRIC.MINISWHITE)
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:  # Its colours were multiplied by its opacity.
        return Image.frombytes("RGBa", image.size, image.convert("RGBA").tobytes()).convert("RGBA")
    return image
