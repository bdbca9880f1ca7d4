"""Explicit SIMD for numba kernels: vectors of 8 lanes, and tiles of 8 such vectors.

LLVM maps a vector to one AVX register, or to two SSE or NEON registers. Arithmetic and comparisons work
lane by lane; a scalar is repeated over the lanes and a vector over the rows of a tile. Memory is addressed
by flat position in a C-ordered array, with no bounds check.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from evosift_plugins.kernels.compiling import inlined

LANES = 8

_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.int32: ir.IntType(32),
    types.boolean: ir.IntType(1),
}
_INT = ir.IntType(32)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)


class Lanes(types.Type):
    """The numba type of a vector (one row) or a tile (8 rows)."""

    def __init__(self, dtype: Any, rows: int = 1) -> None:
        self.dtype, self.rows = dtype, rows
        super().__init__(f"Lanes({dtype}, {rows})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.ArrayType(ir.VectorType(_ELEMENTS[lanes.dtype], LANES), lanes.rows))


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, LANES), picks))


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INT(0)), empty, [0] * LANES)


def _address(context: Any, builder: Any, array_type: Any, array: Any, position: Any, vector: bool) -> Any:
    pointer = builder.gep(context.make_array(array_type)(context, builder, array).data, [position], inbounds=True)
    return (
        builder.bitcast(pointer, ir.VectorType(_ELEMENTS[array_type.dtype], LANES).as_pointer()) if vector else pointer
    )


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    vector = vectors[0].type
    suffix = {"float": "f32", "double": "f64"}.get(str(vector.element), str(vector.element))
    signature = ir.FunctionType(vector, [vector] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}{suffix}")
    return builder.call(function, vectors)


def _lanewise(arguments: tuple[Any, ...], emit: Callable[..., Any], result: Any = None) -> Any:
    """Return the signature and code of an operation that `emit(builder, *vectors)` does on each row."""
    lanes = [argument for argument in arguments if isinstance(argument, Lanes)]
    dtype, rows = lanes[-1].dtype, max(argument.rows for argument in lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def row(kind: Any, value: Any, index: int) -> Any:
            if isinstance(kind, Lanes):
                return builder.extract_value(value, index % kind.rows)
            return _splat(builder, context.cast(builder, value, kind, dtype))

        pairs = list(zip(signature.args, values, strict=True))
        return cgutils.pack_array(builder, [emit(builder, *(row(*p, i) for p in pairs)) for i in range(rows)])

    return Lanes(result or dtype, rows)(*arguments), generate


def _is_float(vector: Any) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


def _compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(symbol, a, b)


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, "<", a, b), a, b)


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        return _lanewise((a, b), emit, result)

    @overload(function, jit_options={"forceinline": True}, strict=False)
    def implementation(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if isinstance(a, Lanes) or isinstance(b, Lanes) else None


_define(operator.add, lambda builder, a, b: (builder.fadd if _is_float(a) else builder.add)(a, b))
_define(operator.sub, lambda builder, a, b: (builder.fsub if _is_float(a) else builder.sub)(a, b))
_define(operator.mul, lambda builder, a, b: (builder.fmul if _is_float(a) else builder.mul)(a, b))
_define(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, lambda builder, a, b: builder.or_(a, b))
_define(operator.lshift, lambda builder, a, b: builder.shl(a, b))
_define(operator.rshift, lambda builder, a, b: builder.ashr(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.lt, lambda builder, a, b: _compare(builder, "<", a, b), types.boolean)
_define(operator.eq, lambda builder, a, b: _compare(builder, "==", a, b), types.boolean)
_define(operator.ne, lambda builder, a, b: _compare(builder, "!=", a, b), types.boolean)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lesser of each pair of lanes."""
    return _lanewise((a, b), _least)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater of each pair of lanes."""
    return _lanewise((a, b), lambda builder, a, b: builder.select(_compare(builder, ">", a, b), a, b))


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition holds, else `b`."""
    return _lanewise((condition, a, b), lambda builder, *vectors: builder.select(*vectors))


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total + a * b`, fused where the processor can."""
    return _lanewise((total, a, b), lambda builder, total, a, b: _call(builder, "fmuladd", a, b, total))


@intrinsic
def subtract_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total - a * b`, fused where the processor can."""
    return _lanewise((total, a, b), lambda builder, t, a, b: _call(builder, "fmuladd", a, builder.fneg(b), t))


def _pair_product(builder: Any, *vectors: Any) -> Any:
    long = ir.VectorType(_INT, 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(vector, _SHORTS), long) for vector in vectors))
    return builder.add(*(_shuffle(builder, products, products, [*range(at, 2 * LANES, 2)]) for at in (0, 1)))


@intrinsic
def pair_product(_: Any, a: Any, b: Any) -> Any:
    """See each int32 lane as two int16, and sum their products. On x86 this is the one instruction `pmaddwd`."""
    return _lanewise((a, b), _pair_product)


@intrinsic
def subtract_products(_: Any, tile: Any, array: Any, rows: Any, lanes: Any, length: Any) -> Any:
    """`tile` less the matrix product of the two runs of `length` > 0 elements that start at `rows` and `lanes`.

    Integers multiply as in `pair_product`, and none may be -32768: one run is negated, because VNNI fuses products
    with a sum but not with a difference. The loop is written here to keep LLVM from unrolling it, which spills.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts, before = cgutils.unpack_tuple(builder, values[0], LANES), builder.block
        loop, after = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(loop)
        builder.position_at_end(loop)
        at, totals = builder.phi(values[4].type), [builder.phi(start.type) for start in starts]
        scalars = _address(context, builder, array, values[1], builder.add(values[2], at), False)
        vector = builder.load(_address(context, builder, array, values[1], builder.add(values[3], at), True), align=4)
        negated = builder.fneg(vector) if _is_float(vector) else builder.neg(builder.bitcast(vector, _SHORTS))
        results = []
        for row, (total, start) in enumerate(zip(totals, starts, strict=True)):
            factor = _splat(builder, builder.load(builder.gep(scalars, [_INT(row)]), align=4))
            if _is_float(total):
                results.append(_call(builder, "fmuladd", factor, negated, total))
            else:
                results.append(builder.add(total, _pair_product(builder, factor, negated)))
            total.add_incoming(start, before)
            total.add_incoming(results[-1], loop)
        following = builder.add(at, at.type(LANES))
        at.add_incoming(at.type(0), before)
        at.add_incoming(following, loop)
        branch = builder.cbranch(builder.icmp_signed("<", following, values[4]), loop, after)
        hint = builder.module.add_metadata([ir.MetaDataString(builder.module, "llvm.loop.unroll.disable")])
        identity = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
        identity.operands = (identity, hint)  # LLVM knows a loop's hints by their first naming themselves.
        branch.set_metadata("llvm.loop", identity)
        builder.position_at_end(after)
        return cgutils.pack_array(builder, results)

    return tile(tile, array, types.intp, types.intp, types.intp), generate


@intrinsic
def convert(_: Any, a: Any) -> Any:
    """Round float32 lanes to the nearest int32, or the reverse."""
    if a.dtype == types.int32:
        return _lanewise((a,), lambda b, a: b.sitofp(a, ir.VectorType(ir.FloatType(), LANES)), types.float32)
    return _lanewise((a,), lambda b, a: b.fptosi(_call(b, "rint", a), ir.VectorType(_INT, LANES)), types.int32)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    """Square roots."""
    return _lanewise((a,), lambda builder, a: _call(builder, "sqrt", a))


@intrinsic
def narrow(_: Any, a: Any) -> Any:
    """Round float64 lanes to float32."""
    return _lanewise((a,), lambda builder, a: builder.fptrunc(a, ir.VectorType(ir.FloatType(), LANES)), types.float32)


@intrinsic
def bitcast(_: Any, a: Any) -> Any:
    """See float32 lanes as int32, or the reverse. Floats that are not negative keep their order."""
    other = types.int32 if a.dtype == types.float32 else types.float32
    return _lanewise((a,), lambda builder, a: builder.bitcast(a, ir.VectorType(_ELEMENTS[other], LANES)), other)


@intrinsic
def bits(_: Any, condition: Any) -> Any:
    """An integer whose bit `i` tells whether the condition holds in lane `i`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(builder.extract_value(values[0], 0), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(condition), generate


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A vector with `scalar` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, [_splat(builder, values[0])])

    return Lanes(scalar)(scalar), generate


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The vector that starts at `position`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(
            builder, [builder.load(_address(context, builder, array, values[0], values[1], True), align=4)]
        )

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    """Write a vector, or the rows of a tile, from `position` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, values[0], values[1], True)
        for row in range(value.rows):
            builder.store(builder.extract_value(values[2], row), builder.gep(first, [_INT(row)]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, value), generate


@intrinsic
def spread(_: Any, array: Any, position: Any) -> Any:
    """The tile whose row `i` holds the element at `position + i` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, values[0], values[1], False)
        width = array.dtype.bitwidth // 8
        scalars = [builder.load(builder.gep(first, [_INT(row)]), align=width) for row in range(LANES)]
        return cgutils.pack_array(builder, [_splat(builder, scalar) for scalar in scalars])

    return Lanes(array.dtype, LANES)(array, types.intp), generate


@intrinsic
def gather(_: Any, array: Any, position: Any, octets: Any, stride: Any) -> Any:
    """The tile whose row `i` is the vector at `position + octets[i] * stride`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = []
        for row in range(LANES):
            octet = builder.extract_element(builder.extract_value(values[2], 0), _INT(row))
            at = builder.add(values[1], builder.mul(builder.zext(octet, values[3].type), values[3]))
            rows.append(builder.load(_address(context, builder, array, values[0], at, True), align=4))
        return cgutils.pack_array(builder, rows)

    return Lanes(array.dtype, LANES)(array, types.intp, octets, types.intp), generate


# The three rounds of an 8 x 8 transposition: the two shuffles that mix a pair of rows.
_BUTTERFLIES = (
    ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
    ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
)


@intrinsic
def transpose(_: Any, tile: Any) -> Any:
    """Swap the rows and lanes of a tile."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0], LANES)
        for picks in _BUTTERFLIES:
            rows = [_shuffle(builder, rows[i], rows[i + 1], pick) for pick in picks for i in range(0, LANES, 2)]
        return cgutils.pack_array(builder, [rows[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)])

    return tile(tile), generate


@intrinsic
def least_of_rows(_: Any, tile: Any) -> Any:
    """The vector whose lane `i` is the least element of row `i`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0], LANES)
        for picks in _BUTTERFLIES:
            halves = [[_shuffle(builder, rows[i], rows[i + 1], pick) for pick in picks] for i in range(0, len(rows), 2)]
            rows = [_least(builder, *pair) for pair in halves]
        return cgutils.pack_array(builder, rows)

    return Lanes(tile.dtype)(tile), generate


@intrinsic
def least_of_lanes(_: Any, tile: Any) -> Any:
    """The vector whose lane `i` is the least that any row has in lane `i`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0], LANES)
        while len(rows) > 1:
            rows = [_least(builder, *rows[i : i + 2]) for i in range(0, len(rows), 2)]
        return cgutils.pack_array(builder, rows)

    return Lanes(tile.dtype)(tile), generate


@inlined
def insert(ranking: Any, position: int, slots: int, key: Any) -> None:
    """Put `key` into the `slots` vectors from `position` on, which ascend in each lane. The greatest drops out."""
    for slot in range(slots):
        held = load(ranking, position + slot * LANES)
        store(ranking, position + slot * LANES, minimum(held, key))
        key = maximum(held, key)


@intrinsic
def load_tile(_: Any, array: Any, position: Any) -> Any:
    """The tile whose rows follow each other from `position` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, values[0], values[1], True)
        rows = [builder.load(builder.gep(first, [_INT(row)]), align=4) for row in range(LANES)]
        return cgutils.pack_array(builder, rows)

    return Lanes(array.dtype, LANES)(array, types.intp), generate


def _fold_lanes(vector: Any, emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = builder.extract_value(values[0], 0)
        for step in (4, 2, 1):
            total = emit(builder, total, _shuffle(builder, total, total, [i ^ step for i in range(LANES)]))
        return builder.extract_element(total, _INT(0))

    return vector.dtype(vector), generate


@intrinsic
def sum_of_lanes(_: Any, vector: Any) -> Any:
    """The sum of a vector's float lanes, added in a fixed order."""
    return _fold_lanes(vector, lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def least_lane(_: Any, vector: Any) -> Any:
    """The least of a vector's lanes."""
    return _fold_lanes(vector, _least)


@intrinsic
def negative_rows(_: Any, tile: Any) -> Any:
    """An integer whose bit `i` tells whether row `i` has a lane below zero. Quickest when none has."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0], LANES)
        least = zero = _splat(builder, _ELEMENTS[tile.dtype](0))

        def is_negative(row: Any) -> Any:
            lanes = builder.bitcast(_compare(builder, "<", row, zero), ir.IntType(LANES))
            return builder.icmp_unsigned("!=", lanes, lanes.type(0))

        for row in rows:
            least = _least(builder, row, least)  # In this order a NaN drops out.
        word = ir.IntType(64)
        found = cgutils.alloca_once_value(builder, word(0))
        with builder.if_then(is_negative(least), likely=False):
            for number, row in enumerate(rows):
                bit = builder.shl(builder.zext(is_negative(row), word), word(number))
                builder.store(builder.or_(builder.load(found), bit), found)
        return builder.load(found)

    return types.int64(tile), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return word(word), lambda context, builder, signature, values: builder.cttz(values[0], cgutils.true_bit)
