"""Write what was read from pictures and frames: a table, and annotated copies."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from vj.batch.listing import Listing
from vj.batch.runner import FileEnd, Job, run
from vj.batch.sinks import MarkedCopies, writing_copy
from vj.errors import SettingError, VjError
from vj.expression.analysis import Movement, Reading
from vj.expression.display import draw_movement, draw_points
from vj.expression.furrows import FURROWS
from vj.expression.geometry import COLUMNS, Points, as_pairs
from vj.expression.parameters import PARAMETERS, Parameters
from vj.expression.point_finder import PointFinder
from vj.expression.units import UNITS
from vj.formats.frames import Frame
from vj.formats.images import Pixels, encode_image, is_image
from vj.formats.outputs.atomic import atomic_path
from vj.formats.outputs.folders import FolderKind, OutputFolder
from vj.formats.outputs.kinds import VIDEO
from vj.formats.outputs.policy import Outputs
from vj.formats.tables import TableWriter, as_text
from vj.formats.video import is_video
from vj.progress import Progress

_NO_POINTS = [""] * len(COLUMNS)
_MOVEMENT_COLUMNS = (*PARAMETERS, *(f"AU{unit}" for unit in UNITS), "expression", "units_from", *FURROWS)
_FRAME_NAME = re.compile(r"frame-\d{6,}\.png")

WriteFrame = Callable[[Frame, Pixels], object]
"""Takes a frame, and what is drawn from it."""


def _coordinates(points: Points) -> list[float]:
    return as_pairs(points).round(2).ravel().tolist()


def _changes(values: Parameters) -> list[float]:
    return (values.round(4) + 0).tolist()  # Adding 0 turns -0.0 into 0.0.


@dataclass(frozen=True)
class _NthFace:
    """A point finder, as a batch's examiner."""

    finder: PointFinder
    face: int
    needs_colour: bool = False

    def detect(self, image: Pixels) -> Points | None:
        return self.finder.find(image, self.face)

    def with_jobs(self, jobs: int | None) -> Self:
        return self


def points_job(
    inputs: Listing, finder: PointFinder, face: int, draw: str | None, outputs: Outputs
) -> Job[Points | None]:
    """Find the points of the `face`th largest face in each picture, and draw them in the folder `draw`."""
    if draw is None:
        return Job(_NthFace(finder, face))
    return Job(_NthFace(finder, face), (MarkedCopies.claim(outputs, draw, FolderKind.DRAWN, inputs, draw_points),))


def write_points(
    file: IO[str], job: Job[Points | None], inputs: Listing, jobs: int | None, progress: Progress
) -> list[str]:
    """A picture without that face gets a row without points. Returns the errors of files that cannot be read."""
    errors = [f"{path}: is a video; use vj express run" for path in inputs if is_video(path)]
    table = TableWriter(file, ["image", *COLUMNS])
    for sink in job.sinks:
        sink.folder.start()
    done = 0
    for result in run(job, (path for path in inputs if not is_video(path)), jobs):
        if isinstance(result, FileEnd):
            errors += [result.error] if result.error else []
            done += 1
            progress.advance("Finding points", done, len(inputs))
        elif result.found is None:
            progress.say(f"{result.path}: no face was found, or fewer than --face")
            table.write([as_text(result.path), *_NO_POINTS])
        else:
            table.write([as_text(result.path), *_coordinates(result.found)])
    for sink in job.sinks:
        sink.folder.finish()
    return errors


def claim_drawing(draw: str, files: list[str], outputs: Outputs) -> contextlib.AbstractContextManager[WriteFrame]:
    """To a video, if the name is a video's, and otherwise to numbered frames in that folder."""
    if is_video(draw):
        from vj.formats.video.writing import require_video_name

        require_video_name(draw)
        outputs.claim_file(draw, VIDEO)
        return _to_video(draw, files[0] if is_video(files[0]) else None)
    if os.path.realpath(draw) in {os.path.dirname(os.path.realpath(path)) for path in files if not is_video(path)}:
        raise SettingError(f"{draw}: holds the frames themselves; name another folder to draw in")
    if is_image(draw):
        raise SettingError(f"{draw}: is a picture's name; draw in a folder, or in a video such as drawn.mp4")
    names = filter(_FRAME_NAME.fullmatch, os.listdir(draw) if os.path.isdir(draw) else ())
    first = files[0]
    return _to_folder(outputs.claim_results(draw, FolderKind.DRAWN, ((name, first) for name in names), [first]), first)


@contextlib.contextmanager
def _to_video(name: str, original: str | None) -> Iterator[WriteFrame]:
    with atomic_path(name) as partial, writing_copy(partial, name, original, is_sequence=True) as append:
        yield append


@contextlib.contextmanager
def _to_folder(folder: OutputFolder, source: str) -> Iterator[WriteFrame]:
    folder.start()
    yield lambda frame, pixels: folder.write(
        f"frame-{frame.number:06}.png", encode_image(pixels, "frame.png", frame.profile), source
    )
    folder.finish([source])


def write_frames(
    file: IO[str], readings: Iterable[tuple[Frame, Reading]], origin: str, draw: WriteFrame | None
) -> Iterator[Movement | None]:
    """Passes each frame's movement on. A sequence that never shows the face is an error."""
    table = TableWriter(file, ["image", *COLUMNS, "frame", "status", *_MOVEMENT_COLUMNS])
    has_face = False
    source = ""
    for number, (frame, (source, image, status, movement)) in enumerate(readings):
        if movement:
            has_face = True
            units = [int(movement.units[unit]) if unit in movement.units else "" for unit in UNITS]
            cells = [*_coordinates(movement.points), number, status, *_changes(movement.parameters), *units]
            cells += [movement.expression, origin, *_changes(movement.furrows)]
        else:
            cells = [*_NO_POINTS, number, status, *[""] * len(_MOVEMENT_COLUMNS)]
        table.write([as_text(source), *cells])
        if draw:
            draw(frame._replace(number=number), draw_movement(image, movement))
        yield movement
    if not has_face:
        raise VjError(f"{Path(source)}: no face was found in any frame, or fewer faces than --face")
