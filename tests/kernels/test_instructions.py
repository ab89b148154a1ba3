"""Each vector instruction against NumPy.

An expression is compiled as it stands, and also evaluated with the NumPy twins of its instructions.
All those of one element type share a compiled function, which keeps this quick.
"""

import ast
import inspect
import operator
from functools import cache

import numba
import numpy as np
import pytest
from numba.core.imputils import builtin_registry

from atrxr.kernels import simd
from atrxr.kernels.simd import LANES
from atrxr.kernels.vectors import VectorType

UNSIGNED, SIGNED, FLOATS = ["u1", "u2"], ["i4", "i8"], ["f4", "f8"]
INTEGERS = UNSIGNED + SIGNED
ALL = INTEGERS + FLOATS
COMPARISONS = "<", "<=", "==", "!=", ">=", ">"

# Between them, `a` and `b` pair all edge values. `c` holds whole numbers from 0 to 255, `mask`
# bytes of 0 or 255, and `order` lane numbers. `n` runs from 0 to 32, and `own` is for writing to.
SETUP = "a, b, c, mask = load(xs, i), load(ys, i), load(small, i), load(masks, i)"
ARGUMENTS = "xs, ys, small, masks, order, own, i, n"
VECTORS = {
    **{f"{load}(xs, i + 1)": ALL for load in ("load", "load16", "load8", "load4")},
    "load(pointer(pointer(xs, i + 9), -2), -4)": ALL,
    "load_column(xs, i, 7)": ALL,
    "load_column(xs, i + 30, -n // 4)": ALL,
    **{f"a {sign} b": ALL for sign in "+-*"},
    **{f"a {sign} b": INTEGERS for sign in "&|"},
    **dict.fromkeys(["a + 3", "7 - a", "a * n", "max(a, b)", "min(a, b)", "max(a, 0)"], ALL),
    **dict.fromkeys(["a / b", "1 / a", "a * 0.1", "sqrt(a)", "absolute(a)"], FLOATS),
    **{f"convert(a {sign} b, np.uint8)": ALL for sign in COMPARISONS},
    "convert(1 < a, np.int32)": ALL,
    "convert((a < b) & (c > 99) | (a == 0), np.float32)": ALL,
    **{f"convert(c, np.{np.dtype(new)})": ALL for new in ALL},
    **{f"convert(a, np.{np.dtype(new)})": ALL for new in FLOATS},
    "convert(a, np.int32)": [*UNSIGNED, "i4"],
    "convert(a, np.int64)": INTEGERS,
    "convert(c * -0.3, np.int32)": FLOATS,
    "interleave(load4(xs, i), load4(ys, i))": ALL,
    "interleave(load8(xs, i), load8(ys, i))": ALL,
    "full_like(load8(xs, i), n)": ALL,
    "full_like(a, lowest(xs))": UNSIGNED + FLOATS,
    **dict.fromkeys(["where(c > 99, a, b)", "where(c > 99, 5, b)", "where(first(n), a, 0)"], ALL),
    # These three are the same whether the product is rounded or not.
    "multiply_add(c, load(small, i + 1), n)": FLOATS,
    "multiply_add(a, -1, b)": FLOATS,
    "multiply_add(a, b, -0.0)": FLOATS,
    **{f"behind(a, b, {k})": ALL for k in (1, 2, 3, 4, 5, 6, 7, 8, 31)},
    "take(load8(xs, i), load8(order, i))": ALL,
    "masked(a, mask)": UNSIGNED + FLOATS,
    "invert(a)": ALL,
    "running_total(a)": INTEGERS,
    "running_total(c)": FLOATS,
}
SCALARS = {
    "bits(a < b)": ALL,
    "bits(a == a)": ALL,
    "bits(load8(xs, i) != 0)": ALL,
    "bits(first(n))": ["u1"],
    "total(a)": UNSIGNED,
    "total(a | invert(a))": UNSIGNED,
    "total(load8(small, i))": UNSIGNED + FLOATS,
    "total(where(first(2), a, 0))": FLOATS,
    "total(where(first(1), 2.0**40, c))": FLOATS,  # more digits than float32 has
    "choose(n > 9, xs[i], ys[i])": ALL,
    "count_bits(xs[i])": ["i8"],
    "lowest_bit(xs[i])": ["i8"],
    "bits_from(pointer(xs, 0), 7 * i + n)": ["i4"],
    "store(own, 1, n)": ALL,
    "store(pointer(own, 50), -7, load8(xs, i))": ALL,
    "prefetch(own, 2**40)": ALL,  # far outside, and yet harmless
}


def lowest(values):
    return values.dtype.type(-np.inf if values.dtype.kind == "f" else 0)


class Address:
    def __init__(self, memory, offset):
        self.array, self.offset = getattr(memory, "array", memory), offset
        self.offset += getattr(memory, "offset", 0)

    def lanes(self, count, step=1):
        return self.offset + step * np.arange(count)


def load(memory, index, count, step=1):
    address = Address(memory, index)
    return address.array[address.lanes(count, step)]


def store(memory, index, value):
    address = Address(memory, index)
    address.array[address.lanes(np.size(value) if np.ndim(value) else LANES)] = value


def bits(mask):
    return sum(1 << lane for lane in np.flatnonzero(mask).tolist())


def bits_from(bitmap, position):
    every = np.unpackbits(bitmap.array.view(np.uint8), bitorder="little")
    return np.uint64(bits(every[position : position // 8 * 8 + 64])).view(np.int64)


def word(value):
    return np.binary_repr(value, 64)


TWINS = {
    "pointer": Address,
    "load": lambda memory, index: load(memory, index, 32),
    "load16": lambda memory, index: load(memory, index, 16),
    "load8": lambda memory, index: load(memory, index, 8),
    "load4": lambda memory, index: load(memory, index, 4),
    "load_column": lambda memory, index, step: load(memory, index, 4, step),
    "store": store,
    "prefetch": lambda memory, index: None,
    "interleave": lambda a, b: np.column_stack([a, b]).ravel(),
    "convert": np.ndarray.astype,
    "full_like": np.full_like,
    "where": np.where,
    "choose": lambda condition, a, b: a if condition else b,
    "multiply_add": lambda a, b, c: a * b + c,
    "behind": lambda last, here, k: np.append(last[-k:], here[:-k]),
    "take": np.take,
    "masked": lambda vector, mask: np.where(mask, vector, lowest(vector)),
    "lowest": lowest,
    "bits": bits,
    "first": lambda count: np.arange(LANES) < count,
    "invert": lambda vector: -vector if vector.dtype.kind == "f" else ~vector,
    "sqrt": np.sqrt,
    "absolute": np.abs,
    "total": lambda vector: vector.sum(dtype="f8" if vector.dtype.kind == "f" else "i8"),
    "running_total": lambda vector: vector.cumsum(dtype=vector.dtype),
    "count_bits": lambda value: word(value).count("1"),
    "lowest_bit": lambda value: 64 - len(word(value).rstrip("0")),
    "bits_from": bits_from,
    "max": lambda a, b: np.where(a > b, a, b),
    "min": lambda a, b: np.where(a < b, a, b),
}


def edge_values(dtype):
    if dtype in FLOATS:
        info = np.finfo(dtype)
        positive = np.array([0, 1, 1 + info.eps, 0.3, info.smallest_subnormal, info.max, np.inf])
        return np.array([*positive, *-positive, np.nan], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    middle = (low + high) // 2  # where signed and unsigned comparisons part
    return np.array([low, low + 1, 0, 1, 6, 96, middle, middle + 1, high - 1, high], dtype)


def inputs(dtype):
    """Arguments with each pair of edge values, and then random ones, in every lane."""
    rng, edges = np.random.default_rng(0), edge_values(dtype)
    pairs = np.reshape(np.meshgrid(edges, edges), (2, -1))
    others = rng.integers(0, 256, (2, 96 * edges.itemsize), np.uint8).view(dtype)
    others = rng.normal(0, 99, others.shape).astype(dtype) if dtype in FLOATS else others
    xs, ys = np.hstack([pairs, others])
    small = rng.permutation(np.linspace(0, 255, xs.size).round()).astype(dtype)
    masks, order = rng.choice(np.uint8([0, 255]), xs.size), rng.integers(0, 8, xs.size, np.int32)
    for i in range(xs.size - 2 * LANES):
        yield xs, ys, small, masks, order, np.full(64, 77, dtype), i, i % (LANES + 1)


def of_type(table, dtype):
    return [expression for expression, dtypes in table.items() if dtype in dtypes]


@cache
def compiled_results(dtype):
    """For each of the `inputs`, each expression's number or bytes, and what became of `own`."""
    vectors, scalars = of_type(VECTORS, dtype), of_type(SCALARS, dtype)
    lines = [f"store(out, {512 * row}, {vector})" for row, vector in enumerate(vectors)]
    body = [SETUP, *lines, f"return {', '.join(scalars)}"]
    exec(f"def run({ARGUMENTS}, out): {'; '.join(body)}", names := {**vars(simd), "np": np})
    run, results = numba.njit(names["run"]), []
    for arguments in inputs(dtype):
        out = np.full((len(vectors), 512), 0xAB, np.uint8)
        values = [*run(*arguments, out), *out]
        results.append((dict(zip(scalars + vectors, values, strict=True)), arguments[5]))
    return results


def evaluate(expression, names):
    with np.errstate(all="ignore"):
        return eval(expression, names)


def numpy_names(arguments):
    names = {**TWINS, "np": np, **dict(zip(ARGUMENTS.split(", "), arguments, strict=True))}
    exec(SETUP, names)
    return names


def exactly(vector):
    """Its values in a form that tells 0 from −0, and takes NaN as equal to NaN."""
    return repr(vector.tolist())


@pytest.mark.parametrize("dtype", ALL)
def test_vectors_are_as_in_numpy(dtype):
    for arguments, (found, _) in zip(inputs(dtype), compiled_results(dtype), strict=True):
        names = numpy_names(arguments)
        for expression in of_type(VECTORS, dtype):
            expected = evaluate(expression, names)
            lanes, rest = np.split(found[expression], [expected.nbytes])
            assert exactly(lanes.view(expected.dtype)) == exactly(expected), expression
            assert (rest == 0xAB).all(), f"{expression} has too many lanes"


@pytest.mark.parametrize("dtype", ALL)
def test_numbers_and_memory_are_as_in_numpy(dtype):
    for arguments, (found, own) in zip(inputs(dtype), compiled_results(dtype), strict=True):
        names = numpy_names(arguments)
        for expression in of_type(SCALARS, dtype):
            number, expected = found[expression], evaluate(expression, names)
            assert number == expected or (np.isnan(number) and np.isnan(expected)), expression
        assert exactly(own) == exactly(names["own"])


def test_no_instruction_is_left_out():
    nodes = [node for text in VECTORS | SCALARS for node in ast.walk(ast.parse(text))]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    defined = inspect.getmembers(simd, lambda member: inspect.getmodule(member) is simd)
    instructions = {name for name, _ in defined if not name.startswith("_")}
    assert instructions == TWINS.keys() - {"min", "max"}
    assert names >= TWINS.keys()


def test_no_operator_is_left_out():
    symbols = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "&": "and_", "|": "or_"}
    symbols |= dict(zip(COMPARISONS, ["lt", "le", "eq", "ne", "ge", "gt"], strict=True))
    tested = {name for sign, name in symbols.items() if any(f"a {sign} b" in e for e in VECTORS)}
    defined = {function for _, function, kinds in builtin_registry.functions if VectorType in kinds}
    assert defined == {min, max, *(getattr(operator, name) for name in tested)}
