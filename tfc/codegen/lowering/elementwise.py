"""Lowerings of the elementwise ops."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from tfc.codegen.lowering.composite import composite
from tfc.codegen.lowering.registry import LOWERINGS, lower_body, lowering
from tfc.codegen.lowering.special import SPECIAL
from tfc.codegen.lowering.writer import Tensor, Writer, select
from tfc.ir import ops
from tfc.ir.builder import Builder
from tfc.ir.module import Module, Value
from tfc.ir.types import TensorType, real_dtype

# StableHLO's name of each op that it has as it is.
DIRECT: dict[ops.Op, str] = {
    ops.neg: "negate",
    ops.rint: "round_nearest_even",
    ops.exp: "exponential",
    ops.expm1: "exponential_minus_one",
    ops.log1p: "log_plus_one",
    ops.sin: "sine",
    ops.cos: "cosine",
    ops.sub: "subtract",
    ops.mul: "multiply",
    ops.div: "divide",
    ops.fmod: "remainder",
    ops.pow: "power",
    **{
        op: op.name
        for op in (
            *(ops.abs, ops.floor, ops.ceil, ops.real, ops.imag, ops.complex, ops.log, ops.sqrt, ops.cbrt, ops.tan),
            *(ops.tanh, ops.add, ops.atan2, ops.maximum, ops.minimum, ops.not_, ops.and_, ops.or_, ops.xor),
            *(ops.shift_left, ops.select),
        )
    },
}


def _direct(name: str) -> Callable[..., Tensor]:
    return lambda writer, type, *operands: writer.op(name, type, operands)


def _comparing(compare: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda writer, type, x, y: compare(x, y)


LOWERINGS.update({op: _direct(name) for op, name in DIRECT.items()})
LOWERINGS.update({op: _comparing(getattr(operator, op.name)) for op in (ops.eq, ops.ne, ops.lt, ops.le)})
LOWERINGS[ops.stop_gradient] = lambda writer, type, x: x
LOWERINGS[ops.convert] = lambda writer, type, x, dtype: writer.op("convert", type, [x])


@lowering(ops.sign)
def _sign(writer: Writer, type: TensorType, x: Tensor) -> Tensor:
    sign = writer.op("sign", type, [x])
    if type.dtype.kind != "f":
        return sign
    # StableHLO's sign of -0.0 is -0.0, and NumPy's is 0.0. XLA would drop an addition of 0.
    zero = writer.full(type, 0)
    return select(x == zero, zero, sign)


@lowering(ops.signbit)
def _signbit(writer: Writer, type: TensorType, x: Tensor) -> Tensor:
    bits = x.type.with_dtype(np.dtype(f"i{x.type.dtype.itemsize}"))
    return writer.op("bitcast_convert", bits, [x]) < writer.full(bits, 0)


@lowering(ops.conj)
def _conj(writer: Writer, type: TensorType, z: Tensor) -> Tensor:
    part = type.with_dtype(real_dtype(type.dtype))
    negated = writer.op("negate", part, [writer.op("imag", part, [z])])
    return writer.op("complex", type, [writer.op("real", part, [z]), negated])


@lowering(ops.shift_right)
def _shift_right(writer: Writer, type: TensorType, x: Tensor, y: Tensor) -> Tensor:
    return writer.op("shift_right_arithmetic" if type.dtype.kind == "i" else "shift_right_logical", type, [x, y])


def _is_real(x: Value) -> bool:
    return x.type.dtype.kind == "f"


def _asin(x: Value) -> Value:
    return ops.atan2(x, ops.sqrt((1 - x) * (1 + x))) if _is_real(x) else -1j * _asinh(1j * x)


def _acos(x: Value) -> Value:
    return ops.atan2(ops.sqrt((1 - x) * (1 + x)), x) if _is_real(x) else math.pi / 2 - _asin(x)


def _asinh(x: Value) -> Value:
    real = x if _is_real(x) else ops.real(x)
    side = ops.select(ops.signbit(real), x.like(-1), x.like(1))
    y = side * x
    return side * ops.log1p(y + y * y / (1 + ops.sqrt(1 + y * y)))


def _atanh(x: Value) -> Value:
    return (ops.log1p(x) - ops.log1p(-x)) / 2


def _hypot(x: Value, y: Value) -> Value:
    wide = np.promote_types(x.type.dtype, np.float32)
    length = ops.abs(ops.complex(ops.convert(x, dtype=wide), ops.convert(y, dtype=wide)))
    return ops.convert(length, dtype=x.type.dtype)


def _erf(x: Value) -> Value:
    # erf(x) = 2x/sqrt(pi) * exp(-x*x) * sum((2*x*x)**n / (2n + 1)!!), whose terms all have one sign.
    # Past 6, erf is 1 in float64, and 100 terms reach that far.
    y = ops.convert(ops.minimum(ops.maximum(x, x.like(-6)), x.like(6)), dtype=np.dtype(np.float64))
    step, series = 2 * y * y, y.like(1)
    for n in range(100, 0, -1):
        series = 1 + series * step / (2 * n + 1)
    return ops.convert(2 / math.sqrt(math.pi) * y * ops.exp(-(y * y)) * series, dtype=x.type.dtype)


# What other consumers of the StableHLO compute. tfc's own kernels use `codegen/math`, which also covers the
# ends of the range.
DECOMPOSED: dict[ops.Op, Callable[..., Value]] = {
    ops.exp2: lambda x: ops.pow(x.like(2), x),
    ops.log2: lambda x: ops.log(x) / math.log(2),
    ops.log10: lambda x: ops.log(x) / math.log(10),
    ops.asin: _asin,
    ops.acos: _acos,
    ops.atan: lambda x: ops.atan2(x, x.like(1)) if _is_real(x) else -1j * _atanh(1j * x),
    ops.sinh: lambda x: (ops.expm1(x) - ops.expm1(-x)) / 2,
    ops.cosh: lambda x: (ops.exp(x) + ops.exp(-x)) / 2,
    ops.asinh: _asinh,
    ops.acosh: lambda x: ops.log1p(x - 1 + ops.sqrt(x - 1) * ops.sqrt(x + 1)),
    ops.atanh: _atanh,
    ops.hypot: _hypot,
    ops.erf: _erf,
    **SPECIAL,
}


def _decomposed(op: ops.Op) -> Callable[..., Tensor]:
    def define(writer: Writer) -> Tensor:
        with Builder(Module(), op.name, [argument.type for argument in writer.arguments]) as builder:
            formula = builder.finish([DECOMPOSED[op](*builder.arguments)])
        return lower_body(writer, formula, writer.arguments)[0]

    return lambda writer, type, *operands: composite(writer, op.name, operands, define)


LOWERINGS.update({op: _decomposed(op) for op in DECOMPOSED})
