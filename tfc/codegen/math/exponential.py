"""exp, exp2 and expm1, all from exp(k ln 2 + r) = 2**k exp(r) with |r| <= ln(2) / 2."""

from __future__ import annotations

from fractions import Fraction
from math import factorial
from typing import NamedTuple

from tfc.codegen.emit.register import F32, F64, Register, fma, multiply_add, select
from tfc.codegen.math.constants import LN2
from tfc.codegen.math.floats import (
    at_least,
    at_most,
    clamp,
    copysign,
    in_double,
    max_exponent,
    nearest_integer,
    power_of_two,
    scale,
    split_constant,
)
from tfc.codegen.math.pairs import Pair, ordered_sum
from tfc.codegen.math.polynomials import Series

# (exp(r) - 1 - r) / r**2
_TAIL = {
    dtype: Series(lambda n: Fraction(1, factorial(n + 2)), (-0.347, 0.347), degree)
    for dtype, degree in [(F32, 5), (F64, 10)]
}

# Beyond these, exp has overflowed or underflowed, yet `scale` still takes the exponent.
SATURATION = {F32: 110.0, F64: 750.0}


class Scaled(NamedTuple):
    """`mantissa * 2**exponent`, which may lie outside the range of floats."""

    mantissa: Pair
    exponent: Register

    def rounded(self) -> Register:
        return scale(self.mantissa.rounded(), self.exponent)

    def times(self, factor: Register) -> Register:
        """The product, which overflows only if its true value does."""
        quarter = self.exponent >> 2
        step = power_of_two(quarter)
        return self.mantissa.rounded() * power_of_two(self.exponent - 3 * quarter) * factor * step * step * step


def _reduce(x: Register) -> tuple[Pair, Register]:
    """r and k. The high part of r is exact, because it is short enough after the cancellation."""
    k, exponent = nearest_integer(x, float(1 / LN2))
    high, low = split_constant(-LN2, x.dtype)
    return Pair(fma(k, high, x), k * low), exponent


def _exp_reduced(r: Register, exponent: Register) -> Register:
    return scale(fma(r * r, _TAIL[r.dtype].by_halves(r), r) + 1, exponent)


def exp(x: Register) -> Register:
    r, exponent = _reduce(clamp(x, SATURATION[x.dtype]))
    return _exp_reduced(r.rounded(), exponent)


def exp_in_parts(x: Register) -> tuple[Pair, Register]:
    """`exp(r) - 1` and k. Most of its steps are those of `exp(x)`, so a kernel with both takes them once."""
    reduced, exponent = _reduce(clamp(x, SATURATION[x.dtype]))
    r = reduced.normalized()
    return Pair(r.high, multiply_add(r.high * r.high, _TAIL[x.dtype].by_halves(r.high), r.low)), exponent


def exp2(x: Register) -> Register:
    x = clamp(x, SATURATION[x.dtype] / float(LN2))
    k, exponent = nearest_integer(x)
    return _exp_reduced((Pair.constant(LN2, x) * (x - k)).rounded(), exponent)


def exp_scaled(x: Pair) -> Scaled:
    """exp(x) with a few more bits than one float holds. The caller keeps |x| below a few thousand."""
    r, exponent = _reduce(x.high)
    r = r.plus_small(x.low).normalized()
    linear = ordered_sum(1, r.high)
    tail = fma(r.high * r.high, _TAIL[r.high.dtype](r.high), fma(r.low, linear.high, linear.low))
    return Scaled(Pair(linear.high, tail), exponent)


def exp_saturating(x: Pair) -> Scaled:
    """exp(x), where x may be too large for its low part to mean anything. It saturates far outside the range."""
    high = clamp(x.high, 1400)
    return exp_scaled(Pair(high, select(high == x.high, x.low, 0)))


@in_double
def expm1(x: Register) -> Register:
    # Below -40 the result rounds to -1.
    mantissa, exponent = exp_scaled(Pair.of(at_least(at_most(x, SATURATION[F64]), -40)))
    one = power_of_two(-at_most(exponent, max_exponent(F64) - 1))
    return copysign(Scaled(mantissa - one, exponent).rounded(), x)
