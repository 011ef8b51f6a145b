"""Arithmetic that reads alike for real and complex numbers, and for one matrix or a vector of them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, partwise
from tfc.codegen.emit.register import I32, Operand, Register, maximum, minimum, multiply_add, select
from tfc.codegen.math import complex_arithmetic, floats
from tfc.ir.types import real_dtype

# A row or a column: the element at each index.
Line = Callable[[Register], Any]


def parts(x: Number) -> list[Register]:
    return list(x) if isinstance(x, Complex) else [x]


def real_part(x: Number) -> Register:
    return parts(x)[0]


def like(x: Number, value: Operand) -> Number:
    """The real `value`, as a number of the kind of `x`."""
    real = value if isinstance(value, Register) else floats.constant(value, real_part(x))
    return Complex(real, floats.constant(0, real)) if isinstance(x, Complex) else real


def converted(x: Number, dtype: np.dtype) -> Number:
    return partwise(lambda part: part.astype(real_dtype(dtype)), x)


def conjugate(x: Number) -> Number:
    return Complex(x.real, -x.imag) if isinstance(x, Complex) else x


def plus(x: Number, y: Number) -> Number:
    return partwise(operator.add, x, y)


def minus(x: Number, y: Number) -> Number:
    return partwise(operator.sub, x, y)


def times(x: Number, y: Number | float) -> Number:
    if isinstance(y, Complex):
        assert isinstance(x, Complex)
        return complex_arithmetic.multiply(x, y)
    return partwise(lambda part: part * y, x)


def over(x: Number, y: Number) -> Number:
    if isinstance(y, Complex):
        assert isinstance(x, Complex)
        return complex_arithmetic.divide(x, y)
    return partwise(lambda part: part / y, x)


def inner_product(x: Line, y: Line, start: Operand, stop: Operand, zero: Number) -> Number:
    total = NumberVariable(zero)
    for index in real_part(zero).code.range(start, stop):
        a, b, before = x(index), y(index), total.value
        if isinstance(a, Complex):
            real = multiply_add(-a.imag, b.imag, multiply_add(a.real, b.real, before.real))
            total.value = Complex(real, multiply_add(a.imag, b.real, multiply_add(a.real, b.imag, before.imag)))
        else:
            total.value = multiply_add(a, b, before)
    return total.value


def conjugated(x: Line) -> Line:
    return lambda index: conjugate(x(index))


def is_nonzero(x: Number) -> Register:
    return (x.real != 0) | (x.imag != 0) if isinstance(x, Complex) else x != 0


def is_finite(x: Number) -> Register:
    return floats.is_finite(x.real) & floats.is_finite(x.imag) if isinstance(x, Complex) else floats.is_finite(x)


def sum_of_parts(x: Number) -> Register:
    """The magnitude by which LAPACK chooses pivots."""
    return abs(x.real) + abs(x.imag) if isinstance(x, Complex) else abs(x)


def largest_part(x: Number) -> Register:
    return maximum(abs(x.real), abs(x.imag)) if isinstance(x, Complex) else abs(x)


def exponent_of(x: Number) -> Register:
    """Of the power of two that is nearest to its larger part, as a float. It is 0 for zero, infinity and NaN."""
    size = largest_part(x)
    return select((size > 0) & floats.is_finite(size), floats.decompose(size)[1], 0)


def doubled(x: Number, count: Register) -> Any:
    """`x * 2**count`, for any whole `count`, which is a float."""
    limit = 2 * floats.max_exponent(count.dtype) - 2
    exponent = minimum(maximum(count, -limit), limit).astype(I32).astype(floats.bits(count).dtype)
    return partwise(lambda part: floats.scale(part, exponent), x)
