"""The singular value decomposition, whole and truncated."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.bind import bind, bind_many
from tfc.frontend.conversion import ArrayLike, as_array, cast, check
from tfc.frontend.creation import zeros
from tfc.frontend.diagonals import diagonal
from tfc.frontend.elementwise import minimum, stop_gradient_of, where
from tfc.frontend.manipulation import concatenate, window
from tfc.frontend.measured import measure
from tfc.frontend.sizes import as_dim, as_size, is_size
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.ops import factorizations
from tfc.ir.types import INT64
from tfc.linalg.operands import adjoint, as_hermitian, as_matrices
from tfc.linalg.triangular import complement


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """`a = (U[..., :k] * S) @ Vh[..., :k, :]`, with the `k` values of `S` descending."""
    x = as_hermitian("svd", a) if hermitian else as_matrices("svd", a)
    if not compute_uv:
        return bind(factorizations.svdvals, x)
    u, s, vh = bind_many(factorizations.svd, [x], {})
    return SVDResult(_completed(u), s, adjoint(_completed(adjoint(vh)))) if full_matrices else SVDResult(u, s, vh)


def _completed(vectors: Array) -> Array:
    """A unitary matrix that starts with `vectors`. LAPACK's own has no derivative that could be written down."""
    if vectors._type.shape[-2] == vectors._type.shape[-1]:
        return vectors
    _, r, reflected = bind_many(factorizations.qr, [stop_gradient_of(vectors)], {})
    q = where(diagonal(r, 0, -2, -1).real[..., None, :] < 0, -vectors, vectors)
    return concatenate([vectors, complement(q, reflected)], axis=-1)


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values, descending."""
    return bind(factorizations.svdvals, as_matrices("svdvals", x))


def is_above(s: Array, rtol: ArrayLike) -> Array:
    """Which singular values exceed `rtol` times the largest."""
    return s > s[..., :1] * as_array(rtol)[..., None]


def rounding_level(a: Array) -> Array:
    """NumPy's default for the relative size of the singular values that count as zero."""
    return as_array(as_size(dims.maximum(*a._type.shape[-2:]))) * float(np.finfo(a.dtype).eps)


def matrix_rank(A: ArrayLike, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Array:
    """How many singular values exceed `tol`, or `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ArgumentError("matrix_rank takes tol or rtol, and was given both")
    if (x := as_array(A)).ndim < 2:
        return cast((x != 0).any(), INT64)
    x = as_matrices("matrix_rank", x)
    s = svd(stop_gradient_of(x), compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (s > as_array(tol)[..., None]).sum(-1)
    return is_above(s, rounding_level(x) if rtol is None else rtol).sum(-1)


def _cut(name: str, a: Array, max_rank: Any, rtol: ArrayLike) -> tuple[list[Array], Array]:
    """The thin SVD, as constants, and which values each matrix keeps. That mask is as long as the largest rank."""
    factors = bind_many(factorizations.svd, [stop_gradient_of(a)], {})
    tolerance = stop_gradient_of(as_array(rtol))
    check((tolerance >= 0).all(), ArgumentError, f"{name}: rtol must be 0 or more")
    is_kept = is_above(factors[1], tolerance)
    count, bound = is_kept.sum(-1).max(initial=0), is_kept._type.shape[-1]
    if max_rank is not None:
        limit = as_array(max_rank)
        if limit.dtype.kind not in "iu" or limit.ndim:
            raise DTypeError(f"{name}: max_rank must be an integer or None, not {limit._type}")
        check(limit >= 0, ArgumentError, f"{name}: max_rank must be 0 or more", "For no limit, pass None.")
        count = minimum(count, cast(limit, INT64))
        bound = dims.minimum(bound, dims.maximum(as_dim(max_rank), 0)) if is_size(max_rank) else bound
    return factors, window(is_kept, is_kept.ndim - 1, 0, measure(count, bound))


def svd_truncated(a: ArrayLike, max_rank: Any = None, rtol: ArrayLike = 0.0) -> SVDResult:
    """The thin SVD, cut to at most `max_rank` values: those above `rtol * s[0]`. The rank is a run-time size.

    A stack gets the largest rank of its matrices, and the values that a matrix does not keep are 0.
    """
    x = as_matrices("svd_truncated", a)
    factors, is_kept = _cut("svd_truncated", x, max_rank, rtol)
    u, s, vh = bind_many(factorizations.leading_triplets, [x, *factors, zeros(is_kept._type.shape, bool)], {})
    return SVDResult(u, where(is_kept, s, 0) if x.ndim > 2 else s, vh)


def low_rank(a: ArrayLike, max_rank: Any = None, rtol: ArrayLike = 0.0) -> tuple[Array, Array]:
    """`q` with orthonormal columns, and `b`, whose product is the approximation of `svd_truncated`.

    Its derivatives need only a gap at the cut. They are exact for any function that is unchanged by
    `q -> q @ g` and `b -> g^H @ b`, with `g` unitary.
    """
    x = as_matrices("low_rank", a)
    factors, is_kept = _cut("low_rank", x, max_rank, rtol)
    q = bind(factorizations.leading_triplets, x, *factors, is_kept)
    b = adjoint(q) @ x
    return q, where(is_kept[..., None], b, 0) if x.ndim > 2 else b
