"""Fixed-length vectors for kernels whose inner loops the compiler cannot vectorise by itself.

Each operation is portable LLVM code, which LLVM spreads over the registers that the CPU has.
`load` and `store` take a flat offset into a contiguous array and check no bounds. The operators
+, -, *, & and | work lane by lane, and a scalar on the right stands for that value in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

FAST = ("reassoc", "contract", "nsz", "nnan")

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER = 16 if "+avx512bw" in _FEATURES else 8
"""The 32-bit lanes of one register. Numba keeps a cache for each kind of CPU."""


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} x {dtype}")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


register_model(Lanes)(_LanesModel)


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the arguments' types, and returns a signature and the code to emit."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, ir.IntType(32)(0))
    return _pick(builder, single, [0] * count)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: Lanes) -> Any:
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(element, context.get_value_type(lanes).as_pointer())


@_operation
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], lanes)
        return builder.load(address, align=1, typ=context.get_value_type(lanes))

    return (lanes(array, types.intp, count), emit) if array.layout == "C" else None


@_operation
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], lanes)
        builder.store(values[2], address, align=1)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.none(array, types.intp, lanes), emit) if fits else None


@_operation
def splat(_: Any, scalar: Any, count: Any) -> Any:
    """`count` copies of a scalar."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _repeat(builder, values[0], count.literal_value)

    return Lanes(scalar, count.literal_value)(scalar, count), emit


@_operation
def reinterpret(_: Any, lanes: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type."""
    element = dtype.instance_type
    result = Lanes(element, lanes.count * lanes.dtype.bitwidth // element.bitwidth)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(lanes, dtype), emit


@_operation
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """Integers as float32, or float32 as integers, rounded towards zero. Narrow ones saturate."""
    result = Lanes(dtype.instance_type, lanes.count)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        target = context.get_value_type(result)
        if result.dtype == types.float32:
            return (builder.sitofp if lanes.dtype.signed else builder.uitofp)(values[0], target)
        whole = builder.fptosi(values[0], ir.VectorType(ir.IntType(32), lanes.count))
        if whole.type == target:
            return whole
        for name, bound in (("max", result.dtype.minval), ("min", result.dtype.maxval)):
            whole = _combine(builder, name, types.int32, whole, whole.type([bound] * lanes.count))
        return builder.trunc(whole, target)

    return result(lanes, dtype), emit


@_operation
def sqrt(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"
        shape = ir.FunctionType(values[0].type, [values[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return lanes(lanes), emit


@_operation
def pair_products(_: Any, left: Any, right: Any) -> Any:
    """left[2i] right[2i] + left[2i + 1] right[2i + 1], from int16 to int32: one x86 instruction."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        wide = ir.VectorType(ir.IntType(32), left.count)
        products = builder.mul(*(builder.sext(value, wide) for value in values))
        return builder.add(*(_pick(builder, products, range(i, left.count, 2)) for i in (0, 1)))

    fits = left == right and left.dtype == types.int16
    return (Lanes(types.int32, left.count // 2)(left, right), emit) if fits else None


def _combine(builder: Any, name: str, dtype: Any, left: Any, right: Any) -> Any:
    real = isinstance(dtype, types.Float)
    if name not in ("min", "max"):
        if real:
            return getattr(builder, f"f{name}")(left, right, flags=FAST)
        return getattr(builder, name)(left, right)
    compare = (
        builder.fcmp_ordered
        if real
        else builder.icmp_signed
        if dtype.signed
        else builder.icmp_unsigned
    )
    return builder.select(compare("<" if name == "min" else ">", left, right), left, right)


def _lanewise(name: str) -> Callable[..., Any]:
    def define(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            other = values[1] if right == left else _repeat(builder, values[1], left.count)
            return _combine(builder, name, left.dtype, values[0], other)

        return left(left, left if right == left else left.dtype), emit

    return _operation(define)


def _reduction(name: str) -> Callable[..., Any]:
    """Folds the lanes, whose number is a power of two, in halves."""

    def define(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            vector = values[0]
            while half := vector.type.count // 2:
                halves = (_pick(builder, vector, range(i, i + half)) for i in (0, half))
                vector = _combine(builder, name, lanes.dtype, *halves)
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return _operation(define)


def _define_operator(name: str, *symbols: Any) -> None:
    apply = _lanewise(name)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None

    for symbol in symbols:
        overload(symbol)(choose)


minimum, maximum = _lanewise("min"), _lanewise("max")
total, least = _reduction("add"), _reduction("min")
_define_operator("add", operator.add, operator.iadd)
_define_operator("sub", operator.sub, operator.isub)
_define_operator("mul", operator.mul)
_define_operator("and_", operator.and_)
_define_operator("or_", operator.or_)
