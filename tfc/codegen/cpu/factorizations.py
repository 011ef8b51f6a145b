"""The library ops that a kernel passes to LAPACK itself. Each does what its reference does.

The lengths of the work arrays are LAPACK's documented minima, plus room for its blocked algorithms.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tfc.codegen.cpu.foreign import Argument
from tfc.codegen.cpu.lapack_kernel import LapackKernel
from tfc.codegen.emit.numbers import Complex, Number, choose, literal
from tfc.codegen.emit.register import I32, I64, Register, select
from tfc.codegen.math.elementwise import maximum, minimum
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.lapack import NO_CONVERGENCE, NOT_DEFINITE, NOT_FINITE, SINGULAR, Problem
from tfc.ir.types import real_dtype

_BLOCK = 64


def _for_blocks(length: Dim) -> Dim:
    """A panel of reflections, and their triangular factor."""
    return _BLOCK * (length + _BLOCK + 1)


def _svd(kernel: LapackKernel, vectors: bool) -> None:
    rows, columns = kernel.types[0].shape[-2:]
    least, is_complex = dims.minimum(rows, columns), kernel.dtype.kind == "c"
    length = (2 if is_complex else 4) * least * least * vectors + rows + columns + _for_blocks(3 * least)
    real_length = (5 * least * least + 2 * rows * columns) * vectors + 7 * least
    a, work, integers = kernel.scratch(rows * columns), kernel.scratch(length), kernel.scratch(8 * least, I32)
    reals = [kernel.scratch(real_length, real_dtype(kernel.dtype))] if is_complex else []
    (m, n, k, lwork), job = map(kernel.size, (rows, columns, least, length)), "S" if vectors else "N"
    for results in kernel.each_matrix():
        u, s, vh = results if vectors else (a, results[0], a)
        arguments: list[Argument] = [
            m,
            n,
            a,
            maximum(m, 1),
            s,
            u,
            maximum(m, 1),
            vh,
            maximum(k, 1),
            work,
            lwork,
            *reals,
        ]
        kernel.load(0, a)
        with kernel.when(kernel.call("gesdd", job, *arguments, integers) != 0):
            kernel.load(0, a)
            kernel.require_zero(kernel.call("gesvd", job, job, *arguments))


def _eigh(kernel: LapackKernel, vectors: bool) -> None:
    side = kernel.types[0].shape[-1]
    length, count = 2 * side * side * vectors + 6 * side + _for_blocks(side), 5 * side + 3
    n, lwork, a = kernel.size(side), kernel.size(length), kernel.scratch(0 if vectors else side * side)
    work: list[Argument] = [kernel.scratch(length), lwork]
    work += [kernel.scratch(length, real_dtype(kernel.dtype)), lwork] if kernel.dtype.kind == "c" else []
    integers = kernel.scratch(count, I32), kernel.size(count)
    for results in kernel.each_matrix():
        w, v = results if vectors else (results[0], a)
        kernel.load(0, v)
        job = "V" if vectors else "N"
        kernel.require_zero(kernel.call("syevd", job, "L", n, v, maximum(n, 1), w, *work, *integers))


def _qr(kernel: LapackKernel) -> None:
    rows, columns = kernel.types[0].shape[-2:]
    least, length = dims.minimum(rows, columns), (dims.minimum(rows, _BLOCK) + 1) * columns + 1
    a, scales, work = map(kernel.scratch, (rows * columns, least, length))
    m, n, k, lwork = map(kernel.size, (rows, columns, least, length))
    for q, r, reflected in kernel.each_matrix():
        kernel.load(0, a)
        kernel.call("geqrf", m, n, a, maximum(m, 1), scales, work, lwork)
        for column in kernel.range(0, n):
            for row in kernel.range(0, k):
                r[row + column * k] = choose(row <= column, a[row + column * m], literal(kernel, 0, kernel.dtype))
        for i in kernel.range(0, m * k):
            q[i] = a[i]
        for i in kernel.range(0, k):
            reflected[i] = _is_nonzero(scales[i])
        kernel.call("orgqr", m, k, k, q, maximum(m, 1), scales, work, lwork)


def _cholesky(kernel: LapackKernel) -> None:
    n = kernel.size(kernel.types[0].shape[-1])
    for (factor,) in kernel.each_matrix():
        kernel.load(0, factor, lambda row, column: row >= column)
        kernel.require_zero(kernel.call("potrf", "L", n, factor, maximum(n, 1)))


def _lu(kernel: LapackKernel) -> None:
    rows, columns = kernel.types[0].shape[-2:]
    least = dims.minimum(rows, columns)
    pivots, (m, n, k) = kernel.scratch(least, I32), map(kernel.size, (rows, columns, least))
    for packed, swaps, order in kernel.each_matrix():
        kernel.load(0, packed)
        kernel.call("getrf", m, n, packed, maximum(m, 1), pivots)
        for row in kernel.range(0, m):
            order[row] = row
        for step in kernel.range(0, k):
            swaps[step] = row = pivots[step].astype(I64) - 1
            order[step], order[row] = order[row], order[step]


def _lu_solve(kernel: LapackKernel, adjoint: bool) -> None:
    side, count = kernel.types[-1].shape[-2:]
    packed, pivots, n = kernel.scratch(side * side), kernel.scratch(side, I32), kernel.size(side)
    for (x,) in kernel.each_matrix():
        kernel.load(1, packed, checked=False)
        kernel.load(3, x, checked=False)
        swaps, (stride,) = kernel.operand(2)
        for i in kernel.range(0, n):
            # The factors may have been kept by the caller, and LAPACK trusts these positions.
            pivots[i] = (minimum(maximum(swaps[i * stride], 0), n - 1) + 1).astype(I32)
            kernel.require_zero(select(_is_nonzero(packed[i * n + i]), 0, i + 1))
        lead = maximum(n, 1)
        kernel.call("getrs", "C" if adjoint else "N", n, kernel.size(count), packed, lead, pivots, x, lead)


def _solve_triangular(kernel: LapackKernel, lower: bool, unit_diagonal: bool, adjoint: bool) -> None:
    side, count = kernel.types[-1].shape[-2:]
    a, n = kernel.scratch(side * side), kernel.size(side)
    options = "L" if lower else "U", "C" if adjoint else "N", "U" if unit_diagonal else "N"
    for (x,) in kernel.each_matrix():
        kernel.load(0, a, lambda row, column: (row - column if lower else column - row) >= int(unit_diagonal))
        kernel.load(1, x, checked=False)
        kernel.require_zero(kernel.call("trtrs", *options, n, kernel.size(count), a, maximum(n, 1), x, maximum(n, 1)))


def _is_nonzero(x: Number) -> Register:
    return (x.real != 0) | (x.imag != 0) if isinstance(x, Complex) else x != 0


# By op, the writer of its kernel, and what can go wrong, in the order of the tests.
KERNELS: dict[str, tuple[Callable[..., None], tuple[Problem, ...]]] = {
    "svd": (partial(_svd, vectors=True), (NOT_FINITE, NO_CONVERGENCE)),
    "svdvals": (partial(_svd, vectors=False), (NOT_FINITE, NO_CONVERGENCE)),
    "eigh": (partial(_eigh, vectors=True), (NOT_FINITE, NO_CONVERGENCE)),
    "eigvalsh": (partial(_eigh, vectors=False), (NOT_FINITE, NO_CONVERGENCE)),
    "qr": (_qr, (NOT_FINITE,)),
    "cholesky": (_cholesky, (NOT_FINITE, NOT_DEFINITE)),
    "lu": (_lu, (NOT_FINITE,)),
    "lu_solve": (_lu_solve, (SINGULAR,)),
    "solve_triangular": (_solve_triangular, (NOT_FINITE, SINGULAR)),
}
