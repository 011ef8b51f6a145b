"""The tails of the normal distribution, and their inverses: erfc, erfcx, ndtr, erfinv, erfcinv and ndtri."""

from __future__ import annotations

from fractions import Fraction
from math import inf, nan

from tfc.codegen.emit.register import Register, select
from tfc.codegen.math.constants import SQRT_PI, SQRT_TWO
from tfc.codegen.math.exponential import Scaled, exp_saturating
from tfc.codegen.math.floats import at_most, constant, in_double, negate_if, sqrt
from tfc.codegen.math.logarithm import log_precise
from tfc.codegen.math.pairs import Pair, exact_product, exact_sum, select_pair
from tfc.codegen.math.polynomials import fitted
from tfc.ir import fits
from tfc.ir.approximations import ERFINV_FAR

# Beyond it, every tail has underflowed.
_FARTHEST = 40


def _scaled_tail(x: Pair) -> Pair:
    """erfcx(x), for finite x >= 0."""
    v = Pair.of(constant(1, x.high)).over(x + 4)
    return Pair.constant(1 / SQRT_PI, x.high).over((x + v * fitted(fits.ERFCX_EXCESS, v)).normalized())


def _tail(x: Pair, square: Pair) -> Scaled:
    """erfc(x), for x >= 0."""
    mantissa, binades = exp_saturating(-square)
    return Scaled(mantissa.normalized() * _scaled_tail(x), binades)


@in_double
def erfc(x: Register) -> Register:
    size = at_most(abs(x), _FARTHEST)
    tail = _tail(Pair.of(size), exact_product(size, size)).rounded()
    return select(x < 0, 2 - tail, tail)


@in_double
def ndtr(x: Register) -> Register:
    size = at_most(abs(x), _FARTHEST)
    mantissa, binades = _tail(Pair.constant(1 / SQRT_TWO, x) * size, exact_product(size, size).scaled(0.5))
    tail = Scaled(mantissa, binades - 1).rounded()
    return select(x < 0, tail, 1 - tail)


@in_double
def erfcx(x: Register) -> Register:
    tail = select(abs(x) == inf, 0, _scaled_tail(Pair.of(abs(x))).rounded())
    return select(x < 0, exp_saturating(exact_product(x, x)).rounded() * 2 - tail, tail)


def _inverse(x: Pair, q: Register, factor: Fraction) -> Register:
    """factor * erfinv(x), for x >= 0 and q = 1 - x. Each is exact where it is small."""
    is_far = q < ERFINV_FAR
    w = -log_precise(select(is_far, q, q * (2 - q)))
    root = w.sqrt()
    far = root + fitted(fits.ERFINV_FAR, Pair.of(1 / sqrt(root.high))).high
    # The low part of a product near underflow would be lost.
    near = x.scaled(2.0**200) * fitted(fits.ERFINV_NEAR, w)
    result = (select_pair(is_far, far.scaled(2.0**200), near) * Pair.constant(factor, q)).rounded() * 2.0**-200
    return select(q > 0, result, select(q == 0, inf, constant(nan, q)))


def _inverse_of_tail(y: Register, factor: Fraction) -> Register:
    """factor * |erfcinv(y)|."""
    q = select(y > 1, 2 - y, y)
    return _inverse(exact_sum(-q, 1), q, factor)


@in_double
def erfinv(x: Register) -> Register:
    return negate_if(x < 0, _inverse(Pair.of(abs(x)), 1 - abs(x), Fraction(1)))


@in_double
def erfcinv(y: Register) -> Register:
    return negate_if(y >= 1, _inverse_of_tail(y, Fraction(1)))


@in_double
def ndtri(p: Register) -> Register:
    return negate_if(p < 0.5, _inverse_of_tail(p + p, SQRT_TWO))
