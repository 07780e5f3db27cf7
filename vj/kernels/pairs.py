"""Lanes that each hold two 16-bit numbers, the first in the low half, for resampling."""

from typing import Any

from llvmlite import ir
from numba import types

from vj.kernels.llvm import HAS_AVX2, I32, INTS, LANES, address_of, assembled, called, joined, lifted, loaded, shuffled

_I16 = ir.IntType(16)
_HALVES = ir.VectorType(_I16, 2 * LANES)


@lifted
def load_pairs(_typer: Any, array: Any, index: Any) -> Any:
    """2 x LANES adjacent bytes."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data, start = args
        halves = builder.zext(loaded(context, builder, array, data, start, 2 * LANES), _HALVES)
        return builder.bitcast(halves, ir.VectorType(I32, LANES))

    return INTS(array, types.intp), emit


def _from_half(context: Any, builder: Any, array: Any, args: Any, lane: int, kind: Any) -> Any:
    """Up to 16 bytes of an int32 array, from half number array[starts + lane] on."""
    data, starts = args[:2]
    half = loaded(context, builder, array, data, builder.add(starts, starts.type(lane)), 1)
    half = builder.zext(builder.extract_element(half, I32(0)), starts.type)
    address_of(context, builder, array, data, builder.lshr(half, half.type(1)), 5)  # For its bounds check.
    first = builder.bitcast(context.make_array(array)(context, builder, data).data, _I16.as_pointer())
    return builder.load(builder.bitcast(builder.gep(first, [half]), kind.as_pointer()), align=1)


def _gathered(context: Any, builder: Any, array: Any, args: Any) -> Any:
    return assembled(builder, I32, lambda lane: _from_half(context, builder, array, args, lane, I32))


@lifted
def gather_pairs(_typer: Any, array: Any, starts: Any) -> Any:
    """For each lane, the pair that begins at half number array[starts + lane] of an int32 array."""
    return INTS(array, types.intp), lambda context, builder, _signature, args: _gathered(context, builder, array, args)


@lifted
def pick_pairs(_typer: Any, array: Any, starts: Any, order: Any) -> Any:
    """The same, if every four lanes lie within 16 bytes. Each byte of `order` says which of those to take."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if not HAS_AVX2:
            return _gathered(context, builder, array, args)
        # LLVM does not find this instruction in a lane-by-lane pattern.
        row = ir.VectorType(ir.IntType(8), 32)
        four = ir.VectorType(I32, 4)
        _, _, byte_order = args

        def eight(lane: int) -> Any:
            near = joined(builder, [_from_half(context, builder, array, args, at, four) for at in (lane, lane + 4)])
            picks = shuffled(builder, byte_order, byte_order, range(lane, lane + 8))
            as_bytes = builder.bitcast(near, row), builder.bitcast(picks, row)
            return builder.bitcast(called(builder, "llvm.x86.avx2.pshuf.b", row, *as_bytes), near.type)

        return joined(builder, [eight(lane) for lane in range(0, LANES, 8)])

    return INTS(array, types.intp, INTS), emit


@lifted
def dot_pairs(_typer: Any, left: Any, right: Any) -> Any:
    """The sum of the products of the halves, read as signed."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        # On x86, LLVM turns this pattern into one multiply-and-add instruction.
        wide = ir.VectorType(I32, 2 * LANES)
        products = builder.mul(*(builder.sext(builder.bitcast(pairs, _HALVES), wide) for pairs in args))
        return builder.add(*(shuffled(builder, products, products, range(half, 2 * LANES, 2)) for half in (0, 1)))

    return INTS(INTS, INTS), emit
