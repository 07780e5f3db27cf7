"""Look at every source before work starts."""

import collections
import math
from dataclasses import replace
from typing import NamedTuple

from vj.dataset.patches import Framing
from vj.dataset.sources import Findings, Source
from vj.errors import VjError
from vj.formats.annotations.records import Annotation
from vj.parallel import Workers

_SMALLEST_SCALE = 0.4
_ODD_SHAPE = 2.5
_FEW_OBJECTS = 10


class Sized(NamedTuple):
    """A source whose header could be read."""

    source: Source
    size: tuple[int, int]


def readable(sources: list[Source], findings: Findings, workers: Workers) -> list[Sized]:
    """Only headers are read here."""

    def measure(source: Source) -> Sized | str:
        try:
            return Sized(source, source.size())
        except VjError as error:
            return source.citing(error)

    results = list(workers.map(measure, sources))
    findings.problems += [result for result in results if isinstance(result, str)]
    return [result for result in results if isinstance(result, Sized)]


def check_places(sized: list[Sized], framing: Framing, findings: Findings) -> None:
    """An object outside its picture is a problem, and becomes ignored."""
    for source, (width, height) in sized:
        for number, annotation in enumerate(source.annotations or ()):
            pose = framing.pose(annotation)
            is_inside = 0 <= pose.x <= width and 0 <= pose.y <= height
            is_huge = pose.scale * min(framing.window) > 4 * max(width, height)
            if source.annotations and not annotation.ignored and (is_huge or not is_inside):
                findings.problems.append(
                    f"{annotation.where}: the object lies outside {source.name}, which is {width}x{height}"
                )
                source.annotations[number] = replace(annotation, ignored=True)


def shape_notes(sized: list[Sized], framing: Framing) -> list[str]:
    """What does not fit the one window of a plain cascade."""
    notes = []
    for source, size in sized:
        notes += [f"{item.where}: {problem}; left out" for item in source.objects if (problem := misfit(item, framing))]
        if source.annotations is None and (oddness := _oddness(size, framing.window)) > _ODD_SHAPE:
            notes.append(f"{source.name}: its shape is {oddness:.1f} times off the window's; it is padded")
    return notes


def misfit(annotation: Annotation, framing: Framing) -> str:
    """Why an object would teach a cascade with this window the wrong thing; empty if it would not."""
    window = "{}x{} window".format(*framing.window)
    box = None if annotation.eyes else annotation.box
    what = "a box of {:g}x{:g}".format(*box[2:]) if box else "the object"
    if framing.pose(annotation).scale < _SMALLEST_SCALE:
        return f"{what} is too small for a {window}"
    if box and _oddness(box[2:], framing.window) > _ODD_SHAPE:
        return f"{what} is an odd shape for a {window}"
    return ""


def _oddness(size: tuple[float, float], window: tuple[int, int]) -> float:
    return math.exp(abs(math.log(size[0] / size[1] * window[1] / window[0])))


def class_notes(sources: list[Source], held_out: dict[str, bool], classes: list[str]) -> list[str]:
    """Name the classes that have too few examples to learn from, or to check."""
    counts = collections.Counter(item.label for source in sources for item in source.objects)
    checked = {item.label for source in sources if held_out.get(source.name) for item in source.objects}
    notes = []
    for name in classes if len(classes) > 1 else ():
        if counts[name] < _FEW_OBJECTS:
            notes.append(f"The class '{name}' has only {counts[name]} example(s), too few to learn it well.")
        if name not in checked:
            notes.append(f"The class '{name}' is in too few pictures to hold any out, so no figure covers it.")
    return notes
