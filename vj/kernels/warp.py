"""Render training windows from patches, each with its own pose, focus, light and noise."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, Lanes, gather, load, running_sum, select, splat, store, to_float32, to_int32

VIEW = np.dtype(
    [
        ("patch", np.int64),
        ("noise_start", np.int64),  # In the array of noise that all views share.
        ("x", np.float32),
        ("y", np.float32),
        ("xx", np.float32),
        ("xy", np.float32),
        ("yx", np.float32),
        ("yy", np.float32),
        ("blur", np.float32),  # The weight beside the centre of a 3x3 filter, on each axis.
        ("gamma", np.float32),  # The number of a gamma curve.
        ("light_x", np.float32),  # The gain in brightness from the centre to the edge.
        ("light_y", np.float32),
        ("noise", np.float32),  # Its standard deviation.
        ("saturation", np.float32),
    ]
)
"""The window's pixel (u, v), counted from its centre, is the patch's (x + xx u + xy v, y + yx u + yy v)."""

Canvas = NDArray[np.float32]


def canvas_shape(window: tuple[int, int]) -> tuple[int, int]:
    """The window with a rim for the blur, and room for whole vectors."""
    width, height = window
    return height + 2, (width + 1) // LANES * LANES + 2 * LANES


@inlined
def _clamped(value: Lanes, highest: float) -> Lanes:
    value = select(value > 0.0, value, splat(np.float32(0)))
    return select(value < highest, value, splat(np.float32(highest)))


@inlined
def _mix(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    return first + (second - first) * share


@inlined
def _columns(start: int) -> Lanes:
    """start, start + 1, and so on."""
    return to_float32(running_sum(splat(1)) + (start - 1))


@inlined
def _sample(patch: NDArray[np.uint8], plane: int, view: np.void, columns: int, canvas: Canvas) -> None:
    """Fill the canvas with one plane of the patch in the view's pose, by bilinear interpolation."""
    height, width, depth = patch.shape
    below = plane + width * depth
    for row in range(canvas.shape[0]):
        for start in range(0, columns, LANES):
            u = _columns(start) - (columns - 1) / 2
            v = row - (canvas.shape[0] - 1) / 2
            # Just short of the last pixel, so that its right and lower neighbours exist.
            x = _clamped(u * view["xx"] + (view["x"] + view["xy"] * v), width - 1.001)
            y = _clamped(u * view["yx"] + (view["y"] + view["yy"] * v), height - 1.001)
            left, top = to_int32(x), to_int32(y)
            right_share = x - to_float32(left)
            at = (top * width + left) * depth
            upper_left = to_float32(gather(patch, plane, at))
            upper_right = to_float32(gather(patch, plane + depth, at))
            upper = _mix(upper_left, upper_right, right_share)
            lower_left = to_float32(gather(patch, below, at))
            lower_right = to_float32(gather(patch, below + depth, at))
            lower = _mix(lower_left, lower_right, right_share)
            store(canvas, row * canvas.shape[1] + start, _mix(upper, lower, y - to_float32(top)))


@inlined
def _blurred_row(canvas: Canvas, at: int, side: float) -> Lanes:
    return (load(canvas, at) + load(canvas, at + 2)) * side + load(canvas, at + 1) * (1 - 2 * side)


@kernel
def render_views(
    patches: NDArray[np.uint8],
    views: NDArray[np.void],
    curves: Canvas,
    noise: NDArray[np.float32],
    canvas: Canvas,
    line: NDArray[np.uint8],
    out: NDArray[np.uint8],
) -> None:
    """Render one window for each VIEW.

    patches        (patches, patch height, patch width, depth)
    curves         (curves, quarter grey levels): gamma curves as tables, since vectors have no power function
    canvas, line   scratch, for one plane of a window and for one row
    out            (views, height, width, depth)
    """
    _, height, width, depth = out.shape
    pitch = canvas.shape[1]
    for number in range(len(views)):
        view = views[number]
        side = view["blur"]
        curve = int(view["gamma"]) * curves.shape[1]
        for plane in range(depth):
            _sample(patches[view["patch"]], plane, view, width + 2, canvas)
            for row in range(height):
                light_of_row = 1 + view["light_y"] * (2 * row / height - 1)
                for start in range(0, width, LANES):
                    at = row * pitch + start
                    value = (_blurred_row(canvas, at, side) + _blurred_row(canvas, at + 2 * pitch, side)) * side
                    value += _blurred_row(canvas, at + pitch, side) * (1 - 2 * side)
                    if plane:  # A colour difference, for which 128 is grey.
                        value = (value - 128.0) * view["saturation"] + 128.0
                    else:
                        light = (_columns(start) * (2 / width) - 1.0) * view["light_x"] + light_of_row
                        value = gather(curves, curve, to_int32(_clamped(value, 255.0) * 4.0)) * light
                        value += load(noise, view["noise_start"] + row * width + start) * view["noise"]
                    store(line, start, to_int32(_clamped(value + 0.5, 255.0)))
                # The output's planes are interleaved, so vectors cannot be stored there directly.
                for column in range(width):
                    out[number, row, np.uintp(column), plane] = line[np.uintp(column)]
