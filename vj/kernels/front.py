"""A faster way through the start of a soft cascade, where many groups live. The sums are those of `evaluate`.

The loops are swapped: one table goes over all groups, so that its corners and weights stay in registers. Sums are kept
in float32, which is exact for the first `Program.front_runs` runs.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.jit import inlined
from vj.kernels.lanes import LANES, bits, count_bits, load, splat, store, to_float32, to_float64
from vj.kernels.program import CORNERS, Groups, Program
from vj.kernels.values import haar_corners, haar_value, normaliser, small_entries, table_bin


@inlined
def _add_table(
    program: Program,
    index: int,
    weight_c: float,
    is_colour: bool,
    integrals: NDArray[np.int32],
    groups: Groups,
    count: int,
) -> None:
    # Read before the loop, since LLVM cannot know that its stores leave the node alone.
    node = program.nodes[np.uintp(index)]
    corners = haar_corners(program.corners, index * CORNERS)
    weight_a = node["weight_a"]
    weight_b = node["weight_b"]
    entries = node["entries"]
    low = node["threshold"]
    scale = node["scale"]
    last_bin = node["last_bin"]
    for position in range(count):
        group = groups.active[np.uintp(position)]
        factor = normaliser(load(groups.inverse_deviations, group * LANES), is_colour)
        origin = np.intp(groups.origins[group])
        value = haar_value(integrals, origin, corners, np.intp(0), weight_a, weight_b, weight_c, factor)
        output = small_entries(program.tables, entries, table_bin(value, low, scale, last_bin))
        store(groups.front_totals, group * LANES, load(groups.front_totals, group * LANES) + output)


@inlined
def _reject_below(groups: Groups, count: int, threshold: float) -> tuple[int, int]:
    """Returns the groups that are left, and the windows that there were."""
    # Rounded up to float32, the threshold passes just the sums that it would pass in float64.
    least = np.float32(threshold)
    if least < threshold:
        least = np.nextafter(least, np.float32(np.inf))
    kept = 0
    windows = 0
    for position in range(count):
        group = groups.active[np.uintp(position)]
        windows += count_bits(groups.alive[group])
        alive = groups.alive[group] & bits(load(groups.front_totals, group * LANES) >= least)
        groups.alive[group] = alive
        groups.active[np.uintp(kept)] = group
        kept += alive != 0
    return kept, windows


@inlined
def evaluate_front(
    program: Program, first_run: int, stop_run: int, integrals: NDArray[np.int32], groups: Groups, count: int
) -> tuple[int, int]:
    """Take the first `count` active groups through some runs. Returns how many remain, and the learners evaluated."""
    for position in range(count):
        at = groups.active[np.uintp(position)] * LANES
        store(groups.front_totals, at, to_float32(load(groups.totals, at)) if first_run else splat(np.float32(0)))

    evaluated = 0
    for number in range(first_run, stop_run):
        if count == 0:
            break
        run = program.runs[number]
        for index in range(run["first"], run["stop"]):
            weight_c = program.nodes[index]["weight_c"]
            is_colour = program.nodes[index]["is_colour"] != 0
            if weight_c != 0 or is_colour:
                _add_table(program, index, weight_c, is_colour, integrals, groups, count)
            else:  # Constants leave the usual case without branches.
                _add_table(program, index, np.float32(0), np.bool_(False), integrals, groups, count)
        count, windows = _reject_below(groups, count, run["threshold"])
        evaluated += windows * run["learners"]

    for position in range(count):
        at = groups.active[np.uintp(position)] * LANES
        store(groups.totals, at, to_float64(load(groups.front_totals, at)))
    return count, evaluated
