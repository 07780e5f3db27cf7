"""Points drawn on a picture, and a sequence's movements plotted over time."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vj.expression.analysis import Movement
from vj.expression.geometry import Points, as_pairs, eye_line
from vj.expression.parameters import LOWER_FACE, PARAMETERS, UPPER_FACE
from vj.expression.units import EXPRESSIONS, UNITS, active_units
from vj.formats.images import Pixels
from vj.formats.outputs.kinds import FIGURE_STAMP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GREEN = (60, 230, 60, 255)
_BLACK = (0, 0, 0, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MOST_FRAMES_MARKED = 59
_SUBPIXEL_BITS = 4


def draw_points(image: Pixels, points: Points | None, caption: str = "") -> Pixels:
    """A copy of a BGR image, with the points as dots and the caption in its corner."""
    canvas = image.copy()
    if points is None:
        caption = "no face"
    else:
        radius = round(max(abs(eye_line(points)) / 48, 1) * 2**_SUBPIXEL_BITS)
        for place in np.rint(as_pairs(points) * 2**_SUBPIXEL_BITS).astype(int).tolist():
            cv2.circle(canvas, place, radius, _GREEN, thickness=cv2.FILLED, lineType=cv2.LINE_AA, shift=_SUBPIXEL_BITS)
    if caption:
        size = max(image.shape[1] / 1100, 0.35)
        (width, height), below = cv2.getTextSize(caption, _FONT, size, thickness=1)
        cv2.rectangle(canvas, (0, 0), (width + 8, height + below + 8), _BLACK, cv2.FILLED)
        cv2.putText(canvas, caption, (4, height + 4), _FONT, fontScale=size, color=_GREEN, lineType=cv2.LINE_AA)
    return canvas


def draw_movement(image: Pixels, movement: Movement | None) -> Pixels:
    """A copy of a BGR frame, with its points, expression and action units."""
    if not movement:
        return draw_points(image, None)
    units = "+".join(map(str, sorted(active_units(movement.units))))
    caption = f"{movement.expression}  AU {units}" if units else movement.expression
    return draw_points(image, movement.points, caption)


def plot_png(movements: list[Movement | None], origin: str) -> bytes:
    """A PNG of the parameters, units and expressions, frame by frame. Gaps are frames in which the face was lost."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(10, 9), dpi=100, layout="constrained")
    upper_axes, lower_axes, unit_axes, name_axes = figure.subplots(4, sharex=True, height_ratios=(3, 3, 4, 2))
    _plot_parameters(upper_axes, "Upper face", movements, UPPER_FACE)
    _plot_parameters(lower_axes, "Lower face", movements, LOWER_FACE)

    unit_marks = []
    name_marks = []
    for frame, movement in enumerate(movements):
        if movement:
            unit_marks += [(frame, UNITS.index(unit)) for unit in active_units(movement.units)]
            name_marks.append((frame, EXPRESSIONS.index(movement.expression)))
    _plot_marks(unit_axes, f"Action units ({origin})", unit_marks, rows=[str(unit) for unit in UNITS])
    _plot_marks(name_axes, "Name of the movement", name_marks, rows=EXPRESSIONS)
    name_axes.set(xlabel="Frame")
    name_axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": FIGURE_STAMP})
    return buffer.getvalue()


def _plot_parameters(axes: "Axes", title: str, movements: list[Movement | None], part: slice) -> None:
    unknown = np.full(len(PARAMETERS), np.nan)
    values = np.array([movement.parameters if movement else unknown for movement in movements])
    labels = [name.replace("_", " ") for name in PARAMETERS[part]]
    axes.plot(values[:, part], label=labels, marker="." if len(values) <= _MOST_FRAMES_MARKED else "")
    # A least range keeps the noise of a still face from looking like movement.
    low, high = axes.get_ylim()
    axes.set(title=title, ylabel="Eye distances", ylim=(min(low, -0.1), max(high, 0.1)))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _plot_marks(axes: "Axes", title: str, marks: list[tuple[int, int]], rows: Sequence[str]) -> None:
    """Each mark is a frame and the number of a row."""
    frames, row_numbers = np.reshape(marks, (-1, 2)).T
    axes.scatter(frames, row_numbers, marker="s", s=20)
    axes.set(title=title, yticks=range(len(rows)), yticklabels=rows, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
