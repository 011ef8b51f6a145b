"""Mathematical constants as fractions, precise enough to be split over several floats."""

from __future__ import annotations

from decimal import Context
from fractions import Fraction
from math import isqrt

# Reducing the largest float64 modulo 2 pi reads about 1200 bits of pi.
_PI_BITS = 1400


def _arccotangent(n: int) -> Fraction:
    """The Taylor series of atan(1 / n), summed in fixed point."""
    one = 1 << _PI_BITS
    terms = _PI_BITS // (2 * (n.bit_length() - 1))
    return Fraction(sum((-1) ** k * (one // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(terms)), one)


PI = 16 * _arccotangent(5) - 4 * _arccotangent(239)  # Machin's formula
LN2, LN10 = (Fraction(Context(prec=60).ln(n)) for n in (2, 10))
SQRT_TWO = Fraction(Context(prec=60).sqrt(2))
HALF_LOG_TWO_PI = Fraction(Context(prec=60).ln(int(2 * PI * 10**60))) / 2 - 30 * LN10
SQRT_PI = Fraction(isqrt(int(PI * 4**200)), 2**200)
