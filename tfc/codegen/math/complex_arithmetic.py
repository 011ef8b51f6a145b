"""Products, quotients, magnitudes and square roots of complex numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from math import inf, nan

from tfc.codegen.emit.numbers import Complex
from tfc.codegen.emit.register import F64, Operand, Register, select, unify
from tfc.codegen.math import floats
from tfc.codegen.math.floats import copysign, fraction_bits, is_infinite, rescaling
from tfc.codegen.math.powers import hypot


def in_double(function: Callable[..., Complex]) -> Callable[..., Complex]:
    """Let a function written for float64 parts of equal lanes serve float32 and mixed lanes."""

    @wraps(function)
    def widened(*operands: Complex) -> Complex:
        parts = [part.astype(F64) for part in unify(*(part for z in operands for part in z))]
        result = function(*map(Complex, parts[::2], parts[1::2]))
        return Complex(*(part.astype(operands[0].real.dtype) for part in result))

    return widened


def select_complex(condition: Register, if_true: tuple[Operand, Operand], if_false: Complex) -> Complex:
    return Complex(*(select(condition, a, b) for a, b in zip(if_true, if_false)))


def times_real(z: Complex, factor: Operand) -> Complex:
    return Complex(z.real * factor, z.imag * factor)


def rotated(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """Turn an odd function f with f(conj z) = conj f(z) into f(iz) / i, which only swaps parts."""

    def turned(z: Complex) -> Complex:
        imag, real = function(Complex(z.imag, z.real))
        return Complex(real, imag)

    return turned


def _rescaled(z: Complex) -> tuple[Complex, Register, Register]:
    """`z` moved clear of overflow and of denormals by an even power of two, that factor, and its inverse."""
    step = 2 * (fraction_bits(z.real.dtype) // 2 + 2)
    factor, inverse = rescaling(*z, margin=step, step=step)
    return times_real(z, factor), factor, inverse


def multiply(a: Complex, b: Complex) -> Complex:
    # Without fma, the product commutes and z * conj(z) is exactly real.
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a: Complex, b: Complex) -> Complex:
    """Smith's method, which avoids squaring the divisor."""
    (a, _, a_inverse), (b, b_factor, _) = _rescaled(a), _rescaled(b)
    # Multiplying both by -i brings the divisor's larger part to the front.
    steep = abs(b.real) < abs(b.imag)
    a, b = (select_complex(steep, (z.imag, -z.real), z) for z in (a, b))

    ratio = b.imag / b.real
    by_zero = (b.real == 0) & (b.imag == 0)
    dividend = select_complex(by_zero, a, Complex(a.real + a.imag * ratio, a.imag - a.real * ratio))
    divisor = select(by_zero, 0, b.real + b.imag * ratio)
    return times_real(Complex(dividend.real / divisor, dividend.imag / divisor), a_inverse * b_factor)


def absolute(z: Complex) -> Register:
    return hypot(*z)


@in_double
def sign(z: Complex) -> Complex:
    (x, y), _, _ = _rescaled(z)
    length = hypot(x, y)
    result = select_complex(length == 0, (0, 0), Complex(x / length, y / length))
    result = select_complex(is_infinite(x), (copysign(1, x), 0), result)
    result = select_complex(is_infinite(y), (0, copysign(1, y)), result)
    return select_complex(is_infinite(x) & is_infinite(y), (nan, nan), result)


@in_double
def sqrt(z: Complex) -> Complex:
    (x, y), _, inverse = _rescaled(z)
    # The larger part of the root comes from a sum that cannot cancel, and the smaller from their product.
    larger = floats.sqrt((abs(x) + hypot(x, y)) * 0.5) * floats.sqrt(inverse)
    smaller = select(larger == 0, 0, abs(z.imag) / (larger + larger))
    real, imag = select_complex(z.real < 0, (smaller, larger), Complex(larger, smaller))
    return select_complex(is_infinite(y), (inf, y), Complex(real, copysign(imag, y)))
