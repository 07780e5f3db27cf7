"""Encode pictures. No metadata goes with them but the colour profile, so neither a location nor a thumbnail does."""

import contextlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, PngImagePlugin, TiffImagePlugin

from vj.formats.files import PathLike
from vj.formats.images.reading import Pixels
from vj.formats.outputs.atomic import atomic_write
from vj.formats.outputs.kinds import FIGURE_STAMP
from vj.formats.search import suffix_of

_JPEG_QUALITY = 92
_JPEG_MAX_SIDE = 65_500
_JPEG_MAX_PROFILE = 16_000_000
_COLOUR_SPACE = slice(16, 20)
"""Of an ICC profile's header."""


def _as_image(pixels: Pixels) -> Image.Image:
    if pixels.ndim == 2:
        return Image.fromarray(pixels)
    return Image.fromarray(pixels[..., ::-1] if pixels.shape[2] == 3 else pixels[..., [2, 1, 0, 3]])


def _with_profile(pixels: Pixels, profile: bytes | None) -> tuple[Image.Image, bytes | None]:
    """A grey or CMYK profile does not describe RGB pixels; a copy that is still grey keeps its grey one."""
    space = (profile or b"")[_COLOUR_SPACE]
    if space == b"GRAY" and pixels.ndim == 3 and (pixels[..., :3] == pixels[..., :1]).all():
        return _as_image(pixels).convert("LA" if pixels.shape[2] == 4 else "L"), profile
    return _as_image(pixels), profile if space == b"RGB " else None


def encode_image(pixels: Pixels, name: PathLike, profile: bytes | None = None, stamp: str = "") -> bytes:
    """Grey, BGR or BGRA pixels as a file's bytes: JPEG if the name says so and it can hold them, and otherwise PNG."""
    image, profile = _with_profile(pixels, profile)
    buffer = io.BytesIO()
    fits_jpeg = max(image.size) <= _JPEG_MAX_SIDE and len(profile or b"") <= _JPEG_MAX_PROFILE
    if suffix_of(name) in (".jpg", ".jpeg") and fits_jpeg and not image.has_transparency_data:
        image.save(buffer, "JPEG", quality=_JPEG_QUALITY, icc_profile=profile, comment=stamp)
    else:
        text = PngImagePlugin.PngInfo()
        if stamp:
            text.add_text("Software", stamp)
        image.save(buffer, "PNG", compress_level=3, icc_profile=profile, pnginfo=text)
    return buffer.getvalue()


def write_figure(path: PathLike, pixels: Pixels) -> None:
    """Write a picture that vj made to be looked at, stamped so that it is never taken for one of the user's."""
    with atomic_write(path, "wb") as file:
        file.write(encode_image(pixels, path, stamp=FIGURE_STAMP))


@contextlib.contextmanager
def writing_pages(path: Path) -> Iterator[Callable[[Pixels, bytes | None], None]]:
    """Gives a function that appends a page, with its profile, to a TIFF file."""
    with open(path, "w+b") as file:
        pages = TiffImagePlugin.AppendingTiffWriter(file)

        def append(pixels: Pixels, profile: bytes | None) -> None:
            image, profile = _with_profile(pixels, profile)
            image.save(pages, "TIFF", compression="tiff_adobe_deflate", icc_profile=profile)
            pages.newFrame()

        yield append
