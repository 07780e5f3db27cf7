"""Scan bands: resample each, cut it into tiles, integrate those, and evaluate their windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.channels import integrate_channels
from vj.kernels.evaluate import evaluate
from vj.kernels.integral import integrate_tilted, integrate_upright
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import (
    LANES,
    Lanes,
    bits,
    count_bits,
    load,
    lowest_bit,
    splat,
    store,
    to_float64,
    unsigned_to_float64,
)
from vj.kernels.packing import evaluate_packed
from vj.kernels.program import COLOUR_PLANES, Buffers, Groups, Layout, Program, place
from vj.kernels.resample import resample
from vj.kernels.values import inverse_deviation


class Rules(NamedTuple):
    step: float
    """Windows stand at round(k x step) on both axes."""
    border: int
    """The rim of the window that normalisation leaves out."""
    flat_limit: float
    """Windows are kept whose 1 / deviation is below this; 0 turns normalisation off."""
    skip_after: int
    """If not 0, a window that fails in this many runs hides its right-hand neighbour, as in OpenCV."""
    reported: NDArray[np.int64]
    """The numbers of runs after which the surviving windows are reported."""
    pauses: NDArray[np.int64]
    """Those, 0, `skip_after`, the runs that open a kind of channel and those where windows are packed, in order."""
    packed_from: int
    """The place among the pauses at which windows leave their tile. They are packed afresh at every later one."""


BLOCK_ROWS = 16
"""Rows of windows that go through the cascade together."""
MOST_WAITING = 4096
"""Before the last block's windows are added."""

Band = tuple[int, int, int, int]
"""The left and top of its pixels on the level, their stride, and its number."""


_place = inlined(place)


@inlined
def _wanted_lanes(first_column: int, last_x: int, step: float, period: int) -> int:
    wanted = (1 << min(last_x // period + 1 - first_column, LANES)) - 1
    if step != period:
        for lane in range(LANES):
            if _place(int((first_column + lane) / step + 0.5), step) != first_column + lane:
                wanted &= ~(1 << lane)
    return wanted


@inlined
def _inner_sum(integrals: NDArray[np.int32], at: int, across: int, down: int) -> Lanes:
    upper = load(integrals, at + across) - load(integrals, at)
    return load(integrals, at + down + across) - load(integrals, at + down) - upper


@inlined
def _open_groups(
    integrals: NDArray[np.int32], layout: Layout, rules: Rules, groups: Groups, count: int
) -> tuple[int, int]:
    """Normalise each group and drop its flat windows. Returns the active groups and the windows met."""
    period, pitch, rim = layout.period, layout.period * layout.phase_length, rules.border
    right = layout.window_width - rim
    left = rim % period * layout.phase_length + rim // period
    across, down = (
        right % period * layout.phase_length + right // period - left,
        (layout.window_height - 2 * rim) * pitch,
    )
    area = float((layout.window_width - 2 * rim) * (layout.window_height - 2 * rim))
    kept, windows = 0, 0
    for group in range(count):
        alive = groups.alive[group]
        windows += count_bits(alive)
        if rules.flat_limit > 0:
            at = groups.origins[group] + rim * pitch + left
            low = _inner_sum(integrals, at + layout.squares, across, down)
            if layout.high_squares:
                high = _inner_sum(integrals, at + layout.high_squares, across, down)
                squares = unsigned_to_float64(high) * 256.0 + unsigned_to_float64(low - (high << 8))
            else:
                squares = unsigned_to_float64(low)
            inverse = inverse_deviation(unsigned_to_float64(_inner_sum(integrals, at, across, down)), squares, area)
            store(groups.inverse_deviations, group * LANES, inverse)
            alive &= bits((inverse > 0.0) & (to_float64(inverse) * area < rules.flat_limit))
            groups.alive[group] = alive
        store(groups.totals, group * LANES, splat(0.0))
        groups.active[kept] = group
        kept += alive != 0
    return kept, windows


@inlined
def _hide_neighbours(
    groups: Groups, opened: NDArray[np.int64], rows: int, across: int, carries: NDArray[np.int64], first_row: int
) -> int:
    """In a stretch of failures every second window is hidden; adding its lowest bit finds where the stretch ends."""
    even, kept = 0x5555_5555, 0
    for row in range(rows):
        carry = carries[first_row + row]
        for group in range(row * across, (row + 1) * across):
            failed = opened[group] & ~groups.alive[group] & ~carry
            follows = failed << 1 | carry
            hidden = (even ^ ((failed & ~even & ~follows) + failed) << 1) & follows
            carry = hidden >> LANES & 1
            groups.alive[group] &= ~hidden
            groups.active[kept] = group
            kept += groups.alive[group] != 0
        carries[first_row + row] = carry
    return kept


@inlined
def _enlist(groups: Groups, count: int, layout: Layout, start: int, stride: int, buffers: Buffers) -> None:
    """Add the living windows of the tile whose pixels begin at `start` to those that wait."""
    waiting = buffers.counts[3]
    for position in range(count):
        group = groups.active[position]
        y, column = divmod(groups.origins[group], np.uint32(layout.period * layout.phase_length))
        alive = groups.alive[group]
        while alive:
            lane, at = lowest_bit(alive), np.uintp(waiting)
            buffers.waiting_starts[at] = start + y * stride + (column + lane) * layout.period
            buffers.waiting_inverse_deviations[at] = groups.inverse_deviations[np.uintp(group * LANES + lane)]
            buffers.waiting_totals[at] = groups.totals[np.uintp(group * LANES + lane)]
            waiting, alive = waiting + 1, alive & (alive - 1)
    buffers.counts[3] = waiting


@inlined
def _report(first: int, done: int, rules: Rules, band: Band, buffers: Buffers) -> None:
    """If windows are reported after `done` runs, make hits of those that wait, from the `first` on."""
    left, top, stride, number = band
    for left_over in range(len(rules.reported)):
        for window in range(first, buffers.counts[3] if rules.reported[-1 - left_over] == done else 0):
            hit, (y, x) = min(buffers.counts[0], len(buffers.hits) - 1), divmod(buffers.waiting_starts[window], stride)
            record = buffers.hits[hit]
            record["x"], record["y"] = left + x, top + y
            record["total"] = buffers.waiting_totals[window]
            record["band"] = number
            record["stages_left"] = left_over
            buffers.counts[0] += 1


@inlined
def _finish_waiting(
    rules: Rules, layout: Layout, program: Program, band: Band, groups: Groups, buffers: Buffers
) -> None:
    kinds = 0
    for stretch in range(len(rules.pauses) - 1):
        first, done = rules.pauses[stretch], rules.pauses[stretch + 1]
        kinds |= program.runs[first]["opens"]
        if stretch >= rules.packed_from:
            buffers.counts[3], evaluated = evaluate_packed(
                program, first, done, kinds, band[2], layout, groups, buffers, buffers.counts[3]
            )
            buffers.counts[2] += evaluated
            _report(np.intp(0), done, rules, band, buffers)
    buffers.counts[3] = 0


@inlined
def _scan_block(
    first_row: int, rows: int, tile_row: int, across: int, rules: Rules, layout: Layout, program: Program,
    band: Band, tile: tuple[int, int], groups: Groups, buffers: Buffers, more_planes: bool | None,
) -> None:  # fmt: skip
    """`tile` is its start and width in the band's pixels."""
    for row in range(rows):
        y = _place(first_row + row, rules.step) - _place(tile_row, rules.step)
        for column in range(across):
            groups.origins[row * across + column] = y * layout.period * layout.phase_length + column * LANES
            groups.alive[row * across + column] = buffers.wanted[column]
    count, windows = _open_groups(buffers.integrals, layout, rules, groups, rows * across)
    buffers.counts[1] += windows
    if rules.skip_after:
        for group in range(rows * across):
            buffers.opened[group] = groups.alive[group]
    earlier = buffers.counts[3]
    for stretch in range(rules.packed_from):
        first, done = rules.pauses[stretch], rules.pauses[stretch + 1]
        kinds = np.intp(program.runs[first]["opens"])
        if more_planes is not None and kinds:
            integrate_channels(kinds, tile[0], band[2], tile[1], layout, groups, count, buffers)
        count, evaluated = evaluate(program, first, done, buffers.integrals, groups, count)
        buffers.counts[2] += evaluated
        if done == rules.skip_after:
            count = _hide_neighbours(groups, buffers.opened, rows, across, buffers.carries, first_row - tile_row)
        if done >= rules.reported[0] or stretch == rules.packed_from - 1:
            buffers.counts[3] = earlier
            _enlist(groups, count, layout, tile[0], band[2], buffers)
            _report(earlier, done, rules, band, buffers)


@kernel
def scan_bands(
    pictures: NDArray[np.uint8], bands: NDArray[np.void], rules: Rules, layout: Layout, program: Program,
    groups: Groups, buffers: Buffers, more_planes: bool | None,
) -> None:  # fmt: skip
    """If no tile needs tilted sums or channels, `more_planes` is None, and numba does not compile their code."""
    period, step = layout.period, rules.step
    buffers.counts[0] = buffers.counts[1] = buffers.counts[2] = buffers.counts[3] = 0
    for number in range(len(bands)):
        band = bands[number]
        stride, last_x, stop_row = band["width"], band["width"] - layout.window_width, band["first_row"] + band["rows"]
        band_top = _place(band["first_row"], step)
        height = _place(stop_row - 1, step) - band_top + layout.window_height
        for plane in range(1 + COLOUR_PLANES if layout.colours else 1):
            source, at = plane * (len(pictures) // 3), plane * (len(buffers.pixels) // 3)
            left, top = band["left"], band["top"] + band_top
            resample(pictures, source, band, left, top, stride, height, buffers.scratch, buffers.pixels, at)
        own = band["left"], band["top"] + band_top, stride, number
        for tile_row in range(band["first_row"], stop_row, layout.rows):
            rows, top = min(layout.rows, stop_row - tile_row), _place(tile_row, step)
            height = _place(tile_row + rows - 1, step) - top + layout.window_height
            for row in range(rows):
                buffers.carries[row] = 0
            for tile_column in range(0, last_x // period + 1, layout.columns):
                columns, left = min(layout.columns, last_x // period + 1 - tile_column), tile_column * period
                start, width = (top - band_top) * stride + left, (columns - 1) * period + layout.window_width
                integrate_upright(buffers.pixels, start, stride, width, height, layout, buffers.integrals)
                if more_planes is not None and layout.tilted:
                    integrate_tilted(buffers.pixels, start, stride, width, height, layout, buffers.integrals)
                across = (columns + LANES - 1) // LANES
                for column in range(across):
                    buffers.wanted[column] = _wanted_lanes(tile_column + column * LANES, last_x, step, period)
                for row in range(tile_row, tile_row + rows, BLOCK_ROWS):
                    down = min(BLOCK_ROWS, tile_row + rows - row)
                    _scan_block(
                        row, down, tile_row, across, rules, layout, program, own, (start, width), groups, buffers,
                        more_planes,
                    )  # fmt: skip
                    is_last = row + down == stop_row and tile_column + columns > last_x // period
                    if is_last or buffers.counts[3] >= MOST_WAITING:
                        _finish_waiting(rules, layout, program, own, groups, buffers)
