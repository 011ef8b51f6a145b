"""Rules of the special functions. Where the usual formula cancels, another takes over, whose derivatives do not."""

from __future__ import annotations

import math
from collections.abc import Callable

from tfc.ir import fits, ops
from tfc.ir.approximations import BERNOULLI, BESSEL_FAR, STIRLING_START, Fit, polynomial
from tfc.ir.module import Value
from tfc.passes.ad.rules.formulas import is_below, is_infinite
from tfc.passes.ad.rules.registry import LINEARIZE_RULES
from tfc.passes.ad.zero import ZERO, Tangent

_ROOT_PI = math.sqrt(math.pi)


def _digamma(x: Value) -> Value:
    return ops.polygamma(x.like(0), x)


def _digamma_step(x: Value, step: Value) -> Value:
    """digamma(x + step) - digamma(x), term by term where the two would cancel."""
    end = x + step
    u, v = 1 / (x + STIRLING_START), 1 / (end + STIRLING_START)
    # Horner's scheme for the asymptotic series at u**2, and for its divided difference between u**2 and v**2.
    u_square, v_square, series, difference = u * u, v * v, x.like(0), x.like(0)
    for k, number in reversed(BERNOULLI.items()):
        series = series * u_square + float(number / k)
        difference = difference * v_square + series
    termwise = step * v * u * (0.5 + (u + v) * difference)
    for k in reversed(range(STIRLING_START)):
        termwise += step / (end + k) / (x + k)
    termwise += ops.log1p(step * u)
    cancels = ops.and_(ops.lt(x, 2 * end), ops.or_(ops.lt(step, x), ops.lt(x.like(1), x)))
    return ops.select(ops.and_(ops.lt(x.like(0), x), cancels), termwise, _digamma(end) - _digamma(x))


def _betaln(out: Value, a: Value, b: Value, da: Tangent, db: Tangent) -> Tangent:
    return sum((d * -_digamma_step(x, y) for x, y, d in ((a, b, da), (b, a, db)) if d is not ZERO), ZERO)


def _side(x: Value) -> Value:
    """The sign, which is 1 at 0. `abs` would mark a kink there, at a cost in every higher order."""
    return ops.select(ops.lt(ops.stop_gradient(x), x.like(0)), x.like(-1), x.like(1))


def _gaussian(x: Value, rate: float) -> Value:
    """exp(-rate * x**2). The rounding of x**2 would cost as many ulp, so a short part of x is squared alone."""
    x = ops.select(ops.lt(x.like(64), ops.abs(x)), x.like(64), x)
    head = ops.rint(x * 256) * (1 / 256)
    return ops.exp(head * head * -rate) * ops.exp((x - head) * (x + head) * -rate)


def _slope_of_erfcx(out: Value, x: Value) -> Value:
    v = 1 / (x + 4)
    return ops.select(ops.lt(x, x.like(1)), 2 * x * out - 2 / _ROOT_PI, -2 * v * fits.ERFCX_EXCESS(v) * out)


def _nearer_end(x: Value, end: float) -> Value:
    """The distance to 0 or to `end`."""
    return ops.select(is_below(ops.stop_gradient(x), end / 2), x, end - x)


def _growth(y: Value, tail: Value, factor: float) -> Value:
    """factor * exp(y**2), where erfc(|y|) is `tail`. A large y would magnify its own rounding."""
    is_plain = ops.or_(is_below(y, 1), is_infinite(y))
    return ops.select(is_plain, factor * ops.exp(y * y), factor * ops.erfcx(y * _side(y)) / tail)


def _slope_of_order_one(zeroth: Value, first: Value, x: Value, sign: int) -> Value:
    """Of j1 for the sign -1, and of i1 for 1. Near 0 the quotient has no derivatives, and Taylor's series has."""
    taylor = [(sign / 4) ** k * (k + 0.5) / (math.factorial(k) * math.factorial(k + 1)) for k in range(16)]
    far = ops.select(is_infinite(zeroth), zeroth, zeroth - first / x)
    return ops.select(is_below(x, 2), polynomial(x * x, taylor), far)


def _slope_of_scaled(near: Value, far: Fit, x: Value, parity: Value) -> Value:
    size = x * _side(x)
    return ops.select(is_below(x, BESSEL_FAR), near, parity * far(1 / size) / size / ops.sqrt(size))


def _slope_of_i0e(out: Value, x: Value) -> Value:
    return _slope_of_scaled(ops.i1e(x) - _side(x) * out, fits.I0_SLOPE, x, _side(x))


def _slope_of_i1e(out: Value, x: Value) -> Value:
    near = _slope_of_order_one(ops.i0(x), ops.i1(x), x, 1) * ops.exp(-x * _side(x)) - _side(x) * out
    return _slope_of_scaled(near, fits.I1_SLOPE, x, x.like(1))


_RULES: dict[ops.Op, Callable[..., Tangent]] = {
    ops.gamma: lambda out, x, dx: dx * (out * _digamma(x)),
    ops.gammaln: lambda out, x, dx: dx * _digamma(x),
    ops.polygamma: lambda out, n, x, dn, dx: dx * ops.polygamma(n + 1, x),
    ops.beta: lambda out, a, b, da, db: _betaln(out, a, b, da, db) * out,
    ops.betaln: _betaln,
    ops.erfc: lambda out, x, dx: dx * (-2 / _ROOT_PI * _gaussian(x, 1)),
    ops.erfcx: lambda out, x, dx: dx * _slope_of_erfcx(out, x),
    ops.ndtr: lambda out, x, dx: dx * (_gaussian(x, 0.5) / math.sqrt(math.tau)),
    ops.erfinv: lambda out, x, dx: dx * _growth(out, 1 - x * _side(x), _ROOT_PI / 2),
    ops.erfcinv: lambda out, y, dy: dy * _growth(out, _nearer_end(y, 2), -_ROOT_PI / 2),
    ops.ndtri: lambda out, p, dp: dp * _growth(out * math.sqrt(0.5), 2 * _nearer_end(p, 1), math.sqrt(math.tau)),
    ops.i0: lambda out, x, dx: dx * ops.i1(x),
    ops.i1: lambda out, x, dx: dx * _slope_of_order_one(ops.i0(x), out, x, 1),
    ops.i0e: lambda out, x, dx: dx * _slope_of_i0e(out, x),
    ops.i1e: lambda out, x, dx: dx * _slope_of_i1e(out, x),
    ops.j0: lambda out, x, dx: dx * -ops.j1(x),
    ops.j1: lambda out, x, dx: dx * _slope_of_order_one(ops.j0(x), out, x, -1),
}
LINEARIZE_RULES.update(_RULES)
