"""Decode picture files: upright, at 8 bits, page by page."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from vj.errors import VjError, about
from vj.formats.files import PathLike, wrap_os_errors
from vj.formats.images import jpeg2000
from vj.formats.images.bands import decoded_by_opencv, image_of
from vj.formats.search import find_files, suffix_of

if TYPE_CHECKING:
    from vj.formats.images.tiff import TiffPages

Pixels = NDArray[np.uint8]

MAX_PIXELS = 175_000_000
MAX_SIDE = 1 << 17
SUFFIXES = frozenset(
    f".{name}" for name in "avif bmp gif heic heif hif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tif tiff webp".split()
)
_TOO_LARGE = f"over the limit of {MAX_PIXELS:,} pixels, or of {MAX_SIDE:,} a side"
_FORMATS = ("JPEG", "PNG", "GIF", "PPM", "BMP", "WEBP", "JPEG2000", "AVIF")
_MAX_PNG_METADATA = 256 << 20
_STRIP_PIXELS = 200_000
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow warns from half of the size that it refuses, and of odd metadata that does not touch the pixels.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")
# Photo editors write megabytes of XMP, and Pillow's own limit is one.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = _MAX_PNG_METADATA


def is_image(path: PathLike) -> bool:
    """By its name."""
    return suffix_of(path) in SUFFIXES


def find_images(folder: PathLike) -> Iterator[str]:
    """The user's pictures below a folder, in name order."""
    return find_files(folder, SUFFIXES)


def require_size(width: int, height: int) -> None:
    """Refuse a picture past the limits."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise VjError(_TOO_LARGE)


class Page(NamedTuple):
    """One decoded picture, upright and at 8 bits."""

    image: Image.Image
    profile: bytes | None
    """Its ICC colour profile."""

    def pixels(self, colour: bool) -> Pixels:
        """Grey or BGR, with transparent parts white."""
        image = self.image
        if image.mode in ("L", "1") and not image.has_transparency_data and not colour:
            return np.array(image.convert("L") if image.mode == "1" else image)
        pixels = np.empty((image.height, image.width, 3) if colour else (image.height, image.width), np.uint8)
        rows = max(_STRIP_PIXELS // image.width, 1)  # In strips, which stay in the cache.
        for top in range(0, image.height, rows):
            strip = image if rows >= image.height else image.crop((0, top, image.width, min(top + rows, image.height)))
            _convert(strip, colour, out=pixels[top : top + rows])
        return pixels

    def with_opacity(self) -> Pixels | None:
        """BGRA, if it has transparency."""
        if not self.image.has_transparency_data:
            return None
        return np.ascontiguousarray(np.asarray(self.image.convert("RGBA"))[..., [2, 1, 0, 3]])


class PictureFile:
    """An open picture file. Only a TIFF has more than one page."""

    def __init__(self, path: PathLike, file: IO[bytes]) -> None:
        self._path = path
        self._file = file
        self._tiff: TiffPages | None = None
        with _decoding(path):
            if file.read(4) in TiffImagePlugin.PREFIXES:
                from vj.formats.images import tiff

                self._tiff = tiff.TiffPages(file)

    def __len__(self) -> int:
        return len(self._tiff) if self._tiff else 1

    @cached_property
    def _image(self) -> Image.Image:
        with contextlib.suppress(UnidentifiedImageError):
            return Image.open(self._file, formats=_FORMATS)
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(self._file, formats=["HEIF"])

    def orientation(self, number: int = 0) -> int:
        """The EXIF tag: 1 is upright, and from 5 to 8 width and height change places. XMP's is ignored, as in cv2."""
        with _decoding(self._path):
            tag = self._tiff.orientation(number) if self._tiff else _exif_orientation(self._image)
            return next((known for known in _TO_UPRIGHT if tag == known), 1)

    def size(self, number: int = 0) -> tuple[int, int]:
        """Width and height once upright."""
        with _decoding(self._path):
            width, height = self._tiff.stored_size(number) if self._tiff else self._image.size
            require_size(width, height)
            if min(width, height) < 1:
                raise VjError("damaged image (it has no pixels)")
        return (height, width) if self.orientation(number) >= 5 else (width, height)

    def page(self, number: int = 0) -> Page:
        """Decode one page."""
        self.size(number)
        with _decoding(self._path):
            image, is_upright = self._tiff.decode(number) if self._tiff else (self._decoded(), False)
            profile = self._tiff.profile(number) if self._tiff else self._image.info.get("icc_profile")
            turn = None if is_upright else _TO_UPRIGHT.get(self.orientation(number))
            image = image if turn is None else image.transpose(turn)
            return Page(image, profile if isinstance(profile, bytes) else None)

    def _decoded(self) -> Image.Image:
        image = self._image
        if image.format == "JPEG2000":
            return jpeg2000.decode(image, self._data())
        if self._has_deep_colour():
            samples = decoded_by_opencv(self._data())
            return image_of(samples[..., :3], samples[..., 3] if samples.shape[2] == 4 else None)
        return _in_bytes(image)

    def _has_deep_colour(self) -> bool:
        """Pillow would keep only the top 8 bits of it, which a 12-bit camera leaves almost empty."""
        if self._image.format not in ("PNG", "PPM") or not self._image.mode.startswith("RGB"):
            return False
        layout: Any = Image.open(self._file, formats=_FORMATS).tile[0].args
        return ";16" in layout if isinstance(layout, str) else layout[-1] > 255

    def _data(self) -> bytes:
        self._file.seek(0)
        return self._file.read()


def _in_bytes(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return image_of(np.atleast_3d(np.asarray(image)))
    image.load()
    return image


def pixels_of(image: Image.Image, colour: bool) -> Pixels:
    """Grey or BGR, of a picture that the user has opened. It is taken as it lies, whatever its EXIF says."""
    require_size(*image.size)
    if not image.width or not image.height:
        return np.empty((image.height, image.width), np.uint8)
    with _decoding(getattr(image, "filename", "") or "the image"):
        return Page(_in_bytes(image), None).pixels(colour)


def _exif_orientation(image: Image.Image) -> object:
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # Its EXIF may follow the pixels.
    if "exif" not in image.info:
        return None
    exif = Image.Exif()
    try:
        exif.load(image.info["exif"])
        return exif.get(ExifTags.Base.Orientation)
    except Exception:  # Damaged metadata does not touch the pixels.
        return None


def _convert(image: Image.Image, colour: bool, out: Pixels) -> None:
    """To BGR or grey, on white."""
    import cv2

    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    # Pillow holds four bytes a pixel, which it hands over quicker than three.
    padded = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "RGBX")
    pixels = np.frombuffer(padded, np.uint8).reshape(image.height, image.width, 4)
    cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGR if colour else cv2.COLOR_RGBA2GRAY, dst=out)


@contextlib.contextmanager
def _decoding(path: PathLike) -> Iterator[None]:
    with about(path), wrap_os_errors(path):
        try:
            yield
        except UnidentifiedImageError:
            raise VjError("not an image in a format that vj reads") from None
        except Image.DecompressionBombError:
            raise VjError(_TOO_LARGE) from None
        except (VjError, OSError, MemoryError):
            raise
        except Exception as error:  # Decoders fail on damaged files with errors of every kind.
            raise VjError(f"damaged image ({' '.join(str(error).split()) or type(error).__name__})") from None


@contextlib.contextmanager
def open_picture(path: PathLike) -> Iterator[PictureFile]:
    """A named pipe that nobody writes to reads as empty, where it would block for ever."""

    def without_waiting(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))

    with contextlib.ExitStack() as stack:
        with _decoding(path):
            file: IO[bytes] = stack.enter_context(open(path, "rb", opener=without_waiting))
            if not file.seekable():
                os.set_blocking(file.fileno(), True)
                file = io.BytesIO(file.read())
        yield PictureFile(path, file)


def page_count(path: PathLike) -> int:
    """1, unless it is a TIFF of several pages. A damaged file counts as one, and is reported when it is read."""
    if suffix_of(path) not in (".tif", ".tiff") or not os.path.isfile(path):
        return 1
    with contextlib.suppress(VjError), open_picture(path) as picture:
        return len(picture)
    return 1


def _page_meant(picture: PictureFile, path: PathLike, page: int | None) -> int:
    if page is None and len(picture) > 1:
        raise VjError(f"{path}: has {len(picture)} pages, where one picture is needed; save each as a file of its own")
    return page or 0


def image_size(path: PathLike, page: int | None = None) -> tuple[int, int]:
    """Width and height once upright."""
    with open_picture(path) as picture:
        return picture.size(_page_meant(picture, path, page))


def image_orientation(path: PathLike) -> int:
    """How the pixels are stored, as an EXIF tag."""
    with open_picture(path) as picture:
        return picture.orientation()


def read_opacity(path: PathLike) -> Pixels:
    """From 0 for transparent to 255."""
    with open_picture(path) as picture:
        return np.array(picture.page().image.convert("RGBA").getchannel("A"))


def read_image(path: PathLike, colour: bool = False, page: int | None = None) -> Pixels:
    """Grey or BGR, upright, with transparent parts white."""
    with open_picture(path) as picture:
        return picture.page(_page_meant(picture, path, page)).pixels(colour)
