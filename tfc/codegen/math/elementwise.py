"""What each elementwise op computes on registers, with NumPy's results in the corner cases."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.codegen.emit.numbers import Complex, Number, choose, partwise
from tfc.codegen.emit.register import BOOL, F16, F32, I32, I64, U64, Register, maximum, minimum, select, unify
from tfc.codegen.math import COMPLEX, REAL
from tfc.ir.types import real_dtype


def _sign(x: Register) -> Register:
    return select(x > 0, 1, select(x < 0, -1, x))


def _safe_divisor(x: Register, y: Register) -> Register:
    """Division by 0, and of the smallest integer by -1, would trap. The latter wraps to the dividend."""
    overflows = (y == -1) & (x == int(np.iinfo(x.dtype).min)) if x.dtype.kind == "i" else y == 0
    return select((y == 0) | overflows, 1, y)


def _integer_remainder(x: Register, y: Register) -> Register:
    # IREE's `%` for Vulkan goes through absolute values, which is wrong for the smallest integer.
    divisor = _safe_divisor(x, y)
    return x - x // divisor * divisor


def _integer_power(base: Register, exponent: Register) -> Register:
    code, lanes = base.code, max(base.lanes, exponent.lanes)
    remaining = code.variable(maximum(exponent, 0).spread(lanes))
    result, square = code.variable(code.constant(1, base.dtype, lanes)), code.variable(base.spread(lanes))
    with code.repeat_while(lambda: (remaining.value != 0).any()):
        result.value = select((remaining.value & 1) == 1, result.value * square.value, result.value)
        square.value *= square.value
        remaining.value >>= 1
    return result.value


def _shift(shift: Callable[[Register, Register], Register], keeps_sign: bool = False) -> Callable[..., Register]:
    def shifted(x: Register, count: Register) -> Register:
        bits = 8 * x.dtype.itemsize
        in_range = count.bitcast(np.dtype(f"u{x.dtype.itemsize}")) < bits
        result = shift(x, select(in_range, count, bits - 1))
        return result if keeps_sign else select(in_range, result, 0)

    return shifted


def _float_to_integer(x: Register, dtype: np.dtype) -> Register:
    """Out of range, C leaves the result undefined. This gives what NumPy does on x86."""
    x = x.astype(F32) if x.dtype == F16 else x
    if dtype == U64:
        high = x >= 2.0**63
        low = _float_to_integer(select(high, x - 2.0**63, x), I64).bitcast(U64)
        return select(high, low ^ (1 << 63), low)
    via = I64 if dtype.itemsize == 8 or dtype == np.uint32 else I32
    fits = abs(x) < 2.0 ** (8 * via.itemsize - 1)
    return select(fits, select(fits, x, 0).astype(via), int(np.iinfo(via).min)).astype(dtype)


def convert(x: Number, dtype: np.dtype) -> Number:
    if isinstance(x, Complex):
        return partwise(lambda part: part.astype(real_dtype(dtype)), x)
    if dtype.kind == "c":
        return Complex(x.astype(real_dtype(dtype)), x.code.constant(0, real_dtype(dtype), x.lanes))
    return _float_to_integer(x, dtype) if x.dtype.kind == "f" and dtype.kind in "iu" else x.astype(dtype)


_Table = dict[str, Callable[..., Any]]
_COMMON: _Table = {
    **{name: getattr(operator, name) for name in ("neg", "abs", "add", "sub", "mul", "eq", "ne", "lt", "le")},
    "sign": _sign,
    "maximum": maximum,
    "minimum": minimum,
}
_INTEGER: _Table = _COMMON | {
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "div": lambda x, y: select(y == 0, 0, x // _safe_divisor(x, y)),
    "fmod": _integer_remainder,
    "pow": _integer_power,
    "shift_left": _shift(operator.lshift),
    "shift_right_logical": _shift(operator.rshift),
    "shift_right_arithmetic": _shift(operator.rshift, keeps_sign=True),
}
_FLOAT: _Table = (
    _COMMON
    | REAL
    | {
        "div": operator.truediv,
        "floor": lambda x: x.apply("math.floor"),
        "ceil": lambda x: x.apply("math.ceil"),
        "rint": lambda x: x.apply("math.roundeven"),
        "complex": lambda real, imag: Complex(*unify(real, imag)),
    }
)
_COMPLEX: _Table = COMPLEX | {
    "neg": lambda z: partwise(operator.neg, z),
    "add": lambda z, w: partwise(operator.add, z, w),
    "sub": lambda z, w: partwise(operator.sub, z, w),
    "conj": lambda z: Complex(z.real, -z.imag),
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "eq": lambda z, w: (z.real == w.real) & (z.imag == w.imag),
    "ne": lambda z, w: (z.real != w.real) | (z.imag != w.imag),
}


def compute(op: str, dtype: np.dtype, *operands: Any) -> Number:
    """`dtype` is that of the result."""
    first = operands[0]
    match op:
        case "select":
            return choose(*operands)
        case "convert":
            return convert(first, dtype)
        case "bitcast_convert":
            return first.bitcast(dtype)
    if isinstance(first, Complex):
        return _COMPLEX[op](*operands)
    if first.dtype == F16:  # As NumPy does: in float32, rounded after each op.
        result = _FLOAT[op](*(operand.astype(F32) for operand in operands))
        return result if dtype == BOOL else result.astype(F16)
    return (_FLOAT if first.dtype.kind == "f" else _INTEGER)[op](*operands)
