"""asin, acos, atan and atan2: each is a multiple of pi/4 plus a series in a number of at most 1/2."""

from __future__ import annotations

from fractions import Fraction
from math import comb, inf

from tfc.codegen.emit.register import Register, fma, select
from tfc.codegen.math.constants import PI
from tfc.codegen.math.floats import at_least, at_most, constant, copysign, has_sign_bit, in_double
from tfc.codegen.math.pairs import Pair, ordered_sum, select_pair
from tfc.codegen.math.polynomials import Series

_SQUARES = (0, 0.25)
# (asin(t) - t) / t**3 and (atan(t) - t) / t**3, in powers of t**2
_ARCSINE_TAIL = Series(lambda n: Fraction(comb(2 * n + 2, n + 1), 4 ** (n + 1) * (2 * n + 3)), _SQUARES, 12)
_ARCTANGENT_TAIL = Series(lambda n: Fraction((-1) ** (n + 1), 2 * n + 3), _SQUARES, 12)


def _angle(eighths: Register, factor: Register, offset: Pair) -> Register:
    """`eighths` of a turn plus `factor * offset`, where the factor is a signed power of two."""
    return (Pair.constant(PI / 4, eighths) * eighths).plus_smaller(offset.scaled(factor)).rounded()


def _reduced_arcsine(x: Register) -> tuple[Pair, Register]:
    """asin|x|, or where the returned mask is set, acos|x| / 2."""
    steep = abs(x) > 0.5
    square = select(steep, fma(abs(x), -0.5, 0.5), x * x)
    t = select_pair(steep, Pair.of(square).sqrt(), Pair.of(abs(x)))
    return Pair(t.high, fma(square, fma(t.high, _ARCSINE_TAIL(square), t.low * 0.5), t.low)), steep


@in_double
def asin(x: Register) -> Register:
    offset, steep = _reduced_arcsine(x)
    return copysign(_angle(select(steep, 2, constant(0, x)), select(steep, -2, constant(1, x)), offset), x)


@in_double
def acos(x: Register) -> Register:
    offset, steep = _reduced_arcsine(x)
    sign = copysign(1, x)
    return _angle(select(steep, fma(sign, -2, 2), 2), select(steep, sign + sign, -sign), offset)


def _octant_arctangent(rise: Register, run: Register) -> tuple[Register, Pair]:
    """atan(rise / run) for 0 <= rise <= run, as 0 or 1 eighths of a turn and an offset."""
    unbounded = run == inf
    # Scaling keeps the sum below from overflowing and the division's remainder from underflowing.
    factor = select(run < 2.0**500, 2.0**500, constant(2.0**-100, run))
    rise = select(unbounded, select(rise == inf, 1, rise * 0), rise * factor)
    run = select(unbounded | (run == 0), 1, run * factor)

    # Turning back by pi/4 takes a difference, which is exact in this range.
    turned = rise + rise > run
    dividend = Pair.of(select(turned, rise - run, rise))
    t = dividend / ordered_sum(run, select(turned, rise, 0))
    square = t.high * t.high
    tail = fma(square, fma(t.high, _ARCTANGENT_TAIL(square), -t.low), t.low)
    return turned.astype(run.dtype), Pair(t.high, tail)


@in_double
def atan2(y: Register, x: Register) -> Register:
    # A NaN survives in one argument or the other.
    eighths, offset = _octant_arctangent(at_most(abs(y), abs(x)), at_least(abs(x), abs(y)))
    steep, leftward = abs(y) > abs(x), has_sign_bit(x)
    eighths = select(steep, 2 - eighths, eighths)
    eighths = select(leftward, 4 - eighths, eighths)
    return copysign(_angle(eighths, select(steep ^ leftward, -1, constant(1, x)), offset), y)


def atan(x: Register) -> Register:
    return atan2(x, constant(1, x))
