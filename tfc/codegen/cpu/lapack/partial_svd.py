"""The leading singular triplets from a block Krylov space, by the steps of `ir/ops/factorizations/partial.py`."""

from __future__ import annotations

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import like, parts, real_part, sum_of_parts, times
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.factorizations import decompose
from tfc.codegen.cpu.lapack.few_columns import multiply_adjoint
from tfc.codegen.cpu.lapack.foreign import Argument
from tfc.codegen.cpu.lapack.matrices import Matrix, runs
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.numbers import fold_lanes, literal
from tfc.codegen.emit.register import BOOL, F64, Operand, Register, maximum, minimum, select
from tfc.codegen.math import REAL
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.ops.factorizations import partial
from tfc.ir.ops.factorizations.partial import BLOCK
from tfc.ir.types import TensorType, real_dtype

_LANES = 8
# Of Knuth's linear congruential generator for 64 bits.
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407


def scratch_for(a: TensorType) -> dict[str, tuple[np.dtype, Dim]]:
    rows, columns = a.shape[-2:]
    width = partial.largest_space(dims.minimum(rows, columns)) + BLOCK
    space = (rows + 2 * columns + 3 * width + BLOCK) * width + (rows + columns) * BLOCK
    return {"space": (a.dtype, space), "adjoint": (a.dtype, rows * columns)}


def partial_svd(kernel: LapackCode, measures_rest: bool) -> None:
    (m, n, k), a = kernel.sides, kernel.scratch("a")
    for all_u, s, all_vh, known, rest in kernel.each_matrix():
        u, vh, count = Matrix.dense(all_u, m, k), Matrix.dense(all_vh, k, n), kernel.operand(1)[0].load()
        size, bound = kernel.variable(0), kernel.variable(kernel.constant(0, F64))
        with kernel.when(partial.suits(k, count)):
            size.value, bound.value = _Space(kernel, kernel.load(0, a), count, u, s, vh).search(measures_rest)
        with kernel.when(size.value == 0) as otherwise:
            decompose(kernel, lambda: kernel.load(0, a), s, u, vh, vectors=True)
            otherwise()
            _clear(_columns(u, size.value, k - size.value))
            _clear(vh.block(size.value, 0, k - size.value, n))
            _clear(Matrix.dense(s + size.value, k - size.value, 1))
        known.store(select(size.value == 0, k, size.value))
        rest.store(select(size.value == 0, 0, bound.value).astype(rest.dtype))


def _columns(x: Matrix, first: Operand, count: Operand) -> Matrix:
    return x.block(0, first, x.rows, x.start.code.integer(count))


def _clear(x: Matrix) -> None:
    code = x.start.code
    for column in code.range(0, x.columns):
        for row, _, mask in runs(0, x.rows, _LANES):
            x.at(row, column).store(literal(code, 0, x.start.dtype, _LANES), mask)


def _weight(x: Matrix) -> Register:
    """The sum of squares, in double precision. Each column has a sum of its own, which keeps the rounding small."""
    code, reals = x.start.code, real_dtype(x.start.dtype)
    zero = code.constant(0, F64, _LANES)
    total = code.variable(zero)
    for column in code.range(0, x.columns):
        own = code.variable(zero)
        for row, _, mask in runs(0, x.rows * (x.start.dtype.itemsize // reals.itemsize), _LANES):
            part = (x.at(0, column).cast(reals) + row).load(_LANES, mask).astype(F64)
            own.value += part * part
        total.value += own.value
    return real_part(fold_lanes(lambda a, b: real_part(a) + real_part(b), total.value, _LANES))


def _square(x: Register) -> Register:
    return x.astype(F64) * x.astype(F64)


class _Space:
    def __init__(self, kernel: LapackCode, a: Matrix, count: Register, u: Matrix, s: Pointer, vh: Matrix) -> None:
        self.kernel, self.a, self.count, self.u, self.s, self.vh = kernel, a, count, u, s, vh
        self.eps, self.most = float(np.finfo(kernel.dtype).eps), partial.largest_space(kernel.sides[2])
        width, start, matrices = self.most + BLOCK, kernel.scratch("space"), []
        for rows in (a.rows, a.columns, a.columns, width, width, width, BLOCK):
            matrices.append(Matrix.dense(start, rows, width))
            start += rows * width
        self.left, self.right, self.images, self.projected, self.in_right, self.in_left, self.residuals = matrices
        self.spare, self.adjoint = start, kernel.load_adjoint(0, kernel.scratch("adjoint"))

    def search(self, measures_rest: bool) -> tuple[Register, Register]:
        """How many triplets it has written, or 0 if it gives up, and the bound of the rest."""
        kernel, eps, count, total = self.kernel, self.eps, self.count, _weight(self.adjoint)
        least, doubt = partial.least_weight(kernel.dtype), partial.CANCELLATION * eps * total
        goal = (partial.GUESSED_RESIDUAL * eps) ** 2 * total
        goes_on = kernel.variable((total > least) & (total < 1 / least))
        size, found, checks = kernel.variable(-BLOCK), kernel.variable(0), kernel.variable(0)
        missing, level, wanted, residual, rest = (kernel.variable(total) for _ in range(5))
        self._draw(_columns(self.left, 0, BLOCK))
        with kernel.repeat_while(lambda: goes_on.value & (size.value < self.most)):
            start, size.value = size.value, size.value + BLOCK
            is_new = self._grow(start)
            with kernel.when(start >= 0):
                previous, level.value = level.value, _weight(_columns(self.images, start, BLOCK)) / BLOCK
                missing.value -= level.value * BLOCK
                wanted.value = select(start < count, level.value, wanted.value)
                share = level.value / wanted.value
                residual.value = select(start < count, level.value, residual.value * share * share)
                excess = missing.value - doubt - partial.HIDDEN_SHARE * wanted.value
                steps, fall = (self.most - size.value) // BLOCK, minimum(level.value / previous, 1)
                at_best, later = kernel.variable(residual.value), kernel.variable(minimum(share, 1))
                for _ in kernel.range(0, steps):
                    later.value *= fall
                    at_best.value *= later.value * later.value
                is_hopeless = excess > (steps * BLOCK).astype(F64) * level.value
                is_hopeless |= (start >= count + BLOCK) & (at_best.value > goal)
                goes_on.value = is_new & ~is_hopeless & (wanted.value >= (partial.NOISE * eps) ** 2 / BLOCK * total)
                with kernel.when(goes_on.value & (start >= count) & (excess <= 0) & (residual.value <= goal)):
                    checks.value += 1
                    goes_on.value = self._project(size.value) == 0
                    residual.value, wanted.value = self._largest_residual(), _square(self.s[count - 1])
                    is_exact = residual.value <= (partial.RESIDUAL * eps) ** 2 * _square(self.s[0])
                    with kernel.when(goes_on.value & is_exact):
                        self._form_vectors(size.value)
                        with kernel.when((doubt > partial.HARMLESS_SHARE * wanted.value) | measures_rest) as otherwise:
                            rest.value = self._measured_rest(size.value)
                            otherwise()
                            rest.value = total - _weight(Matrix.dense(self.s, size.value, 1)) + doubt
                        with kernel.when(self._hides_nothing(size.value, rest.value)):
                            found.value = select(self._is_as_exact(), size.value, 0)
                            goes_on.value = kernel.constant(False, BOOL)
                    goes_on.value &= checks.value < partial.MAX_CHECKS
        return found.value, REAL["sqrt"](rest.value / _square(self.s[0]))

    def _draw(self, x: Matrix) -> None:
        state = self.kernel.variable(1)
        for cell in x.cells():
            state.value = state.value * _MULTIPLIER + _INCREMENT
            x[cell] = like(literal(self.kernel, 0, x.start.dtype), state.value.astype(self.s.dtype) * 2.0**-63)

    def _grow(self, start: Register) -> Register:
        """A block on the left from the last on the right, then the next on the right. Only that, if `start` < 0."""
        kernel, place = self.kernel, maximum(start, 0)
        left, images = (_columns(x, place, BLOCK) for x in (self.left, self.images))
        is_new = kernel.variable(kernel.constant(True, BOOL))
        with kernel.when(start >= 0):
            multiply_adjoint(kernel, self.adjoint, _columns(self.right, start, BLOCK), left, BLOCK, self.spare)
            is_new.value = self._orthonormalize(self.left, start)
        multiply_adjoint(kernel, self.a, left, images, BLOCK, self.spare)
        for cell in images.cells():
            _columns(self.right, start + BLOCK, BLOCK)[cell] = images[cell]
        return self._orthonormalize(self.right, start + BLOCK) & is_new.value

    def _orthonormalize(self, basis: Matrix, size: Register) -> Register:
        """The block after the first `size` columns. False if it has too few new directions."""
        kernel, block = self.kernel, _columns(basis, size, BLOCK)
        arguments = *block.argument, self.spare, *kernel.work("work")
        number, is_new = kernel.variable(0), kernel.variable(kernel.constant(False, BOOL))
        with kernel.repeat_while(lambda: ~is_new.value & (number.value < partial.MAX_PROJECTIONS)):
            first = select(number.value > 0, 0, maximum(size - BLOCK, 0))
            known, overlaps = _columns(basis, first, size - first), Matrix.dense(self.spare, size - first, BLOCK)
            kernel.multiply(known, block, overlaps, "CN")
            kernel.multiply(known, overlaps, block, times=-1, keep=1)
            kernel.call("geqrf", block.rows, BLOCK, *arguments)
            is_new.value, number.value = number.value > 0, number.value + 1
            for i in kernel.range(0, BLOCK):
                is_new.value &= abs(real_part(block[i, i])) > partial.LEAST_LENGTH
            kernel.call("orgqr", block.rows, BLOCK, BLOCK, *arguments)
        return is_new.value

    def _project(self, size: Register) -> Register:
        """The SVD within the space, and the residuals. Gives `info`."""
        kernel, projected = self.kernel, self.projected.block(0, 0, size + BLOCK, size)
        kernel.multiply(_columns(self.right, 0, size + BLOCK), self.images, projected, "CN")
        arguments: list[Argument] = [*projected.argument, self.s, *self.in_right.argument, *self.in_left.argument]
        arguments += kernel.work("work")
        arguments += [kernel.scratch("reals")] if kernel.dtype.kind == "c" else []
        with kernel.blas_threads(is_small=True):
            info = kernel.call("gesdd", "S", size, size, *arguments, kernel.scratch("integers"))
        beyond = projected.block(size, 0, kernel.integer(BLOCK), size)
        kernel.multiply(beyond, self.in_left, _columns(self.residuals, 0, size), "NC")
        return info

    def _residual(self, index: Register) -> Register:
        """Its square."""
        total = self.kernel.variable(self.kernel.constant(0, F64))
        for row in self.kernel.range(0, BLOCK):
            for part in parts(self.residuals[row, index]):
                total.value += _square(part)
        return total.value

    def _largest_residual(self) -> Register:
        largest = self.kernel.variable(self.kernel.constant(0, F64))
        for index in self.kernel.range(0, self.count):
            largest.value = maximum(largest.value, self._residual(index))
        return largest.value

    def _form_vectors(self, size: Register) -> None:
        self.kernel.multiply(_columns(self.left, 0, size), self.in_left, _columns(self.u, 0, size), "NC")
        in_right, vh = self.in_right.block(0, 0, size, size), self.vh.block(0, 0, size, self.vh.columns)
        self.kernel.multiply(in_right, self.right, vh, "CC")

    def _measured_rest(self, size: Register) -> Register:
        """The square of `a - u s vh`. `a` is needed again, so this takes its columns a few at a time."""
        kernel, a, width = self.kernel, self.a, self.most
        total = kernel.variable(kernel.constant(0, F64))
        for first in kernel.range(0, a.columns, width):
            count = minimum(a.columns - first, width)
            scaled, rest = self.projected.block(0, 0, size, count), _columns(self.u, width, count)
            for row, column in scaled.cells():
                scaled[row, column] = times(self.vh[row, first + column], self.s[row])
            for row, column in rest.cells():
                rest[row, column] = a[row, first + column]
            kernel.multiply(_columns(self.u, 0, size), scaled, rest, times=-1, keep=1)
            total.value += _weight(rest)
        return total.value

    def _hides_nothing(self, size: Register, rest: Register) -> Register:
        kernel, s, last = self.kernel, self.s, self.s[self.count - 1]
        coupling, least_gap = kernel.variable(kernel.constant(0, F64)), self.eps * s[0].astype(F64) * last.astype(F64)
        for index in kernel.range(self.count, size):
            coupling.value += self._residual(index) / maximum(_square(last) - _square(s[index]), least_gap)
        return (rest <= partial.HIDDEN_SHARE * _square(last)) & (coupling.value <= partial.HIDDEN_SHARE)

    def _is_as_exact(self) -> Register:
        kernel, last, peak = self.kernel, self.count - 1, self.s[0]
        is_exact = kernel.variable(self.s[last] >= partial.safe_share(kernel.dtype) * peak)
        with kernel.when(~is_exact.value & (self.s[last] >= partial.NOISE * self.eps * peak)):
            total = kernel.variable(kernel.constant(0, self.s.dtype))
            for i, j in self.a.cells():
                total.value += (
                    sum_of_parts(self.u[i, last]) * sum_of_parts(self.a[i, j]) * sum_of_parts(self.vh[last, j])
                )
            is_exact.value = total.value >= partial.GRADED_SHARE * peak
        return is_exact.value
