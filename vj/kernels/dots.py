"""Sums of products of bytes, for a tile of TILE_PIXELS pixels by CHANNEL_MULTIPLE channels that stays in registers.

A tile is a tuple of eight vectors, pixel by pixel. Only `_plus_dots` depends on the processor, and all of its forms
give the same sums. Two of them add terms 0, 1, 4 and 5 of a dot product in 16 bits, and likewise terms 2, 3, 6 and 7.
A network's weights are checked to leave room for that.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from vj.kernels.llvm import (
    HAS_AVX2,
    HAS_VNNI,
    I32,
    INTS,
    LANES,
    address_of,
    called,
    joined,
    lifted,
    loaded,
    repeated,
    shuffled,
)
from vj.kernels.steps import CHANNEL_MULTIPLE, MULTIPLIER_BITS

Tile: TypeAlias = Any

VECTORS_A_PIXEL = CHANNEL_MULTIPLE // LANES
TILE_PIXELS = 8 // VECTORS_A_PIXEL

_TILE = types.UniTuple(INTS, TILE_PIXELS * VECTORS_A_PIXEL)
_WORDS = ir.VectorType(I32, LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


def _alternate(builder: Any, vector: Any) -> list[Any]:
    """Its even lanes, and its odd ones."""
    return [shuffled(builder, vector, vector, range(first, vector.type.count, 2)) for first in (0, 1)]


def _pair_sums(builder: Any, inputs: Any, weights: Any) -> Any:
    """Unsigned bytes times signed ones, with each two neighbours added, in 16 bits."""
    if HAS_AVX2:

        def part(vector: Any, start: int) -> Any:
            return shuffled(builder, vector, vector, range(start, start + 32))

        name, result = "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(ir.IntType(16), 16)
        starts = range(0, 4 * LANES, 32)
        return joined(builder, [called(builder, name, result, part(inputs, at), part(weights, at)) for at in starts])
    inputs, weights = builder.bitcast(inputs, _HALVES), builder.bitcast(weights, _HALVES)
    eight, low_byte = _HALVES([8] * 2 * LANES), _HALVES([255] * 2 * LANES)
    even = builder.mul(builder.and_(inputs, low_byte), builder.ashr(builder.shl(weights, eight), eight))
    return builder.add(even, builder.mul(builder.lshr(inputs, eight), builder.ashr(weights, eight)))


def _plus_dots(builder: Any, sums: Any, inputs: list[Any], weights: list[Any]) -> Any:
    """Each lane of `sums` plus the products of its four bytes, in each of two vectors of inputs and of weights."""
    if HAS_VNNI:
        for pair in zip(inputs, weights, strict=True):
            words = [builder.bitcast(vector, _WORDS) for vector in pair]
            sums = called(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", _WORDS, sums, *words)
        return sums
    halves = builder.add(*(_pair_sums(builder, *pair) for pair in zip(inputs, weights, strict=True)))
    # LLVM turns this into one instruction: pmaddwd on x86, and sadalp on ARM.
    return builder.add(sums, builder.add(*_alternate(builder, builder.sext(halves, ir.VectorType(I32, 2 * LANES)))))


def _plus(builder: Any, index: Any, number: int) -> Any:
    return builder.add(index, index.type(number))


@lifted
def tile_of(_typer: Any, array: Any, index: Any) -> Any:
    """A tile in which every pixel has the CHANNEL_MULTIPLE int32 items from that index on."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data, start = args
        starts = [_plus(builder, start, lane) for lane in range(0, CHANNEL_MULTIPLE, LANES)]
        pixel = [loaded(context, builder, array, data, at, LANES) for at in starts]
        return context.make_tuple(builder, _TILE, pixel * TILE_PIXELS)

    return _TILE(array, types.intp), emit


def _patch_starts(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """For `add_dots` and `add_products`: where each pixel's inputs are."""
    _, _, patches, first, offset, _, _ = args
    table = context.make_array(signature.args[2])(context, builder, patches).data
    starts = [builder.load(builder.gep(table, [_plus(builder, first, pixel)])) for pixel in range(TILE_PIXELS)]
    for start in starts:  # No store changes the table, so these loads may leave their loop.
        start.set_metadata("invariant.load", builder.module.add_metadata([]))
    return [builder.add(builder.zext(start, offset.type), offset) for start in starts]


@lifted
def add_dots(_typer: Any, tile: Any, memory: Any, patches: Any, first: Any, offset: Any, weights: Any, at: Any) -> Any:
    """Add to each pixel p the dot products of the DOT_TERMS bytes at memory[patches[first + p] + offset:].

    Their weights begin at weights[at], as [term // 4][channel][term % 4].
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, memory_data, *_, weight_data, weight_start = args

        def four_inputs(start: Any) -> Any:
            address = address_of(context, builder, memory, memory_data, start, 4)
            word = builder.load(builder.bitcast(address, I32.as_pointer()), align=1)
            return builder.bitcast(repeated(builder, word), _BYTES)

        def four_weights(half: int, lane: int) -> Any:
            start = _plus(builder, weight_start, 4 * (half * CHANNEL_MULTIPLE + lane))
            return loaded(context, builder, weights, weight_data, start, 4 * LANES)

        by_vector = [[four_weights(half, lane) for half in (0, 1)] for lane in range(0, CHANNEL_MULTIPLE, LANES)]
        before = iter(cgutils.unpack_tuple(builder, sums))
        after = []
        for start in _patch_starts(context, builder, signature, args):
            inputs = [four_inputs(start), four_inputs(_plus(builder, start, 4))]
            after += [_plus_dots(builder, next(before), inputs, vector_weights) for vector_weights in by_vector]
        return context.make_tuple(builder, _TILE, after)

    return _TILE(_TILE, memory, patches, types.intp, types.intp, weights, types.intp), emit


@lifted
def add_products(
    _typer: Any, tile: Any, memory: Any, patches: Any, first: Any, offset: Any, weights: Any, at: Any
) -> Any:
    """Add to each channel c of each pixel p memory[patches[first + p] + offset + c] x weights[at + c]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, memory_data, *_, weight_data, weight_start = args
        lanes = range(0, CHANNEL_MULTIPLE, LANES)
        factors = [
            builder.sext(
                loaded(context, builder, weights, weight_data, _plus(builder, weight_start, lane), LANES), _WORDS
            )
            for lane in lanes
        ]
        before = iter(cgutils.unpack_tuple(builder, sums))
        after = []
        for start in _patch_starts(context, builder, signature, args):
            for lane, factor in zip(lanes, factors, strict=True):
                inputs = loaded(context, builder, memory, memory_data, _plus(builder, start, lane), LANES)
                after.append(builder.add(next(before), builder.mul(builder.zext(inputs, _WORDS), factor)))
        return context.make_tuple(builder, _TILE, after)

    return _TILE(_TILE, memory, patches, types.intp, types.intp, weights, types.intp), emit


@lifted
def store_tile(
    _typer: Any, tile: Any, memory: Any, targets: Any, first: Any, offset: Any, multipliers: Any, limits: Any
) -> Any:
    """Write each pixel p to memory[targets[first + p] + offset:], as clip(sum, 0, limit) x multiplier / 2^24.

    The multipliers and limits are tiles too. With None for them, the sums are written whole, in four bytes each.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pixels_of(vectors: Any) -> list[Any]:
            parts = cgutils.unpack_tuple(builder, vectors)
            return [joined(builder, parts[at : at + VECTORS_A_PIXEL]) for at in range(0, len(parts), VECTORS_A_PIXEL)]

        def rescaled(sums: Any) -> Any:
            multiplier, limit = pixels_of(args[5])[0], pixels_of(args[6])[0]
            zero = sums.type(None)
            sums = builder.select(builder.icmp_signed(">", sums, zero), sums, zero)
            sums = builder.select(builder.icmp_signed("<", sums, limit), sums, limit)
            shifted = builder.lshr(builder.mul(sums, multiplier), sums.type([MULTIPLIER_BITS] * CHANNEL_MULTIPLE))
            return builder.trunc(shifted, ir.VectorType(ir.IntType(8), CHANNEL_MULTIPLE))

        for sums, start in zip(pixels_of(args[0]), _patch_starts(context, builder, signature, args), strict=True):
            is_whole = multipliers == types.none
            results = builder.bitcast(sums, ir.VectorType(ir.IntType(8), 64)) if is_whole else rescaled(sums)
            builder.store(results, address_of(context, builder, memory, args[1], start, results.type.count), align=1)

    return types.void(_TILE, memory, targets, types.intp, types.intp, multipliers, limits), emit
