"""The start of a soft cascade, where many groups live: one table at a time for all of them, so that its corners and
weights stay in registers. The sums are those of `evaluate`."""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined
from vj.kernels.lanes import LANES, bits, count_bits, load, splat, store, to_float32, to_float64
from vj.kernels.program import CORNERS, Groups, Program
from vj.kernels.values import haar_corners, haar_value, normaliser, small_entries, table_bin


@inlined
def _add_table(
    program: Program, index: int, weight_c: float, is_colour: bool, integrals: NDArray[np.int32], groups: Groups,
    count: int,
) -> None:  # fmt: skip
    node, corners = program.nodes[np.uintp(index)], haar_corners(program.corners, index * CORNERS)
    a, b, entries = node["weight_a"], node["weight_b"], node["entries"]
    low, scale, last_bin = node["threshold"], node["scale"], node["last_bin"]
    for position in range(count):
        group = groups.active[np.uintp(position)]
        inverse = normaliser(load(groups.inverse_deviations, group * LANES), is_colour)
        value = haar_value(integrals, np.intp(groups.origins[group]), corners, np.intp(0), a, b, weight_c, inverse)
        added = small_entries(program.tables, entries, table_bin(value, low, scale, last_bin))
        store(groups.front_totals, group * LANES, load(groups.front_totals, group * LANES) + added)


@inlined
def _sift(groups: Groups, count: int, threshold: float) -> tuple[int, int]:
    """Returns the groups that are left, and the windows that there were."""
    least = np.float32(threshold)
    if least < threshold:
        least = np.nextafter(least, np.float32(np.inf))
    kept, windows = 0, 0
    for position in range(count):
        group = groups.active[np.uintp(position)]
        windows += count_bits(groups.alive[group])
        alive = groups.alive[group] & bits(load(groups.front_totals, group * LANES) >= least)
        groups.alive[group], groups.active[np.uintp(kept)] = alive, group
        kept += alive != 0
    return kept, windows


@inlined
def evaluate_front(
    program: Program, first_run: int, stop_run: int, integrals: NDArray[np.int32], groups: Groups, count: int
) -> tuple[int, int]:
    for position in range(count):
        at = groups.active[np.uintp(position)] * LANES
        store(groups.front_totals, at, to_float32(load(groups.totals, at)) if first_run else splat(np.float32(0)))
    evaluated = 0
    for number in range(first_run, stop_run):
        run = program.runs[number]
        for index in range(run["first"], run["stop"] if count else 0):
            weight_c, is_colour = program.nodes[index]["weight_c"], program.nodes[index]["is_colour"] != 0
            if weight_c != 0 or is_colour:
                _add_table(program, index, weight_c, is_colour, integrals, groups, count)
            else:  # Constants leave the usual case without branches.
                _add_table(program, index, np.float32(0), np.bool_(False), integrals, groups, count)
        count, windows = _sift(groups, count, run["threshold"])
        evaluated += windows * run["learners"]
    for position in range(count):
        at = groups.active[np.uintp(position)] * LANES
        store(groups.totals, at, to_float64(load(groups.front_totals, at)))
    return count, evaluated
