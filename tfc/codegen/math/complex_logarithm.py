"""Complex logarithms and powers."""

from __future__ import annotations

from math import inf, nan

from tfc.codegen.emit.numbers import Complex, NumberVariable
from tfc.codegen.emit.register import I64, Register, select
from tfc.codegen.math.complex_arithmetic import divide, in_double, multiply, select_complex, times_real
from tfc.codegen.math.complex_exponential import exp
from tfc.codegen.math.constants import LN2, LN10
from tfc.codegen.math.floats import constant, decompose, floor, is_infinite, rescaling_for_squares
from tfc.codegen.math.inverse_trigonometric import atan2
from tfc.codegen.math.logarithm import log_pair, with_log_limits
from tfc.codegen.math.pairs import Pair, exact_product, exact_sum

# NumPy multiplies out integer powers below this.
_MULTIPLIED_POWERS = 100


def _log(x: Pair, y: Register) -> Complex:
    """Squaring in pairs keeps the real part accurate near the unit circle."""
    factor, inverse = rescaling_for_squares(x.high, y)
    scaled_x, scaled_y = x.scaled(factor), y * factor
    square = scaled_x * scaled_x + exact_product(scaled_y, scaled_y)
    real = with_log_limits(square.high, log_pair(square, decompose(inverse)[1] * 2) * 0.5)
    return Complex(select(is_infinite(x.high) | is_infinite(y), inf, real), atan2(y, x.high))


@in_double
def log(z: Complex) -> Complex:
    return _log(Pair.of(z.real), z.imag)


@in_double
def log2(z: Complex) -> Complex:
    return times_real(log(z), float(1 / LN2))


@in_double
def log10(z: Complex) -> Complex:
    return times_real(log(z), float(1 / LN10))


@in_double
def log1p(z: Complex) -> Complex:
    return _log(exact_sum(z.real, 1), z.imag)


def _integer_power(z: Complex, n: Register) -> Complex:
    """Binary exponentiation. The first factor replaces the 1, as a product would turn inf into NaN."""
    code, one = n.code, Complex(constant(1, z.real), constant(0, z.real))
    square, product, remaining = NumberVariable(z), NumberVariable(one), code.variable(abs(n))
    started = code.variable(n != n)
    with code.repeat_while(lambda: (remaining.value != 0).any()):
        wanted = (remaining.value & 1) != 0
        extended = select_complex(started.value, multiply(product.value, square.value), square.value)
        product.value = select_complex(wanted, extended, product.value)
        started.value |= wanted
        square.value = multiply(square.value, square.value)
        remaining.value >>= 1
    with code.when((n < 0).any()):
        product.value = select_complex(n < 0, divide(one, product.value), product.value)
    return product.value


@in_double
def power(z: Complex, w: Complex) -> Complex:
    multiplied = (w.imag == 0) & (floor(w.real) == w.real) & (abs(w.real) < _MULTIPLIED_POWERS)
    n = select(multiplied, w.real, 0).astype(I64)
    result = NumberVariable(_integer_power(z, n))
    with n.code.when((~multiplied).any()):
        result.value = select_complex(~multiplied, exp(multiply(w, log(z))), result.value)
    of_zero = select(w.real > 0, 0, constant(nan, w.real))
    zero_base = (z.real == 0) & (z.imag == 0) & ((w.real != 0) | (w.imag != 0))
    return select_complex(zero_base, (of_zero, of_zero), result.value)
