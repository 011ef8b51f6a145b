"""The cofactors of any matrix, and their derivatives, from an SVD in double precision, as the reference has them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import (
    conjugate,
    converted,
    doubled,
    exponent_of,
    is_finite,
    is_nonzero,
    like,
    minus,
    plus,
    times,
)
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.determinants import det, pivots_of
from tfc.codegen.cpu.lapack.factorizations import decompose
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.numbers import Number, choose, literal
from tfc.codegen.emit.register import BOOL, F64, Register, maximum, select
from tfc.codegen.math import exponential, floats, logarithm

# Its scratch matrices, beside one for each direction, and its vectors of reals.
MATRICES, VECTORS = 4, 4


def cofactor(kernel: LapackCode) -> None:
    """Without directions, it only mends the matrices that the inverse has left with NaN."""
    n = kernel.sides[0]
    for (start,) in kernel.each_matrix():
        with kernel.when(n > 0), kernel.when(kernel.constant(True, BOOL) if kernel.types[1:] else ~is_finite(start[0])):
            _by_svd(kernel, Matrix.dense(start, n, n))


def _by_svd(kernel: LapackCode, result: Matrix) -> None:
    n, count = result.rows, MATRICES + len(kernel.types) - 1
    core, u, vh, spare, *directions = (Matrix.dense(kernel.scratch("matrices") + i * n * n, n, n) for i in range(count))
    s, rows, columns, after = (kernel.scratch("vectors") + i * n for i in range(VECTORS))
    total, wide = _equilibrate(kernel, rows, columns), core.start.dtype

    def load(position: int) -> Matrix:
        source = kernel.matrix(position)
        for i, j in core.cells():
            x = doubled(converted(source[i, j], wide), -(rows[i] + columns[j]))
            if not position:
                kernel.require_finite(is_number := is_finite(x))
                x = choose(is_number, x, like(x, 0))
            core[i, j] = x
        return core

    decompose(kernel, lambda: load(0), s, u, vh, vectors=True)
    level = _mean_logarithm(kernel, s, n)
    shrink = exponential.exp2(-level)
    for i in kernel.range(0, n):
        s[i] *= shrink
    for position, direction in enumerate(directions, 1):
        kernel.multiply(u, load(position), spare, "CN")
        kernel.multiply(spare, vh, direction, "NC", times=like(literal(kernel, 0, wide), shrink))
    kernel.multiply(u, vh, spare)
    (phase,) = det(pivots_of(kernel, spare))
    _conjugate_cofactor_of_diagonal(kernel, s, after, directions, core)
    kernel.multiply(u, core, spare)
    kernel.multiply(spare, vh, core)
    # The scales come back last, as one exponent, which keeps every product within range.
    whole = floats.floor(growth := (n - 1).astype(F64) * level)
    factor = times(phase, exponential.exp2(growth - whole))
    for i, j in result.cells():
        x = doubled(times(conjugate(core[i, j]), factor), total + whole - rows[i] - columns[j])
        result[i, j] = converted(x, kernel.dtype)


def _equilibrate(kernel: LapackCode, rows: Pointer, columns: Pointer) -> Register:
    """The exponents that bring the largest element of each row, and then of each column, near 1. Gives their sum."""
    a, total = kernel.matrix(0), kernel.variable(kernel.constant(0, F64))
    for exponents, lines in ((rows, a), (columns, a.transposed)):
        for i in kernel.range(0, a.rows):
            largest = kernel.variable(kernel.constant(-np.inf, F64))
            for j in kernel.range(0, a.rows):
                own = exponent_of(x := lines[i, j]).astype(F64) - (rows[j] if exponents is columns else 0)
                largest.value = select(is_nonzero(x), maximum(largest.value, own), largest.value)
            exponents[i] = exponent = select(largest.value == -np.inf, 0, largest.value)
            total.value += exponent
    return total.value


def _mean_logarithm(kernel: LapackCode, s: Pointer, n: Register) -> Register:
    total = kernel.variable(kernel.constant(0, F64))
    for i in kernel.range(0, n):
        total.value += logarithm.log2(maximum(s[i], float(np.finfo(F64).eps)))
    return total.value / n.astype(F64)


def _distinct_rows(kernel: LapackCode, n: Register, count: int) -> Iterator[list[Register]]:
    if not count:
        yield []
        return
    for taken in _distinct_rows(kernel, n, count - 1):
        for row in kernel.range(0, n):
            with kernel.when(_is_free(row, taken)):
                yield [*taken, row]


def _is_free(row: Register, taken: Sequence[Register]) -> Register:
    return reduce(Register.__and__, (row != other for other in taken), row.code.constant(True, BOOL))


def _conjugate_cofactor_of_diagonal(
    kernel: LapackCode, s: Pointer, after: Pointer, directions: Sequence[Matrix], result: Matrix
) -> None:
    """Leibniz's formula. Each direction, and the result, takes one row, and the other rows give their `s`."""
    n, zero = result.rows, literal(kernel, 0, result.start.dtype)
    for cell in result.cells():
        result[cell] = zero
    for taken in _distinct_rows(kernel, n, len(directions)):
        later, before = (kernel.variable(kernel.constant(1, F64)) for _ in range(2))
        for step in kernel.range(0, n):
            after[row := n - 1 - step] = later.value
            later.value *= select(_is_free(row, taken), s[row], 1)
        for last in kernel.range(0, n):
            with kernel.when(_is_free(last, taken)):
                _add_terms(like(zero, before.value * after[last]), [*taken, last], directions, result)
                before.value *= s[last]


def _add_terms(others: Number, rows: Sequence[Register], directions: Sequence[Matrix], result: Matrix) -> None:
    for columns in itertools.permutations(range(len(rows))):
        is_odd = sum(first > second for first, second in itertools.combinations(columns, 2)) % 2
        term = reduce(times, (x[row, rows[column]] for x, row, column in zip(directions, rows, columns)), others)
        cell = rows[-1], rows[columns[-1]]
        result[cell] = (minus if is_odd else plus)(result[cell], conjugate(term))
