"""The factorisations that choose their columns too. Each does what its reference does."""

from __future__ import annotations

from tfc.codegen.cpu.lapack.arithmetic import is_nonzero, minus, over, real_part, times
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.matrices import Matrix, runs
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.numbers import Complex, Number, fold_lanes
from tfc.codegen.emit.register import I32, I64, Register, maximum, select
from tfc.codegen.math import COMPLEX
from tfc.ir.types import real_dtype

_LANES = 8


def column_pivots(kernel: LapackCode) -> None:
    (m, n, k), pivots = kernel.sides, kernel.scratch("integers")
    reals = [kernel.scratch("reals")] if kernel.dtype.kind == "c" else []
    for (order,) in kernel.each_matrix():
        a = kernel.load(0, kernel.scratch("a"))
        for column in kernel.range(0, n):
            pivots[column] = kernel.constant(0, I32)
        with kernel.when(k > 0):
            kernel.call("geqp3", m, n, *a.argument, pivots, kernel.scratch("scales"), *kernel.work("work"), *reals)
        for column in kernel.range(0, n):
            order[column] = select(k > 0, pivots[column].astype(I64) - 1, column)


def full_piv_lu(kernel: LapackCode) -> None:
    (m, n, k), rows = kernel.sides, kernel.scratch("orders")
    columns = rows + m
    for packed, p, q, parity in kernel.each_matrix():
        a, swaps = kernel.load(0, packed), kernel.variable(0)
        for index in kernel.range(0, m + n):
            rows[index] = select(index < m, index, index - m)
        for step in kernel.range(0, k):
            row, column = _largest(kernel, a, step)
            for lines, order, other in ((a, rows, row), (a.transposed, columns, column)):
                for i in kernel.range(0, lines.columns):
                    lines[step, i], lines[other, i] = lines[other, i], lines[step, i]
                order[step], order[other] = order[other], order[step]
                swaps.value += (other != step).astype(I64)
            with kernel.when(is_nonzero(a[step, step])):
                _eliminate(kernel, a, step)
        for start, order, side in ((p, rows, m), (q, columns, n)):
            _write_permutation(Matrix.dense(start, side, side), order)
        parity.store((1 - swaps.value % 2 * 2).astype(parity.dtype))


def _magnitude(x: Number) -> Register:
    return real_part(COMPLEX["abs"](x)) if isinstance(x, Complex) else abs(x)


def _largest(kernel: LapackCode, a: Matrix, step: Register) -> tuple[Register, Register]:
    """Its row and its column, in what is left at this step."""
    real = real_dtype(kernel.dtype)
    peak, row, column = kernel.variable(kernel.constant(0, real)), kernel.variable(step), kernel.variable(step)
    for j in kernel.range(step, a.columns):
        sizes = kernel.variable(kernel.constant(0, real, _LANES))
        for i, _, mask in runs(step, a.rows, _LANES):
            sizes.value = maximum(sizes.value, _magnitude(a.at(i, j).load(_LANES, mask)))
        own = real_part(fold_lanes(lambda x, y: maximum(real_part(x), real_part(y)), sizes.value, _LANES))
        column.value, peak.value = select(own > peak.value, j, column.value), maximum(own, peak.value)
    peak.value = kernel.constant(0, real)
    for i in kernel.range(step, a.rows):
        own = _magnitude(a[i, column.value])
        row.value, peak.value = select(own > peak.value, i, row.value), maximum(own, peak.value)
    return row.value, column.value


def _eliminate(kernel: LapackCode, a: Matrix, step: Register) -> None:
    for i in kernel.range(step + 1, a.rows):
        a[i, step] = over(a[i, step], a[step, step])
    for j in kernel.range(step + 1, a.columns):
        factor = a[step, j]
        for i, _, mask in runs(step + 1, a.rows, _LANES):
            own, multipliers = (a.at(i, column).load(_LANES, mask) for column in (j, step))
            a.at(i, j).store(minus(own, times(multipliers, factor)), mask)


def _write_permutation(matrix: Matrix, order: Pointer) -> None:
    for row, column in matrix.cells():
        matrix[row, column] = (order[row] == column).astype(matrix.start.dtype)
