"""C's exact fmod, by long division with digits of about 50 bits."""

from __future__ import annotations

from math import inf, nan

from tfc.codegen.emit.register import F64, Register, fma, select
from tfc.codegen.math.floats import at_least, bits, constant, copysign, decompose, floor, in_double, is_finite


@in_double
def fmod(x: Register, y: Register) -> Register:
    code, modulus = x.code, abs(y)
    mantissa, _ = decompose(modulus)
    # NaN fails the loop's condition, so undefined lanes cannot keep it running.
    remainder = code.variable(select(is_finite(x) & (modulus > 0), abs(x), nan))
    with code.repeat_while(lambda: (remainder.value >= modulus).any()):
        dividend = remainder.value
        binade = (bits(dividend) & bits(constant(inf, x))).bitcast(F64)
        # The modulus, doubled until the quotient is below 2**53.
        divisor = at_least(binade * 2.0**-51 * mantissa, modulus)
        # Without a fused multiply-add, the product could round up to infinity. Halving is exact up there.
        shrink = select(dividend > 2.0**1000, 0.5, constant(1, x))
        rest = fma(-floor(dividend / divisor), divisor * shrink, dividend * shrink) / shrink
        # The quotient is one too large if the division rounded up to an integer.
        remainder.value = select(dividend >= modulus, select(rest < 0, rest + divisor, rest), dividend)
    return copysign(remainder.value, x)
