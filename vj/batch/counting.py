"""The file that --counts names. In a live run it can be read at any time, and outlasts a kill."""

import contextlib
import io
import re
from collections.abc import Iterator

from vj.batch.live_output import LateWriter
from vj.batch.tallies import CountsWriter, Places, TrackCountsWriter
from vj.formats.detections.records import Contents
from vj.formats.detections.writers import Writer
from vj.formats.outputs import kinds
from vj.formats.outputs.atomic import is_stream
from vj.formats.outputs.policy import Outputs


class CountsFile:
    """Making one claims the file. It takes results inside `writing`."""

    def __init__(self, path: str, outputs: Outputs, contents: Contents, places: Places, is_live: bool) -> None:
        self._contents = contents
        self._places = places
        self._is_live = is_live and not is_stream(path)
        self.table = outputs.claim_table(path, self._kind())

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
        contents, places = self._contents, self._places
        with contextlib.ExitStack() as stack:
            if contents.has_tracks:
                totals = TrackCountsWriter(contents, places, self._show if self._is_live else None)
                yield totals
                self._save(totals)
            elif self._is_live:
                yield LateWriter(lambda: CountsWriter(stack.enter_context(self.table.growing()), contents, places))
            else:
                yield CountsWriter(stack.enter_context(self.table.writing()), contents, places)

    def _show(self, totals: TrackCountsWriter) -> None:
        with contextlib.suppress(PermissionError):  # Windows replaces no file that is being read.
            self._save(totals)

    def _save(self, totals: TrackCountsWriter) -> None:
        with self.table.writing() as file:
            totals.write_table(file)
