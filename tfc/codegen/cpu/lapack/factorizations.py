"""The factorisations and solves, as calls of LAPACK. Each does what its reference does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tfc.codegen.cpu.lapack import reflected
from tfc.codegen.cpu.lapack.arithmetic import conjugate, doubled, exponent_of, is_nonzero, largest_part, like
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.foreign import Argument
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.cpu.lapack.stack import lower_triangle, triangle
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.numbers import Complex, choose, literal
from tfc.codegen.emit.register import I32, I64, Register, maximum, minimum, select
from tfc.codegen.math import floats
from tfc.ir.ops.factorizations.spectral import eig_exponent_limit
from tfc.ir.types import real_dtype


def svd(kernel: LapackCode, vectors: bool) -> None:
    (m, n, k), a = kernel.sides, kernel.scratch("a")
    for results in kernel.each_matrix():
        u, s, vh = results if vectors else (a, results[0], a)
        decompose(kernel, lambda: kernel.load(0, a), s, Matrix.dense(u, m, k), Matrix.dense(vh, k, n), vectors)


def decompose(kernel: LapackCode, load: Callable[[], Matrix], s: Pointer, u: Matrix, vh: Matrix, vectors: bool) -> None:
    """By divide and conquer, and if that fails by `gesvd`. Each destroys the matrix, so `load` makes it anew."""
    attempt, info, job = kernel.variable(0), kernel.variable(1), "S" if vectors else "N"
    with kernel.repeat_while(lambda: (info.value != 0) & (attempt.value < 2)):
        a = load()
        arguments: list[Argument] = [a.rows, a.columns, *a.argument, s, *u.argument, *vh.argument, *kernel.work("work")]
        arguments += [kernel.scratch("reals")] if kernel.dtype.kind == "c" else []
        with kernel.when(attempt.value == 0) as otherwise:
            for is_own in _ways(kernel, partial(reflected.suits_svd, kernel, a)):
                integers = kernel.scratch("integers")
                info.value = (
                    reflected.svd(kernel, a, s, u, vh) if is_own else kernel.call("gesdd", job, *arguments, integers)
                )
            otherwise()
            info.value = kernel.call("gesvd", job, job, *arguments)
        attempt.value += 1
    kernel.require_zero(info.value)


def _ways(kernel: LapackCode, is_possible: Callable[[], Register] | None = None) -> Iterator[bool]:
    """A branch: True for the steps of `reflected`, and False for LAPACK's driver."""
    if "packed" not in kernel.buffers.scratch:
        yield False
        return
    is_own = kernel.variable(reflected.has_suitable_size(kernel))
    if is_possible:
        with kernel.when(is_own.value):
            is_own.value = is_possible()
    with kernel.when(is_own.value) as otherwise:
        yield True
        otherwise()
        yield False


def eigh(kernel: LapackCode, vectors: bool) -> None:
    work = [x for name in ("work", "reals", "integers") if name in kernel.buffers.scratch for x in kernel.work(name)]
    for results in kernel.each_matrix():
        w, v = results if vectors else (results[0], kernel.scratch("a"))
        a = kernel.load(0, v)
        for is_own in _ways(kernel, partial(reflected.needs_no_scaling, kernel, a, is_lower=True)):
            if is_own:
                kernel.require_zero(reflected.eigh(kernel, a, w, work))
            else:
                kernel.require_zero(kernel.call("syevd", "V" if vectors else "N", "L", a.rows, *a.argument, w, *work))


def eig(kernel: LapackCode) -> None:
    n, reals, work = kernel.sides[0], kernel.scratch("reals"), kernel.work("work")
    for w, *vectors in kernel.each_matrix():
        a, (right, left) = kernel.load(0, kernel.scratch("a")), (Matrix.dense(x, n, n) for x in vectors)
        start: list[Argument] = ["N", "V", n, *a.argument]
        excess = _scale_into_range(kernel, a)
        if kernel.dtype.kind == "c":
            kernel.require_zero(kernel.call("geev", *start, w, *a.argument, *right.argument, *work, reals))
        else:
            packed = Matrix.dense(left.start.cast(kernel.dtype), n, n)
            kernel.require_zero(kernel.call("geev", *start, reals, reals + n, *a.argument, *packed.argument, *work))
            _unpack(kernel, reals, reals + n, packed, w, right)
        for i in kernel.range(0, n):
            w[i] = doubled(w[i], excess)
        _dual_basis(kernel, right, left)


def _scale_into_range(kernel: LapackCode, a: Matrix) -> Register:
    """Gives the power of two by which it was divided. `eig_exponent_limit` has the reason."""
    peak, limit = kernel.variable(kernel.constant(0, real_dtype(kernel.dtype))), eig_exponent_limit(kernel.dtype)
    for cell in a.cells():
        peak.value = maximum(peak.value, largest_part(a[cell]))
    exponent = exponent_of(peak.value)
    excess = exponent - floats.clamp(exponent, limit)
    for cell in a.cells():
        a[cell] = doubled(a[cell], -excess)
    return excess


def _unpack(kernel: LapackCode, real: Pointer, imag: Pointer, packed: Matrix, w: Pointer, right: Matrix) -> None:
    """The vectors of a conjugate pair come as two real columns: the real part, then the imaginary part."""
    for j in kernel.range(0, packed.columns):
        w[j] = value = Complex(real[j], imag[j])
        # After a failure the values mean nothing, and must still lead to no other memory.
        first = maximum(j - (value.imag < 0).astype(I64), 0)
        second = minimum(first + 1, packed.columns - 1)
        for i in kernel.range(0, packed.rows):
            part = packed[i, second]
            right[i, j] = Complex(packed[i, first], select(value.imag == 0, 0, select(value.imag < 0, -part, part)))


def _dual_basis(kernel: LapackCode, right: Matrix, left: Matrix) -> None:
    """`left^H right = 1`, or `left` is infinite."""
    n, pivots = right.rows, kernel.scratch("integers")
    system, one = Matrix.dense(kernel.scratch("system"), n, n), literal(kernel, 1, right.start.dtype)
    for i, j in system.cells():
        system[i, j], left[i, j] = conjugate(right[j, i]), choose(i == j, one, like(one, 0))
    with kernel.when(kernel.call("getrf", n, n, *system.argument, pivots) == 0) as otherwise:
        kernel.call("getrs", "N", n, n, *system.argument, pivots, *left.argument)
        otherwise()
        for cell in left.cells():
            left[cell] = like(one, np.inf)


def qr(kernel: LapackCode) -> None:
    (m, n, k), scales, work = kernel.sides, kernel.scratch("scales"), kernel.work("work")
    is_tall = kernel.result_types[0] == kernel.types[0]
    for q, r, is_reflected in kernel.each_matrix():
        a, upper = kernel.load(0, q if is_tall else kernel.scratch("a")), Matrix.dense(r, k, n)
        for is_own in _ways(kernel):
            reflected.factor_qr(kernel, a, scales) if is_own else kernel.call("geqrf", m, n, *a.argument, scales, *work)
        for i, j in upper.cells():
            upper[i, j] = choose(i <= j, a[i, j], literal(kernel, 0, kernel.dtype))
        for i in () if is_tall else kernel.range(0, m * k):
            q[i] = a.start[i]
        for i in kernel.range(0, k):
            is_reflected[i] = is_nonzero(scales[i])
        for is_own in _ways(kernel):
            if is_own:
                reflected.form_q(kernel, Matrix.dense(q, m, k), scales)
            else:
                kernel.call("orgqr", m, k, k, q, maximum(m, 1), scales, *work)


def cholesky(kernel: LapackCode) -> None:
    for (factor,) in kernel.each_matrix():
        a = kernel.load(0, factor, lower_triangle)
        kernel.require_zero(kernel.call("potrf", "L", a.rows, *a.argument))


def lu(kernel: LapackCode) -> None:
    pivots, (m, n, k) = kernel.scratch("integers"), kernel.sides
    for packed, swaps, order in kernel.each_matrix():
        kernel.call("getrf", m, n, *kernel.load(0, packed).argument, pivots)
        for row in kernel.range(0, m):
            order[row] = row
        for step in kernel.range(0, k):
            swaps[step] = row = pivots[step].astype(I64) - 1
            order[step], order[row] = order[row], order[step]


def lu_solve(kernel: LapackCode, adjoint: bool) -> None:
    n, pivots = kernel.sides[0], kernel.scratch("integers")
    for (solution,) in kernel.each_matrix():
        packed = kernel.matrix(1) if kernel.is_in_order(1) else kernel.load(1, kernel.scratch("a"), checked=False)
        x, (swaps, (stride,)) = kernel.load(3, solution, checked=False), kernel.operand(2)
        for i in kernel.range(0, n):
            # The factors may have been kept by the caller, and LAPACK trusts these positions.
            pivots[i] = (minimum(maximum(swaps[i * stride], 0), n - 1) + 1).astype(I32)
            kernel.require_zero(select(is_nonzero(packed[i, i]), 0, i + 1))
        kernel.call("getrs", "C" if adjoint else "N", n, x.columns, *packed.argument, pivots, *x.argument)


def solve_triangular(kernel: LapackCode, lower: bool, unit_diagonal: bool, adjoint: bool) -> None:
    options = "L" if lower else "U", "C" if adjoint else "N", "U" if unit_diagonal else "N"
    for (solution,) in kernel.each_matrix():
        if kernel.is_in_order(0):
            kernel.check_triangle(a := kernel.matrix(0), lower, unit_diagonal)
        else:
            a = kernel.load(0, kernel.scratch("a"), triangle(lower, unit_diagonal))
        x = kernel.load(1, solution, checked=False)
        kernel.require_zero(kernel.call("trtrs", *options, x.rows, x.columns, *a.argument, *x.argument))
