"""The vector type, and the pieces of LLVM that its operations are built from."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, register_model

from vj.kernels.jit import GUARDED


def _has(feature: str) -> bool:
    features = getattr(config, "CPU_FEATURES", None)
    return f"+{feature}" in (codegen.get_host_cpu_features() if features is None else features)


LANES = 16 if _has("avx512f") else 8
HAS_AVX2 = _has("avx2")
HAS_VNNI = _has("avx512vnni") or _has("avxvnni")
I32 = ir.IntType(32)


class LanesType(types.Type):
    """Numba's type for a vector of LANES elements."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"Lanes({element})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), LANES))


INTS = LanesType(types.int32)
MASK = LanesType(types.boolean)


def lifted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a numba intrinsic: `function` takes the arguments' types, and returns a signature and an IR emitter."""
    return intrinsic(function)


def called(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """The result of one of LLVM's own functions."""
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def shuffled(builder: Any, first: Any, second: Any, order: Any) -> Any:
    """The lanes of `first` followed by those of `second`, picked in a constant order."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(order)), list(order)))


def repeated(builder: Any, scalar: Any) -> Any:
    """A vector with the scalar in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return shuffled(builder, builder.insert_element(empty, scalar, I32(0)), empty, [0] * LANES)


def assembled(builder: Any, element: Any, lane_value: Callable[[int], Any]) -> Any:
    """A vector built lane by lane."""
    vector = ir.Constant(ir.VectorType(element, LANES), None)
    for lane in range(LANES):
        vector = builder.insert_element(vector, lane_value(lane), I32(lane))
    return vector


def joined(builder: Any, parts: list[Any]) -> Any:
    """Vectors end to end. Their number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    middle = len(parts) // 2
    first = joined(builder, parts[:middle])
    second = joined(builder, parts[middle:])
    return shuffled(builder, first, second, range(2 * first.type.count))


def address_of(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int) -> Any:
    """A pointer to `count` items, from flat `index` on. NUMBA_BOUNDSCHECK=1 guards it like any other access."""
    parts = context.make_array(array_type)(context, builder, array)
    if GUARDED:
        for item in (index, builder.add(index, index.type(count - 1))):
            with builder.if_then(builder.icmp_unsigned(">=", item, parts.nitems), likely=False):
                context.call_conv.return_user_exc(builder, IndexError, ("vector access is out of bounds",))
    return builder.bitcast(builder.gep(parts.data, [index]), ir.VectorType(parts.data.type.pointee, count).as_pointer())


def loaded(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int) -> Any:
    """A vector of `count` items, from flat `index` on, at any alignment."""
    return builder.load(address_of(context, builder, array_type, array, index, count), align=1)


def loaded_type(array: Any) -> LanesType:
    """The type of a vector loaded from such an array and `widened`."""
    return INTS if array.dtype in (types.uint8, types.uint16) else LanesType(array.dtype)


def widened(builder: Any, vector: Any) -> Any:
    """Integers of under 32 bits as int32, and anything else as it is."""
    is_narrow = isinstance(vector.type.element, ir.IntType) and vector.type.element.width < 32
    return builder.zext(vector, ir.VectorType(I32, LANES)) if is_narrow else vector
