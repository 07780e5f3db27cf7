"""Video files, through PyAV, which is imported only once a video is met."""

from vj.formats.files import PathLike
from vj.formats.search import suffix_of

SUFFIXES = frozenset(
    f".{name}"
    for name in (
        "264 265 3g2 3gp asf avi dv f4v flv h264 h265 hevc m2t m2ts m2v m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf "
        "ogv qt ts vob webm wmv y4m"
    ).split()
)


def is_video(path: PathLike) -> bool:
    """By its name."""
    return suffix_of(path) in SUFFIXES
