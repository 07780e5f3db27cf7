"""The one policy for writing: vj replaces only its own outputs of the same kind, and never an input.

A command names its inputs and claims its outputs here before it starts work.
"""

import contextlib
import mimetypes
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from vj.errors import SettingError, VjError
from vj.formats.files import PathLike, wrap_os_errors
from vj.formats.outputs.atomic import is_stream, scratch_name
from vj.formats.outputs.folders import FolderKind, Manifest, OutputFolder, delete_files, manifests_in
from vj.formats.outputs.kinds import FileKind

Input = PathLike | int | None
"""A path, an open file's descriptor, or nothing."""

_SHARP = (FolderKind.DRAWN, FolderKind.CROPS, FolderKind.FALSE_POSITIVES, FolderKind.REPORT, FolderKind.EXPLANATION)
"""These show objects as they are, and so may not lie among blurred copies."""


def _identity(file: Input) -> tuple[int, int] | None:
    """What is the same for all names of a file, links and other letter case included."""
    if file is not None:
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(file)
            return status.st_dev, status.st_ino
    return None


class Outputs:
    """What one run reads and is going to write. With `force` it may replace files that vj did not make."""

    def __init__(self, inputs: Iterable[Input] = (), *, force: bool = False) -> None:
        self._force = force
        self._inputs: list[Iterable[Input]] = [list(inputs)]
        self._replaced: dict[tuple[int, int] | None, PathLike] = {}
        self._files: set[str] = set()
        self._folders: list[OutputFolder] = []

    def protect(self, inputs: Iterable[Input]) -> None:
        """Name more inputs, before or after the outputs are claimed. It must be possible to go through them twice."""
        self._inputs.append(inputs)
        self._spare(inputs)

    def claim_file(self, path: PathLike, kind: FileKind) -> None:
        """Raise an error unless a file of that kind may, and can, be written there."""
        _require_name(path)
        if is_stream(path):
            return
        if os.path.isdir(path) or os.fspath(path).endswith(os.sep):
            raise SettingError(f"{path}: is a folder; name a file to write")
        if os.path.realpath(path) in self._files:
            raise SettingError(f"{path}: is named for two outputs")
        self._files.add(os.path.realpath(path))
        self._will_replace([path])
        media_type = mimetypes.guess_type(os.path.basename(path))[0] or ""
        if media_type.startswith(("image/", "video/")) and not kind.is_picture:
            raise SettingError(f"{path}: is a picture's name, and this output is no picture; name another")
        if _has_content(path) and not kind.made(path):
            self._refuse_unless_forced(f"{path}: would be replaced, and vj did not write it as {kind.noun}")
        _require_writable(path, Path(os.path.realpath(path)).parent)

    def claim_files(self, folder: PathLike, names: Iterable[str], *, are_ours: bool, noun: str) -> None:
        """The same for files in a folder that vouch for each other, as those of a data set do."""
        _require_folder(folder)
        paths = [Path(folder, name) for name in names]
        self._will_replace(paths)
        if not are_ours:
            self._refuse_strangers(filter(_has_content, paths), noun)
        _require_writable(folder, Path(folder))

    def claim_folder(
        self, path: PathLike, kind: FolderKind, names: Iterable[str], shard: tuple[int, int] = (0, 1)
    ) -> OutputFolder:
        """A folder in which files with those `names` may be written. Earlier ones of the kind may be deleted."""
        _require_folder(path)
        folder = OutputFolder(Path(os.path.realpath(path)), kind, shard)
        with wrap_os_errors(path):
            earlier = folder.earlier_files()
            taken = [name for name in names if os.path.lexists(os.path.join(path, name))]
            self._will_replace(Path(path, name) for name in (*taken, *earlier))
            self._keep_blurred_apart(folder, path)
            strangers = [Path(path, name) for name in taken if name not in earlier]
            if blocked := next(filter(Path.is_dir, strangers), None):
                raise SettingError(f"{blocked}: is a folder, where a file is to be written")
            self._refuse_strangers(filter(_has_content, strangers), kind.value)
        _require_writable(path, Path(path))
        self._folders.append(folder)
        return folder

    def _will_replace(self, paths: Iterable[PathLike]) -> None:
        existing = {identity: path for path in paths if (identity := _identity(path))}
        self._replaced.update(existing.items())
        if existing:
            for inputs in self._inputs:
                self._spare(inputs)

    def _spare(self, inputs: Iterable[Input]) -> None:
        if not self._replaced:
            return
        for source in inputs:
            if path := self._replaced.get(_identity(source)):
                raise SettingError(f"{path}: is an input of this job, and would be replaced; name another output")

    def _refuse_strangers(self, strangers: Iterable[Path], noun: str) -> None:
        if stranger := next(iter(strangers), None):
            self._refuse_unless_forced(
                f"{stranger}: would be replaced, and vj did not write it as {noun}, or it was edited since"
            )

    def _refuse_unless_forced(self, problem: str) -> None:
        if not self._force:
            raise SettingError(f"{problem}; name another output, or add --force")

    def _keep_blurred_apart(self, folder: OutputFolder, name: PathLike) -> None:
        """Whoever publishes a folder of blurred copies must not find a sharp face in it afterwards."""
        for other in self._folders:
            for blurred, sharp in ((folder, other), (other, folder)):
                is_mixed = blurred.kind is FolderKind.BLURRED and sharp.kind in _SHARP
                if is_mixed and sharp.path.is_relative_to(blurred.path):
                    raise SettingError(f"{name}: {sharp.kind.value} may not lie among blurred copies; name two folders")
        for manifest in list(_conflicts(folder)):
            place = os.path.relpath(manifest.path.parent)
            self._will_replace(manifest.path.parent / entry.name for entry in manifest.entries())
            self._refuse_unless_forced(
                f"{place}: holds {manifest.kind.value} from an earlier run, which may not lie with {folder.kind.value}"
            )
            delete_files(manifest, kept=set())
            manifest.path.unlink()


def _conflicts(folder: OutputFolder) -> Iterator[Manifest]:
    """Earlier outputs that would put sharp and blurred pictures in one folder."""
    manifests: list[Manifest] = []
    if folder.kind is FolderKind.BLURRED:
        for place, _, names in os.walk(folder.path):
            manifests += [manifest for manifest in manifests_in(place, names) if manifest.kind in _SHARP]
    elif folder.kind in _SHARP:
        manifests = manifests_in(folder.path)
        for parent in folder.path.parents:
            with contextlib.suppress(PermissionError):
                manifests += [manifest for manifest in manifests_in(parent) if manifest.is_alone]
        manifests = [manifest for manifest in manifests if manifest.kind is FolderKind.BLURRED]
    for manifest in manifests:
        if any((manifest.path.parent / entry.name).exists() for entry in manifest.entries()):
            yield manifest


def _has_content(path: PathLike) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _require_name(path: PathLike) -> None:
    if not os.fspath(path).strip():
        raise SettingError("an output's name is empty")


def _require_folder(path: PathLike) -> None:
    _require_name(path)
    if os.path.lexists(path) and not os.path.isdir(path):
        raise SettingError(f"{path}: is a file; name a folder to write to")


def _require_writable(output: PathLike, folder: Path) -> None:
    """Fail now, and not after a long job. Nothing is left behind, not even a folder."""
    with wrap_os_errors(output, VjError):
        with contextlib.suppress(FileNotFoundError):
            os.stat(output)  # It fails for a name that is too long, or that leads through a file.
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        probe = scratch_name(nearest / ".vj")
        probe.touch()
        probe.unlink()
