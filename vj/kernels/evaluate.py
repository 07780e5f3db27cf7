"""The one window evaluator: it takes groups of windows through a cascade, a run of learners at a time.

In a cascade (Viola and Jones 2001) each stage adds up its weak learners h and rejects the window x unless

    h_1(x) + ... + h_T(x) >= the stage's threshold

In a soft cascade (Bourdev and Brandt 2005) the sum is carried on from stage to stage. Here all lanes of a group are
computed, and a rejected window only loses its bit in `alive`. A group drops out when it has no bit left.
"""

import numpy as np
from numpy.typing import NDArray

from vj.kernels.front import evaluate_front
from vj.kernels.jit import inlined, kernel
from vj.kernels.lanes import (
    LANES,
    Lanes,
    bits,
    count_bits,
    gather,
    load,
    look_up_eight,
    select,
    splat,
    store,
    to_float64,
)
from vj.kernels.program import CORNERS, LBP_TREES, SMALL_TABLES, STUMPS, TABLES, Groups, Program
from vj.kernels.values import haar_value, lbp_code, normaliser, small_entries, table_bin


@inlined
def _value(program: Program, index: int, integrals: NDArray[np.int32], origin: int, inverse_deviation: Lanes) -> Lanes:
    """The value of a node's Haar feature."""
    node = program.nodes[np.uintp(index)]
    factor = normaliser(inverse_deviation, node["is_colour"] != 0)
    first = index * CORNERS
    return haar_value(
        integrals, origin, program.corners, first, node["weight_a"], node["weight_b"], node["weight_c"], factor
    )


@inlined
def _sum_tables(
    program: Program,
    first: int,
    stop: int,
    integrals: NDArray[np.int32],
    origin: int,
    inverse_deviation: Lanes,
    small: bool,
) -> Lanes:
    """Table entries are multiples of a power of two, and runs are short, so float32 adds them exactly."""
    total = splat(np.float32(0))
    for index in range(first, stop):
        node = program.nodes[np.uintp(index)]
        value = _value(program, index, integrals, origin, inverse_deviation)
        bins = table_bin(value, node["threshold"], node["scale"], node["last_bin"])
        if small:
            total += small_entries(program.tables, node["entries"], bins)
        else:
            total += gather(program.tables, node["entries"], bins)
    return to_float64(total)


@inlined
def _add_stumps(
    program: Program,
    first: int,
    stop: int,
    integrals: NDArray[np.int32],
    origin: int,
    inverse_deviation: Lanes,
    total: Lanes,
) -> Lanes:
    """Leaves are added one by one in float64, which rounds as OpenCV does."""
    for index in range(first, stop):
        node = program.nodes[np.uintp(index)]
        goes_left = _value(program, index, integrals, origin, inverse_deviation) < node["threshold"]
        total += to_float64(select(goes_left, splat(node["left_value"]), splat(node["right_value"])))
    return total


@inlined
def _add_trees(
    program: Program,
    first: int,
    stop: int,
    integrals: NDArray[np.int32],
    origin: int,
    inverse_deviation: Lanes,
    total: Lanes,
    lbp: bool,
) -> Lanes:
    """Lanes cannot branch apart, so every node is visited, parents first. A lane heeds only those on its path."""
    reached = splat(0)
    value = splat(np.float32(0))
    leaf = splat(np.float32(0))
    for index in range(first, stop):
        node = program.nodes[np.uintp(index)]
        if lbp:
            # The subset has one bit for each of the 256 codes, in eight words of 32.
            code = lbp_code(integrals, origin, program.corners, index * CORNERS)
            word = look_up_eight(program.subsets, node["entries"], code >> 5)
            goes_left = ((word >> (code & 31)) & 1) > 0
        else:
            if not node["repeats_feature"]:
                value = _value(program, index, integrals, origin, inverse_deviation)
            goes_left = value < node["threshold"]

        child = select(goes_left, splat(node["left"]), splat(node["right"]))
        outcome = select(goes_left, splat(node["left_value"]), splat(node["right_value"]))
        if node["number"] == 0:
            reached = child
            leaf = outcome
        else:
            is_here = reached == node["number"]
            reached = select(is_here, child, reached)
            leaf = select(is_here, outcome, leaf)
        if node["is_last"]:
            total += to_float64(leaf)
    return total


@kernel
def evaluate(
    program: Program, first_run: int, stop_run: int, integrals: NDArray[np.int32], groups: Groups, count: int
) -> tuple[int, int]:
    """Take the first `count` active groups through some runs. Returns how many remain, and the learners evaluated."""
    evaluated = 0
    front_end = min(program.front_runs, stop_run)
    if count > 1 and first_run < front_end:
        count, evaluated = evaluate_front(program, first_run, front_end, integrals, groups, count)
        first_run = front_end

    for number in range(first_run, stop_run):
        if count == 0:
            break
        run = program.runs[number]
        kind = run["kind"]
        first, stop = run["first"], run["stop"]
        kept = 0
        windows = 0
        for position in range(count):
            group = groups.active[np.uintp(position)]
            origin = np.intp(groups.origins[group])
            inverse_deviation = load(groups.inverse_deviations, group * LANES)
            total = load(groups.totals, group * LANES) if run["carries"] else splat(0.0)
            if kind == SMALL_TABLES:
                total += _sum_tables(program, first, stop, integrals, origin, inverse_deviation, np.bool_(True))
            elif kind == TABLES:
                total += _sum_tables(program, first, stop, integrals, origin, inverse_deviation, np.bool_(False))
            elif kind == STUMPS:
                total = _add_stumps(program, first, stop, integrals, origin, inverse_deviation, total)
            elif kind == LBP_TREES:
                total = _add_trees(program, first, stop, integrals, origin, inverse_deviation, total, np.bool_(True))
            else:
                total = _add_trees(program, first, stop, integrals, origin, inverse_deviation, total, np.bool_(False))
            store(groups.totals, group * LANES, total)

            windows += count_bits(groups.alive[group])
            alive = groups.alive[group] & bits(total >= run["threshold"])
            groups.alive[group] = alive
            # Written whether or not the group lives on: a branch here would be mispredicted half of the time.
            groups.active[np.uintp(kept)] = group
            kept += alive != 0
        count = kept
        evaluated += windows * run["learners"]
    return count, evaluated
