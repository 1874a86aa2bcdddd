"""Explicit 64-byte vectors for numba kernels.

LLVM splits them to suit the processor, so one kernel serves AVX-512, AVX2 and NEON. Offsets count elements
from the start of a C-contiguous array, and nothing checks bounds.
"""

import math
import operator
import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

VECTOR_BYTES = 64
_FUSE = ("contract",)
_INT32 = ir.IntType(32)

# Numba's own annotation counts the typing context, which callers do not pass, as an argument.
intrinsic: Any = extending.intrinsic


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, count), None))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


def _vector_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(Vector(signature.args[0].dtype))
    return builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    positions = ir.Constant(ir.VectorType(_INT32, lanes), list(range(lanes)))
    return builder.icmp_signed("<", positions, _repeat(builder, builder.trunc(count, _INT32), lanes))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if isinstance(vector.dtype, types.Float) else 'i'}{vector.dtype.bitwidth}"


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's elements fill a vector."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Vector(array.dtype).lanes)


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's type with `value` in every lane."""
    vector = Vector(array.dtype)
    return vector(array, array.dtype), lambda _, builder, __, args: _repeat(builder, args[1], vector.lanes)


@intrinsic
def broadcast(_: Any, array: Any, offset: Any) -> Any:
    """One element in every lane."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, builder.load(_address(context, builder, signature, args)), vector.lanes)

    return vector(array, types.intp), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, args), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_address(context, builder, signature, args), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Up to `count` elements, then zeros."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        address = _vector_address(context, builder, signature, args)
        mask = _first_lanes(builder, args[2], vector.lanes)
        name = f"llvm.masked.load.{_suffix(vector)}.p0"
        return _call(builder, name, kind, address, _INT32(1), mask, ir.Constant(kind, None))

    return vector(array, types.intp, types.intp), generate


@intrinsic
def store_first(_: Any, array: Any, offset: Any, count: Any, value: Any) -> Any:
    """Write no more than `count` elements."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _vector_address(context, builder, signature, args)
        mask = _first_lanes(builder, args[2], vector.lanes)
        name = f"llvm.masked.store.{_suffix(vector)}.p0"
        _call(builder, name, ir.VoidType(), args[3], address, _INT32(1), mask)

    return types.void(array, types.intp, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start bringing an element into the cache. The offset may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, types.intp), generate


def _define(function: Any, on_floats: str, on_integers: str) -> None:
    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(function, Vector, Vector)
    def generate(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(signature.return_type.dtype, types.Float):
            return getattr(builder, on_floats)(*args, flags=_FUSE)
        return getattr(builder, on_integers)(*args)


for _function in (operator.add, operator.iadd):
    _define(_function, "fadd", "add")
for _function in (operator.sub, operator.isub):
    _define(_function, "fsub", "sub")
_define(operator.mul, "fmul", "mul")


@intrinsic
def unsigned_maximum(_: Any, left: Any, right: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, pair: Any) -> Any:
        return builder.select(builder.icmp_unsigned(">", *pair), *pair)

    return left(left, right), generate


@intrinsic
def sigmoid(_: Any, vector: Any) -> Any:
    """1 / (1 + 2^n e^r), with a Taylor series in |r| ≤ ln 2 / 2 that is exact to the type's precision."""
    precision = np.finfo(str(vector.dtype))
    degree = 6 if precision.bits == 32 else 12

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        whole = ir.VectorType(ir.IntType(precision.bits), vector.lanes)

        def every(value: float, of: Any = kind) -> Any:
            return ir.Constant(of, [value] * vector.lanes)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)

        # Ordered comparisons are false for NaN, which therefore passes through.
        x = builder.select(builder.fcmp_ordered(">", args[0], every(60.0)), every(60.0), args[0])
        x = builder.select(builder.fcmp_ordered("<", x, every(-60.0)), every(-60.0), x)
        n = _call(builder, f"llvm.rint.{_suffix(vector)}", kind, builder.fmul(x, every(-1 / math.log(2))))
        minus_r = multiply_add(n, every(math.log(2)), x)
        series = every(1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = multiply_add(series, minus_r, every((-1) ** power / math.factorial(power)))
        biased = builder.add(builder.fptosi(n, whole), every(precision.maxexp - 1, whole))
        exponent = builder.shl(biased, every(precision.nmant, whole))
        return builder.fdiv(every(1.0), multiply_add(series, builder.bitcast(exponent, kind), every(1.0)))

    return vector(vector), generate


FLUSH_DENORMALS = 0x9FC0  # x86's default float mode, plus flush-to-zero and denormals-are-zero


@intrinsic
def swap_float_mode(_: Any, mode: Any) -> Any:
    """Set this thread's float mode and return the old one. Only x86 stalls on denormals."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return args[0]
        old, new = cgutils.alloca_once(builder, _INT32), cgutils.alloca_once_value(builder, args[0])
        _call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(old, cgutils.voidptr_t))
        _call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(new, cgutils.voidptr_t))
        return builder.load(old)

    return types.uint32(types.uint32), generate


@register_jitable
def aligned_empty(size: int, like: np.ndarray) -> np.ndarray:
    """Scratch space that starts on a cache line, so that no vector straddles two."""
    room = np.empty(size + VECTOR_BYTES, like.dtype)
    return room[(VECTOR_BYTES - np.intp(room.ctypes.data) % VECTOR_BYTES) // room.itemsize :]
