"""Tell when tracked objects cross a line."""

import math
from dataclasses import dataclass

Line = tuple[float, float, float, float]
"""x and y of one end, and then of the other."""

_CLEAR = 0.3
"""In shares of its size: so far from the line, an object no longer hovers on it."""


def directions_of(line: Line) -> tuple[str, str]:
    """Where an object goes that crosses to the line's negative side, and to its positive one, in the picture."""
    x1, y1, x2, y2 = line
    if abs(x2 - x1) > abs(y2 - y1):
        return ("up", "down") if x2 > x1 else ("down", "up")
    return ("right", "left") if y2 > y1 else ("left", "right")


@dataclass
class Passer:
    """One object's way past one line. After a crossing, the next counts only once it has been clear of the line."""

    line: Line
    _side: bool | None = None
    _is_clear: bool = False
    _last: tuple[float, float] = (0, 0)
    _met_at: float = 0.0
    """Where its way last met the endless line: from 0 to 1 between the ends."""

    def move_to(self, box: list[float]) -> str | None:
        """The direction in which it has now crossed, if it has."""
        x1, y1, x2, y2 = self.line
        length = math.hypot(x2 - x1, y2 - y1)
        along_x, along_y = (x2 - x1) / length, (y2 - y1) / length
        left, top, width, height = box
        x, y = left + width / 2 - x1, top + height / 2 - y1
        along, across = (x * along_x + y * along_y) / length, y * along_x - x * along_y
        side = across > 0
        is_clear = abs(across) > _CLEAR * (abs(along_y) * width + abs(along_x) * height)

        last_along, last_across = self._last
        self._last = along, across
        if self._side is None:
            self._side = side
        elif side != (last_across > 0):
            self._met_at = last_along + (along - last_along) * last_across / (last_across - across)
        if side == self._side or not (self._is_clear or is_clear):
            self._is_clear |= is_clear
            return None
        self._side, self._is_clear = side, is_clear
        return directions_of(self.line)[side] if 0 <= self._met_at <= 1 else None
