"""The upright bounds of the shapes that labelling tools draw."""

import cmath
import math
from collections.abc import Iterable, Sequence

from vj.errors import VjError
from vj.formats.annotations.records import Box, Point


def between(left: float, top: float, right: float, bottom: float) -> Box:
    """The box with those edges."""
    return left, top, right - left, bottom - top


def forwards(box: Box) -> Box:
    """The same box from its top left corner, if it was dragged from another and has a negative side."""
    x, y, width, height = box
    return min(x, x + width), min(y, y + height), abs(width), abs(height)


def around_centre(x: float, y: float, width: float, height: float) -> Box:
    """The box with that centre."""
    return x - width / 2, y - height / 2, width, height


def bounds(points: Iterable[Sequence[float]], where: str) -> Box:
    """Of a polygon, or of two corners in either order."""
    points = list(points)
    if not points or any(len(point) != 2 for point in points):
        raise VjError(f"{where}: expected points, each with an x and a y")
    xs, ys = zip(*points, strict=True)
    return between(min(xs), min(ys), max(xs), max(ys))


def turned(box: Box, degrees: float, where: str, pivot: Point | None = None) -> Box:
    """Of a box that is turned clockwise about a point, by default its centre."""
    if not abs(degrees) < 1e6:
        raise VjError(f"{where}: a box cannot be turned by {degrees} degrees")
    if not degrees:
        return box
    x, y, width, height = box
    centre = complex(*pivot) if pivot else complex(x + width / 2, y + height / 2)
    turn = cmath.rect(1, math.radians(degrees))
    corners = [
        centre + (complex(across, down) - centre) * turn for across in (x, x + width) for down in (y, y + height)
    ]
    return bounds(((round(corner.real, 6), round(corner.imag, 6)) for corner in corners), where)


def of_ellipse(centre: Point, radii: Point, radians: float, where: str) -> Box:
    """Of an ellipse whose first radius lies at that angle from the x axis."""
    if not abs(radians) < 1e6:
        raise VjError(f"{where}: an ellipse cannot be turned by {radians} radians")
    first, second = radii
    across = math.hypot(first * math.cos(radians), second * math.sin(radians))
    down = math.hypot(first * math.sin(radians), second * math.cos(radians))
    return around_centre(*centre, 2 * across, 2 * down)
