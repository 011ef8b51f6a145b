"""Formulas of the special functions, for other consumers of the StableHLO.

They are plain float64 arithmetic, so they lose digits near zeros and in far tails, where `codegen/math` does not.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tfc.ir import fits, ops
from tfc.ir.approximations import BERNOULLI, BESSEL_FAR, ERFINV_FAR, STIRLING, STIRLING_START, Fit, polynomial
from tfc.ir.module import Value


def _below(x: Value, limit: float) -> Value:
    return ops.lt(x, x.like(limit))


def _is_pole(x: Value) -> Value:
    return ops.and_(ops.le(x, x.like(0)), ops.eq(ops.floor(x), x))


def _minus_one_to(whole: Value) -> Value:
    return 1 - 2 * ops.abs(ops.fmod(whole, whole.like(2)))


def _gammaln(x: Value) -> Value:
    size = ops.abs(x)
    whole = ops.rint(size)
    t = size - whole
    product = ops.select(_below(whole, 1), 1 / (t * (t + 1)), ops.select(_below(whole, 2), 1 / size, x.like(1)))
    for k in range(2, STIRLING_START):
        product = ops.select(_below(whole, k + 1), product, product * (t + k))
    stirling = (size - 0.5) * (ops.log(size) - 1) + polynomial(1 / (size * size), STIRLING) / size
    near, far = t * fits.LOG_GAMMA(t) + ops.log(product), stirling + (math.log(math.tau) - 1) / 2
    positive = ops.select(_below(size, STIRLING_START), near, far)
    return ops.select(_below(x, 0), -ops.log(size * ops.sin(math.pi * ops.abs(t)) / math.pi) - positive, positive)


def _gamma_sign(x: Value) -> Value:
    return _minus_one_to(ops.floor(ops.minimum(x, x.like(0))))


def _gamma(x: Value) -> Value:
    return ops.select(_is_pole(x), ops.sqrt(x) / 0, _gamma_sign(x) * ops.exp(ops.gammaln(x)))


def _zeta(n: Value, x: Value) -> Value:
    """Hurwitz's zeta(n + 1, x) for x > 0, or -digamma(x) for n = 0."""
    z, power = x + STIRLING_START, -n - 1
    square, series = z * z, x.like(0)
    for k, number in reversed(BERNOULLI.items()):
        series = series * (n + k) * (n + (k + 1)) / square + float(number / math.factorial(k))
    total = (ops.select(_below(n, 1), -ops.log(z), 1 / n) + 0.5 / z + series * (n + 1) / square) * ops.pow(z, -n)
    for k in reversed(range(STIRLING_START)):
        total += ops.pow(x + k, power)
    return total


def _polygamma(n: Value, x: Value) -> Value:
    is_negative, fraction, sign = _below(x, 0), x - ops.floor(x), _minus_one_to(n)
    reflection = ops.select(is_negative, sign * (_zeta(n, 1 - x) - _zeta(n, 1 - fraction)), x.like(0))
    return -sign * ops.rint(ops.exp(ops.gammaln(n + 1))) * (_zeta(n, ops.select(is_negative, fraction, x)) + reflection)


def _scaled_tail(size: Value) -> Value:
    v = 1 / (size + 4)
    return (1 / math.sqrt(math.pi)) / (size + v * fits.ERFCX_EXCESS(v))


def _erfc(x: Value) -> Value:
    tail = ops.exp(-(x * x)) * _scaled_tail(ops.abs(x))
    return ops.select(_below(x, 0), 2 - tail, tail)


def _erfcx(x: Value) -> Value:
    tail = _scaled_tail(ops.abs(x))
    return ops.select(_below(x, 0), 2 * ops.exp(x * x) - tail, tail)


def _erfinv(x: Value, q: Value) -> Value:
    """q is 1 - |x|."""
    root = ops.sqrt(-ops.log(q))
    far = ops.sign(x) * (root + fits.ERFINV_FAR(1 / ops.sqrt(root)))
    return ops.select(_below(q, ERFINV_FAR), far, x * fits.ERFINV_NEAR(-ops.log(q * (2 - q))))


def _erfcinv(y: Value) -> Value:
    return _erfinv(1 - y, ops.minimum(y, 2 - y))


def _scaled_i(near: Value, far: Fit, size: Value) -> Value:
    return ops.select(_below(size, BESSEL_FAR), near * ops.exp(-size), far(1 / size) / ops.sqrt(size))


def _i0e(x: Value) -> Value:
    return _scaled_i(fits.I0_NEAR(x * x), fits.I0_FAR, ops.abs(x))


def _i1e(x: Value) -> Value:
    return ops.sign(x) * _scaled_i(ops.abs(x) * fits.I1_NEAR(x * x), fits.I1_FAR, ops.abs(x))


def _j(order: int, near: Value, modulus: Fit, phase: Fit, size: Value) -> Value:
    square = 1 / (size * size)
    shift = phase(square) / size - (2 * order + 1) * math.pi / 4
    cosine = ops.cos(size) * ops.cos(shift) - ops.sin(size) * ops.sin(shift)
    return ops.select(_below(size, BESSEL_FAR), near, modulus(square) * cosine / ops.sqrt(size))


def _in_double(formula: Callable[..., Value]) -> Callable[..., Value]:
    def widened(*operands: Value) -> Value:
        result = formula(*(ops.convert(x, dtype=np.dtype(np.float64)) for x in operands))
        return ops.convert(result, dtype=operands[0].type.dtype)

    return widened


_FORMULAS: dict[ops.Op, Callable[..., Value]] = {
    ops.gamma: _gamma,
    ops.gammaln: _gammaln,
    ops.polygamma: _polygamma,
    ops.beta: lambda a, b: _gamma_sign(a) * _gamma_sign(b) * _gamma_sign(a + b) * ops.exp(ops.betaln(a, b)),
    ops.betaln: lambda a, b: ops.gammaln(a) + ops.gammaln(b) - ops.gammaln(a + b),
    ops.erfc: _erfc,
    ops.erfcx: _erfcx,
    ops.ndtr: lambda x: _erfc(x * -math.sqrt(0.5)) / 2,
    ops.erfinv: lambda x: _erfinv(x, 1 - ops.abs(x)),
    ops.erfcinv: _erfcinv,
    ops.ndtri: lambda p: -math.sqrt(2) * _erfcinv(2 * p),
    ops.i0: lambda x: _i0e(x) * ops.exp(ops.abs(x)),
    ops.i1: lambda x: _i1e(x) * ops.exp(ops.abs(x)),
    ops.i0e: _i0e,
    ops.i1e: _i1e,
    ops.j0: lambda x: _j(0, fits.J0_NEAR(x * x), fits.J0_MODULUS, fits.J0_PHASE, ops.abs(x)),
    ops.j1: lambda x: ops.sign(x) * _j(1, ops.abs(x) * fits.J1_NEAR(x * x), fits.J1_MODULUS, fits.J1_PHASE, ops.abs(x)),
}
SPECIAL = {op: _in_double(formula) for op, formula in _FORMULAS.items()}
