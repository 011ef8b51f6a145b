"""The library ops that a kernel passes to LAPACK itself. Each does what its reference does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tfc.codegen.cpu.foreign import Argument
from tfc.codegen.cpu.lapack_code import LapackCode
from tfc.codegen.emit.numbers import Complex, Number, choose, literal
from tfc.codegen.emit.register import I32, I64, Register, maximum, minimum, select
from tfc.ir import dims
from tfc.ir.lapack import NO_CONVERGENCE, NOT_DEFINITE, NOT_FINITE, SINGULAR, Problem


def _sides(kernel: LapackCode) -> list[Register]:
    """The rows, the columns, and the lesser of the two."""
    rows, columns = kernel.types[0].shape[-2:]
    return list(map(kernel.size, (rows, columns, dims.minimum(rows, columns))))


def _svd(kernel: LapackCode, vectors: bool) -> None:
    (m, n, k), a, job = _sides(kernel), kernel.scratch["a"], "S" if vectors else "N"
    work: list[Argument] = [kernel.scratch["work"], kernel.length_of("work")]
    work += [kernel.scratch["reals"]] if kernel.dtype.kind == "c" else []
    for results in kernel.each_matrix():
        u, s, vh = results if vectors else (a, results[0], a)
        arguments: list[Argument] = [m, n, a, maximum(m, 1), s, u, maximum(m, 1), vh, maximum(k, 1), *work]
        kernel.load(0, a)
        with kernel.when(kernel.call("gesdd", job, *arguments, kernel.scratch["integers"]) != 0):
            kernel.load(0, a)
            kernel.require_zero(kernel.call("gesvd", job, job, *arguments))


def _eigh(kernel: LapackCode, vectors: bool) -> None:
    n, work = kernel.size(kernel.types[0].shape[-1]), list[Argument]()
    for name in ("work", "reals", "integers"):
        work += [kernel.scratch[name], kernel.length_of(name)] if name in kernel.scratch else []
    for results in kernel.each_matrix():
        w, v = results if vectors else (results[0], kernel.scratch["a"])
        kernel.load(0, v)
        kernel.require_zero(kernel.call("syevd", "V" if vectors else "N", "L", n, v, maximum(n, 1), w, *work))


def _qr(kernel: LapackCode) -> None:
    (m, n, k), (a, scales, work), lwork = _sides(kernel), kernel.scratch.values(), kernel.length_of("work")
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


def _cholesky(kernel: LapackCode) -> None:
    n = kernel.size(kernel.types[0].shape[-1])
    for (factor,) in kernel.each_matrix():
        kernel.load(0, factor, lambda row, column: row >= column)
        kernel.require_zero(kernel.call("potrf", "L", n, factor, maximum(n, 1)))


def _lu(kernel: LapackCode) -> None:
    pivots, (m, n, k) = kernel.scratch["integers"], _sides(kernel)
    for packed, swaps, order in kernel.each_matrix():
        kernel.load(0, packed)
        kernel.call("getrf", m, n, packed, maximum(m, 1), pivots)
        for row in kernel.range(0, m):
            order[row] = row
        for step in kernel.range(0, k):
            swaps[step] = row = pivots[step].astype(I64) - 1
            order[step], order[row] = order[row], order[step]


def _lu_solve(kernel: LapackCode, adjoint: bool) -> None:
    side, count = kernel.types[-1].shape[-2:]
    packed, pivots, n = kernel.scratch["a"], kernel.scratch["integers"], kernel.size(side)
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


def _solve_triangular(kernel: LapackCode, lower: bool, unit_diagonal: bool, adjoint: bool) -> None:
    side, count = kernel.types[-1].shape[-2:]
    a, n = kernel.scratch["a"], kernel.size(side)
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
