"""Examine every frame of many files. Results stream out in order, and a bad file does not stop the rest."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, Self, TypeVar

from vj.batch.listing import has_frames
from vj.batch.sinks import Sink, Written
from vj.detection.tracking import Tracker
from vj.errors import VjError, WriteError, about
from vj.formats.detections.records import FrameResult
from vj.formats.frames import Frame, read_frames, video_frames
from vj.formats.images import Pixels
from vj.parallel import Workers

if TYPE_CHECKING:
    from vj.formats.video.live import LiveSource

Finding = TypeVar("Finding", covariant=True)

_FRAMES_AHEAD = 2
"""For each thread. Frames are large, and Ctrl-C waits for those that are under way."""


class Examiner(Protocol[Finding]):
    """A Detector, a Sweep, or anything else that looks at one picture at a time."""

    @property
    def needs_colour(self) -> bool: ...

    def detect(self, image: Pixels) -> Finding: ...

    def with_jobs(self, jobs: int | None) -> Self: ...


class FileEnd(NamedTuple):
    """Follows the results of a file's frames."""

    path: str
    error: str = ""
    written: tuple[Written, ...] = ()


Result = FrameResult[Any] | FileEnd
_Map = Callable[[Callable[[Frame], Any], Iterable[Frame]], Iterator[Any]]


@dataclass(frozen=True)
class Job(Generic[Finding]):
    """What is done with each file, on a thread or on another machine."""

    examiner: Examiner[Finding]
    sinks: tuple[Sink, ...] = ()
    tracks: bool = False
    live: Mapping[str, "LiveSource"] = field(default_factory=dict)
    """By their names in the listing."""

    def with_jobs(self, jobs: int) -> "Job[Finding]":
        """With that many threads for each frame."""
        return replace(self, examiner=self.examiner.with_jobs(jobs))

    def results(self, path: str, map_frames: _Map = map) -> Iterator[Result]:
        """One for each frame, and then the file's end. A damaged file keeps what its good frames gave."""
        errors: list[str] = []
        written: list[Written] = []

        def good_frames() -> Iterator[Frame]:
            try:
                if path in self.live:
                    yield from video_frames(self.live[path])
                else:
                    yield from read_frames(path, self.examiner.needs_colour, for_copying=bool(self.sinks))
            except VjError as error:
                errors.append(str(error))

        def examine(frame: Frame) -> tuple[Frame, Finding, list[Any]]:
            with about(path):
                return frame, self.examiner.detect(frame.pixels), [sink.prepare(frame) for sink in self.sinks]

        try:
            with contextlib.ExitStack() as stack:
                writers = None
                tracker = Tracker()
                for frame, found, prepared in map_frames(examine, good_frames()):
                    if writers is None:
                        writers = [stack.enter_context(sink.writing(path, frame, written)) for sink in self.sinks]
                    if self.tracks:
                        found = tracker.follow(found, frame.number or 0, frame.pixels.shape)
                    for write, for_it in zip(writers, prepared, strict=True):
                        write(frame, found, for_it)
                    yield FrameResult(path, frame.number, frame.size, found, frame.time)
        except WriteError:
            raise
        except VjError as error:
            errors.append(str(error))
        except MemoryError:
            errors.append(f"{path}: there is not enough memory for it")
        yield FileEnd(path, errors[0] if errors else "", tuple(written))

    def all_results(self, path: str) -> list[Result]:
        """The same, at once."""
        return list(self.results(path))


def run(job: Job[Any], paths: Iterable[str], jobs: int | None) -> Iterator[Result]:
    """Threads take a picture or a video's frame each, or share one picture's levels when pictures are few."""
    with Workers(jobs) as workers:
        paths = iter(paths)
        first = list(itertools.islice(paths, 2 * workers.jobs))
        are_few = len(first) < 2 * workers.jobs
        on_one_thread = job.with_jobs(1)
        on_all_threads = job.with_jobs(workers.jobs)

        def map_frames(examine: Callable[[Frame], Any], frames: Iterable[Frame]) -> Iterator[Any]:
            return workers.map(examine, frames, ahead=_FRAMES_AHEAD)

        for are_sequences, some in itertools.groupby(itertools.chain(first, paths), key=has_frames):
            results: Iterable[Iterable[Result]]
            if are_sequences:
                # A live frame's result must not wait for the frames after it.
                results = (
                    on_all_threads.results(path) if path in job.live else on_one_thread.results(path, map_frames)
                    for path in some
                )
            elif are_few:
                results = map(on_all_threads.results, some)
            else:
                results = workers.map(on_one_thread.all_results, some)
            for of_one_file in results:
                yield from of_one_file
