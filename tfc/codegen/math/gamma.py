"""gamma, gammaln, beta and betaln. All work in pairs of floats, since their logarithms are large or cancel."""

from __future__ import annotations

from math import inf, nan
from typing import NamedTuple

from tfc.codegen.emit.register import F64, Register, select
from tfc.codegen.math.constants import HALF_LOG_TWO_PI
from tfc.codegen.math.exponential import Scaled, exp_saturating
from tfc.codegen.math.floats import at_most, constant, copysign, floor, in_double, is_finite, is_nan, negate_if, rint
from tfc.codegen.math.logarithm import log_of_pair
from tfc.codegen.math.pairs import Pair, PairVariable, exact_sum, select_pair
from tfc.codegen.math.polynomials import fitted, horner
from tfc.ir import fits
from tfc.ir.approximations import STIRLING, STIRLING_START


class _Factors(NamedTuple):
    """|gamma(x)| is `exp(exponent) * |x|**power * product`, or over `product`. A large x leaves out `(|x| / e)**x`."""

    exponent: Pair
    power: Register
    product: Pair
    divides: Register
    is_large: Register
    is_negative: Register
    log_size: Pair


def is_pole(x: Register) -> Register:
    return (x <= 0) & (floor(x) == x)


def is_odd(whole: Register) -> Register:
    return floor(whole * 0.5) != whole * 0.5


def _rounded(x: Pair) -> Register:
    """After an overflow, the low part is NaN."""
    return select(is_finite(x.high), x.rounded(), x.high)


def _split(x: Pair) -> tuple[Register, Pair]:
    """The nearest integer, and the rest."""
    whole = rint(x.high)
    rest = exact_sum(x.high - whole, x.low)
    carry = rint(rest.high)
    return whole + carry, exact_sum(rest.high - carry, rest.low)


def stirling_tail(x: Register) -> Pair:
    """gammaln(x) - (x - 1/2) log(x) + x, from `STIRLING_START` on."""
    inverse = 1 / x
    return Pair.constant(HALF_LOG_TWO_PI, x) + inverse * horner(inverse * inverse, STIRLING)


def _factors(x: Pair) -> _Factors:
    is_reflected, size = x.high < 0, abs(x)
    one, is_large = constant(1, x.high), size.high >= STIRLING_START
    whole, t = _split(size)

    # gamma(whole + t) = gamma(2 + t) (2 + t) ... (whole - 1 + t). Below 2, factors divide instead.
    product = PairVariable(select_pair(whole == 0, t + 1, Pair.of(one)))
    for k in one.code.range(2, STIRLING_START):
        step = k.astype(F64)
        product.value = select_pair((step < whole) & ~is_large, product.value * (t + step), product.value)
    exponent = select_pair(is_large, stirling_tail(size.high), t * fitted(fits.LOG_GAMMA, t))
    power = select(is_large, -0.5, select(whole <= 1, -one, 0))

    # |gamma(-y)| = 1 / (y gamma(y) |t| sinc(t)). Where t is y, it joins the power, so that no product underflows.
    square = t * t
    return _Factors(
        select_pair(is_reflected, -(exponent + square * fitted(fits.LOG_SINC, square)), exponent),
        select(is_reflected & (whole != 0), -power - 1, power),
        select_pair(is_reflected & (whole != 0), product.value * abs(t), product.value).normalized(),
        is_reflected ^ (whole == 0),
        is_large,
        is_reflected & (t.high != 0) & (is_odd(whole) ^ (t.high > 0)),
        log_of_pair(size),
    )


def _exponent(x: Pair, factors: _Factors, leading: Register) -> Pair:
    """The logarithm of all but the product, with `leading` times x (log|x| - 1)."""
    log_size = factors.log_size
    return factors.exponent + log_size.scaled(factors.power) + (log_size - 1) * x.scaled(leading)


def _log_product(factors: _Factors) -> Pair:
    logarithm = log_of_pair(factors.product)
    return select_pair(factors.divides, -logarithm, logarithm)


def _whole_exponent(x: Register) -> tuple[Pair, _Factors]:
    factors = _factors(Pair.of(x))
    return _exponent(Pair.of(x), factors, select(factors.is_large, constant(1, x), 0)), factors


def gamma_over_power(x: Register, base: Pair, power: Register) -> Scaled:
    """gamma(x) / base**power, for x >= 1."""
    exponent, factors = _whole_exponent(x)
    mantissa, binades = exp_saturating(exponent - log_of_pair(base) * power)
    return Scaled(mantissa.normalized() * factors.product, binades)


@in_double
def gamma(x: Register) -> Register:
    exponent, factors = _whole_exponent(at_most(x, 200))
    mantissa, binades = exp_saturating(exponent)
    mantissa = mantissa.normalized()
    mantissa = select_pair(factors.divides, mantissa.over(factors.product), mantissa * factors.product)
    result = negate_if(factors.is_negative, Scaled(mantissa, binades).rounded())
    return select(x == 0, copysign(inf, x), select(is_pole(x) | is_nan(x), nan, result))


@in_double
def gammaln(x: Register) -> Register:
    exponent, factors = _whole_exponent(x)
    return select(is_finite(x), select(is_pole(x), inf, _rounded(exponent + _log_product(factors))), x)


def _leading_terms(a: Pair, b: Pair, total: Pair) -> Pair:
    """The sum of x (log|x| - 1) over a, b and -total, for |a| <= |b|. These add up to 0, and their terms cancel."""
    is_sum_largest = (a.high < 0) ^ (b.high > 0)
    is_a_least = abs(a.high) <= abs(total.high)
    least = select_pair(is_a_least, a, -total)
    middle = select_pair(is_sum_largest, b, select_pair(is_a_least, -total, a))
    # The two have one sign, and so have both terms of: least log(share) + middle log(1 - share).
    largest = select_pair(is_sum_largest, total, -b)
    share = least.over(largest)
    log_share = log_of_pair(abs(least)) - log_of_pair(abs(largest))
    series = (-least).plus_small(least.high * share.high * 0.5)
    second = select_pair(share.high < 2.0**-32, series, middle * log_of_pair((-share + 1).normalized()))
    return least * log_share.normalized() + second


def _log_beta_between_poles(a: Register, b: Register) -> tuple[Pair, Register]:
    """For |a| <= |b|, with whether beta is negative."""
    # Up there, betaln is proportional to its arguments, whose sum could overflow.
    scale = select(a > 2.0**900, constant(0.25, a), 1)
    a, b = a * scale, b * scale
    total = exact_sum(a, b)
    is_large = (abs(b) >= STIRLING_START) | (abs(total.high) >= STIRLING_START)
    zero = constant(0, a)
    result = PairVariable(select_pair(is_large, _leading_terms(Pair.of(a), Pair.of(b), total), Pair.of(zero)))
    sign = a.code.variable(constant(1, a))
    for k in a.code.range(0, 3):
        x = select_pair(k == 0, Pair.of(a), select_pair(k == 1, Pair.of(b), total))
        factors = _factors(x)
        term = _exponent(x, factors, select(is_large & ~factors.is_large, -1, zero)) + _log_product(factors)
        result.value += select_pair(k == 2, -term, term)
        sign.value = negate_if(factors.is_negative, sign.value)
    vanishes = is_pole(total.high) & (total.low == 0)
    return select_pair(vanishes, Pair.of(constant(-inf, a)), result.value.scaled(1 / scale)), sign.value < 0


def _log_beta(a: Register, b: Register) -> tuple[Pair, Register]:
    # As in SciPy, a pole of 32 bits cancels with one of gamma(a + b): beta(-n, m) = (-1)**m beta(1 + n - m, m).
    a, b = select(is_pole(a), a, b), select(is_pole(a), b, a)
    cancels = is_pole(a) & (a >= -(2.0**31)) & (abs(b) <= 2.0**31) & (floor(b) == b) & (a + b <= 0)
    a, flips = select(cancels, 1 - a - b, a), cancels & is_odd(b)

    a, b = select(abs(a) < abs(b), a, b), select(abs(a) < abs(b), b, a)
    logarithm, is_negative = _log_beta_between_poles(a, select(b == inf, 1, b))
    is_infinite = is_pole(a) | is_pole(b)
    limit = select(is_infinite, inf, select(is_finite(a) & (b == inf), copysign(inf, -a), nan))
    is_regular = is_finite(a) & is_finite(b) & ~is_infinite
    # At an infinite b, only gamma(a) has a sign.
    is_negative = select(is_regular, is_negative, ~is_infinite & (a < 0) & is_odd(floor(a)))
    return select_pair(is_regular, logarithm, Pair.of(limit)), is_negative ^ flips


@in_double
def betaln(a: Register, b: Register) -> Register:
    return _rounded(_log_beta(a, b)[0])


@in_double
def beta(a: Register, b: Register) -> Register:
    logarithm, is_negative = _log_beta(a, b)
    return negate_if(is_negative, exp_saturating(logarithm).rounded())
