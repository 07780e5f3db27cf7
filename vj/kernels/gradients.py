"""The gradient channels, for four pixels in each lane at once. A lane holds them as bytes, the first lowest."""

from typing import Any

from llvmlite import ir
from numba import types

from vj.kernels.llvm import I32, INTS, LANES, address_of, lifted, loaded
from vj.kernels.program import GRADIENT_PLANES

_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)
_WORDS = ir.VectorType(I32, LANES)


@lifted
def load_bytes(_typer: Any, array: Any, index: Any) -> Any:
    """4 x LANES adjacent bytes."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(loaded(context, builder, array, args[0], args[1], 4 * LANES), _WORDS)

    return INTS(array, types.intp), emit


@lifted
def store_bytes(_typer: Any, array: Any, index: Any, value: Any) -> Any:
    """The inverse of `load_bytes`."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = address_of(context, builder, array, args[0], args[1], 4 * LANES)
        builder.store(builder.bitcast(args[2], _BYTES), address, align=1)

    return types.void(array, types.intp, INTS), emit


@lifted
def gradient_terms(_typer: Any, left: Any, right: Any, above: Any, below: Any) -> Any:
    """A pixel's channels "edges", "across", "down", "falling" and "rising", from its four neighbours.

    The first is the gradient's size. For the others it is split into a part along the nearest diagonal and the rest
    along the nearest axis, which bins its direction without an arctangent:

        x = |right - left|    y = |below - above|    diagonal = min(x, y)
        edges = min(x + y, 255)    across = x - diagonal    down = y - diagonal
        falling = diagonal if both differences have one sign, else 0    rising = diagonal - falling
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def lesser(first: Any, second: Any) -> Any:
            return builder.select(builder.icmp_unsigned("<", first, second), first, second)

        def difference(first: Any, second: Any) -> tuple[Any, Any]:
            """Its size, and whether it is positive."""
            rises = builder.icmp_unsigned("<", first, second)
            return builder.sub(builder.select(rises, second, first), lesser(first, second)), rises

        neighbours = [builder.bitcast(argument, _BYTES) for argument in args]
        (x, x_rises), (y, y_rises) = difference(*neighbours[:2]), difference(*neighbours[2:])
        diagonal = lesser(x, y)
        falling = builder.select(builder.xor(x_rises, y_rises), _BYTES(None), diagonal)
        edges = builder.add(x, lesser(y, builder.not_(x)))
        terms = edges, builder.sub(x, diagonal), builder.sub(y, diagonal), falling, builder.sub(diagonal, falling)
        return context.make_tuple(builder, signature.return_type, [builder.bitcast(term, _WORDS) for term in terms])

    return types.UniTuple(INTS, GRADIENT_PLANES)(INTS, INTS, INTS, INTS), emit
