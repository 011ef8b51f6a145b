"""The hyperbolic functions and their inverses: textbook formulas, with pairs to absorb cancellation."""

from __future__ import annotations

from tfc.codegen.emit.register import F64, Register, maximum, multiply_add, select
from tfc.codegen.math.exponential import SATURATION, Scaled, exp_in_parts, exp_scaled
from tfc.codegen.math.floats import at_most, constant, copysign, in_double, power_of_two
from tfc.codegen.math.logarithm import log_pair, with_log_limits
from tfc.codegen.math.pairs import Pair, exact_product, ordered_sum, select_pair

# Below this, x**2 vanishes beside 1, and the odd functions round to x.
_TINY = 2.0**-28
# With this exponent of its exponential, tanh has long rounded to 1.
_TANH_SATURATION = -60


def sinh_and_cosh(x: Register, limit: float) -> tuple[Scaled, Scaled]:
    """Of min(|x|, limit), for float64 only. Both have the same exponent."""
    magnitude = at_most(abs(x), limit)
    rising, exponent = exp_scaled(Pair.of(magnitude))
    # The falling exponential stops mattering long before its scale would underflow.
    falling = (Pair.of(constant(1, x)) / rising).scaled(power_of_two(-2 * at_most(exponent, 60)))
    difference = select_pair(magnitude < _TINY, Pair.of(magnitude + magnitude), rising - falling)
    return Scaled(difference, exponent - 1), Scaled(rising + falling, exponent - 1)


@in_double
def sinh(x: Register) -> Register:
    return copysign(sinh_and_cosh(x, SATURATION[F64])[0].rounded(), x)


@in_double
def cosh(x: Register) -> Register:
    return sinh_and_cosh(x, SATURATION[F64])[1].rounded()


def tanh(x: Register) -> Register:
    """`gap / (2 - gap)`, with `gap = 1 - exp(-2|x|)`. Its derivative needs the same exponential."""
    growth, exponent = exp_in_parts(abs(x) * -2)
    factor = -power_of_two(maximum(exponent, _TANH_SATURATION))
    gap = ordered_sum(1, factor).plus_smaller(Pair.of(growth.high * factor))
    gap = Pair(gap.high, multiply_add(growth.low, factor, gap.low)).normalized()
    return copysign(gap.over(ordered_sum(2, -gap.high).plus_small(-gap.low)).rounded(), x)


def _log_of_sum_with_root(x: Register, offset: float) -> Register:
    """log(x + sqrt(x**2 + offset)) for x >= 0."""
    huge = x > 1 / _TINY
    total = (exact_product(x, x) + offset).sqrt() + x
    return log_pair(select_pair(huge, Pair.of(x), total), huge.astype(F64))


@in_double
def asinh(x: Register) -> Register:
    magnitude = with_log_limits(abs(x), _log_of_sum_with_root(abs(x), 1))
    return select(abs(x) < _TINY, x, copysign(magnitude, x))


@in_double
def acosh(x: Register) -> Register:
    return with_log_limits(select(x < 1, -1, x), _log_of_sum_with_root(x, -1))


@in_double
def atanh(x: Register) -> Register:
    gap = ordered_sum(1, -abs(x))
    magnitude = -with_log_limits(gap.high, log_pair(gap / ordered_sum(1, abs(x)))) * 0.5
    return select(abs(x) < _TINY, x, copysign(magnitude, x))
