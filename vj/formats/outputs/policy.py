"""The one policy for writing: vj replaces only its own outputs of the same kind, and never an input.

A command names its inputs and claims its outputs here before it starts work.
"""

import contextlib
import mimetypes
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from vj.errors import SettingError, VjError
from vj.formats.files import PathLike, has_content, relative_path, wrap_os_errors
from vj.formats.outputs.atomic import is_stream, scratch_name
from vj.formats.outputs.folders import FolderKind, Manifest, OutputFolder, manifests_in, source_key
from vj.formats.outputs.kinds import FileKind
from vj.formats.outputs.tables import OutputTable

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
        if os.path.isdir(path) or os.fspath(path).endswith((os.sep, "/")):
            raise SettingError(f"{path}: is a folder; name a file to write")
        if os.path.realpath(path) in self._files:
            raise SettingError(f"{path}: is named for two outputs")
        self._files.add(os.path.realpath(path))
        self._will_replace([path])
        media_type = mimetypes.guess_type(os.path.basename(path))[0] or ""
        if media_type.startswith(("image/", "video/")) and not kind.is_picture:
            raise SettingError(f"{path}: is a picture's name, and this output is no picture; name another")
        if has_content(path) and not kind.made(path):
            self.refuse_unless_forced(f"{path}: would be replaced, and vj did not write it as {kind.noun}")
        _require_writable(path, Path(os.path.realpath(path)).parent)

    def claim_table(self, path: PathLike, kind: FileKind) -> OutputTable:
        """The same for a table, which must also be unedited. One that vj has no record of may only stay as it is."""
        self.claim_file(path, kind)
        table = OutputTable(path)
        if self._force or is_stream(path) or not has_content(path):
            return table
        if not table.is_recorded:
            table.objection = _refusal(f"{path}: would be replaced, and vj cannot tell that it wrote it")
        elif not table.is_untouched:
            raise _refusal(f"{path}: would be replaced, and it was changed since vj wrote it")
        return table

    def claim_files(self, folder: PathLike, names: Iterable[str], *, are_ours: bool, noun: str) -> None:
        """The same for files in a folder that vouch for each other, as those of a data set do."""
        _require_folder(folder)
        paths = [Path(folder, name) for name in names]
        self._will_replace(paths)
        if not are_ours:
            self._refuse_strangers(filter(has_content, paths), noun)
        _require_writable(folder, Path(folder))

    def claim_folder(self, path: PathLike, kind: FolderKind, names: Iterable[str]) -> OutputFolder:
        """A folder in which files with those `names` may be written."""
        return self.claim_results(path, kind, ((name, "") for name in names), inputs=())

    def claim_results(
        self,
        path: PathLike,
        kind: FolderKind,
        planned: Iterable[tuple[str, str]],
        inputs: Iterable[str],
        shard: tuple[int, int] = (0, 1),
    ) -> OutputFolder:
        """The same for the `planned` names, each with its input. Only results of these `inputs` may be replaced."""
        _require_folder(path)
        folder = OutputFolder(Path(os.path.realpath(path)), kind, shard)
        with wrap_os_errors(path):
            taken = {name: source for name, source in planned if os.path.lexists(os.path.join(path, name))}
            sources = {source_key(source, folder.path) for source in inputs} if manifests_in(path) else set()
            earlier = folder.earlier_files(set(taken), sources)
            self._will_replace(Path(path, name) for name in (*taken, *earlier))
            self._keep_blurred_apart(folder, path)
            strangers = [Path(path, name) for name in taken if name not in earlier]
            if blocked := next(filter(Path.is_dir, strangers), None):
                raise SettingError(f"{blocked}: is a folder, where a file is to be written")
            # An empty label file says that its picture has no objects.
            self._refuse_strangers(
                strangers if kind is FolderKind.LABELS else filter(has_content, strangers), kind.value
            )
        assumed = {}
        for name, entry in earlier.items():
            if not entry.source:
                assumed[name] = source_key(taken[name], folder.path)
            elif entry.source not in sources:
                self.refuse_unless_forced(f"{Path(path, name)}: would be replaced, and it was made from another input")
        _require_writable(path, Path(path))
        self._folders.append(folder)
        return replace(folder, assumed_sources=assumed)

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
            self.refuse_unless_forced(
                f"{stranger}: would be replaced, and vj did not write it as {noun}, or it was edited since"
            )

    def refuse_unless_forced(self, problem: str) -> None:
        """For a `problem` that --force overrides."""
        if not self._force:
            raise _refusal(problem)

    def _keep_blurred_apart(self, folder: OutputFolder, name: PathLike) -> None:
        """Whoever publishes a folder of blurred copies must not find a sharp face in it afterwards."""
        for other in self._folders:
            for blurred, sharp in ((folder, other), (other, folder)):
                is_mixed = blurred.kind is FolderKind.BLURRED and sharp.kind in _SHARP
                if is_mixed and sharp.path.is_relative_to(blurred.path):
                    raise SettingError(f"{name}: {sharp.kind.value} may not lie among blurred copies; name two folders")
        if manifest := next(_conflicts(folder), None):
            raise SettingError(
                f"{relative_path(manifest.path.parent, os.curdir)}: holds {manifest.kind.value} from an earlier run, "
                f"which may not lie with {folder.kind.value}; name another folder, or delete them"
            )


def _refusal(problem: str) -> SettingError:
    return SettingError(f"{problem}; name another output, or add --force")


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
