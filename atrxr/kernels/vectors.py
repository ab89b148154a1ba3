"""The vector type that kernels compute with, its operators, and how an instruction is defined."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ..private.numba import BaseContext, DataModelManager, Signature

LANES = 32
I32, I64 = ir.IntType(32), ir.IntType(64)

Context: TypeAlias = BaseContext
Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Kinds: TypeAlias = Sequence[Any]
"""The numba type of each argument: a `VectorType`, or that of an array, a pointer or a number."""
Operation: TypeAlias = Callable[[Builder, "VectorType", Value, Value], Value]


class VectorType(types.Type):
    def __init__(self, dtype: types.Type, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real, self.signed = dtype in types.real_domain, dtype in types.signed_domain
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def instruction(
    result: Callable[..., object],
) -> Callable[[Callable[..., Value]], Callable[..., Any]]:
    """Make `emit(context, builder, types, *values)` callable from kernels, typed by `result`."""

    def define(emit: Callable[..., Value]) -> Callable[..., Any]:
        type_callable(emit)(lambda _: result)
        lower_builtin(emit, types.VarArg(types.Any))(
            lambda context, builder, sig, values: emit(context, builder, sig.args, *values)
        )
        return emit

    return define


def intrinsic(
    builder: Builder, name: str, result: ir.Type, *values: Value, **flags: object
) -> Value:
    """Call the LLVM intrinsic `name` that goes with the last value's vector type."""
    vector = values[-1].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, name), values, **flags
    )


def vector_among(*kinds: types.Type) -> VectorType | None:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def spread(
    context: Context, builder: Builder, value: Value, kind: types.Type, vector: VectorType
) -> Value:
    """Leave a vector as it is, and repeat a scalar in every lane."""
    if isinstance(kind, VectorType):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), I32(0))
    return builder.shuffle_vector(one, empty, ir.VectorType(I32, vector.lanes)(None))


def operands(
    context: Context, builder: Builder, kinds: Kinds, values: Sequence[Value]
) -> list[Value]:
    """`spread` each value like the first vector among them."""
    vector = next(kind for kind in kinds if isinstance(kind, VectorType))
    pairs = zip(values, kinds, strict=True)
    return [spread(context, builder, value, kind, vector) for value, kind in pairs]


def _binary(function: Callable[..., object], emit: Operation, compares: bool = False) -> None:
    def result(a: types.Type, b: types.Type) -> VectorType | None:
        vector = vector_among(a, b)
        return VectorType(types.boolean, vector.lanes) if vector and compares else vector

    def lower(context: Context, builder: Builder, sig: Signature, values: Sequence[Value]) -> Value:
        vector = next(kind for kind in sig.args if isinstance(kind, VectorType))
        return emit(builder, vector, *operands(context, builder, sig.args, values))

    type_callable(function)(lambda _: result)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *kinds)(lower)


def arithmetic(name: str) -> Operation:
    return lambda builder, vector, a, b: getattr(builder, "f" * vector.real + name)(a, b)


def _comparison(symbol: str) -> Operation:
    def emit(builder: Builder, vector: VectorType, a: Value, b: Value) -> Value:
        if vector.real:
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if vector.signed else builder.icmp_unsigned
        return compare(symbol, a, b)

    return emit


def _extreme(symbol: str) -> Operation:
    compare = _comparison(symbol)
    return lambda builder, vector, a, b: builder.select(compare(builder, vector, a, b), a, b)


for _name in "add", "sub", "mul", "and_", "or_":
    _binary(getattr(operator, _name), arithmetic(_name))
_binary(operator.truediv, arithmetic("div"))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _binary(getattr(operator, _name), _comparison(_sign), compares=True)
_binary(max, _extreme(">"))
_binary(min, _extreme("<"))
