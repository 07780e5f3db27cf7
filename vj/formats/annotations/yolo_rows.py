"""A row of a YOLO label file: a class, then a box or a polygon in shares of the picture.

More may follow a box (a score, a track's number, key points), and that can look just like a polygon.
"""

import enum
import re

from vj.errors import VjError
from vj.formats.annotations import shapes
from vj.formats.annotations.lines import NUMBER, first_lines
from vj.formats.annotations.records import Box
from vj.formats.tables import number


class Rows(enum.Enum):
    """What long rows hold, by the name of the format that says so."""

    UNKNOWN = None
    BOXES_IF_IN_DOUBT = "yolo"
    BOXES = "yolo-pose"
    POLYGONS = "yolo-polygons"


def words_of(line: str) -> list[str]:
    """Split a row."""
    return re.split(r"[\s,;]+", line)


def has_rows(text: str) -> bool:
    """Whether this could be a label file."""
    rows = map(words_of, first_lines(text))
    return any(len(words) >= 5 and all(re.fullmatch(NUMBER, word[:40]) for word in words) for words in rows)


def read_row(line: str, where: str, size: tuple[int, int], rows: Rows) -> tuple[str, Box]:
    """The class's number, and the box in a picture of that width and height."""
    words = words_of(line)
    if len(words) < 5:
        raise VjError(f"{where}: expected a class and x y width height, or a class and a polygon")
    kind, *values = (number(word, where) for word in words)
    if _starts_with_a_box(values, rows, where):
        shares = values[:4]
        x, y, width, height = shares
        points = [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
    else:
        shares = values[: len(values) // 2 * 2]  # An odd number at the end is a score.
        points = list(zip(shares[::2], shares[1::2], strict=True))
    if not -0.5 <= min(shares) <= max(shares) <= 1.5:
        raise VjError(f"{where}: YOLO's numbers are shares of the picture, from 0 to 1; are these pixels?")
    # Rounding gives back the whole pixels that the shares were made from.
    across, down = size
    return f"{kind:g}", shapes.bounds(((round(x * across, 1), round(y * down, 1)) for x, y in points), where)


def _starts_with_a_box(values: list[float], rows: Rows, where: str) -> bool:
    if len(values) < 6 or rows is Rows.BOXES:
        return True
    if rows is Rows.POLYGONS or _is_parallelogram(values):
        return False
    has_track = len(values) == 6 and values[-1] >= 1 and values[-1].is_integer()
    if not has_track and not _has_key_points(values) and not _has_key_points(values[:-1]):
        return False
    if max(values[4:]) >= 2 or rows is Rows.BOXES_IF_IN_DOUBT:  # No polygon lies that far outside the picture.
        return True
    extras = "a score and a track's number" if has_track else "key points"
    raise VjError(
        f"{where}: this could be a box with {extras}, or a polygon; "
        "say which with --labels-format yolo or --labels-format yolo-polygons"
    )


def _is_parallelogram(values: list[float]) -> bool:
    """As a turned box is, in shares of any picture: its diagonals halve each other."""
    if len(values) not in (8, 9):
        return False
    x1, y1, x2, y2, x3, y3, x4, y4 = values[:8]
    return abs(x1 + x3 - x2 - x4) + abs(y1 + y3 - y2 - y4) < 0.005


def _has_key_points(values: list[float]) -> bool:
    """Read as a polygon, a box's size would be a lone corner, far from the others, which all lie in that box."""
    x, y, width, height, *rest = values
    has_visibility = len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}
    stride = 3 if has_visibility else 2
    if not rest or len(rest) % stride:
        return False
    points = [point for point in zip(rest[::stride], rest[1::stride], strict=True) if any(point)]
    if has_visibility and (2 in rest[2::3] or not points):
        return True
    if any(abs(across - x) > 0.6 * width or abs(down - y) > 0.6 * height for across, down in points):
        return False
    xs, ys = zip((x, y), *points, strict=True)
    distance = max(min(xs) - width, width - max(xs), min(ys) - height, height - max(ys))
    return has_visibility or distance > max(max(xs) - min(xs), max(ys) - min(ys))
