"""The vector type that kernels compute with, its operators, and how an instruction is defined."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 32
I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes, self.real = dtype, lanes, dtype in types.real_domain
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def instruction(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(context, builder, types, *values)` callable from kernels, typed by `result`."""

    def define(emit: Callable[..., Any]) -> Any:
        type_callable(emit)(lambda _: result)
        lower_builtin(emit, types.VarArg(types.Any))(
            lambda context, builder, sig, values: emit(context, builder, sig.args, *values)
        )
        return emit

    return define


def intrinsic(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    """Call the LLVM intrinsic `name` that goes with the last value's vector type."""
    vector = values[-1].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, name), values, **flags
    )


def vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """Leave a vector as it is, and repeat a scalar in every lane."""
    if isinstance(kind, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), I32(0))
    return builder.shuffle_vector(one, empty, ir.VectorType(I32, vector.lanes)(None))


def operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    pairs = zip(values, kinds, strict=True)
    return [spread(context, builder, value, kind, vector_among(*kinds)) for value, kind in pairs]


def _binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def result(a: Any, b: Any) -> Any:
        vector = vector_among(a, b)
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    def lower(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        return emit(builder, vector_among(*sig.args), *operands(context, builder, sig.args, values))

    type_callable(function)(lambda _: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, vector, a, b: getattr(builder, "f" * vector.real + name)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        if vector.real:
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(
                symbol, a, b
            )
        return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(symbol, a, b)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    compare = _comparison(symbol)
    return lambda builder, vector, a, b: builder.select(compare(builder, vector, a, b), a, b)


for _name in "add", "sub", "mul", "and_", "or_":
    _binary(getattr(operator, _name), arithmetic(_name))
_binary(operator.truediv, arithmetic("div"))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _binary(getattr(operator, _name), _comparison(_sign), compares=True)
_binary(max, _extreme(">"))
_binary(min, _extreme("<"))
