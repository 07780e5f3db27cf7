"""Explicit vectors for numba, written in target-independent LLVM.

A `Lanes` value holds LANES numbers and has the usual operators. Integers wrap and floats are never fused or
reordered, so no result depends on the processor or on LANES. The one exception, `multiply_add`, is for training.

To read the kernels, the docstrings here are enough. Each `lifted` function runs while numba compiles: it is given the
types of the arguments, and its `emit` writes the instructions.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from vj.kernels.jit import GUARDED, inlined
from vj.kernels.llvm import (
    I32,
    INTS,
    MASK,
    LanesType,
    address_of,
    assembled,
    called,
    joined,
    lifted,
    loaded,
    loaded_type,
    repeated,
    shuffled,
    widened,
)
from vj.kernels.llvm import LANES as LANES

Lanes: TypeAlias = Any
SMALL_TABLE = 16
"""The most entries that a table may have to be looked up in registers."""


@lifted
def load(_typer: Any, array: Any, index: Any) -> Any:
    """LANES adjacent items from a flat index. Bytes widen to int32."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data, start = args
        return widened(builder, loaded(context, builder, array, data, start, LANES))

    return loaded_type(array)(array, types.intp), emit


@lifted
def prefetch(_typer: Any, array: Any, index: Any) -> Any:
    """Ask for an item to be brought to the cache. Any index is harmless."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        to_read, to_keep, is_data = I32(0), I32(3), I32(1)
        address = builder.bitcast(item, cgutils.voidptr_t)
        called(builder, "llvm.prefetch.p0", ir.VoidType(), address, to_read, to_keep, is_data)

    return types.void(array, types.intp), emit


@lifted
def load_every(_typer: Any, array: Any, index: Any, period: Any) -> Any:
    """Items index, index + period, and so on. May touch all LANES x period items."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, start, stride = args
        result = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
        scattered = builder.append_basic_block()
        done = builder.append_basic_block()
        # A short period is one wide load and a shuffle. Any other takes one load a lane.
        switch = builder.switch(stride, scattered)
        for short in (1, 2, 3, 4):
            block = builder.append_basic_block()
            switch.add_case(short, block)
            builder.position_at_end(block)
            span = loaded(context, builder, array, data, start, LANES * short)
            builder.store(widened(builder, shuffled(builder, span, span, range(0, LANES * short, short))), result)
            builder.branch(done)

        def item(lane: int) -> Any:
            place = builder.add(start, builder.mul(stride, stride.type(lane)))
            return builder.extract_element(loaded(context, builder, array, data, place, 1), I32(0))

        builder.position_at_end(scattered)
        builder.store(widened(builder, assembled(builder, context.get_value_type(array.dtype), item)), result)
        builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    return loaded_type(array)(array, types.intp, types.intp), emit


@lifted
def load_words(_typer: Any, array: Any, index: Any, period: Any) -> Any:
    """For each lane, the four bytes from index + lane x period on, the first lowest. `period` is from 1 to 4."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data, start, stride = args
        # Bytes move quickly only within 128 bits, so every four lanes get a load of their own.
        starts = [builder.add(start, builder.mul(stride, stride.type(lane))) for lane in range(0, LANES, 4)]
        spans = joined(builder, [loaded(context, builder, array, data, at, 16) for at in starts])
        words = spans
        for short in (1, 2, 3):
            order = [lane // 4 * 16 + lane % 4 * short + byte for lane in range(LANES) for byte in range(4)]
            is_short = builder.icmp_signed("==", stride, stride.type(short))
            words = builder.select(is_short, shuffled(builder, spans, spans, order), words)
        return builder.bitcast(words, ir.VectorType(I32, LANES))

    return INTS(array, types.intp, types.intp), emit


@lifted
def gather(_typer: Any, array: Any, start: Any, indices: Any) -> Any:
    """array[start + indices], one load a lane."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data, first, offsets = args

        def item(lane: int) -> Any:
            place = builder.add(first, builder.zext(builder.extract_element(offsets, I32(lane)), first.type))
            return builder.extract_element(loaded(context, builder, array, data, place, 1), I32(0))

        return widened(builder, assembled(builder, context.get_value_type(array.dtype), item))

    return loaded_type(array)(array, types.intp, INTS), emit


@lifted
def gather_neighbours(_typer: Any, array: Any, start: Any, indices: Any) -> Any:
    """array[start + indices] and array[start + indices + 1] of an int32 array, by one load a lane for both."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, first, offsets = args

        def pair(lane: int) -> Any:
            place = builder.add(first, builder.zext(builder.extract_element(offsets, I32(lane)), first.type))
            return builder.bitcast(loaded(context, builder, array, data, place, 2), ir.IntType(64))

        items = builder.bitcast(assembled(builder, ir.IntType(64), pair), ir.VectorType(I32, 2 * LANES))
        halves = [shuffled(builder, items, items, range(half, 2 * LANES, 2)) for half in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(INTS, 2)(array, types.intp, INTS), emit


@lifted
def gather_words(_typer: Any, array: Any, start: Any, offsets: Any, first: Any) -> Any:
    """For each lane, the 16 bytes from start + offsets[first + lane] on, as four int32 with the first byte lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def sixteen_bytes(lane: int) -> Any:
            data, base, offset_data, first_offset = args
            index = builder.add(first_offset, first_offset.type(lane))
            offset = builder.extract_element(loaded(context, builder, offsets, offset_data, index, 1), I32(0))
            place = builder.add(base, builder.zext(offset, base.type))
            return builder.bitcast(loaded(context, builder, array, data, place, 16), ir.VectorType(I32, 4))

        def in_fours(one: Any, other: Any, *orders: tuple[int, ...]) -> list[Any]:
            picks = [[four + lane for four in range(0, LANES, 4) for lane in order] for order in orders]
            return [shuffled(builder, one, other, pick) for pick in picks]

        # A 4x4 transposition within each 128 bits, which every vector unit has instructions for.
        a, b, c, d = (joined(builder, [sixteen_bytes(lane) for lane in range(row, LANES, 4)]) for row in range(4))
        singles = (0, LANES, 1, LANES + 1), (2, LANES + 2, 3, LANES + 3)
        pairs = (0, 1, LANES, LANES + 1), (2, 3, LANES + 2, LANES + 3)
        halves = zip(in_fours(a, b, *singles), in_fours(c, d, *singles), strict=True)
        words = [word for half in halves for word in in_fours(*half, *pairs)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(INTS, 4)(array, types.intp, offsets, types.intp), emit


def _look_up(entries: int) -> Callable[..., Any]:
    @lifted
    def look_up(_typer: Any, array: Any, start: Any, indices: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            data, first, picks = args
            table = loaded(context, builder, array, data, first, entries)
            if GUARDED:
                picks = builder.and_(picks, repeated(builder, I32(entries - 1)))
            # LLVM turns this lane-by-lane pattern into one permute instruction.
            return assembled(
                builder,
                table.type.element,
                lambda lane: builder.extract_element(table, builder.extract_element(picks, I32(lane))),
            )

        return LanesType(array.dtype)(array, types.intp, INTS), emit

    return look_up


look_up_eight = _look_up(8)
"""array[start + indices] for indices below 8, in registers."""

look_up_wide = _look_up(LANES)
"""The same for indices below LANES."""


@lifted
def store(_typer: Any, array: Any, index: Any, value: Any) -> Any:
    """Write LANES adjacent items. int32 is cut to the array's width."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data, start, vector = args
        address = address_of(context, builder, array, data, start, LANES)
        if vector.type != address.type.pointee:
            vector = builder.trunc(vector, address.type.pointee)
        builder.store(vector, address, align=1)

    return types.void(array, types.intp, value), emit


@lifted
def splat(_typer: Any, scalar: Any) -> Any:
    """A float in every lane, or an integer as int32."""
    element = scalar if isinstance(scalar, types.Float) else types.int32
    return LanesType(element)(element), lambda _context, builder, _signature, args: repeated(builder, args[0])


def _conversion(target: Any) -> Callable[..., Any]:
    @lifted
    def convert(_typer: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if value.element == types.int32:
                instruction = builder.sitofp
            elif target == types.int32:
                instruction = builder.fptosi
            else:
                instruction = builder.fpext if target == types.float64 else builder.fptrunc
            return instruction(args[0], context.get_value_type(signature.return_type))

        return LanesType(target)(value), emit

    return convert


to_int32 = _conversion(types.int32)
to_float32 = _conversion(types.float32)
to_float64 = _conversion(types.float64)


@lifted
def unsigned_to_float64(_typer: Any, value: Any) -> Any:
    """Read int32 lanes as unsigned."""
    doubles = ir.VectorType(ir.DoubleType(), LANES)
    return LanesType(types.float64)(INTS), lambda _context, builder, _signature, args: builder.uitofp(*args, doubles)


@lifted
def square_root(_typer: Any, value: Any) -> Any:
    """The square root of each float lane."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return called(builder, f"llvm.sqrt.v{LANES}f{value.element.bitwidth}", args[0].type, *args)

    return value(value), emit


@lifted
def multiply_add(_typer: Any, first: Any, second: Any, addend: Any) -> Any:
    """first x second + addend, rounded once if the processor can. That is faster, but not the same everywhere."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return called(builder, f"llvm.fmuladd.v{LANES}f{first.element.bitwidth}", args[0].type, *args)

    return first(first, first, first), emit


@lifted
def select(_typer: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    """Like np.where: the vectors' substitute for a branch."""
    return if_set(MASK, if_set, if_set), lambda _context, builder, _signature, args: builder.select(*args)


@lifted
def bits(_typer: Any, mask: Any) -> Any:
    """A comparison's result as an integer, lane 0 lowest."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(MASK), emit


@lifted
def count_bits(_typer: Any, word: Any) -> Any:
    """How many bits of an integer are set."""
    return types.int64(types.int64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@inlined
def lowest_bit(word: int) -> int:
    """The number of the lowest set bit, which is the count of the zeros below it."""
    return count_bits(~word & (word - 1))


@lifted
def running_sum(_typer: Any, value: Any) -> Any:
    """Each int32 lane plus all lanes below it."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        [total] = args
        zero = ir.Constant(total.type, None)
        # Lanes are summed in pairs, fours, and so on: each block's upper half adds the last lane of its lower half
        # (Sklansky 1960). Only the last steps then cross the 128-bit borders, which is slow.
        for half in (1 << power for power in range(LANES.bit_length() - 1)):
            order = [lane // half * half - 1 if lane & half else LANES for lane in range(LANES)]
            total = builder.add(total, shuffled(builder, total, zero, order))
        return total

    return INTS(INTS), emit


@lifted
def last_lane(_typer: Any, value: Any) -> Any:
    """The highest lane, as a number."""
    return value.element(value), lambda _context, builder, _sig, args: builder.extract_element(*args, I32(LANES - 1))


def _define(symbol: Callable[..., Any], on_ints: str, on_floats: str = "", comparison: str = "") -> None:
    """Give `lanes <symbol> lanes` and `lanes <symbol> number` a meaning. The number takes the lanes' type."""

    @type_callable(symbol)
    def result_type(_context: Any) -> Any:
        def infer(left: Any, right: Any) -> Any:
            if isinstance(left, LanesType) and (right == left or isinstance(right, types.Number)):
                return MASK if comparison else left
            return None

        return infer

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        left, right = args
        if other != lanes:
            right = repeated(builder, context.cast(builder, right, other, lanes.element))
        instruction = getattr(builder, on_floats if isinstance(lanes.element, types.Float) else on_ints)
        return instruction(comparison, left, right) if comparison else instruction(left, right)

    for right_type in (LanesType, types.Number):
        lower_builtin(symbol, LanesType, right_type)(emit)


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), _name, f"f{_name}")
    _define(getattr(operator, f"i{_name}"), _name, f"f{_name}")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
for _symbol, _sign in ((operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">="), (operator.eq, "==")):
    _define(_symbol, "icmp_signed", "fcmp_ordered", _sign)
