"""Scan bands: resample each, cut it into tiles, integrate those, and evaluate their windows. Start at `scan_bands`.

A window goes through the first runs of the cascade in its tile, beside its neighbours. If it survives them, it joins
the band's waiting list, and goes through the rest packed with other survivors (see `packing`).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vj.kernels.channels import integrate_channels
from vj.kernels.evaluate import evaluate
from vj.kernels.integral import integrate_tilted, integrate_upright
from vj.kernels.jit import inlined, kernel, pasted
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
from vj.kernels.values import inverse_deviation_of

BLOCK_ROWS = 16
"""Rows of windows that go through the cascade together."""
MOST_WAITING = 4096
"""The waiting list is worked off once a block has brought it to this length."""

_EVEN_BITS = 0x5555_5555


class Rules(NamedTuple):
    """Which windows a scan visits, and where in the cascade it stops to do something else."""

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


class ResampledBand(NamedTuple):
    """The band that `Buffers.pixels` holds: where it lies on its level, and its number in the batch."""

    left: int
    top: int
    stride: int
    number: int


class Tile(NamedTuple):
    """The tile that `Buffers.integrals` holds."""

    start: int
    """Of its pixels in the band."""
    width: int
    first_row: int
    """Of windows on the level."""
    groups_across: int


_place = inlined(place)


@inlined
def _lanes_on_grid(first_column: int, last_x: int, step: float, period: int) -> int:
    """A bit for each lane of a group that holds a window. With a fractional step every x has a lane, and some idle."""
    lanes = (1 << min(last_x // period + 1 - first_column, LANES)) - 1
    if step != period:
        for lane in range(LANES):
            x = first_column + lane
            if _place(int(x / step + 0.5), step) != x:
                lanes &= ~(1 << lane)
    return lanes


@inlined
def _inner_sum(integrals: NDArray[np.int32], at: int, across: int, down: int) -> Lanes:
    upper = load(integrals, at + across) - load(integrals, at)
    return load(integrals, at + down + across) - load(integrals, at + down) - upper


@inlined
def _start_groups(
    integrals: NDArray[np.int32], layout: Layout, rules: Rules, groups: Groups, count: int
) -> tuple[int, int]:
    """Find each window's deviation, and drop the flat ones. Returns the active groups and the windows met."""
    period = layout.period
    pitch = period * layout.phase_length
    rim = rules.border
    right = layout.window_width - rim
    inner_height = layout.window_height - 2 * rim
    area = float((right - rim) * inner_height)
    # Offsets in the integrals: of the inner rectangle's left edge, and from there to its other corners.
    left = rim % period * layout.phase_length + rim // period
    across = right % period * layout.phase_length + right // period - left
    down = inner_height * pitch

    kept = 0
    windows = 0
    for group in range(count):
        alive = groups.alive[group]
        windows += count_bits(alive)
        if rules.flat_limit > 0:
            at = groups.origins[group] + rim * pitch + left
            wrapped = _inner_sum(integrals, at + layout.squares, across, down)
            if layout.high_squares:
                # The sums of the squares' high bytes and of their low bytes each fit in 32 bits.
                high = _inner_sum(integrals, at + layout.high_squares, across, down)
                squares = unsigned_to_float64(high) * 256.0 + unsigned_to_float64(wrapped - (high << 8))
            else:
                squares = unsigned_to_float64(wrapped)
            total = unsigned_to_float64(_inner_sum(integrals, at, across, down))
            inverse_deviation = inverse_deviation_of(total, squares, area)
            store(groups.inverse_deviations, group * LANES, inverse_deviation)
            alive &= bits((inverse_deviation > 0.0) & (to_float64(inverse_deviation) * area < rules.flat_limit))
            groups.alive[group] = alive
        store(groups.totals, group * LANES, splat(0.0))
        groups.active[kept] = group
        kept += alive != 0
    return kept, windows


@inlined
def _hide_neighbours(
    groups: Groups,
    alive_at_start: NDArray[np.int64],
    rows: int,
    across: int,
    next_hidden: NDArray[np.int64],
    first_row: int,
) -> int:
    """Drop the windows that OpenCV would have stepped over. Returns the active groups.

    A failure hides the next window, and a hidden one hides nothing. So after a stretch of failures begins, every second
    window is hidden: the odd lanes if it begins on an even lane, and the even ones otherwise.
    """
    kept = 0
    for row in range(rows):
        carry = next_hidden[first_row + row]
        for group in range(row * across, (row + 1) * across):
            failed = alive_at_start[group] & ~groups.alive[group] & ~carry
            follows_failure = failed << 1 | carry
            odd_starts = failed & ~_EVEN_BITS & ~follows_failure
            # Adding a stretch's lowest bit clears the stretch, so this is left with those that begin on even lanes.
            even_stretches = odd_starts + failed
            hidden = (_EVEN_BITS ^ (even_stretches << 1)) & follows_failure
            carry = hidden >> LANES & 1
            groups.alive[group] &= ~hidden
            groups.active[kept] = group
            kept += groups.alive[group] != 0
        next_hidden[first_row + row] = carry
    return kept


@inlined
def _add_waiting(groups: Groups, count: int, layout: Layout, start: int, stride: int, buffers: Buffers) -> None:
    """Add the living windows of the tile whose pixels begin at `start` to the waiting list."""
    counts = buffers.counts[0]
    waiting = counts["waiting"]
    for position in range(count):
        group = groups.active[position]
        y, column = divmod(groups.origins[group], np.uint32(layout.period * layout.phase_length))
        alive = groups.alive[group]
        while alive:
            lane = lowest_bit(alive)
            window = np.uintp(group * LANES + lane)
            at = np.uintp(waiting)
            buffers.waiting_starts[at] = start + y * stride + (column + lane) * layout.period
            buffers.waiting_inverse_deviations[at] = groups.inverse_deviations[window]
            buffers.waiting_totals[at] = groups.totals[window]
            waiting += 1
            alive &= alive - 1  # Clears the lowest bit.
    counts["waiting"] = waiting


@inlined
def _report(first: int, done: int, rules: Rules, band: ResampledBand, buffers: Buffers) -> None:
    """If windows are reported after `done` runs, make hits of those that wait, from the `first` on."""
    counts = buffers.counts[0]
    for stages_left in range(len(rules.reported)):
        if rules.reported[-1 - stages_left] != done:
            continue
        for window in range(first, counts["waiting"]):
            # Hits without room overwrite the last. The caller sees from the count that it must scan again.
            hit = buffers.hits[min(counts["hits"], len(buffers.hits) - 1)]
            y, x = divmod(buffers.waiting_starts[window], band.stride)
            hit["x"] = band.left + x
            hit["y"] = band.top + y
            hit["total"] = buffers.waiting_totals[window]
            hit["band"] = band.number
            hit["stages_left"] = stages_left
            counts["hits"] += 1


@pasted
def _finish_waiting(
    rules: Rules, layout: Layout, program: Program, band: ResampledBand, groups: Groups, buffers: Buffers
) -> None:
    """Take the waiting windows through the rest of the cascade, and empty their list."""
    counts = buffers.counts[0]
    kinds = 0
    for pause in range(len(rules.pauses) - 1):
        first, done = rules.pauses[pause], rules.pauses[pause + 1]
        kinds |= program.runs[first]["opens"]
        if pause >= rules.packed_from:
            counts["waiting"], evaluated = evaluate_packed(
                program, first, done, kinds, band.stride, layout, groups, buffers, counts["waiting"]
            )
            counts["learners"] += evaluated
            _report(np.intp(0), done, rules, band, buffers)
    counts["waiting"] = 0


@pasted
def _scan_block(
    first_row: int,
    rows: int,
    rules: Rules,
    layout: Layout,
    program: Program,
    band: ResampledBand,
    tile: Tile,
    groups: Groups,
    buffers: Buffers,
    more_planes: bool | None,
) -> None:
    """Take some rows of a tile's windows through the runs before packing, and leave the survivors waiting."""
    counts = buffers.counts[0]
    across = tile.groups_across
    for row in range(rows):
        y = _place(first_row + row, rules.step) - _place(tile.first_row, rules.step)
        for column in range(across):
            groups.origins[row * across + column] = y * layout.period * layout.phase_length + column * LANES
            groups.alive[row * across + column] = buffers.on_grid[column]
    count, windows = _start_groups(buffers.integrals, layout, rules, groups, rows * across)
    counts["windows"] += windows
    if rules.skip_after:
        for group in range(rows * across):
            buffers.alive_at_start[group] = groups.alive[group]

    already_waiting = counts["waiting"]
    for pause in range(rules.packed_from):
        first, done = rules.pauses[pause], rules.pauses[pause + 1]
        kinds = np.intp(program.runs[first]["opens"])
        if more_planes is not None and kinds:
            integrate_channels(kinds, tile.start, band.stride, tile.width, layout, groups, count, buffers)
        count, evaluated = evaluate(program, first, done, buffers.integrals, groups, count)
        counts["learners"] += evaluated
        if done == rules.skip_after:
            row_in_tile = first_row - tile.first_row
            count = _hide_neighbours(groups, buffers.alive_at_start, rows, across, buffers.next_hidden, row_in_tile)
        if done >= rules.reported[0] or pause == rules.packed_from - 1:
            counts["waiting"] = already_waiting  # These survivors replace those of the pause before.
            _add_waiting(groups, count, layout, tile.start, band.stride, buffers)
            _report(already_waiting, done, rules, band, buffers)


@kernel
def scan_bands(
    pictures: NDArray[np.uint8],
    bands: NDArray[np.void],
    rules: Rules,
    layout: Layout,
    program: Program,
    groups: Groups,
    buffers: Buffers,
    more_planes: bool | None,
) -> None:
    """Write the windows that pass to `buffers.hits`, and set `buffers.counts`.

    If no tile needs tilted sums or channels, `more_planes` is None, and numba does not compile their code.
    """
    counts = buffers.counts[0]
    counts["hits"] = counts["windows"] = counts["learners"] = counts["waiting"] = 0
    period = layout.period
    step = rules.step
    for number in range(len(bands)):
        band = bands[number]
        stride = band["width"]
        last_x = stride - layout.window_width
        all_columns = last_x // period + 1
        stop_row = band["first_row"] + band["rows"]
        band_top = _place(band["first_row"], step)
        height = _place(stop_row - 1, step) - band_top + layout.window_height
        left, top = band["left"], band["top"] + band_top
        for plane in range(1 + COLOUR_PLANES if layout.colours else 1):
            source = plane * (len(pictures) // 3)
            target = plane * (len(buffers.pixels) // 3)
            resample(pictures, source, band, left, top, stride, height, buffers.scratch, buffers.pixels, target)
        resampled = ResampledBand(left, top, stride, number)

        for tile_row in range(band["first_row"], stop_row, layout.rows):
            rows = min(layout.rows, stop_row - tile_row)
            tile_top = _place(tile_row, step)
            height = _place(tile_row + rows - 1, step) - tile_top + layout.window_height
            for row in range(rows):
                buffers.next_hidden[row] = 0

            for tile_column in range(0, all_columns, layout.columns):
                columns = min(layout.columns, all_columns - tile_column)
                start = (tile_top - band_top) * stride + tile_column * period
                width = (columns - 1) * period + layout.window_width
                integrate_upright(buffers.pixels, start, stride, width, height, layout, buffers.integrals)
                if more_planes is not None and layout.tilted:
                    integrate_tilted(buffers.pixels, start, stride, width, height, layout, buffers.integrals)
                groups_across = (columns + LANES - 1) // LANES
                for column in range(groups_across):
                    buffers.on_grid[column] = _lanes_on_grid(tile_column + column * LANES, last_x, step, period)
                tile = Tile(start, width, tile_row, groups_across)

                for row in range(tile_row, tile_row + rows, BLOCK_ROWS):
                    block_rows = min(BLOCK_ROWS, tile_row + rows - row)
                    _scan_block(row, block_rows, rules, layout, program, resampled, tile, groups, buffers, more_planes)
                    # Waiting windows need this band's pixels, so they cannot wait for the next.
                    ends_band = row + block_rows == stop_row and tile_column + columns == all_columns
                    if ends_band or counts["waiting"] >= MOST_WAITING:
                        _finish_waiting(rules, layout, program, resampled, groups, buffers)
