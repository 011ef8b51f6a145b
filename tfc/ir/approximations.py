"""The series and polynomials that the kernels, lowerings and derivatives of special functions share."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import comb
from typing import NamedTuple

from tfc.ir.module import Value


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


class Fit(NamedTuple):
    """A polynomial in `v - center`."""

    center: float
    coefficients: tuple[float, ...]
    # What rounding took from the first coefficients, whose terms are large enough for that to show.
    corrections: tuple[float, ...]

    def __call__(self, v: Value) -> Value:
        return polynomial(v - self.center, self.coefficients)


def _even_bernoulli_numbers(count: int) -> dict[int, Fraction]:
    numbers = {0: Fraction(1), 1: Fraction(-1, 2)}
    for n in range(2, 2 * count + 1, 2):
        numbers[n] = -sum(comb(n + 1, k) * number for k, number in numbers.items()) / Fraction(n + 1)
    return {n: number for n, number in numbers.items() if n > 1}


# From here on, the asymptotic series of the gamma functions reach 2**-60 with these Bernoulli numbers.
STIRLING_START = 10
BERNOULLI = _even_bernoulli_numbers(10)
# (gammaln(x) - (x - 1/2) log(x) + x - log(2 pi) / 2) x, in powers of 1 / x**2
STIRLING = [float(number / (n * (n - 1))) for n, number in BERNOULLI.items()]

# The fits of Bessel functions change at this argument, and those of erfinv at this distance from 1.
BESSEL_FAR, ERFINV_FAR = 8, 2.0**-10
