"""Examine every frame of many files. Results stream out in order, and a bad file does not stop the rest."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, Self, TypeVar

from vj.batch.listing import has_frames
from vj.batch.sinks import Sink, Written
from vj.errors import VjError, WriteError, about
from vj.formats.detections.records import FrameResult
from vj.formats.frames import Frame, read_frames, video_frames
from vj.formats.images import Pixels
from vj.parallel import Workers

if TYPE_CHECKING:
    from vj.formats.video.live import LiveSource

Finding = TypeVar("Finding", covariant=True)
Anything = TypeVar("Anything")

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


class Examined(NamedTuple, Generic[Anything]):
    """A frame on its way to the sinks."""

    path: str
    frame: Frame
    found: Anything


Result = FrameResult[Any] | FileEnd
_Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@dataclass(frozen=True)
class Job(Generic[Anything]):
    """What is done with each file, on a thread or on another machine."""

    examiner: Examiner[Anything]
    sinks: tuple[Sink, ...] = ()
    live: Mapping[str, "LiveSource"] = field(default_factory=dict)
    """By their names in the listing."""

    @property
    def joins_pictures(self) -> bool:
        """Whether the pictures of a folder are the frames of one sequence."""
        return False

    def with_jobs(self, jobs: int) -> Self:
        """With that many threads for each frame."""
        return replace(self, examiner=self.examiner.with_jobs(jobs))

    def examine(self, path: str, frame: Frame) -> Anything:
        """This may be done for many frames at once."""
        return self.examiner.detect(frame.pixels)

    def followed(self, frames: Iterable[Examined[Anything]], path: str) -> Iterable[Examined[Anything]]:
        """The frames of the sequence that begins with that file, with whatever they can tell about each other."""
        return frames

    def results(self, *paths: str, map_frames: _Map = map) -> Iterator[Result]:
        """For one sequence: one for each frame, and each file's end. A damaged file keeps what its good frames gave."""
        errors: dict[str, str] = {}
        failure = ""
        unfinished = deque(paths)
        written: list[Written] = []

        def examine(numbered: tuple[str, Frame]) -> Examined[Anything]:
            path, frame = numbered
            with about(path):
                return Examined(path, frame, self.examine(path, frame))

        def end_of_next() -> FileEnd:
            path = unfinished.popleft()
            end = FileEnd(path, errors.get(path, failure), tuple(written))
            written.clear()
            return end

        try:
            examined = self.followed(map_frames(examine, self._good_frames(paths, errors)), paths[0])
            for path, frames in itertools.groupby(examined, lambda each: each.path):
                while unfinished[0] != path:
                    yield end_of_next()
                yield from self._written(frames, written)
                yield end_of_next()
        except WriteError:
            raise
        except VjError as error:
            failure = str(error)
        except MemoryError:
            failure = f"{unfinished[0]}: there is not enough memory for it"
        while unfinished:
            yield end_of_next()

    def _good_frames(self, paths: Iterable[str], errors: dict[str, str]) -> Iterator[tuple[str, Frame]]:
        for path in paths:
            try:
                if path in self.live:
                    frames = video_frames(self.live[path])
                else:
                    frames = read_frames(path, self.examiner.needs_colour, for_copying=bool(self.sinks))
                for frame in frames:
                    yield path, frame
            except VjError as error:
                errors[path] = str(error)

    def _written(self, frames: Iterable[Examined[Anything]], written: list[Written]) -> Iterator[Result]:
        """One file's frames go to the sinks."""
        with contextlib.ExitStack() as stack:
            writers = None
            for path, frame, found in frames:
                if writers is None:
                    writers = [stack.enter_context(sink.writing(path, frame, written)) for sink in self.sinks]
                for write in writers:
                    write(frame, found)
                yield FrameResult(path, frame.number, frame.size, found, frame.time)


def run(job: Job[Any], paths: Iterable[str], jobs: int | None) -> Iterator[Result]:
    """Threads take a picture or a video's frame each, or share one picture's levels when pictures are few."""
    with Workers(jobs) as workers:
        paths = iter(paths)
        first = list(itertools.islice(paths, 2 * workers.jobs))
        are_few = len(first) < 2 * workers.jobs
        on_one_thread = job.with_jobs(1)
        on_all_threads = job.with_jobs(workers.jobs)

        def map_frames(examine: Callable[[Any], Any], frames: Iterable[Any]) -> Iterator[Any]:
            return workers.map(examine, frames, ahead=_FRAMES_AHEAD)

        for are_sequences, some in itertools.groupby(itertools.chain(first, paths), key=has_frames):
            results: Iterable[Iterable[Result]]
            if are_sequences:
                # A live frame's result must not wait for the frames after it.
                results = (
                    on_all_threads.results(path)
                    if path in job.live
                    else on_one_thread.results(path, map_frames=map_frames)
                    for path in some
                )
            elif job.joins_pictures:
                folders = itertools.groupby(some, os.path.dirname)
                results = (on_one_thread.results(*pictures, map_frames=map_frames) for _, pictures in folders)
            elif are_few:
                results = map(on_all_threads.results, some)
            else:
                results = workers.map(lambda path: list(on_one_thread.results(path)), some)
            for of_one_file in results:
                yield from of_one_file
