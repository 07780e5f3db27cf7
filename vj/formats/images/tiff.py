"""The pages of a TIFF file, from its directories alone: Pillow's reader refuses some kinds of deep pixels outright."""

from typing import IO, NamedTuple

from PIL import ExifTags, TiffImagePlugin

from vj.errors import VjError

MAX_PAGES = 100_000
_SUBFILE_TYPE = 254
_REDUCED_OR_MASK = 0b101
_WHITE_IS_ZERO = 0
_BIG_TIFF = 43


class TiffPage(NamedTuple):
    """What a page's tags say."""

    directory: int
    """Its place in the file, thumbnails counted."""
    stored_size: tuple[int, int]
    orientation: object
    is_deep: bool
    is_inverted: bool


def is_tiff(file: IO[bytes]) -> bool:
    """By its first bytes."""
    file.seek(0)
    return file.read(4) in TiffImagePlugin.PREFIXES


def tiff_pages(file: IO[bytes]) -> list[TiffPage]:
    """Thumbnails and masks are no pages."""
    file.seek(0)
    header = file.read(16)
    tags = TiffImagePlugin.ImageFileDirectory_v2(header if header[2] == _BIG_TIFF else header[:8])
    pages: list[TiffPage] = []
    seen: set[int] = set()
    while tags.next and tags.next not in seen:
        if len(seen) >= MAX_PAGES:
            raise VjError(f"over the limit of {MAX_PAGES:,} pages")
        seen.add(tags.next)
        file.seek(tags.next)
        tags.load(file)
        if not pages or not tags.get(_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK:
            page = TiffPage(
                directory=len(seen) - 1,
                stored_size=(int(tags[TiffImagePlugin.IMAGEWIDTH]), int(tags[TiffImagePlugin.IMAGELENGTH])),
                orientation=tags.get(ExifTags.Base.Orientation),
                is_deep=max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) > 8,
                is_inverted=tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO,
            )
            pages.append(page)
    if not pages:
        raise VjError("damaged image (it has no page)")
    return pages
