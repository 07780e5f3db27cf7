"""The pictures of an explanation, as BGR pixels."""

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from vj.batch.drawing import draw_boxes
from vj.explain.survey import Scale, Survey
from vj.explain.window import Window
from vj.formats.images import Pixels, grey_of
from vj.model.cascade import Feature
from vj.model.detections import Detections
from vj.model.feature_pictures import drawn_feature

_SHOWN_SIDE = 560
_WINDOW_SIDE = 132
_MOST_LEVELS_DRAWN = 12
_ORANGE = (0, 160, 255)


def _axes(width: float, height: float) -> Axes:
    return Figure(figsize=(width, height), dpi=100, layout="constrained").subplots()


def _pixels(axes: Axes) -> Pixels:
    canvas = FigureCanvasAgg(axes.figure)  # type: ignore[arg-type]
    canvas.draw()
    return np.ascontiguousarray(np.asarray(canvas.buffer_rgba())[..., 2::-1])


def _sized(picture: Pixels, zoom: float) -> Pixels:
    size = [max(round(side * zoom), 1) for side in picture.shape[1::-1]]
    resized = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    return np.asarray(resized, np.uint8)


def with_boxes(picture: Pixels, outlines: NDArray[np.number], found: Detections, classes: tuple[str, ...]) -> Pixels:
    """Thin `outlines`, and over them what was found."""
    zoom = _SHOWN_SIDE / max(picture.shape[:2])
    canvas = _sized(picture, zoom)
    for box in np.rint(zoom * outlines).astype(int).tolist():
        cv2.rectangle(canvas, box, _ORANGE)
    return draw_boxes(canvas, found.replace(boxes=np.rint(zoom * found.boxes).astype(int)), classes)


def integral_figure(values: NDArray[np.number], rectangle: tuple[int, int, int, int], is_integral: bool) -> Pixels:
    """A window's pixels or their integral, with a rectangle and the names of its corners."""
    axes = _axes(4, 3.6)
    height, width = values.shape
    shift = 0.5 * is_integral  # An integral's items lie on the pixels' corners.
    extent = (-shift, width - shift, height - shift, -shift)
    image = axes.imshow(values, cmap="viridis" if is_integral else "gray", extent=extent)
    axes.figure.colorbar(image, shrink=0.8)
    x, y, across, down = rectangle
    axes.add_patch(Rectangle((x, y), across, down, fill=False, edgecolor="red", linewidth=1.5))
    corners = {"A": (x, y), "B": (x + across, y), "C": (x, y + down), "D": (x + across, y + down)}
    for name, corner in corners.items() if is_integral else ():
        axes.text(*corner, name, ha="center", va="center", bbox={"boxstyle": "circle,pad=0.15", "facecolor": "white"})
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return _pixels(axes)


def scales_drawn(survey: Survey) -> list[Scale]:
    """As many as fit side by side, evenly spread."""
    return survey.scales[:: max(-(-len(survey.scales) // _MOST_LEVELS_DRAWN), 1)]


def pyramid_figure(picture: Pixels, survey: Survey) -> Pixels:
    """Levels side by side, each with the one window that scans them all."""
    width, height = survey.cascade.window
    scales = scales_drawn(survey)
    zoom = 300 / max(picture.shape[:2]) * scales[0].width / width
    levels = [_sized(picture, zoom * width / scale.width) for scale in scales]
    for level in levels:
        cv2.rectangle(level, (0, 0, max(round(zoom * width), 2), max(round(zoom * height), 2)), (0, 0, 255))
    tallest = len(levels[0])
    return np.hstack(
        [np.pad(level, ((tallest - len(level), 0), (0, 6), (0, 0)), constant_values=255) for level in levels]
    )


def depth_figure(picture: Pixels, survey: Survey) -> Pixels:
    """The map of how far windows got, over a faint copy of the picture."""
    axes = _axes(5.6, 4.4)
    height, width = picture.shape[:2]
    rows, columns = survey.map.shape
    colours = colormaps["inferno"]
    extent = (0, columns * survey.cell, rows * survey.cell, 0)
    image = axes.imshow(survey.map, cmap=colours, vmin=0, vmax=len(survey.cascade.stages), extent=extent)
    axes.imshow(_sized(picture, _SHOWN_SIDE / max(width, height))[..., ::-1], alpha=0.2, extent=(0, width, height, 0))
    axes.figure.colorbar(image, label="Stages passed", shrink=0.8, ticks=MaxNLocator(integer=True))
    axes.set_axis_off()
    return _pixels(axes)


def survivors_figure(survey: Survey) -> Pixels:
    """How quickly the windows thin out."""
    axes = _axes(5.6, 4.4)
    axes.plot(survey.survivors, marker=".")
    axes.set(xlabel="Stages passed", ylabel="Windows", yscale="symlog", ylim=(0, 2 * survey.survivors[0] + 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    return _pixels(axes)


def sums_figure(window: Window) -> Pixels:
    """A window's sum after each stage that it reached, against the thresholds."""
    axes = _axes(4.8, 3.2)
    stage = window.lost_at()
    thresholds = [stage.threshold for stage in window.cascade.stages]
    sums = window.sums()[: None if stage is None else stage + 1]
    axes.plot(np.arange(len(thresholds)) + 1, thresholds, color="grey", marker="_", label="Threshold")
    axes.plot(
        np.arange(len(sums)) + 1, sums, color="tab:green" if stage is None else "tab:red", marker=".", label="Sum"
    )
    axes.set(xlabel="Stage")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    axes.legend()
    return _pixels(axes)


def window_figure(window: Window, feature: Feature | None = None) -> Pixels:
    """Enlarged, with a feature over it."""
    width, height = window.cascade.window
    zoom = max(_WINDOW_SIDE // max(width, height), 1)
    enlarged = cv2.resize(grey_of(window.pixels), (zoom * width, zoom * height), interpolation=cv2.INTER_NEAREST)
    base = np.dstack([enlarged] * 3).astype(np.uint8)
    return base if feature is None else drawn_feature(base, feature, zoom)
