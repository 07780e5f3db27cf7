"""Cut the verifier's crops out of a picture's octaves, bilinearly and in integers only.

Training turns its crops, and needs `cut_crops`. For upright ones, `cut_upright` gives the same pixels sooner.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES, gather_neighbours, load, prefetch, running_sum, select, splat, store
from vj.kernels.octaves import OCTAVES, Packed, clamped, interpolated

FRACTION_BITS = 12
"""Positions are in 4096ths of a pixel."""
OCTAVE_REACH = 1.5
"""An octave serves until a crop's pixels are this many of its own apart."""
OUTSIDE = 0x808080
"""The grey of what lies beyond the picture."""

WARP = np.dtype(
    [("start", np.int64)]
    + [(name, np.int32) for name in ("width", "height", "x", "y", "xx", "xy", "yx", "yy")]
    + [(name, np.int32) for name in ("left", "top", "right", "bottom")],
)
"""Where a crop comes from: an octave's start and size; the position (x, y) of the crop's first pixel; how far x and y
move for each column (xx, yx) and row (xy, yy); and the bounds of the positions that are inside the picture."""

VIEW = np.dtype(
    [("picture", np.intp)]
    + [(name, np.float64) for name in ("x", "y", "xx", "xy", "yx", "yy", "left", "top", "right", "bottom", "blur")]
)
"""The same in a picture's pixels, with (x, y) at the crop's centre. A `blur` above 1 leans to smaller octaves."""

_ROWS_AHEAD = 6
"""Crops lie all over a picture, so most of the time would go in waiting for rows to reach the cache."""
_LINE = 128 + LANES
"""Room for a row of the widest crop."""
_COLUMNS, _WEIGHTS, _ARE_INSIDE, _EVEN_ROW, _ODD_ROW, LINES_SIZE = range(0, 6 * _LINE, _LINE)
"""Where the parts of `cut_upright`'s scratch begin, and its size."""


@inlined
def aim(view: np.void, places: NDArray[np.int64], width: int, height: int, warp: np.void) -> None:
    """Fill the `warp` for a crop of that size. `places` is (pictures, OCTAVES, 3): starts, widths and heights."""
    pixel_area = abs(view["xx"] * view["yy"] - view["xy"] * view["yx"]) * view["blur"]
    octave = 0
    while octave + 1 < OCTAVES and OCTAVE_REACH**2 * (1 << 2 * octave) < pixel_area:
        octave += 1
    warp["start"] = places[view["picture"], octave, 0]
    warp["width"] = places[view["picture"], octave, 1]
    warp["height"] = places[view["picture"], octave, 2]

    unit = 1 << (FRACTION_BITS - octave)
    half_pixel = 1 << (FRACTION_BITS - 1)  # Positions count from the centre of the first pixel.
    half_width, half_height = (width - 1) / 2, (height - 1) / 2
    warp["x"] = np.rint((view["x"] - view["xx"] * half_width - view["xy"] * half_height) * unit) - half_pixel
    warp["y"] = np.rint((view["y"] - view["yx"] * half_width - view["yy"] * half_height) * unit) - half_pixel
    warp["xx"], warp["xy"] = np.rint(view["xx"] * unit), np.rint(view["xy"] * unit)
    warp["yx"], warp["yy"] = np.rint(view["yx"] * unit), np.rint(view["yy"] * unit)
    warp["left"], warp["top"] = np.rint(view["left"] * unit) - half_pixel, np.rint(view["top"] * unit) - half_pixel
    warp["right"] = np.rint(view["right"] * unit) - half_pixel
    warp["bottom"] = np.rint(view["bottom"] * unit) - half_pixel


@kernel
def cut_crops(
    pixels: Packed,
    places: NDArray[np.int64],
    views: NDArray[np.void],
    grid: Packed,
    warps: NDArray[np.void],
    crops: Packed,
) -> None:
    """Sample (views, area) `crops` bilinearly. `grid` has each pixel's column and row, and `warps` is scratch."""
    area = crops.shape[1]
    zero = splat(0)
    warp = warps[0]
    for number in range(len(views)):
        aim(views[number], places, grid[0, area - 1] + 1, grid[1, area - 1] + 1, warp)
        # Read before the loop, since LLVM cannot know that its stores leave the warp alone.
        start, pitch, first_x, first_y = warp["start"], warp["width"], warp["x"], warp["y"]
        xx, xy, yx, yy = warp["xx"], warp["xy"], warp["yx"], warp["yy"]
        left, top, right, bottom = warp["left"], warp["top"], warp["right"], warp["bottom"]
        last_x = splat((warp["width"] - 1) << FRACTION_BITS)
        last_y = splat((warp["height"] - 1) << FRACTION_BITS)
        for pixel in range(0, area, LANES):
            column = load(grid, pixel)
            row = load(grid, area + pixel)
            x = column * xx + row * xy + first_x
            y = column * yx + row * yy + first_y
            is_inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
            x = clamped(x, zero, last_x)
            y = clamped(y, zero, last_y)
            weight_x = x >> (FRACTION_BITS - 8) & 255
            weight_y = y >> (FRACTION_BITS - 8) & 255
            # Past the last column or row, a neighbour has no weight but is read: `pixels` ends with a spare row.
            places_above = (y >> FRACTION_BITS) * pitch + (x >> FRACTION_BITS)
            above, above_right = gather_neighbours(pixels, start, places_above)
            below, below_right = gather_neighbours(pixels, start + pitch, places_above)
            upper = interpolated(above, above_right, weight_x)
            lower = interpolated(below, below_right, weight_x)
            store(crops, number * area + pixel, select(is_inside, interpolated(upper, lower, weight_y), splat(OUTSIDE)))


@inlined
def _lay_columns(warp: np.void, width: int, lines: Packed) -> None:
    """For each column: the octave's column to its left, the next one's weight, and whether it is inside."""
    last = splat((warp["width"] - 1) << FRACTION_BITS)
    for column in range(0, width, LANES):
        x = (running_sum(splat(1)) + (column - 1)) * warp["xx"] + warp["x"]
        store(lines, _ARE_INSIDE + column, select((x >= warp["left"]) & (x < warp["right"]), splat(1), splat(0)))
        x = clamped(x, splat(0), last)
        store(lines, _COLUMNS + column, x >> FRACTION_BITS)
        store(lines, _WEIGHTS + column, x >> (FRACTION_BITS - 8) & 255)


@kernel
def cut_upright(pixels: Packed, warp: np.void, width: int, height: int, lines: Packed, crops: Packed, at: int) -> None:
    """Write a crop that is not turned to `crops`, from the flat index `at` on. It may spill a vector past its end.

    Each row of the octave is interpolated across only once, into `lines`, which keeps the latest two.
    """
    _lay_columns(warp, width, lines)
    ahead = _ROWS_AHEAD * warp["width"]
    rows_done = 0
    for crop_row in range(height):
        y = warp["y"] + crop_row * warp["yy"]
        least_inside = 1 if warp["top"] <= y < warp["bottom"] else 2
        y = min(max(y, 0), (warp["height"] - 1) << FRACTION_BITS)
        upper = y >> FRACTION_BITS
        for row in range(max(upper, rows_done), upper + 2):
            start = warp["start"] + row * warp["width"]
            line = _ODD_ROW if row & 1 else _EVEN_ROW
            for x in range(0, width, LANES):
                prefetch(pixels, start + ahead + lines[np.uintp(_COLUMNS + x)])
                left, right = gather_neighbours(pixels, start, load(lines, _COLUMNS + x))
                store(lines, line + x, interpolated(left, right, load(lines, _WEIGHTS + x)))
        rows_done = upper + 2

        above, below = (_ODD_ROW, _EVEN_ROW) if upper & 1 else (_EVEN_ROW, _ODD_ROW)
        weight = splat(y >> (FRACTION_BITS - 8) & 255)
        for x in range(0, width, LANES):
            colours = interpolated(load(lines, above + x), load(lines, below + x), weight)
            is_inside = load(lines, _ARE_INSIDE + x) >= least_inside
            store(crops, at + crop_row * width + x, select(is_inside, colours, splat(OUTSIDE)))
