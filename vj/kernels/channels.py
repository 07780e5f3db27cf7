"""Gradient and colour channels of a tile, integrated only under the windows that live long enough to read them.

Rectangle sums over such channels are the integral channel features of Dollar and others (2009).
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.gradients import gradient_terms, load_bytes, store_bytes
from vj.kernels.integral import integrate_plane
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import LANES
from vj.kernels.program import COLOUR_KIND, COLOUR_PLANES, GRADIENT_KIND, GRADIENT_PLANES, Buffers, Groups, Layout

_BELOW_ALL_ROWS = 1 << 30


@inlined
def _gradient_pixels(
    pixels: NDArray[np.uint8], start: int, stride: int, width: int, height: int, out: NDArray[np.uint8]
) -> None:
    """The rim is left meaningless: no feature reads a gradient on its window's rim."""
    plane = len(out) // GRADIENT_PLANES
    for y in range(1, height - 1):
        for x in range(0, width, 4 * LANES):
            source = start + y * stride + x
            left, right = load_bytes(pixels, source - 1), load_bytes(pixels, source + 1)
            above, below = load_bytes(pixels, source - stride), load_bytes(pixels, source + stride)
            terms = gradient_terms(left, right, above, below)
            for number in range(GRADIENT_PLANES):
                store_bytes(out, number * plane + y * width + x, terms[number])


@inlined
def _integrate_region(
    kinds: int, start: int, stride: int, width: int, height: int, at: int, layout: Layout, buffers: Buffers
) -> None:
    """Integrate the band's pixels from `start` on into each plane of those kinds, from its item `at` on."""
    plane = layout.squares
    if kinds & GRADIENT_KIND:
        _gradient_pixels(buffers.pixels, start, stride, width, height, buffers.gradients)
        for number in range(GRADIENT_PLANES):
            source = number * (len(buffers.gradients) // GRADIENT_PLANES)
            target = layout.gradients + number * plane + at
            integrate_plane(buffers.gradients, source, width, width, height, layout, buffers.integrals, target)
    if kinds & COLOUR_KIND:
        for number in range(COLOUR_PLANES):
            source = start + (1 + number) * (len(buffers.pixels) // 3)
            target = layout.colours + number * plane + at
            integrate_plane(buffers.pixels, source, stride, width, height, layout, buffers.integrals, target)


@kernel
def integrate_channels(
    kinds: int, start: int, stride: int, tile_width: int, layout: Layout, groups: Groups, count: int, buffers: Buffers
) -> None:
    """Integrate those `kinds` of channel under the `count` active groups of the tile whose pixels begin at `start`."""
    period = layout.period
    pitch = period * layout.phase_length
    spans = buffers.spans
    columns = layout.columns // LANES
    for column in range(columns):
        spans[column]["top"] = _BELOW_ALL_ROWS
        spans[column]["bottom"] = -1
    for position in range(count):
        y, x = divmod(np.intp(groups.origins[groups.active[position]]), pitch)
        span = spans[x // LANES]
        span["top"] = min(span["top"], y)
        span["bottom"] = max(span["bottom"], y)

    # Columns of groups whose windows touch must share one integral, or the second would overwrite part of the first.
    # So a region grows from column `first` to `last` until `reach` empty columns follow.
    reach = (LANES - 1 + layout.window_width // period) // LANES
    first = last = -1
    top = bottom = 0
    for column in range(columns + reach + 1):
        if column < columns and spans[column]["bottom"] >= 0:
            span = spans[column]
            if first < 0:
                first = column
                top, bottom = span["top"], span["bottom"]
            last = column
            top = min(top, span["top"])
            bottom = max(bottom, span["bottom"])
        elif first >= 0 and column >= last + reach:
            left = first * LANES * period
            width = min(((last + 1) * LANES - 1) * period + layout.window_width, tile_width) - left
            height = bottom - top + layout.window_height
            source = start + top * stride + left
            _integrate_region(kinds, source, stride, width, height, top * pitch + first * LANES, layout, buffers)
            first = -1
