"""pow, cbrt and hypot."""

from __future__ import annotations

from math import inf, nan

from tfc.codegen.emit.register import F32, F64, Register, fma, select
from tfc.codegen.math.exponential import exp, exp_saturating
from tfc.codegen.math.floats import (
    at_least,
    at_most,
    clamp,
    constant,
    copysign,
    decompose,
    floor,
    has_sign_bit,
    in_double,
    is_finite,
    is_infinite,
    is_nan,
    nearest_integer,
    negate_if,
    power_of_two,
    rescaling_for_squares,
    sqrt,
)
from tfc.codegen.math.logarithm import log, log_precise


@in_double
def power(x: Register, y: Register) -> Register:
    base = abs(x)
    # Clamping keeps 0 * inf out of (-1)**inf. Every other base has saturated long before.
    magnitude = exp_saturating(log_precise(base) * clamp(y, 2.0**100)).rounded()
    limit = select((base == 0) ^ (y < 0), 0, constant(inf, x))
    magnitude = select((base == 0) | (base == inf), limit, magnitude)

    whole, half = floor(y) == y, y * 0.5
    result = negate_if(has_sign_bit(x) & whole & (floor(half) != half), magnitude)
    undefined = is_nan(x) | is_nan(y) | ((x < 0) & (x > -inf) & ~whole)
    return select((x == 1) | (y == 0), 1, select(undefined, nan, result))


@in_double
def cbrt(x: Register) -> Register:
    mantissa, exponent = decompose(abs(x))
    third, root_exponent = nearest_integer(exponent, 1 / 3)
    cube = mantissa * power_of_two(nearest_integer(fma(third, -3, exponent))[1])
    # The square of a float32 guess is exact, so its excess is known to full precision.
    guess = exp(log(cube.astype(F32)) * (1 / 3)).astype(F64)
    excess = fma(guess * guess, guess, -cube) / cube
    # Two terms of the binomial series of (1 + excess)**(-1/3).
    root = fma(guess * excess, fma(excess, 2 / 9, -1 / 3), guess)
    return select(is_finite(x) & (x != 0), copysign(root * power_of_two(root_exponent), x), x)


@in_double
def hypot(x: Register, y: Register) -> Register:
    factor, inverse = rescaling_for_squares(x, y)
    # Only the smaller square is rounded before the sum. A NaN survives in one or the other.
    larger, smaller = at_least(abs(x), abs(y)) * factor, at_most(abs(y), abs(x)) * factor
    length = sqrt(fma(larger, larger, smaller * smaller)) * inverse
    return select(is_infinite(x) | is_infinite(y), inf, length)
