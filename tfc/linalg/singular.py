"""The singular value decomposition, and the rank."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.diagonals import diagonal
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.manipulation import concatenate
from tfc.ir import dims
from tfc.ir.errors import ArgumentError
from tfc.ir.ops import factorizations
from tfc.ir.types import INT64
from tfc.linalg.operands import adjoint, as_hermitian, as_matrices, in_phase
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
    u, vh = in_phase(u, vh)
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
