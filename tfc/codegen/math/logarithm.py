"""Logarithms, from log(2**k m) = k ln 2 + 2 atanh(s) with s = (m - 1) / (m + 1) and |s| < 0.172."""

from __future__ import annotations

from fractions import Fraction
from math import inf, nan

from tfc.codegen.emit.register import F32, Operand, Register, fma, select
from tfc.codegen.math.constants import LN2, LN10
from tfc.codegen.math.floats import copysign, decompose, in_double, split_constant
from tfc.codegen.math.pairs import Pair, exact_sum
from tfc.codegen.math.polynomials import Series

_SQUARES = (0, 0.0295)
# (2 atanh(s) - 2 s) / s**3, in powers of s**2
_TAIL = Series(lambda n: Fraction(2, 2 * n + 3), _SQUARES, 6)
# (2 atanh(s) - 2 s - 2/3 s**3) / s**5, in powers of s**2
_PRECISE_TAIL = Series(lambda n: Fraction(2, 2 * n + 5), _SQUARES, 7)
# (log(1 + f) - f) / f**2
_SINGLE_TAIL = Series(lambda n: Fraction((-1) ** (n + 1), n + 2), (-0.293, 0.4143), 8)


def _reduce(x: Register) -> tuple[Pair, Register]:
    """s and k."""
    mantissa, exponent = decompose(x)
    f, inverse = mantissa - 1, 1 / (mantissa + 1)
    s = f * inverse
    # m + 1 has been rounded, so the remainder uses f + 2 in its place.
    return Pair(s, fma(-s, f, fma(s, -2, f)) * inverse), exponent


def _log_unrounded(x: Register, doublings: Operand = -0.0) -> Pair:
    s, exponent = _reduce(x)
    square = s.high * s.high
    series = Pair(s.high + s.high, fma(square * s.high, _TAIL(square), s.low + s.low))
    return (Pair.constant(LN2, x) * (exponent + doublings)).plus_smaller(series)


def log_pair(x: Pair, doublings: Operand = -0.0) -> Register:
    """log(x * 2**doublings) for positive finite x."""
    x = x.normalized()
    return _log_unrounded(x.high, doublings).plus_small(x.low / x.high).rounded()


def log_precise(x: Register) -> Pair:
    """log(x) to about 65 bits, for positive finite x: pow magnifies its error by up to 745."""
    s, exponent = _reduce(x)
    square = s * s
    tail = Pair.constant(Fraction(2, 3), x).plus_smaller(square * _PRECISE_TAIL(square.high))
    series = s.scaled(2).plus_smaller(square * s * tail)
    return (Pair.constant(LN2, x) * exponent).plus_smaller(series).normalized()


def log_of_pair(x: Pair) -> Pair:
    """`log_precise` of a normalized pair."""
    return (log_precise(x.high) + x.low / x.high).normalized()


def with_log_limits(argument: Register, result: Register) -> Register:
    """`result`, unless the logarithm's argument is zero, negative, infinite or NaN."""
    limit = select(argument == 0, -inf, select(argument < 0, nan, argument))
    return select((argument > 0) & (argument < inf), result, limit)


def _log_single(x: Register) -> Register:
    """At this precision, a longer polynomial is cheaper than the division."""
    mantissa, exponent = decompose(x)
    f = mantissa - 1
    high, low = split_constant(LN2, F32)
    return fma(exponent, high, fma(f * f, _SINGLE_TAIL(f), exponent * low) + f)


def log(x: Register) -> Register:
    return with_log_limits(x, _log_single(x) if x.dtype == F32 else _log_unrounded(x).rounded())


def _log_to_base(x: Register, log_of_base: Fraction) -> Register:
    return with_log_limits(x, (_log_unrounded(x).normalized() * Pair.constant(1 / log_of_base, x)).rounded())


@in_double
def log2(x: Register) -> Register:
    return _log_to_base(x, LN2)


@in_double
def log10(x: Register) -> Register:
    return _log_to_base(x, LN10)


@in_double
def log1p(x: Register) -> Register:
    argument = exact_sum(x, 1)
    return with_log_limits(argument.high, copysign(log_pair(argument), x))
