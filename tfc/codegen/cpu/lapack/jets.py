"""Matrices with their derivatives: polynomials in one variable for each direction, whose square is 0.

A jet is a row of square blocks. The bits of a block's number tell along which directions it is differentiated.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import like, sum_of_parts, times
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.emit.numbers import literal
from tfc.codegen.emit.register import F64, Operand, Register, maximum, select
from tfc.codegen.math import floats


class Jets:
    """Arithmetic on those of a kernel whose operands are a matrix and its directions."""

    def __init__(self, kernel: LapackCode) -> None:
        self.kernel, self.side, self.blocks = kernel, kernel.sides[0], 1 << (len(kernel.types) - 1)

    def block(self, x: Matrix, number: Operand) -> Matrix:
        return x.block(0, number * self.side, x.rows, self.side)

    def _parts(self, whole: Register, least: int) -> Iterator[Register]:
        """The parts of a set of directions, from the one with the number `least` on."""
        for part in self.kernel.range(least, whole + 1):
            with self.kernel.when(part & whole == part):
                yield part

    def multiply(self, x: Matrix, y: Matrix, into: Matrix, factor: Register | None = None, adds: bool = False) -> None:
        """By Leibniz's rule. `x` and `into` may have fewer rows."""
        one = literal(self.kernel, 1, into.start.dtype)
        for whole in self.kernel.range(0, self.blocks):
            for part in self._parts(whole, 0):
                keep = one if adds else like(one, select(part == 0, 0, self.kernel.constant(1, F64)))
                blocks = self.block(x, part), self.block(y, whole - part), self.block(into, whole)
                self.kernel.multiply(*blocks, times=one if factor is None else like(one, factor), keep=keep)

    def solve(self, a: Matrix, x: Matrix) -> None:
        """`x` becomes `a^-1 x`, and `a` is destroyed."""
        kernel, n, pivots = self.kernel, self.side, self.kernel.scratch("integers")
        kernel.call("getrf", n, n, *a.argument, pivots)
        for whole in kernel.range(0, self.blocks):
            for part in self._parts(whole, 1) if self.blocks > 1 else ():
                kernel.multiply(
                    self.block(a, part), self.block(x, whole - part), self.block(x, whole), times=-1, keep=1
                )
            kernel.call("getrs", "N", n, n, *a.argument, pivots, *self.block(x, whole).argument)

    def log_of_norm(self, a: Matrix, shift: int = 0) -> Register:
        """A bound on the binary logarithm of the 1-norm of multiplying by `a`. Terms are summed times `2**shift`."""
        kernel = self.kernel
        largest = kernel.variable(kernel.constant(np.finfo(F64).tiny, F64))
        for j in kernel.range(0, self.side):
            total = kernel.variable(kernel.constant(0, F64))
            for number in kernel.range(0, self.blocks):
                for i in kernel.range(0, self.side):
                    x = self.block(a, number)[i, j]
                    total.value += sum_of_parts(times(x, 2.0**shift) if shift else x)
            largest.value = maximum(largest.value, total.value)
        return floats.decompose(largest.value)[1] + (0.5 - shift)
