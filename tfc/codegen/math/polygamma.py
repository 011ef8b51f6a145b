"""polygamma(n, x) = (-1)**(n + 1) n! zeta(n + 1, x), with Hurwitz's zeta. For n = 0, that stands for -digamma(x)."""

from __future__ import annotations

from math import factorial, inf, nan

from tfc.codegen.emit.register import Register, multiply_add, select
from tfc.codegen.math.exponential import Scaled
from tfc.codegen.math.floats import at_least, constant, copysign, floor, in_double, is_finite, is_nan, negate_if, rint
from tfc.codegen.math.gamma import gamma_over_power, is_odd, is_pole
from tfc.codegen.math.logarithm import log_of_pair
from tfc.codegen.math.pairs import Pair, PairVariable, exact_sum, select_pair
from tfc.ir.approximations import BERNOULLI, STIRLING_START


def _power(base: Pair, n: Register) -> Pair:
    """For a whole n, by squaring."""
    remaining, square = n.code.variable(n), PairVariable(base)
    result = PairVariable(Pair.of(constant(1, n)))
    with n.code.repeat_while(lambda: (remaining.value > 0).any()):
        result.value = select_pair(is_odd(remaining.value), result.value * square.value, result.value)
        square.value = (square.value * square.value).normalized()
        remaining.value = floor(remaining.value * 0.5)
    return result.value


def _tail(n: Register, z: Pair, inverse: Pair) -> Pair:
    """z**n zeta(n + 1, z) by Euler and Maclaurin. Where n is too large for the series, its weight is negligible."""
    square, series = inverse.high * inverse.high, constant(0, n)
    for k, number in reversed(BERNOULLI.items()):
        series = multiply_add(series, (n + k) * (n + (k + 1)) * square, float(number / factorial(k)))
    integral = PairVariable(Pair.of(constant(1, n)).over(Pair.of(n)))
    with n.code.when((n == 0).any()):
        integral.value = select_pair(n == 0, -log_of_pair(z), integral.value)
    return integral.value + inverse.scaled(0.5) + series * (n + 1) * square


def _scaled_zeta(n: Register, x: Pair, unit: Pair) -> Pair:
    """unit**n zeta(n + 1, x), for 0 < unit <= x."""
    one = Pair.of(constant(1, n))
    total, z = PairVariable(Pair.of(constant(0, n))), PairVariable(x)
    for k in n.code.range(0, STIRLING_START + 1):
        inverse = one.over(z.value)
        term = PairVariable(inverse)
        with n.code.when(k == STIRLING_START):
            term.value = _tail(n, z.value, inverse)
        with n.code.when((n > 0).any()):
            weight = _power(unit.over(z.value).normalized(), n)
            term.value = select_pair(weight.high == 0, weight, weight * term.value)
        total.value += term.value
        z.value = (z.value + 1).normalized()
    return total.value


def _between_poles(n: Register, x: Register) -> Register:
    """n! zeta(n + 1, x).

    For x < 0 with fraction f, zeta(n + 1, x) = zeta(n + 1, f) + (-1)**n (zeta(n + 1, 1 - x) - zeta(n + 1, 1 - f)).
    """
    code, is_odd_order = x.code, is_odd(n)
    fraction, complement = exact_sum(x, -floor(x)), exact_sum(-x, floor(x) + 1)
    # The terms of the fraction may cancel exactly, and would then leave one that has underflowed beside them.
    is_mirrored = (x < 0) & (abs(x - rint(x)) == 0.5) & ~is_odd_order
    is_reflected, mirror = (x < 0) & ~is_mirrored, exact_sum(-x, 1)
    first = select_pair(is_reflected, fraction, select_pair(is_mirrored, mirror, Pair.of(x)))
    unit = select_pair(is_reflected & (complement.high < fraction.high), complement, first)

    total = PairVariable(Pair.of(constant(0, x)))
    for k in code.range(0, select(is_reflected.any(), code.integer(3), 1)):
        term = _scaled_zeta(n, select_pair(k == 0, first, select_pair(k == 1, mirror, complement)), unit)
        term = select_pair(((k == 1) & is_odd_order) | ((k == 2) & ~is_odd_order), -term, term)
        total.value = select_pair((k == 0) | is_reflected, total.value + term, total.value)

    result = code.variable(total.value.rounded())
    with code.when((n > 0).any()):
        mantissa, binades = gamma_over_power(n + 1, unit, n)
        result.value = select(n > 0, Scaled(mantissa * total.value.normalized(), binades).rounded(), result.value)
    return result.value


@in_double
def polygamma(n: Register, x: Register) -> Register:
    is_valid = (n >= 0) & is_finite(n) & ~is_nan(x)
    n = select(is_valid, n, 0)
    # Nearer to 0, only the first term counts, and it overflows unless n is 0.
    zeta = _between_poles(n, copysign(at_least(abs(x), 2.0**-520), x))
    at_infinity = select(n == 0, -x, 0)
    at_pole = select(n == 0, nan, constant(inf, x))
    zeta = select(is_pole(x), at_pole, select(x == inf, at_infinity, zeta))
    zeta = select((n == 0) & (abs(x) < 2.0**-520), 1 / x, zeta)
    return select(is_valid, negate_if(~is_odd(n), zeta), nan)
