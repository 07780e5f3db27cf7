"""Tables of results. People and other tools write ones that look the same, so a hidden file holds the hash of vj's."""

import contextlib
import filecmp
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from vj.errors import VjError
from vj.formats.files import PathLike, digest_of, has_content
from vj.formats.outputs.atomic import atomic_write, is_stream, move_into_place, open_output, scratch_file, with_ending

_GROWING = "growing"
"""In place of the hash, while a live run writes, and after it was killed."""


@dataclass
class OutputTable:
    """A file of detections, counts or points."""

    path: PathLike
    objection: VjError | None = None
    """Why the file that is there must stay. It is raised unless the new table turns out to be the same."""

    @property
    def _record(self) -> Path:
        folder, name = os.path.split(os.path.realpath(self.path))
        return with_ending(Path(folder, f".vj-table.{name}"), "")

    @property
    def is_recorded(self) -> bool:
        """Whether vj has noted that it wrote a table of this name."""
        return self._record.is_file()

    @property
    def is_untouched(self) -> bool:
        """Whether a recorded table is still what vj wrote."""
        return self._record.read_text(errors="replace").strip() in (_GROWING, digest_of(self.path))

    def require_no_objection(self) -> None:
        """For a run that cannot wait to compare the tables."""
        if self.objection and not is_stream(self.path) and has_content(self.path):
            raise self.objection

    def replace_with(self, partial: Path) -> None:
        """Give a whole table its name."""
        if self.objection and os.path.isfile(self.path) and not filecmp.cmp(partial, self.path, shallow=False):
            self.require_no_objection()
        digest = digest_of(partial)
        move_into_place(partial, self.path)
        self._note(digest)

    @contextlib.contextmanager
    def writing(self) -> Iterator[IO[str]]:
        """Open a file that becomes the table if the block ends well."""
        if is_stream(self.path):
            with atomic_write(self.path) as file:
                yield file
            return
        with scratch_file(self.path) as partial:
            with open_output(partial) as file:
                yield file
            self.replace_with(partial)

    @contextlib.contextmanager
    def growing(self) -> Iterator[IO[str]]:
        """Open the table itself, so that it can be read while it grows, and stays whatever happens."""
        self.require_no_objection()
        self._note(_GROWING)
        try:
            with open_output(self.path) as file:
                yield file
        finally:
            self._note(digest_of(self.path))

    def _note(self, digest: str) -> None:
        with atomic_write(self._record) as file:
            file.write(f"{digest}\n")
