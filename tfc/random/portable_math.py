"""Functions made only of the operations that IEEE 754 rounds exactly, so they give the same bits everywhere."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.functions.elementwise import sqrt, where

_LOG_OF_TWO = 0.6931471805599453
# The argument of the logarithm is below 2 to this power.
_LARGEST_EXPONENT = 6
# The terms of the series of atanh that each precision needs, after the first.
_TERMS = {4: 4, 8: 10}
_HORNER_STEPS = 3


class _Fit(NamedTuple):
    """`sqrt(2) erfinv(x) / x` as polynomials, in `w = -log(1 - x^2)` up to `border`, and in `sqrt(w)` beyond it.

    They interpolate it at Chebyshev's points, as far as the largest `x` below 1. The highest power comes first.
    """

    border: float
    inner_centre: float
    inner: tuple[float, ...]
    outer_centre: float
    outer: tuple[float, ...]


# fmt: off
_FITS = {
    4: _Fit(
        5.0625,
        2.5,
        (
            -1.23660809e-08, 3.33637834e-08, 6.58688169e-07, -4.90289753e-06, -7.01826169e-06, 0.000308806801,
            -0.00177164315, -0.00590774095, 0.348802036, 2.12331348,
        ),
        3.125,
        (
            0.000180186654, -0.000246067192, -0.000452982826, 0.00185427933, -0.00356730151, 0.0053476431,
            -0.00749639416, 0.0099689365, 1.41947258, 4.18369645,
        ),
    ),
    8: _Fit(
        6.25,
        3.125,
        (
            4.583048198098026e-21, -1.5747038487797289e-21, -4.949188055590375e-19, 1.626377065902945e-18,
            2.2025414916964945e-17, -1.8408716141787847e-16, -5.69675689717853e-17, 9.328729249848027e-15,
            -5.6586046712459645e-14, -1.148115059715793e-13, 3.720065404608353e-12, -1.8352087508984784e-11,
            -7.65695838611443e-11, 1.4866469703719082e-09, -5.816180709117321e-09, -4.111172885960201e-08,
            5.988894869140176e-07, -1.931065040514895e-06, -1.9632852864329775e-05, 0.0002640820495474566,
            -0.001047511569485382, -0.008532899177268757, 0.3396349587011389, 2.338620710026593,
        ),
        4.25,
        (
            -7.733427691659022e-16, -6.140124201929244e-15, 6.576043781745077e-14, -7.900124075311349e-14,
            -6.105039863629423e-13, 2.5000261293259135e-12, -4.85011452336904e-12, 2.915112688300271e-12,
            4.461409339820808e-11, -2.626262143113457e-10, 6.623699925451048e-10, -2.7123298891090747e-10,
            -4.351652575226094e-09, 1.900815633197038e-08, -4.261088150449457e-08, 3.6215792565113295e-08,
            1.319192426405254e-07, -7.286840321084151e-07, 2.107432946644318e-06, -4.541223892471268e-06,
            8.212715227829989e-06, -1.4421674981728838e-05, 3.1084595762084e-05, -9.110328541030356e-05,
            0.0003000631855094756, -0.000859691978105243, 0.0010079806779163265, 1.42832497726366,
            5.787277866012329,
        ),
    ),
}
# fmt: on


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """The small terms are summed as a tree (Estrin), which the processor overlaps. Horner's rule rounds less."""
    terms: list[Any] = list(reversed(coefficients[:-_HORNER_STEPS]))
    power = x
    while len(terms) > 1:
        pairs = [low + high * power for low, high in zip(terms[::2], terms[1::2])]
        terms, power = pairs + terms[2 * len(pairs) :], power * power
    result = terms[0]
    for coefficient in coefficients[-_HORNER_STEPS:]:
        result = result * x + coefficient
    return result


def logarithm(x: Array) -> Array:
    """Of float32 or float64 values from 2^-57 to 2^6."""
    mantissa, exponent = x * 2.0**-_LARGEST_EXPONENT, as_array(_LARGEST_EXPONENT, x.dtype)
    for step in (32, 16, 8, 4, 2, 1):
        is_small = mantissa < math.sqrt(2) / 2**step
        mantissa, exponent = where(is_small, mantissa * 2**step, mantissa), where(is_small, exponent - step, exponent)
    # log(1 + d) is 2 atanh(s), with s = d / (2 + d). Since 2 s = d - s d, the largest term is exact.
    d = mantissa - 1
    s = d / (d + 2)
    square = s * s
    rest = square * _polynomial([2 / (2 * k + 1) for k in range(_TERMS[x.dtype.itemsize], 0, -1)], square)
    return exponent * _LOG_OF_TWO + (d - s * (d - rest))


def normal_quantile(x: Array) -> Array:
    """`sqrt(2) erfinv(x)`, of float32 or float64 values between -1 and 1."""
    fit, w = _FITS[x.dtype.itemsize], -logarithm((1 - x) * (1 + x))
    # Rounding may have put a small `w` below 0.
    outer = _polynomial(fit.outer, sqrt(where(w < fit.border, fit.border, w)) - fit.outer_centre)
    return x * where(w < fit.border, _polynomial(fit.inner, w - fit.inner_centre), outer)
