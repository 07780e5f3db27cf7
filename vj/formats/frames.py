"""The unit of a batch: a picture, a page of a TIFF file, or a frame of a video."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from vj.formats.images import Pixels, open_picture
from vj.formats.images.reading import Page
from vj.formats.video import is_video

if TYPE_CHECKING:
    from vj.formats.video.reading import VideoFrame


class Frame(NamedTuple):
    """One frame as it is shown."""

    number: int | None
    """From 0, or None for a lone picture."""
    pixels: Pixels
    """Grey or BGR, with transparent parts white."""
    with_opacity: Pixels | None = None
    """BGRA, if it has transparency and is to be copied."""
    profile: bytes | None = None
    video: "VideoFrame | None" = None
    """Its timing, if it is a video's."""

    @property
    def original(self) -> Pixels:
        """What copies and crops are made from."""
        return self.pixels if self.with_opacity is None else self.with_opacity

    @property
    def time(self) -> float | None:
        """In seconds from a video's start."""
        return round(float(self.video.time), 3) if self.video else None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


def read_frames(path: str, colour: bool, for_copying: bool = False) -> Iterator[Frame]:
    """The frames of any file. If it is damaged, an error follows those that can be read."""
    if is_video(path):
        from vj.formats.video import reading

        yield from video_frames(enumerate(reading.read_frames(path)))
        return
    with open_picture(path) as picture:
        if len(picture) > 1:
            for number in range(len(picture)):
                yield _frame_of(picture.page(number), number, colour, for_copying)
            return
        frame = _frame_of(picture.page(), None, colour, for_copying)
    del picture  # The decoder's own copy is freed before the scan.
    yield frame


def video_frames(numbered: Iterable[tuple[int, "VideoFrame"]]) -> Iterator[Frame]:
    """Those of a video file or a live source."""
    for number, shown in numbered:
        yield Frame(number, shown.pixels, video=shown)


def _frame_of(page: Page, number: int | None, colour: bool, for_copying: bool) -> Frame:
    with_opacity = page.with_opacity() if for_copying else None
    return Frame(number, page.pixels(colour or for_copying), with_opacity, page.profile)
