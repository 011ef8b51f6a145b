"""The complex inverse trigonometric and hyperbolic functions.

The formulas are those of Kahan's "Branch Cuts for Complex Elementary Functions", applied in the first
quadrant. Signs are copied on afterwards, so a signed zero picks its side of a cut.
"""

from __future__ import annotations

from tfc.codegen.emit.numbers import Complex
from tfc.codegen.emit.register import Register, fma, select
from tfc.codegen.math import floats, hyperbolic
from tfc.codegen.math.complex_arithmetic import in_double, rotated, sqrt
from tfc.codegen.math.constants import LN2
from tfc.codegen.math.floats import constant, copysign, is_infinite
from tfc.codegen.math.inverse_trigonometric import atan2
from tfc.codegen.math.logarithm import log1p
from tfc.codegen.math.powers import hypot

# Beyond this, 1 vanishes beside z.
_HUGE = 2.0**120


def _is_huge(z: Complex) -> Register:
    return (abs(z.real) > _HUGE) | (abs(z.imag) > _HUGE)


def _half_length(z: Complex) -> Register:
    """|z| / 2, which cannot overflow."""
    return hypot(z.real * 0.5, z.imag * 0.5)


def _arcsine_parts(z: Complex) -> tuple[Register, Register]:
    """Re sqrt(1 - z**2), the side adjacent to the angle Re asin(z); and |Im asin(z)|."""
    x, y, huge = abs(z.real), abs(z.imag), _is_huge(z)
    left, right = sqrt(Complex(1 - x, y)), sqrt(Complex(1 + x, y))
    adjacent = select(huge, y, fma(left.real, right.real, left.imag * right.imag))
    height = hyperbolic.asinh(select(huge, _half_length(z), fma(left.real, right.imag, left.imag * right.real)))
    # On the imaginary axis the angle is known even if y is NaN.
    return select(x == 0, 1, adjacent), select(huge, height + float(LN2), height)


@in_double
def asin(z: Complex) -> Complex:
    adjacent, height = _arcsine_parts(z)
    return Complex(atan2(z.real, adjacent), copysign(height, z.imag))


@in_double
def acos(z: Complex) -> Complex:
    adjacent, height = _arcsine_parts(z)
    return Complex(atan2(adjacent, z.real), copysign(height, -z.imag))


def acosh(z: Complex) -> Complex:
    angle, height = acos(z)
    return Complex(abs(height), copysign(angle, z.imag))


@in_double
def atanh(z: Complex) -> Complex:
    x, y, huge = abs(z.real), abs(z.imag), _is_huge(z)
    gap = 1 - x
    # Next to the pole y**2 would underflow, so take the fourth root of the quotient 4 / y**2 there.
    at_pole = (gap == 0) & (y < 1 / _HUGE)
    quotient = select(at_pole, 2**0.5 / floats.sqrt(y), 4 * x / fma(gap, gap, y * y))
    real = log1p(quotient) * select(at_pole, 1, constant(0.25, x))

    half_length = _half_length(z)
    real = select(huge, x * 0.25 / half_length / half_length, real)
    real = select((x == 0) | is_infinite(half_length), 0, real)
    # Far out, the angle is a straight one unless y is NaN.
    rise, run = select(huge, floats.at_most(y, 0), y + y), select(huge, -1, fma(gap, 1 + x, -y * y))
    return Complex(copysign(real, z.real), copysign(atan2(rise, run) * 0.5, z.imag))


asinh, atan = rotated(asin), rotated(atanh)
