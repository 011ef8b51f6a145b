"""The cotangent of Cholesky's factorisation, by its steps in reverse: a sixth of the work of the closed formula.

A step takes a diagonal block `d` of the factor, with the columns `c` below it. The lower triangle of the result starts
as the cotangent of the factor. Right of the step it already holds `s`, twice the Hermitian cotangent of the matrix.
"""

from __future__ import annotations

from tfc.codegen.cpu.lapack.arithmetic import (
    conjugate,
    conjugated,
    inner_product,
    like,
    minus,
    over,
    plus,
    real_part,
    times,
)
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.lanes import Group, Tile
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.cpu.lapack.stack import lower_triangle
from tfc.codegen.emit.numbers import choose, literal
from tfc.codegen.emit.register import Register, ceildiv, minimum

_BLOCK = 32


def cotangent_by_lapack(kernel: LapackCode) -> None:
    n, zero = kernel.sides[0], literal(kernel, 0, kernel.dtype)
    one, minus_one = (kernel.coefficient(value, kernel.dtype) for value in (1, -1))
    for (start,) in kernel.each_matrix():
        factor = kernel.matrix(0) if kernel.is_in_order(0) else kernel.load(0, kernel.scratch("a"), checked=False)
        s, blocks = kernel.load(1, start, lower_triangle, checked=False), ceildiv(n, _BLOCK)
        for step in kernel.range(0, blocks):
            first = (blocks - 1 - step) * _BLOCK
            end = minimum(first + _BLOCK, n)
            width, rest = end - first, n - end
            d, corner = (x.block(first, first, width, width) for x in (factor, s))
            c, below = (x.block(end, first, rest, width) for x in (factor, s))
            trailing = s.block(end, end, rest, rest)
            with kernel.when(rest > 0):
                kernel.call(
                    "symm", *"LL", rest, width, minus_one, *trailing.argument, *c.argument, one, *below.argument
                )
                kernel.call("trsm", *"RLNN", rest, width, one, *d.argument, *below.argument)
                kernel.multiply(below, c, corner, "CN", times=-1, keep=1)
            kernel.call("trmm", *"LLCN", width, width, one, *d.argument, *corner.argument)
            for i, j in corner.cells():
                corner[i, j] = choose(i < j, conjugate(corner[j, i]), corner[i, j])
            for i in kernel.range(0, width):
                corner[i, i] = like(zero, real_part(corner[i, i]))
            for options in ("LLCN", "RLNN"):
                kernel.call("trsm", *options, width, width, one, *d.argument, *corner.argument)
            for i, j in corner.cells():
                corner[i, j] = choose(i < j, zero, corner[i, j])
        _halve_diagonal(s, n)


def cotangent_by_lanes(group: Group) -> None:
    """With blocks of one element."""
    code, zero, n = group.code, group.zero, group.code.sides[0]
    factor, s = group.load(0, checked=False), group.load(1, lower_triangle, checked=False)
    for step in code.range(0, n):
        j = n - 1 - step
        d, c = real_part(factor[j, j]), factor.column(j)
        for i in code.range(j + 1, n):
            left = inner_product(s.row(i), c, j + 1, i, zero)
            right = inner_product(conjugated(s.column(i)), c, i, n, zero)
            s[i, j] = over(minus(s[i, j], plus(left, right)), d)
        overlap = inner_product(conjugated(s.column(j)), c, j + 1, n, zero)
        s[j, j] = like(zero, real_part(minus(s[j, j], overlap)) / d)
    _halve_diagonal(s, n)
    group.store(s, group.results[0])


def _halve_diagonal(s: Matrix | Tile, n: Register) -> None:
    """An element below it stands for its mirror image too."""
    for i in n.code.range(0, n):
        s[i, i] = times(like(x := s[i, i], real_part(x)), 0.5)
