"""Find the pictures that a label file names."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from vj.formats.annotations.splits import split_below
from vj.formats.images import find_images, is_image

_LABEL_FOLDERS = ("annotation", "annotations", "ann", "label", "labels", "label_2", "wider_face_split")
"""These lie beside the pictures or their folder, and not above them."""
_PICTURE_FOLDERS = ("images", "jpegimages", "image_2")
_UPLOAD_PREFIX = re.compile(r"^([0-9a-f]{8}__)?([0-9a-f]{8}-)?")


def name_parts(name: str) -> tuple[str, ...]:
    """A path as typed on any system, without letter case or an image's extension."""
    path = PurePosixPath(name.replace("\\", "/").lower())
    return (path.with_suffix("") if is_image(path) else path).parts


def _as_uploaded(name: str) -> str:
    """What Django, and so Label Studio, makes of a file's name."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_")).lower()


class Locator:
    """Looks below `images`, or beside the source, and then in the working folder."""

    def __init__(self, source: Path, images: Path | None) -> None:
        folder = source if source.is_dir() else source.parent
        is_apart = folder.absolute().name.lower() in _LABEL_FOLDERS
        self.root = images or (Path(os.path.normpath(folder / os.pardir)) if is_apart else folder)
        self._first_bases = (images,) if images else ()
        self._last_bases = (self.root, folder, source.parent, Path())

    @cached_property
    def by_stem(self) -> dict[str, list[Path]]:
        """All pictures below the root."""
        found: dict[str, list[Path]] = {}
        for path in find_images(self.root):
            found.setdefault(name_parts(path)[-1], []).append(Path(path))
        return found

    @cached_property
    def _by_uploaded_name(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for path in (path for paths in self.by_stem.values() for path in paths):
            found.setdefault(_as_uploaded(path.name), set()).add(path.name)
        return found

    def locate_upload(self, name: str, named_in: Path) -> Path:
        """The same as `locate` for a name on Label Studio's server, which has gained a prefix and lost its spaces."""
        for spelling in (name, "/" + name.lstrip("/")):
            if os.path.isfile(place := self.locate(spelling, named_in)):
                return place
        uploaded = _UPLOAD_PREFIX.sub("", place.name)
        originals = self._by_uploaded_name.get(uploaded.lower(), set())
        return self.locate(min(originals) if len(originals) == 1 else uploaded, named_in)

    def locate(self, name: str, named_in: Path | None = None) -> Path:
        """Where a picture is, or else where it should be. `named_in` is the label file."""
        typed = name.replace("\\", "/").replace("\0", "?")
        for base in (*self._first_bases, *([named_in.parent] if named_in else []), *self._last_bases):
            for spelling in (name, typed):
                if os.path.isfile(place := base / spelling):
                    return place
        if namesake := self._only_namesake(typed, named_in):
            return namesake
        if namesake := self._only_namesake(unquote(typed), named_in):  # VoTT writes my%20photo.jpg.
            return namesake
        sisters = (self.root / os.pardir / folder / typed for folder in ("", "images", "JPEGImages"))
        return Path(os.path.normpath(next(filter(os.path.isfile, sisters), self.root / typed)))

    def _only_namesake(self, typed: str, named_in: Path | None) -> Path | None:
        """Lists are moved between machines, whose paths differ in their start and their letter case."""
        parts = name_parts(typed)
        namesakes = self.by_stem.get(parts[-1], []) if parts else []
        suffix = PurePosixPath(typed).suffix.lower()
        namesakes = [path for path in namesakes if path.suffix.lower() == suffix] or namesakes
        # Darknet's lists start from its own folder.
        is_foreign = ":" in typed or typed.startswith(("/", "../", "data/"))
        for length in range(len(parts), 0 if is_foreign else len(parts) - 1, -1):
            matches = [path for path in namesakes if name_parts(str(path))[-length:] == parts[-length:]]
            for is_likelier in self._preferences(named_in) if len(matches) > 1 else ():
                matches = list(filter(is_likelier, matches)) or matches
            if len(matches) == 1:
                return matches[0]
        return None

    def _preferences(self, named_in: Path | None) -> list[Callable[[Path], bool]]:
        """For pictures of one name: the label file's own split or folder, and originals over masks and previews."""
        preferences: list[Callable[[Path], bool]] = []
        if named_in:
            split = split_below(named_in, self.root)
            preferences += [
                lambda path: split_below(path.parent, self.root) == split,
                lambda path: path.is_relative_to(named_in.parent.parent),
                lambda path: path.parent.name == named_in.parent.name,
            ]
        return [*preferences, lambda path: any(part.lower() in _PICTURE_FOLDERS for part in path.parts[-3:-1])]
