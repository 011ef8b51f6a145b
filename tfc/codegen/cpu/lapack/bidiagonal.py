"""LAPACK's `gebrd` for a matrix that fits in the cache, where that spends its time on calls of the BLAS."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from tfc.codegen.cpu.jumps import given
from tfc.codegen.cpu.lapack.arithmetic import (
    conjugate,
    doubled,
    exponent_of,
    largest_part,
    like,
    minus,
    over,
    parts,
    plus,
    real_part,
    times,
)
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.matrices import Matrix, runs
from tfc.codegen.cpu.matrix_kernel import accumulate_product
from tfc.codegen.cpu.pointers import Pointer, pointer_at
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, choose, fold_lanes, literal, partwise
from tfc.codegen.emit.register import I64, Operand, Register, maximum, minimum
from tfc.codegen.math import floats
from tfc.codegen.toolchain.target import Target
from tfc.ir.types import real_dtype

# Above this many rows or columns, it is no faster.
_MAX_SIDE = 128


def suits(a: Matrix) -> Register:
    return maximum(a.rows, a.columns) <= _MAX_SIDE


def bidiagonalize(kernel: LapackCode, a: Matrix, diagonal: Pointer, band: Pointer, scales: Pointer) -> None:
    """With the results of `gebrd`, and so its signs. The scales of the rows follow those of the columns."""
    name, kernel.sharing.helpers[name] = _routine(kernel.target, kernel.dtype)
    local = kernel.local_memory(_MAX_SIDE * (_MAX_SIDE + 2) * kernel.dtype.itemsize)
    pointers = (x.address() for x in (a.start, diagonal, band, scales))
    kernel.sharing.run(name, kernel.integer(1), local.address(), [a.rows, a.columns, *pointers])


@cache
def _routine(target: Target, dtype: np.dtype) -> tuple[str, str]:
    name, code = f"@bidiagonalize_{dtype}", _Routine(target, dtype)
    code.write()
    return name, code.as_helper(f"{name}({', '.join(f'{each}: i64' for each in code.given)})")


class _Column:
    """In the thread's memory: whole vectors, the real parts before the imaginary ones. So no load needs a mask."""

    def __init__(self, start: Pointer, length: Operand, is_complex: bool) -> None:
        self._parts = [start, start + length][: 1 + is_complex]

    def get(self, row: Operand, lanes: int = 1) -> Number:
        first, *second = ((part + row).load(lanes) for part in self._parts)
        return Complex(first, *second) if second else first

    def put(self, row: Operand, value: Number) -> None:
        for place, part in zip(self._parts, parts(value)):
            (place + row).store(part)


class _Routine(Code):
    """It works on a copy, and writes each reflection to the matrix once that is known."""

    def __init__(self, target: Target, dtype: np.dtype) -> None:
        super().__init__()
        self.has_fma, self._dtype, reals = target.has_fma, dtype, real_dtype(dtype)
        self._lanes, self.given = target.vector_bytes // reals.itemsize, given(self, 9)
        local, m, n, a, diagonal, band, scales = self.given[2:]
        self._a, self._scales = Matrix.dense(pointer_at(a, dtype), m, n), pointer_at(scales, dtype)
        self._local, self._diagonal, self._band = (pointer_at(x, reals) for x in (local, diagonal, band))
        self._length = (maximum(m, n) + self._lanes - 1) & -self._lanes
        self._v, self._images = self._column(n), self._column(n + 1)

    def _column(self, number: Register) -> _Column:
        is_complex = self._dtype.kind == "c"
        return _Column(self._local + number * self._length * (1 + is_complex), self._length, is_complex)

    def write(self) -> None:
        """Columns and rows take turns, and the longer side starts."""
        a, top, left = self._a, self.variable(0), self.variable(0)
        for column in self.range(0, a.columns):
            for row, _, mask in runs(0, a.rows, self._lanes):
                self._column(column).put(row, a.at(row, column).load(self._lanes, mask))
        k = minimum(a.rows, a.columns)
        for turn in self.range(0, 2 * k - 1):
            is_first, corner = (turn & 1) == 0, (top.value, left.value)
            with self.when(is_first == (a.rows >= a.columns)) as otherwise:
                self._scales[turn // 2] = self._clear_column(*corner)
                left.value += 1
                otherwise()
                self._scales[k + turn // 2] = self._clear_row(*corner)
                top.value += 1
            with self.when(is_first) as otherwise:
                self._diagonal[turn // 2] = real_part(a[corner])
                otherwise()
                self._band[turn // 2] = real_part(a[corner])

    def _vectors(self, start: Register, stop: Register) -> Iterator[Register]:
        return self.range(start & -self._lanes, stop, self._lanes)

    def _zeros(self) -> Number:
        return literal(self, 0, self._dtype, self._lanes)

    def _only_from(self, start: Register, first: Register, x: Number) -> Number:
        return choose(first + self.vector(range(self._lanes), I64) >= start, x, self._zeros())

    def _add_multiple(self, factor: Number, source: _Column, target: _Column, top: Register) -> None:
        for i in self._vectors(top, self._a.rows):
            target.put(i, accumulate_product(factor, source.get(i, self._lanes), target.get(i, self._lanes)))

    def _clear_column(self, top: Register, left: Register) -> Number:
        a, v, lanes = self._a, self._v, self._lanes
        for i in self._vectors(top, a.rows):
            v.put(i, self._only_from(top + 1, i, self._column(left).get(i, lanes)))
        a[top, left], scale = self._make_reflection(self._column(left).get(top), top, a.rows)
        for row in self.range(top + 1, a.rows):
            a[row, left] = v.get(row)
        for column in self.range(left + 1, a.columns):
            overlap, own = NumberVariable(self._zeros()), self._column(column)
            for i in self._vectors(top, a.rows):
                overlap.value = accumulate_product(conjugate(v.get(i, lanes)), own.get(i, lanes), overlap.value)
            self._images.put(column, times(fold_lanes(plus, overlap.value, lanes), times(conjugate(scale), -1.0)))
        for column in self.range(left + 1, a.columns):
            self._add_multiple(self._images.get(column), v, self._column(column), top)
        return scale

    def _clear_row(self, top: Register, left: Register) -> Number:
        a, v = self._a, self._v
        for i in self._vectors(left, a.columns):
            v.put(i, self._zeros())
        for column in self.range(left + 1, a.columns):
            v.put(column, conjugate(self._column(column).get(top)))
        a[top, left], scale = self._make_reflection(conjugate(self._column(left).get(top)), left, a.columns)
        for column in self.range(left + 1, a.columns):
            a[top, column] = conjugate(v.get(column))
        for i in self._vectors(top, a.rows):
            self._images.put(i, self._zeros())
        for column in self.range(left, a.columns):
            self._add_multiple(v.get(column), self._column(column), self._images, top)
        for column in self.range(left, a.columns):
            weight = times(conjugate(v.get(column)), times(scale, -1.0))
            self._add_multiple(weight, self._images, self._column(column), top)
        return scale

    def _make_reflection(self, head: Number, start: Register, stop: Register) -> tuple[Number, Number]:
        """As `larfg`, for `head` and what `v` holds after it. Gives the image, and the `scale` of `1 - scale v v^H`."""
        v, lanes, one = self._v, self._lanes, literal(self, 1, self._dtype)
        largest, squares = (self.variable(real_part(self._zeros())) for _ in range(2))
        for i in self._vectors(start, stop):
            largest.value = maximum(largest.value, largest_part(v.get(i, lanes)))
        rest = real_part(fold_lanes(partial(partwise, maximum), largest.value, lanes))
        rest = maximum(rest, abs(head.imag)) if isinstance(head, Complex) else rest
        image, scale = NumberVariable(head), NumberVariable(like(one, 0))
        with self.when(rest > 0):
            # At this scale no square overflows, and none that matters underflows.
            exponent = floats.clamp(exponent_of(maximum(rest, largest_part(head))), floats.max_exponent(rest.dtype) - 1)
            unit = doubled(real_part(one), -exponent)
            for i in self._vectors(start, stop):
                squares.value += _square(times(v.get(i, lanes), unit))
            first = times(head, unit)
            length = floats.sqrt(real_part(fold_lanes(plus, squares.value, lanes)) + _square(first))
            signed = -floats.copysign(length, real_part(first))
            shift = minus(first, like(one, signed))
            image.value, scale.value, inverse = like(one, signed / unit), over(shift, -signed), over(one, shift)
            for i in self._vectors(start, stop):
                v.put(i, times(times(v.get(i, lanes), unit), inverse))
        v.put(start, one)
        return image.value, scale.value


def _square(x: Number) -> Register:
    return x.real * x.real + x.imag * x.imag if isinstance(x, Complex) else x * x
