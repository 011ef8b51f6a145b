"""The factorisations and solves of small matrices, for a group of them at once.

They make LAPACK's choices. A sum of products is rounded before it is subtracted, as it is in OpenBLAS. Fused with
the subtraction, it would leave a tiny pivot in a matrix as plainly singular as `[[1, 2], [3, 6]]`.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import (
    conjugated,
    inner_product,
    is_nonzero,
    like,
    minus,
    over,
    real_part,
    sum_of_parts,
    times,
)
from tfc.codegen.cpu.lapack.lanes import Group, Spread, Tile
from tfc.codegen.cpu.lapack.stack import lower_triangle, triangle
from tfc.codegen.emit.numbers import NumberVariable, choose
from tfc.codegen.emit.register import I64, Operand, Register, minimum, select
from tfc.codegen.math import floats
from tfc.ir import dims
from tfc.ir.dims import Dim

_PANEL = 8


def factorize(group: Group) -> tuple[Tile, Tile]:
    """The `packed` and `swaps` of `lu`, column by column."""
    code, a, (m, n, k) = group.code, group.load(0), group.code.sides
    swaps = group.tile(dims.minimum(*code.types[0].shape[-2:]), dtype=I64)
    for j in code.range(0, n):
        for i in code.range(1, m):
            a[i, j] = minus(a[i, j], inner_product(a.row(i), a.column(j), 0, minimum(i, j), group.zero))
        with code.when(j < k):
            swaps[j] = row = _pivot_row(group, a, j)
            with code.when((row != j).any()):
                for column in code.range(0, n):
                    _exchange(group, a, j, row, column)
            _divide_by_pivot(group, a, j)
    return a, swaps


def _pivot_row(group: Group, a: Tile, j: Register) -> Register:
    """The first of the largest."""
    row, largest = group.code.variable(j.spread(group.lanes)), group.code.variable(sum_of_parts(a[j, j]))
    for i in group.code.range(j + 1, a.sizes[0]):
        is_larger = (size := sum_of_parts(a[i, j])) > largest.value
        row.value, largest.value = select(is_larger, i, row.value), select(is_larger, size, largest.value)
    return row.value


def _exchange(group: Group, x: Tile, step: Register, row: Register, column: Operand) -> None:
    """In one column, swap the elements in row `step` and in a later `row`, which each lane has for itself."""
    chosen = NumberVariable(old := x[step, column])
    for i in group.code.range(step + 1, x.sizes[0]):
        is_row, other = row == i, x[i, column]
        chosen.value, x[i, column] = choose(is_row, other, chosen.value), choose(is_row, old, other)
    x[step, column] = chosen.value


def _divide_by_pivot(group: Group, a: Tile, j: Register) -> None:
    """Below a zero there are only zeros. A denormal is scaled first, since its inverse would overflow."""
    limits, one = np.finfo(group.code.dtype), like(group.zero, 1)
    is_tiny = sum_of_parts(pivot := a[j, j]) < float(limits.tiny)
    factor = select(is_tiny, 2 / float(limits.eps), real_part(one))
    inverse = over(one, choose(is_nonzero(pivot), times(pivot, factor), one))
    for i in group.code.range(j + 1, a.sizes[0]):
        a[i, j] = times(times(a[i, j], factor), inverse)


def order_of(group: Group, swaps: Tile | Spread) -> Tile:
    """The `order` of `lu`. It is a permutation whatever `swaps` holds."""
    code, order = group.code, group.tile(group.code.types[0].shape[-2], dtype=I64)
    for i in code.range(0, order.sizes[0]):
        order[i] = i
    for step in code.range(0, code.sides[2]):
        _exchange(group, order, step, swaps[step], 0)
    return order


def lu(group: Group) -> None:
    packed, swaps = factorize(group)
    for tile, result in zip((packed, swaps, order_of(group, swaps)), group.results):
        group.store(tile, result)


def each_panel(group: Group, count: Dim) -> Iterator[tuple[Tile, Register]]:
    """A loop over `count` columns on the right, a few at a time: room for them, and the number of the first."""
    code, width = group.code, min(count, _PANEL) if isinstance(count, int) else _PANEL
    x = group.tile(code.types[0].shape[-1], width)
    for first in code.range(0, code.size(count), _PANEL):
        x.sizes = x.sizes[0], minimum(code.size(count) - first, width)
        yield x, first


def substitute(group: Group, a: Tile, x: Tile, lower: bool, unit_diagonal: bool, adjoint: bool) -> None:
    """Solve in place. The columns take turns in each row, so that none waits for its own last result."""
    n, is_forward = a.sizes[0], lower != adjoint
    for step in group.code.range(0, n):
        i = step if is_forward else n - 1 - step
        row, (start, stop) = conjugated(a.column(i)) if adjoint else a.row(i), (0, i) if is_forward else (i + 1, n)
        for j in group.code.range(0, x.sizes[1]):
            rest = minus(x[i, j], inner_product(row, x.column(j), start, stop, group.zero))
            x[i, j] = rest if unit_diagonal else over(rest, row(i))


def lu_solve(group: Group, adjoint: bool) -> None:
    packed, order = group.load(1, checked=False), order_of(group, group.operand(2))
    b, (solution,) = group.operand(3), group.results
    group.require_of_diagonal(packed, is_nonzero)
    for x, first in each_panel(group, group.code.types[3].shape[-1]):
        for i, j in group.cells(x):
            x[i, j] = b[i if adjoint else order[i], first + j]
        for lower in (not adjoint, adjoint):
            substitute(group, packed, x, lower, lower, adjoint)
        for i, j in group.cells(x):
            solution[order[i] if adjoint else i, first + j] = x[i, j]


def solve_triangular(group: Group, lower: bool, unit_diagonal: bool, adjoint: bool) -> None:
    a, b, (solution,) = group.load(0, triangle(lower, unit_diagonal)), group.operand(1), group.results
    if not unit_diagonal:
        group.require_of_diagonal(a, is_nonzero)
    for x, first in each_panel(group, group.code.types[1].shape[-1]):
        for i, j in group.cells(x):
            x[i, j] = b[i, first + j]
        substitute(group, a, x, lower, unit_diagonal, adjoint)
        for i, j in group.cells(x):
            solution[i, first + j] = x[i, j]


def cholesky(group: Group) -> None:
    code, a, n = group.code, group.load(0, lower_triangle), group.code.sides[0]
    for j in code.range(0, n):
        for i in code.range(j, n):
            a[i, j] = minus(a[i, j], inner_product(a.row(i), conjugated(a.row(j)), 0, j, group.zero))
        root = floats.sqrt(real_part(a[j, j]))
        a[j, j], inverse = like(group.zero, root), 1 / root
        for i in code.range(j + 1, n):
            a[i, j] = times(a[i, j], inverse)
    group.require_of_diagonal(a, lambda x: real_part(x) > 0)
    group.store(a, group.results[0])
