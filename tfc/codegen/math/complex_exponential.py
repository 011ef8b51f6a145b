"""Complex exponentials, and the hyperbolic and trigonometric functions made of them.

Infinities and NaN follow Annex G of the C standard.
"""

from __future__ import annotations

from math import inf

from tfc.codegen.emit.numbers import Complex
from tfc.codegen.emit.register import Register, fma, select
from tfc.codegen.math import exponential
from tfc.codegen.math.complex_arithmetic import in_double, rotated, select_complex, times_real
from tfc.codegen.math.constants import LN2
from tfc.codegen.math.floats import (
    clamp,
    copysign,
    has_sign_bit,
    is_finite,
    is_infinite,
    is_nan,
    negate_if,
    power_of_two,
)
from tfc.codegen.math.hyperbolic import sinh_and_cosh
from tfc.codegen.math.pairs import Pair
from tfc.codegen.math.trigonometric import sin_and_cos

# Beyond this, exp(x) overflows even when multiplied by the smallest denormal.
_SATURATION = 1460.0
# Beyond this, the imaginary part of tanh has underflowed.
_TANH_SATURATION = 400.0


def _exp(z: Complex, sine: Register, cosine: Register) -> Complex:
    x, y = z
    length = exponential.exp_scaled(Pair.of(clamp(x, _SATURATION)))
    real, imag = length.times(cosine), select(y == 0, y, length.times(sine))
    # Zero and infinity need no direction.
    limit = (select(x == inf, x, 0), select(x == inf, imag, 0))
    return select_complex(is_infinite(x) & ~is_finite(y), limit, Complex(real, imag))


@in_double
def exp(z: Complex) -> Complex:
    return _exp(z, *sin_and_cos(z.imag))


@in_double
def exp2(z: Complex) -> Complex:
    return exp(times_real(z, float(LN2)))


@in_double
def expm1(z: Complex) -> Complex:
    sine, cosine = sin_and_cos(z.imag)
    real, imag = _exp(z, sine, cosine)
    cosine_minus_one = select(cosine > 0, -sine * sine / (1 + cosine), cosine - 1)
    careful = fma(exponential.expm1(z.real), cosine, cosine_minus_one)
    return Complex(select(abs(z.real) < 1, careful, real - 1), imag)


def _resolve_nan(product: Register, condition: Register, limit: float) -> Register:
    """Where one factor is NaN but `condition` decides the product anyway, use `limit`."""
    return select(condition & is_nan(product), limit, product)


@in_double
def sinh(z: Complex) -> Complex:
    x, y = z
    (odd, even), (sine, cosine) = sinh_and_cosh(x, _SATURATION), sin_and_cos(y)
    real = _resolve_nan(negate_if(has_sign_bit(x), odd.times(cosine)), x == 0, 0)
    return Complex(_resolve_nan(real, is_infinite(x), inf), select(y == 0, y, even.times(sine)))


@in_double
def cosh(z: Complex) -> Complex:
    x, y = z
    (odd, even), (sine, cosine) = sinh_and_cosh(x, _SATURATION), sin_and_cos(y)
    imag = _resolve_nan(negate_if(has_sign_bit(x), odd.times(sine)), (x == 0) | (y == 0), 0)
    return Complex(_resolve_nan(even.times(cosine), is_infinite(x), inf), imag)


@in_double
def tanh(z: Complex) -> Complex:
    """(sinh x cosh x + i sin y cos y) / (sinh(x)**2 + cos(y)**2), scaled so that nothing overflows."""
    x, y = z
    odd, even = sinh_and_cosh(x, _TANH_SATURATION)
    sine, cosine = (part * power_of_two(-odd.exponent) for part in sin_and_cos(y))
    sinh_x, cosh_x = odd.mantissa.rounded(), even.mantissa.rounded()
    divisor = fma(sinh_x, sinh_x, cosine * cosine)
    real = select(x == 0, 0, select(is_infinite(x), 1, sinh_x * cosh_x / divisor))
    vanishes = (y == 0) | (is_infinite(x) & ~is_finite(y))
    return Complex(copysign(real, x), select(vanishes, copysign(0, y), sine * cosine / divisor))


sin, tan = rotated(sinh), rotated(tanh)


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))
