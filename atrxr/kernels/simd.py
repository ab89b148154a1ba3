"""Explicit vectors for numba, so that kernels do not depend on the auto-vectoriser.

A vector has 32 lanes unless it was loaded with fewer, and LLVM splits it into as many registers as
the processor needs. Vectors take ``+ - * & |``, comparisons, ``min`` and ``max``, and floats ``/``;
a scalar operand is repeated in every lane. Where either is NaN, ``min`` and ``max`` give the
second. Memory is reached with no bounds checks: callers pad their arrays.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .vectors import (
    I32,
    I64,
    LANES,
    Builder,
    Context,
    Kinds,
    Value,
    VectorType,
    arithmetic,
    instruction,
    intrinsic,
    operands,
    spread,
    vector_among,
)


@instruction(lambda array, offset: types.CPointer(array.dtype))
def pointer(context: Context, builder: Builder, kinds: Kinds, array: Value, offset: Value) -> Value:
    """``pointer(array, offset)``: the address of an element of a contiguous array or pointer.

    It does not keep the array alive: numba frees one that a kernel made after its last mention.
    """
    if isinstance(kinds[0], types.Array):
        array = context.make_array(kinds[0])(context, builder, array).data
    return builder.gep(array, [offset])


def _loader(lanes: int) -> Callable[..., Any]:
    @instruction(lambda memory, index: VectorType(memory.dtype, lanes))
    def load(
        context: Context, builder: Builder, kinds: Kinds, memory: Value, index: Value
    ) -> Value:
        """``load(memory, index)``: the elements from `index` on."""
        vector = context.get_value_type(VectorType(kinds[0].dtype, lanes))
        address = pointer(context, builder, kinds, memory, index)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)

    return load


load, load16, load8, load4 = map(_loader, (LANES, 16, 8, 4))


@instruction(lambda memory, index, step: VectorType(memory.dtype, 4))
def load_column(
    context: Context, builder: Builder, kinds: Kinds, memory: Value, index: Value, step: Value
) -> Value:
    """``load_column(memory, index, step)``: four elements, `step` apart."""
    address = pointer(context, builder, kinds, memory, index)
    column = context.get_value_type(VectorType(kinds[0].dtype, 4))(ir.Undefined)
    for lane in range(4):
        value = builder.load(builder.gep(address, [builder.mul(step, I64(lane))]))
        column = builder.insert_element(column, value, I32(lane))
    return column


@instruction(lambda memory, index, value: types.none)
def store(
    context: Context, builder: Builder, kinds: Kinds, memory: Value, index: Value, value: Value
) -> Value:
    """``store(memory, index, value)``: write a vector, or a scalar 32 times."""
    value = spread(context, builder, value, kinds[2], VectorType(kinds[0].dtype))
    address = pointer(context, builder, kinds, memory, index)
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)
    return context.get_dummy_value()


@instruction(lambda a, b: VectorType(a.dtype, 2 * a.lanes))
def interleave(context: Context, builder: Builder, kinds: Kinds, a: Value, b: Value) -> Value:
    """``interleave(a, b)``: the lanes of two vectors in turn."""
    order = [lane + side for lane in range(kinds[0].lanes) for side in (0, kinds[0].lanes)]
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(order))(order))


@instruction(lambda vector, dtype: VectorType(dtype.instance_type, vector.lanes))
def convert(context: Context, builder: Builder, kinds: Kinds, vector: Value, _: Value) -> Value:
    """``convert(vector, np.float32)``: as `astype`, for values that the new type can hold."""
    old, new = kinds[0].dtype, kinds[1].instance_type
    result = context.get_value_type(VectorType(new, kinds[0].lanes))
    signed, wider = kinds[0].signed, new.bitwidth > getattr(old, "bitwidth", 1)
    if old == new:
        return vector
    if new in types.real_domain and kinds[0].real:
        return (builder.fpext if wider else builder.fptrunc)(vector, result)
    if new in types.real_domain:
        return (builder.sitofp if signed else builder.uitofp)(vector, result)
    if kinds[0].real:
        return (builder.fptosi if new.signed else builder.fptoui)(vector, result)
    return ((builder.sext if signed else builder.zext) if wider else builder.trunc)(vector, result)


@instruction(lambda like, value: like)
def full_like(context: Context, builder: Builder, kinds: Kinds, _: Value, value: Value) -> Value:
    """``full_like(vector, value)``: a scalar in each of as many lanes."""
    return spread(context, builder, value, kinds[1], kinds[0])


@instruction(lambda mask, a, b: vector_among(a, b))
def where(
    context: Context, builder: Builder, kinds: Kinds, mask: Value, a: Value, b: Value
) -> Value:
    """``where(mask, a, b)``, as in NumPy; `a` or `b` is a vector."""
    return builder.select(mask, *operands(context, builder, kinds[1:], (a, b)))


@instruction(lambda a, b, c: vector_among(a, b, c))
def multiply_add(context: Context, builder: Builder, kinds: Kinds, *values: Value) -> Value:
    """``multiply_add(a, b, c)``: a·b + c for floats, in one step where the processor has one."""
    three = operands(context, builder, kinds, values)
    return intrinsic(builder, "fmuladd", three[0].type, *three)


@instruction(lambda last, here, k: here if isinstance(k, types.IntegerLiteral) else None)
def behind(
    context: Context, builder: Builder, kinds: Kinds, last: Value, here: Value, _: Value
) -> Value:
    """``behind(last, here, k)``: of two vectors in a row, what lies a constant `k` lanes back."""
    start = LANES - kinds[2].literal_value
    return builder.shuffle_vector(
        last, here, ir.VectorType(I32, LANES)([*range(start, start + LANES)])
    )


@instruction(lambda vector, lanes: vector)
def take(context: Context, builder: Builder, kinds: Kinds, vector: Value, lanes: Value) -> Value:
    """``take(vector, lanes)``, as in NumPy."""
    result = vector.type(ir.Undefined)
    for i in map(I32, range(kinds[0].lanes)):
        lane = builder.extract_element(vector, builder.extract_element(lanes, i))
        result = builder.insert_element(result, lane, i)
    return result


@instruction(lambda vector, mask: vector)
def masked(context: Context, builder: Builder, kinds: Kinds, vector: Value, mask: Value) -> Value:
    """``masked(vector, mask)``: the `lowest` value where bytes of 255 or 0 are 0."""
    if kinds[0].real:
        blank = vector.type([float("-inf")] * LANES)
        return builder.select(builder.icmp_signed("<", mask, mask.type(None)), vector, blank)
    return builder.and_(vector, builder.sext(mask, vector.type))


@instruction(lambda mask: types.int64)
def bits(context: Context, builder: Builder, kinds: Kinds, mask: Value) -> Value:
    """``bits(mask)``: an integer whose bit i is lane i."""
    return builder.zext(builder.bitcast(mask, ir.IntType(kinds[0].lanes)), I64)


@instruction(lambda count: VectorType(types.boolean))
def first(context: Context, builder: Builder, kinds: Kinds, count: Value) -> Value:
    """``first(count)``: the mask of the first `count` lanes, for a count from 0 to 32."""
    count = spread(context, builder, count, kinds[0], VectorType(types.int8))
    return builder.icmp_signed("<", count.type(list(range(LANES))), count)


@instruction(lambda vector: vector)
def invert(context: Context, builder: Builder, kinds: Kinds, vector: Value) -> Value:
    """``invert(vector)``: reverse the order of values: -x for floats, ~x for the rest."""
    return builder.fneg(vector) if kinds[0].real else builder.not_(vector)


@instruction(lambda memory: memory.dtype)
def lowest(context: Context, builder: Builder, kinds: Kinds, memory: Value) -> Value:
    """``lowest(memory)``: the lowest value of its unsigned or float type, as a constant."""
    dtype = kinds[0].dtype
    return context.get_constant(dtype, float("-inf") if dtype in types.real_domain else 0)


@instruction(lambda vector: vector)
def sqrt(context: Context, builder: Builder, kinds: Kinds, vector: Value) -> Value:
    """``sqrt(vector)``, of floats."""
    return intrinsic(builder, "sqrt", vector.type, vector)


@instruction(lambda vector: vector)
def absolute(context: Context, builder: Builder, kinds: Kinds, vector: Value) -> Value:
    """``absolute(vector)``, of floats."""
    return intrinsic(builder, "fabs", vector.type, vector)


@instruction(lambda vector: types.float64 if vector.real else types.int64)
def total(context: Context, builder: Builder, kinds: Kinds, vector: Value) -> Value:
    """``total(vector)``: the sum of the lanes: exact for 8 and 16 bits, in float64 for floats."""
    if kinds[0].real:
        zero = ir.DoubleType()(-0.0)
        wide = builder.fpext(vector, ir.VectorType(zero.type, kinds[0].lanes))
        return intrinsic(
            builder, "vector.reduce.fadd", zero.type, zero, wide, fastmath=("reassoc",)
        )
    wide = builder.zext(vector, ir.VectorType(I32, kinds[0].lanes))
    return builder.zext(intrinsic(builder, "vector.reduce.add", I32, wide), I64)


@instruction(lambda word: types.int64)
def count_bits(context: Context, builder: Builder, kinds: Kinds, word: Value) -> Value:
    """``count_bits(word)``: how many bits of a 64-bit integer are set."""
    return builder.ctpop(word)


@instruction(lambda word: types.int64)
def lowest_bit(context: Context, builder: Builder, kinds: Kinds, word: Value) -> Value:
    """``lowest_bit(word)``: the position of the lowest set bit; 64 if there is none."""
    return builder.cttz(word, cgutils.false_bit)


@instruction(lambda bitmap, position: types.int64)
def bits_from(
    context: Context, builder: Builder, kinds: Kinds, bitmap: Value, position: Value
) -> Value:
    """``bits_from(bitmap, position)``: the bits from `position` on: at least 57, then zeros."""
    start = builder.bitcast(bitmap, cgutils.voidptr_t)
    address = builder.gep(start, [builder.ashr(position, I64(3))])
    word = builder.load(builder.bitcast(address, I64.as_pointer()), align=1)
    return builder.lshr(word, builder.and_(position, I64(7)))


@instruction(lambda condition, a, b: a)
def choose(
    context: Context, builder: Builder, kinds: Kinds, condition: Value, a: Value, b: Value
) -> Value:
    """``choose(condition, a, b)``: a or b, of one scalar type, and never by a branch."""
    value = builder.select(condition, a, b)
    value.set_metadata("unpredictable", builder.module.add_metadata([]))
    return value


@instruction(lambda vector: vector)
def running_total(context: Context, builder: Builder, kinds: Kinds, vector: Value) -> Value:
    """``running_total(vector)``: the sum of each lane and all before it."""
    lanes, add = kinds[0].lanes, arithmetic("add")
    for half in (2**k for k in range(lanes.bit_length() - 1)):
        last = [i // half * half - 1 if i & half else lanes for i in range(lanes)]
        before = builder.shuffle_vector(vector, vector.type(None), ir.VectorType(I32, lanes)(last))
        vector = add(builder, kinds[0], vector, before)
    return vector


@instruction(lambda memory, index: types.none)
def prefetch(
    context: Context, builder: Builder, kinds: Kinds, memory: Value, index: Value
) -> Value:
    """``prefetch(memory, index)``: start to bring an element into the cache, if it exists."""
    address = builder.bitcast(pointer(context, builder, kinds, memory, index), cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, I32(0), I32(3), I32(1)])  # to read, into all levels, as data
    return context.get_dummy_value()
