"""The solve that differentiates leading singular triplets, by the steps of `ir/ops/factorizations/partial.py`."""

from __future__ import annotations

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import is_nonzero, largest_part, minus, plus, times
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.emit.numbers import choose, literal
from tfc.codegen.emit.register import BOOL, Operand, Register, maximum, minimum, select
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.ops.factorizations.partial import MAX_PASSES, RESIDUAL
from tfc.ir.types import TensorType, real_dtype

# The positions of the operands.
_ALL_U, _ALL_V, _GAPS, _SUMS, _BEYOND_U, _BEYOND_V, _KNOWN, _REST, _P, _Q = range(3, 13)


def scratch_for(a: TensorType, u: TensorType, *_: TensorType) -> dict[str, tuple[np.dtype, Dim]]:
    (m, n), rank = a.shape[-2:], u.shape[-1]
    k = dims.minimum(m, n)
    matrices = (m + n) * (k + rank) + 3 * k * rank
    return {"a": (a.dtype, m * n), "matrices": (a.dtype, matrices), "sizes": (real_dtype(a.dtype), rank)}


def partial_resolvent(kernel: LapackCode, adjoint: bool) -> None:
    for y, z in kernel.each_matrix():
        (m, n, _), rank = kernel.sides, kernel.size(kernel.types[_P].shape[-1])
        _Solve(kernel, Matrix.dense(y, m, rank), Matrix.dense(z, n, rank)).run()


class _Solve:
    def __init__(self, kernel: LapackCode, y: Matrix, z: Matrix) -> None:
        self.kernel, self.y, self.z, self.zero = kernel, y, z, literal(kernel, 0, kernel.dtype)
        known, self.rest = (kernel.operand(position)[0].load() for position in (_KNOWN, _REST))
        self.sizes, self._free = kernel.scratch("sizes"), kernel.scratch("matrices")
        self.u, self.v = self._copy(_ALL_U, known), self._copy(_ALL_V, known)
        self.p, self.q = self._copy(_P, y.columns), self._copy(_Q, y.columns)
        # The columns of larger values converge sooner. So many need no further product with `a`.
        self.finished = kernel.variable(0)
        self.in_u, self.in_v, self.of_v = (self._new(known, y.columns) for _ in range(3))

    def _new(self, rows: Operand, columns: Operand) -> Matrix:
        matrix = Matrix.dense(self._free, rows, columns)
        self._free += matrix.rows * matrix.columns
        return matrix

    def _copy(self, position: int, columns: Register) -> Matrix:
        source = self.kernel.matrix(position)
        target = self._new(source.rows, columns)
        for cell in target.cells():
            target[cell] = source[cell]
        return target

    def run(self) -> None:
        kernel, p, q = self.kernel, self.p, self.q
        a = Matrix.dense(kernel.scratch("a"), p.rows, q.rows)
        with kernel.when(self.rest > 0):
            kernel.load(0, a.start, checked=False)
        for matrix in (self.y, self.z, self.of_v):
            self._clear(matrix)
        for column in kernel.range(0, p.columns):
            self.sizes[column] = kernel.constant(0, self.sizes.dtype)
        number = kernel.variable(0)
        with kernel.repeat_while(lambda: (self.finished.value < p.columns) & (number.value < MAX_PASSES)):
            with kernel.when(self._holds_any(q)) as otherwise:  # It is 0 if only the left vectors are used.
                kernel.multiply(self.v, q, self.in_v, "CN")
                with kernel.when(self._holds_any(kernel.matrix(_BEYOND_V))):  # They are 0 if nothing lies beyond.
                    kernel.multiply(self.v, self.in_v, q, times=-1, keep=1)
                self._scale(q, _BEYOND_V)
                self._add(q, self.z)
                otherwise()
                self._clear(self.in_v)
                self.finished.value = q.columns
            kernel.multiply(a, self._unfinished(q), self._unfinished(p), keep=1)
            with kernel.when((self.finished.value < p.columns) | (number.value == 0)):
                self._solve_within(is_first=number.value == 0)
                self._add(p, self.y)
                self._clear(q)
                kernel.multiply(a, self._unfinished(p), self._unfinished(q), "CN")
                self._clear(p)
            number.value += 1
        kernel.multiply(self.v, self.of_v, self.z, keep=1)

    def _solve_within(self, is_first: Register) -> None:
        """The correction of `y` replaces `p`."""
        kernel, in_u = self.kernel, self.in_u
        gaps, sums, beyond = map(kernel.matrix, (_GAPS, _SUMS, _BEYOND_U))
        kernel.multiply(self.u, self.p, in_u, "CN")
        for cell in in_u.cells():
            own, other = in_u[cell], choose(is_first, self.in_v[cell], self.zero)
            even, odd = (times(times(f(own, other), x[cell]), 0.5) for f, x in ((plus, gaps), (minus, sums)))
            in_u[cell] = minus(plus(even, odd), times(own, beyond[0, cell[1]]))
            self.of_v[cell] = plus(self.of_v[cell], minus(even, odd))
        self._scale(self.p, _BEYOND_U)
        kernel.multiply(self.u, in_u, self.p, keep=1)

    def _unfinished(self, x: Matrix) -> Matrix:
        return x.block(0, self.finished.value, x.rows, x.columns - self.finished.value)

    def _holds_any(self, x: Matrix) -> Register:
        found = self.kernel.variable(self.kernel.constant(False, BOOL))
        for cell in x.cells():
            found.value |= is_nonzero(x[cell])
        return found.value

    def _clear(self, x: Matrix) -> None:
        for index in self.kernel.range(0, x.rows * x.columns):
            x.start[index] = self.zero

    def _scale(self, x: Matrix, position: int) -> None:
        for row, column in x.cells():
            x[row, column] = times(x[row, column], self.kernel.matrix(position)[0, column])

    def _add(self, correction: Matrix, total: Matrix) -> None:
        """A column is finished if the residual that its correction leaves can be no more than rounding."""
        kernel, level = self.kernel, RESIDUAL * float(np.finfo(self.kernel.dtype).eps)
        self.finished.value = total.columns
        for column in kernel.range(0, total.columns):
            own = kernel.variable(kernel.constant(0, self.sizes.dtype))
            for row in kernel.range(0, total.rows):
                total[row, column] = plus(total[row, column], correction[row, column])
                own.value = maximum(own.value, largest_part(correction[row, column]))
            self.sizes[column] = size = maximum(self.sizes[column], own.value)
            first = select(self.rest * own.value > level * size, column, total.columns)
            self.finished.value = minimum(self.finished.value, first)
