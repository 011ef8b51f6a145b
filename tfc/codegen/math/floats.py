"""Signs, classes, exponents and other facts that are read from a float's bits."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from math import inf

import numpy as np

from tfc.codegen.emit.register import F32, F64, I32, I64, Operand, Register, fma, select, unify


def fraction_bits(dtype: np.dtype) -> int:
    return int(np.finfo(dtype).nmant)


def max_exponent(dtype: np.dtype) -> int:
    """The exponent of the largest finite number, which is also the bias of the exponent field."""
    return int(np.finfo(dtype).maxexp) - 1


def constant(value: float, like: Register) -> Register:
    return unify(like, value)[1]


def split_constant(value: Fraction, dtype: np.dtype, count: int = 2) -> list[float]:
    """Floats of falling size that add up to `value`."""
    parts = []
    for _ in range(count):
        parts.append(float(dtype.type(float(value))))
        value -= Fraction(parts[-1])
    return parts


def bits(x: Register) -> Register:
    return x.bitcast(I64 if x.dtype == F64 else I32)


def has_sign_bit(x: Register) -> Register:
    return bits(x) < 0


def is_nan(x: Register) -> Register:
    return x != x


def is_infinite(x: Register) -> Register:
    return abs(x) == inf


def is_finite(x: Register) -> Register:
    return abs(x) < inf


def copysign(magnitude: Operand, sign: Register) -> Register:
    return unify(magnitude, sign)[0].apply("math.copysign", sign)


def negate_if(condition: Register, x: Register) -> Register:
    return select(condition, -x, x)


def sqrt(x: Register) -> Register:
    return x.apply("math.sqrt")


def floor(x: Register) -> Register:
    return x.apply("math.floor")


def rint(x: Register) -> Register:
    return x.apply("math.roundeven")


def at_most(x: Register, limit: Operand) -> Register:
    """A NaN in `x` is kept."""
    return select(x > limit, limit, x)


def at_least(x: Register, limit: Operand) -> Register:
    """A NaN in `x` is kept."""
    return select(x < limit, limit, x)


def clamp(x: Register, limit: float) -> Register:
    return at_least(at_most(x, limit), -limit)


def nearest_integer(x: Register, factor: float = 1.0) -> tuple[Register, Register]:
    """Round `x * factor`, giving both a float and an integer.

    Adding a large number pushes the fraction out and leaves the integer in the low bits. Unlike
    `astype`, that gives some defined integer for NaN and for values out of range.
    """
    shift = constant(1.5 * 2.0 ** fraction_bits(x.dtype), x)
    shifted = fma(x, factor, shift)
    return shifted - shift, bits(shifted) - bits(shift)


def power_of_two(exponent: Register) -> Register:
    """For exponents of normal numbers. The float is as wide as the integer."""
    dtype = F64 if exponent.dtype == I64 else F32
    return ((exponent + max_exponent(dtype)) << fraction_bits(dtype)).bitcast(dtype)


def scale(x: Register, exponent: Register) -> Register:
    """`x * 2**exponent` in two steps, which reach from below the denormals to beyond overflow."""
    half = exponent >> 1
    return x * power_of_two(half) * power_of_two(exponent - half)


def decompose(x: Register) -> tuple[Register, Register]:
    """A positive finite number as `mantissa * 2**exponent`, with sqrt(1/2) <= mantissa < sqrt(2).

    Both results are floats, and both are finite whatever `x` is.
    """
    width = fraction_bits(x.dtype)
    denormal = x < float(np.finfo(x.dtype).smallest_normal)
    normal = bits(select(denormal, x * 2.0**width, x))
    exponent = (normal - bits(constant(0.5**0.5, x))) >> width
    mantissa = (normal - (exponent << width)).bitcast(x.dtype)
    # Before AVX-512, x86 converts vectors of 32-bit integers only.
    counted = exponent.astype(I32).astype(x.dtype)
    return mantissa, select(denormal, counted - width, counted)


def rescaling(x: Register, y: Register, margin: int, step: int) -> tuple[Register, Register]:
    """A factor that moves (x, y) by `step` binades away from overflow or underflow, and its inverse.

    It is 1 unless the larger part is within `margin` binades of an end of the normal range.
    """
    largest, limit = at_least(abs(x), abs(y)), 2.0 ** (max_exponent(x.dtype) - margin)
    huge, tiny, one = largest > limit, largest < 1 / limit, constant(1, largest)
    up, down = 2.0**step, 2.0**-step
    return select(huge, down, select(tiny, up, one)), select(huge, up, select(tiny, down, one))


def rescaling_for_squares(x: Register, y: Register) -> tuple[Register, Register]:
    """The `rescaling` after which x**2 + y**2 neither overflows nor underflows in float64."""
    return rescaling(x, y, margin=520, step=600)


def in_double(function: Callable[..., Register]) -> Callable[..., Register]:
    """Let a function written for float64 operands of equal lanes serve float32 and mixed lanes."""

    @wraps(function)
    def widened(*operands: Register) -> Register:
        return function(*(x.astype(F64) for x in unify(*operands))).astype(operands[0].dtype)

    return widened
