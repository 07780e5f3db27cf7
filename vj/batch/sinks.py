"""The pictures that a batch writes: marked copies, and crops.

Their names mirror the inputs' paths below `base`, the inputs' common folder, so that equal names do not collide.
"""

import collections
import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from vj.batch.framing import CropShape
from vj.batch.listing import Listing, has_frames
from vj.formats.files import PathLike
from vj.formats.frames import Frame
from vj.formats.images import Pixels, encode_image, is_image
from vj.formats.images.writing import writing_pages
from vj.formats.outputs.atomic import with_ending
from vj.formats.outputs.folders import FolderKind, OutputFolder
from vj.formats.outputs.policy import Outputs
from vj.formats.search import names_below, suffix_of
from vj.formats.video import is_video
from vj.formats.video.addresses import is_live, name_below
from vj.model.detections import Detections

_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png", ".mp4")
_CROP_NAME = re.compile(r"(.*?)(-\d+){1,2}\.png", re.DOTALL)
_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^[.\s]|[.\s]$')

Write = Callable[[Frame, Any], object]
"""Takes a frame, and what was found in it."""


class Written(NamedTuple):
    """One file that a sink wrote."""

    kind: FolderKind
    name: str


class Sink(Protocol):
    """Somewhere that frames go. Threads, and a cluster's workers, may write to it at once."""

    @property
    def folder(self) -> OutputFolder: ...

    def writing(self, path: str, first: Frame, written: list[Written]) -> contextlib.AbstractContextManager[Write]:
        """Takes the frames of one input, and adds the files that it makes to `written`."""


def copy_name(path: str, base: str) -> str:
    """a.gif becomes a.gif.png; so a.gif.png must grow too. A TIFF file of several pages stays one."""
    name = name_below(path, base)
    stem = os.path.splitext(name)[0]
    if suffix_of(name) in _KEPT_SUFFIXES and not is_image(stem) and not is_video(stem):
        return name
    if is_video(name):
        return str(with_ending(name, ".mp4"))
    if has_frames(path):
        return name
    return str(with_ending(name, ".png" if is_image(name) else ".png.png"))


@contextlib.contextmanager
def writing_copy(
    partial: Path, name: PathLike, original: str | None, *, is_sequence: bool
) -> Iterator[Callable[[Frame, Pixels], object]]:
    """Gives a function that takes a frame and its new pixels, for the file `partial`, which will become `name`."""
    if is_video(name):
        from vj.formats.video.writing import writing_video

        with writing_video(partial, name, original) as append_frame:
            yield lambda frame, pixels: append_frame(pixels, frame.video)
    elif is_sequence:
        with writing_pages(partial) as append_page:
            yield lambda frame, pixels: append_page(pixels, frame.profile)
    else:
        yield lambda frame, pixels: partial.write_bytes(encode_image(pixels, name, frame.profile))


@dataclass(frozen=True)
class Copies:
    """A copy of each input. Subclasses mark its frames."""

    folder: OutputFolder
    base: str

    @classmethod
    def claim(cls, outputs: Outputs, path: PathLike, kind: FolderKind, inputs: Listing, *more: Any) -> Self:
        """Copies in the folder `path`, if the policy allows them there. `more` are the subclass's own fields."""
        planned = ((copy_name(source, inputs.common_folder), source) for source in inputs)
        folder = outputs.claim_results(path, kind, planned, inputs.of_all_shards, inputs.shard)
        return cls(folder, inputs.common_folder, *more)

    @contextlib.contextmanager
    def appending(self, path: str, first: Frame, written: list[Written]) -> Iterator[Callable[[Frame, Pixels], object]]:
        """Gives a function that takes each frame of one input, with its new pixels."""
        name = copy_name(path, self.base)
        is_sequence = first.number is not None
        sound = None if is_live(path) else path
        with (
            self.folder.writing(name, path) as partial,
            writing_copy(partial, name, sound, is_sequence=is_sequence) as append,
        ):
            yield append
        written.append(Written(self.folder.kind, name))


@dataclass(frozen=True)
class MarkedCopies(Copies):
    """Each frame is marked on its own."""

    mark: Callable[[Pixels, Any], Pixels]
    """From a BGR or BGRA frame and what was found in it, to a new picture."""

    @contextlib.contextmanager
    def writing(self, path: str, first: Frame, written: list[Written]) -> Iterator[Write]:
        with self.appending(path, first, written) as append:
            yield lambda frame, found: append(frame, self.mark(frame.original, found))


@dataclass(frozen=True)
class Crops:
    """Each object as a picture of its own, in its class's folder if it has a class."""

    folder: OutputFolder
    base: str
    class_folders: dict[str, str]
    framing: CropShape

    @classmethod
    def claim(
        cls, outputs: Outputs, path: PathLike, inputs: Listing, classes: Sequence[str], framing: CropShape
    ) -> "Crops":
        """Crops in the folder `path`, if the policy allows them there."""
        class_folders = _folder_names(classes)
        planned = _named_like_crops(path, ["", *class_folders.values()], inputs)
        folder = outputs.claim_results(path, FolderKind.CROPS, planned, inputs.of_all_shards, inputs.shard)
        return cls(folder, inputs.common_folder, class_folders, framing)

    @contextlib.contextmanager
    def writing(self, path: str, first: Frame, written: list[Written]) -> Iterator[Write]:
        def write(frame: Frame, found: Detections) -> None:
            of_frame = "" if frame.number is None else f"-{frame.number:06}"
            for number, (box, label) in enumerate(zip(found.boxes.tolist(), found.labels, strict=True), 1):
                stem = Path(self.class_folders.get(label, ""), name_below(path, self.base))
                name = str(with_ending(stem, f"{of_frame}-{number}.png"))
                crop = self.framing.cut(frame.original, box)
                self.folder.write(name, encode_image(crop, name, frame.profile), path)
                written.append(Written(self.folder.kind, name))

        yield write


def _named_like_crops(folder: PathLike, subfolders: list[str], inputs: Listing) -> Iterator[tuple[str, str]]:
    """The files that are there already and that a crop could replace, each with that crop's input."""
    by_picture = collections.defaultdict(list)
    for subfolder in subfolders:
        for name in names_below(os.path.join(folder, subfolder)):
            if match := _CROP_NAME.fullmatch(name):
                by_picture[os.path.normcase(match[1])].append(os.path.join(subfolder, name))
    for source in inputs if by_picture else ():
        for name in by_picture.get(os.path.normcase(name_below(source, inputs.common_folder)), ()):
            yield name, source


def _folder_names(classes: Sequence[str]) -> dict[str, str]:
    """One plain folder for each class, even on a disk that ignores letter case."""
    folders: dict[str, str] = {}
    taken = set()
    for number, label in enumerate(classes, 1):
        name = _UNSAFE_IN_A_NAME.sub(lambda match: f"%{ord(match[0]):02X}", label)
        folders[label] = with_ending(name, f"%{number}" if name.casefold() in taken else "").name
        taken.add(name.casefold())
    return folders
