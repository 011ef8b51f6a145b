"""The factorisations with a triangular factor, and the solves that use them."""

from __future__ import annotations

import numpy as np

from tfc.ir.lapack import NOT_DEFINITE, SINGULAR
from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.matrices import (
    for_each_matrix,
    matrix_sizes,
    require_finite,
    require_type,
    require_zero,
    routine,
    square_sizes,
    workspace,
)
from tfc.ir.types import BOOL, INT64, TensorType

CONJUGATE_TRANSPOSE = 2


@defop(library=True)
def qr(a: TensorType) -> list[TensorType]:
    """The thin factors `q` and `r`, and for each column whether Householder's method had to reflect it."""
    batch, m, n, k = matrix_sizes(a)
    return [a.with_shape((*batch, m, k)), a.with_shape((*batch, k, n)), TensorType(BOOL, (*batch, k))]


@for_each_matrix(qr)
def _qr(a: np.ndarray) -> list[np.ndarray]:
    require_finite("qr", a)
    k, length = min(a.shape), workspace("geqrf", a.dtype, *a.shape)
    packed, scales, _, _ = routine("geqrf", a.dtype)(a, lwork=length)
    r = np.triu(packed[:k])
    q, _, _ = routine("orgqr", a.dtype)(packed[:, :k], scales, lwork=length, overwrite_a=True)
    return [q, r, scales != 0]


@defop(library=True)
def cholesky(a: TensorType) -> TensorType:
    """The lower factor of the Hermitian matrix that the lower triangle of `a` stands for. Its diagonal must be real."""
    square_sizes(a)
    return a


@for_each_matrix(cholesky)
def _cholesky(a: np.ndarray) -> np.ndarray:
    if not np.isfinite(a).all():
        require_finite("cholesky", np.tril(a))
    factor, info = routine("potrf", a.dtype)(a, lower=True)
    require_zero(info, "cholesky", NOT_DEFINITE)
    return factor


@defop(library=True)
def cholesky_tangent(factor: TensorType, da: TensorType) -> TensorType:
    """The lower triangle `y` with a real diagonal, and with `y factor^H + factor y^H = da` in the lower triangle."""
    square_sizes(factor)
    require_type(da, factor.dtype, *factor.shape)
    return da


@defop(library=True)
def cholesky_cotangent(factor: TensorType, ct: TensorType) -> TensorType:
    """The transpose of `cholesky_tangent`, which is a lower triangle too."""
    return cholesky_tangent.type_rule(factor, ct)


def _halved_triangle(x: np.ndarray) -> np.ndarray:
    """With its adjoint, it adds up to the Hermitian matrix that the lower triangle of `x` stands for."""
    half = np.tril(x)
    np.fill_diagonal(half, x.diagonal().real / 2)
    return half


def _whitened(factor: np.ndarray, x: np.ndarray, adjoint: bool) -> np.ndarray:
    options, half = {"lower": True, "unit_diagonal": False, "adjoint": adjoint}, _halved_triangle(x)
    return _solve_triangular(factor, _solve_triangular(factor, half + half.conj().T, **options).conj().T, **options)


@for_each_matrix(cholesky_tangent)
def _cholesky_tangent(factor: np.ndarray, da: np.ndarray) -> np.ndarray:
    return factor @ _halved_triangle(_whitened(factor, da, adjoint=False))


@for_each_matrix(cholesky_cotangent)
def _cholesky_cotangent(factor: np.ndarray, ct: np.ndarray) -> np.ndarray:
    return _halved_triangle(_whitened(factor, factor.conj().T @ np.tril(ct), adjoint=True))


@defop(library=True)
def lu(a: TensorType) -> list[TensorType]:
    """Both factors in one matrix, the row that each step swapped in, and the `order` with `a[order] = l @ u`."""
    batch, m, _, k = matrix_sizes(a)
    return [a, TensorType(INT64, (*batch, k)), TensorType(INT64, (*batch, m))]


@for_each_matrix(lu)
def _lu(a: np.ndarray) -> list[np.ndarray]:
    require_finite("lu", a)
    packed, swaps, _ = routine("getrf", a.dtype)(a)
    order = list(range(len(a)))
    for step, row in enumerate(swaps.tolist()):
        order[step], order[row] = order[row], order[step]
    return [packed, swaps.astype(INT64), np.array(order, INT64)]


def _solution_type(a: TensorType, b: TensorType) -> TensorType:
    batch, n = square_sizes(a)
    require_type(b, a.dtype, *batch, n, *b.shape[-1:])
    return b


@defop(library=True)
def lu_solve(a: TensorType, packed: TensorType, swaps: TensorType, b: TensorType, *, adjoint: bool) -> TensorType:
    """`x` with `a @ x = b`, or `a^H @ x = b`. It is computed from the results of `lu`, and differentiated in `a`."""
    require_type(packed, a.dtype, *a.shape)
    require_type(swaps, INT64, *a.shape[:-1])
    return _solution_type(a, b)


@for_each_matrix(lu_solve)
def _lu_solve(a: np.ndarray, packed: np.ndarray, swaps: np.ndarray, b: np.ndarray, *, adjoint: bool) -> np.ndarray:
    if not packed.diagonal().all():
        require_zero(int(np.argmin(packed.diagonal() != 0)) + 1, "lu_solve", SINGULAR)
    return routine("getrs", a.dtype)(packed, swaps, b, trans=CONJUGATE_TRANSPOSE * adjoint)[0]


@defop(library=True)
def solve_triangular(a: TensorType, b: TensorType, *, lower: bool, unit_diagonal: bool, adjoint: bool) -> TensorType:
    """`x` with `a @ x = b`, or `a^H @ x = b`. Only one triangle of `a` is read."""
    return _solution_type(a, b)


@for_each_matrix(solve_triangular)
def _solve_triangular(a: np.ndarray, b: np.ndarray, *, lower: bool, unit_diagonal: bool, adjoint: bool) -> np.ndarray:
    if not np.isfinite(a).all():
        require_finite("solve_triangular", np.tril(a if lower else a.T, -unit_diagonal))
    x, info = routine("trtrs", a.dtype)(a, b, lower=lower, trans=CONJUGATE_TRANSPOSE * adjoint, unitdiag=unit_diagonal)
    require_zero(info, "solve_triangular", SINGULAR)
    return x
