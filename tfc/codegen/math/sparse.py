"""The arithmetic of sparse products, for every target."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.codegen.emit.kernel import KernelCode
from tfc.codegen.emit.numbers import Complex, Number, partwise
from tfc.codegen.emit.register import U64, Register, multiply_add
from tfc.codegen.math.elementwise import convert
from tfc.codegen.plan.layouts import Affine
from tfc.ir.dims import Shape
from tfc.ir.types import real_dtype


def is_below(index: Register, limit: Register) -> Register:
    """Without its sign, a negative index is a large one."""
    return index.bitcast(U64) < limit.bitcast(U64)


def matrix_offset(code: KernelCode, layout: Affine, batch: Shape, matrix: Register) -> Register:
    """Where the part of an operand starts that belongs to the matrix with this number."""
    offset = code.offset(layout.offset)
    for size, stride in reversed(list(zip(batch, layout.strides))):
        if size != 0:  # Then there is no matrix.
            offset, matrix = offset + matrix % code.size(size) * code.size(stride), matrix // code.size(size)
    return offset


def as_factor(value: Number, dtype: np.dtype) -> Number:
    """A real value stays real beside complex vectors."""
    return convert(value, dtype if isinstance(value, Complex) else real_dtype(dtype))


def add_product(total: Any, a: Any, b: Any) -> Number:
    if isinstance(a, Complex):
        real, imag = a.real * b.real - a.imag * b.imag, multiply_add(a.real, b.imag, a.imag * b.real)
        return Complex(total.real + real, total.imag + imag)
    return partwise(lambda sum, part: sum + a * part, total, b)
