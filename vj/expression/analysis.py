"""From a sequence of frames to points, parameters, action units and expressions."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vj.errors import SettingError, VjError
from vj.expression.furrows import Furrows
from vj.expression.geometry import Points
from vj.expression.naming import Naming, load_naming
from vj.expression.parameters import Parameters, parameters_of
from vj.expression.point_finder import PointFinder
from vj.expression.tracking import Status, Tracker
from vj.expression.unit_model import UnitModel, load_unit_model
from vj.expression.units import Units, active_units, expression_of
from vj.formats.files import PathLike
from vj.formats.frames import Frame, read_frames
from vj.formats.images import Pixels, as_planes, find_images
from vj.formats.search import in_counting_order
from vj.formats.video import is_video


class Movement(NamedTuple):
    """A face, measured against its neutral frame."""

    points: Points
    parameters: Parameters
    units: Units
    furrows: Furrows
    expression: str


class Reading(NamedTuple):
    """What one frame showed."""

    source: str
    image: Pixels
    status: Status
    movement: Movement | None
    """None while the face is lost."""


def frame_files(sources: Sequence[PathLike]) -> list[str]:
    """One video, or pictures: those named in their given order, and a folder's by number."""
    files = []
    for source in map(str, sources):
        found = sorted(find_images(source), key=in_counting_order) if os.path.isdir(source) else [source]
        if not found or not os.path.exists(source):
            raise VjError(f"{source}: {'no such file or folder' if found else 'the folder holds no images'}")
        if len({os.path.dirname(path) for path in found}) > 1:
            raise VjError(f"{source}: holds frames in several folders; name the one sequence that you mean")
        files += found
    if len(files) > 1 and any(map(is_video, files)):
        raise SettingError("give one video, or the frames of one sequence")
    return files


def frames_of(files: Sequence[str]) -> Iterator[tuple[str, Pixels]]:
    """What `analyse` takes."""
    return ((path, frame.pixels) for path in files for frame in read_frames(path, colour=False))


def analyse(
    frames: Iterable[tuple[str, Pixels]],
    finder: PointFinder,
    model: UnitModel | None = None,
    face: int = 1,
    naming: Naming | None = None,
) -> Iterator[Reading]:
    """`frames` are names and grey or BGR images. The first that shows the face is taken as neutral.

    Without a `model`, the bundled units and naming are used. A `model` without a `naming` is named by the rules.
    """
    tracker = Tracker(finder, face)
    if model is None:
        model, naming = load_unit_model(), naming or load_naming()
    neutral = None
    for source, image in frames:
        status, seen = tracker.step(as_planes(image))
        if seen is None:
            yield Reading(source, image, status, None)
            continue
        neutral = neutral or seen
        parameters = parameters_of(seen.points, neutral.points)
        furrows = seen.furrows - neutral.furrows
        units = model.units(parameters, furrows)
        name = naming.name(parameters, furrows, units) if naming else expression_of(active_units(units))
        yield Reading(source, image, status, Movement(seen.points, parameters, units, furrows, name))


def analyse_files(
    files: Sequence[str], finder: PointFinder, model: UnitModel, naming: Naming | None, face: int, colour: bool
) -> Iterator[tuple[Frame, Reading]]:
    """Each reading with its frame, whose timing a drawn video keeps."""
    waiting: list[Frame] = []

    def images() -> Iterator[tuple[str, Pixels]]:
        for path in files:
            for frame in read_frames(path, colour):
                waiting.append(frame)
                yield path, frame.pixels

    return ((waiting.pop(), reading) for reading in analyse(images(), finder, model, face, naming))
