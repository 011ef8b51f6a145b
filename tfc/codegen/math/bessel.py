"""Bessel functions of orders 0 and 1: a polynomial in x**2 near 0, and beyond it polynomials in 1 / x."""

from __future__ import annotations

from math import nan

from tfc.codegen.emit.register import Register, select
from tfc.codegen.math.constants import PI
from tfc.codegen.math.exponential import Scaled, exp_saturating
from tfc.codegen.math.floats import (
    constant,
    has_sign_bit,
    in_double,
    is_finite,
    is_infinite,
    nearest_integer,
    negate_if,
)
from tfc.codegen.math.pairs import Pair, exact_product, select_pair
from tfc.codegen.math.polynomials import fitted
from tfc.codegen.math.quadrants import reduce_angle
from tfc.codegen.math.trigonometric import near_zero
from tfc.ir import fits
from tfc.ir.approximations import BESSEL_FAR, Fit


def _near(order: int, fit: Fit, size: Register) -> Pair:
    even = fitted(fit, exact_product(size, size)).normalized()
    return even * size if order else even


def _over_root(x: Pair, size: Register) -> Pair:
    return x / Pair.of(size).sqrt()


def _modified(order: int, near: Fit, far: Fit, x: Register, is_scaled: bool) -> Register:
    size = abs(x)
    is_near = size < BESSEL_FAR
    value = select_pair(is_near, _near(order, near, size), _over_root(fitted(far, Pair.of(1 / size)), size))
    exponent = select(is_near, -size, 0) if is_scaled else select(is_near, 0, size)
    mantissa, binades = exp_saturating(Pair.of(exponent))
    result = Scaled(mantissa.normalized() * value, binades).rounded()
    # SciPy has no limit for the functions that grow.
    result = select(is_infinite(x), 0 if is_scaled else nan, result)
    return negate_if(x < 0, result) if order else result


@in_double
def i0(x: Register) -> Register:
    return _modified(0, fits.I0_NEAR, fits.I0_FAR, x, is_scaled=False)


@in_double
def i1(x: Register) -> Register:
    return _modified(1, fits.I1_NEAR, fits.I1_FAR, x, is_scaled=False)


@in_double
def i0e(x: Register) -> Register:
    return _modified(0, fits.I0_NEAR, fits.I0_FAR, x, is_scaled=True)


@in_double
def i1e(x: Register) -> Register:
    return _modified(1, fits.I1_NEAR, fits.I1_FAR, x, is_scaled=True)


def _shifted_cosine(angle: Register, shift: Pair) -> Pair:
    """cos(angle + shift). The sum is taken after the reduction, since a large angle would swallow the shift."""
    reduced, quadrant = reduce_angle(angle)
    reduced += shift
    turns, more = nearest_integer(reduced.high, float(2 / PI))
    sine, cosine = near_zero((reduced - Pair.constant(PI / 2, angle) * turns).normalized())
    quadrant += more
    value = select_pair((quadrant & 1) != 0, sine, cosine).normalized()
    return select_pair(((quadrant + 1) & 2) != 0, -value, value)


def _oscillating(order: int, near: Fit, modulus: Fit, phase: Fit, size: Register) -> Register:
    inverse = Pair.of(constant(1, size)).over(Pair.of(size))
    square = inverse * inverse
    shift = inverse * fitted(phase, square) - Pair.constant((2 * order + 1) * PI / 4, size)
    far = _over_root(fitted(modulus, square), size) * _shifted_cosine(size, shift)
    return select(is_finite(size), select_pair(size < BESSEL_FAR, _near(order, near, size), far).rounded(), nan)


@in_double
def j0(x: Register) -> Register:
    return _oscillating(0, fits.J0_NEAR, fits.J0_MODULUS, fits.J0_PHASE, abs(x))


@in_double
def j1(x: Register) -> Register:
    return negate_if(has_sign_bit(x), _oscillating(1, fits.J1_NEAR, fits.J1_MODULUS, fits.J1_PHASE, abs(x)))
