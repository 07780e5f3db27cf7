"""What a live source gave cannot be had again, so the writer of its detections must not put it at risk."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from vj.formats.detections.records import FrameResult
from vj.formats.detections.writers import Writer
from vj.model.detections import Detections

if TYPE_CHECKING:
    from vj.formats.video.live import LiveSource


class LateWriter(Writer):
    """Opens the real writer at the first frame, so that a source that gives none replaces nothing."""

    def __init__(self, open_writer: Callable[[], Writer]) -> None:
        self._open_writer = open_writer
        self._writer: Writer | None = None

    def write(self, result: FrameResult[Detections]) -> None:
        self._writer = self._writer or self._open_writer()
        self._writer.write(result)

    def finish(self) -> None:
        if self._writer:
            self._writer.finish()


class LiveWriter(LateWriter):
    """If writing fails, as it does once `head` has had enough, it stops the sources.

    The recordings and counts then end in good order, and the caller raises `failure` afterwards.
    """

    def __init__(self, open_writer: Callable[[], Writer], sources: Collection["LiveSource"]) -> None:
        super().__init__(open_writer)
        self._sources = sources
        self.failure: OSError | None = None

    def write(self, result: FrameResult[Detections]) -> None:
        self._attempt(super().write, result)

    def finish(self) -> None:
        self._attempt(super().finish)

    def _attempt(self, step: Callable[..., None], *arguments: object) -> None:
        if self.failure:
            return
        try:
            step(*arguments)
        except OSError as error:
            self.failure = error
            for source in self._sources:
                source.stop()
