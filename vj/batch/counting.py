"""The file that --counts names. In a live run it can be read at any time, and outlasts a kill."""

import contextlib
import io
import re
from collections.abc import Iterator

from vj.batch.tallies import CountsWriter, Places, TrackCountsWriter
from vj.formats.detections.records import Contents, FrameResult
from vj.formats.detections.writers import Writer
from vj.formats.outputs import kinds
from vj.formats.outputs.atomic import is_stream
from vj.formats.outputs.policy import Outputs
from vj.model.detections import Detections


class CountsFile(Writer):
    """Making one claims the file. It takes results inside `writing`."""

    def __init__(self, path: str, outputs: Outputs, contents: Contents, places: Places, is_live: bool) -> None:
        self._contents = contents
        self._places = places
        self._is_live = is_live and not is_stream(path)
        self.table = outputs.claim_table(path, self._kind())
        self._stack = contextlib.ExitStack()
        self._writer: Writer | None = None

    def _kind(self) -> kinds.FileKind:
        """Any table may look like counts, so it must have the very header that this run writes."""
        header = io.StringIO()
        if self._contents.has_tracks:
            TrackCountsWriter(self._contents, self._places).write_table(header)
        else:
            CountsWriter(header, self._contents, self._places)
        return kinds.FileKind("these counts", re.escape(header.getvalue().encode(errors="surrogateescape")))

    @contextlib.contextmanager
    def writing(self) -> Iterator[Writer]:
        """Unless the run is live, the file gets its name only if the block ends well."""
        with self._stack:
            if self._contents.has_tracks:
                totals = TrackCountsWriter(self._contents, self._places, self._show if self._is_live else None)
                yield totals
                self._save(totals)
            elif self._is_live:
                yield self
            else:
                yield CountsWriter(self._stack.enter_context(self.table.writing()), self._contents, self._places)

    def write(self, result: FrameResult[Detections]) -> None:
        """The file is opened at the first frame, so that a source that gives none replaces nothing."""
        if self._writer is None:
            self._writer = CountsWriter(self._stack.enter_context(self.table.growing()), self._contents, self._places)
        self._writer.write(result)

    def _show(self, totals: TrackCountsWriter) -> None:
        with contextlib.suppress(PermissionError):  # Windows replaces no file that is being read.
            self._save(totals)

    def _save(self, totals: TrackCountsWriter) -> None:
        with self.table.writing() as file:
            totals.write_table(file)
