"""Picture files and arrays, as upright 8-bit pixels."""

from vj.formats.images.planes import AnyImage, Pixels, as_bgr, as_image, as_planes, grey_of
from vj.formats.images.reading import (
    SUFFIXES,
    find_images,
    image_orientation,
    image_size,
    is_image,
    open_picture,
    page_count,
    read_image,
    read_opacity,
)
from vj.formats.images.writing import encode_image, write_figure

__all__ = [
    "SUFFIXES",
    "AnyImage",
    "Pixels",
    "as_bgr",
    "as_image",
    "as_planes",
    "encode_image",
    "find_images",
    "grey_of",
    "image_orientation",
    "image_size",
    "is_image",
    "open_picture",
    "page_count",
    "read_image",
    "read_opacity",
    "write_figure",
]
