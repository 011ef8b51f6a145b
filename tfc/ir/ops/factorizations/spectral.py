"""Singular values and eigenvalues, with their vectors."""

from __future__ import annotations

import numpy as np

from tfc.ir.lapack import NO_CONVERGENCE
from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.matrices import (
    for_each_matrix,
    matrix_sizes,
    require_finite,
    require_zero,
    routine,
    square_sizes,
    workspace,
)
from tfc.ir.types import TensorType, real_dtype


@defop(library=True)
def svd(a: TensorType) -> list[TensorType]:
    """The thin decomposition `u, s, vh`, with `s` descending."""
    batch, m, n, k = matrix_sizes(a)
    return [a.with_shape((*batch, m, k)), TensorType(real_dtype(a.dtype), (*batch, k)), a.with_shape((*batch, k, n))]


@defop(library=True)
def svdvals(a: TensorType) -> TensorType:
    """The `s` of `svd` alone."""
    return svd.type_rule(a)[1]


@for_each_matrix(svd)
def _svd(a: np.ndarray, vectors: bool = True) -> list[np.ndarray]:
    require_finite("svd", a)
    # Divide and conquer is the faster one, and QR iteration converges on more matrices.
    for driver in ("gesdd", "gesvd"):
        length = workspace(driver, a.dtype, *a.shape, compute_uv=vectors, full_matrices=False)
        *factors, info = routine(driver, a.dtype)(a, compute_uv=vectors, full_matrices=False, lwork=length)
        if not info:
            break
    require_zero(info, "svd", NO_CONVERGENCE)
    return factors


for_each_matrix(svdvals)(lambda a: _svd(a, vectors=False)[1])


@defop(library=True)
def eigh(a: TensorType) -> list[TensorType]:
    """The ascending eigenvalues and the eigenvectors of `a`, which is Hermitian, as its tangents must be."""
    batch, n = square_sizes(a)
    return [TensorType(real_dtype(a.dtype), (*batch, n)), a]


@defop(library=True)
def eigvalsh(a: TensorType) -> TensorType:
    """The eigenvalues of `eigh` alone."""
    return eigh.type_rule(a)[0]


@for_each_matrix(eigh)
def _eigh(a: np.ndarray, vectors: bool = True) -> list[np.ndarray]:
    require_finite("eigh", a)
    length = workspace("syevd", a.dtype, len(a), compute_v=vectors, lower=True)
    *factors, info = routine("syevd", a.dtype)(a, compute_v=vectors, lower=True, lwork=length)
    require_zero(info, "eigh", NO_CONVERGENCE)
    return factors


for_each_matrix(eigvalsh)(lambda a: _eigh(a, vectors=False)[0])


@defop(library=True)
def eig(a: TensorType) -> list[TensorType]:
    """The eigenvalues, and the right and left eigenvectors, all complex. `left^H right = 1`, or `left` is infinite."""
    batch, n = square_sizes(a)
    dtype = np.result_type(a.dtype, 1j)
    return [TensorType(dtype, (*batch, n)), a.with_dtype(dtype), a.with_dtype(dtype)]


def eig_exponent_limit(dtype: np.dtype) -> int:
    """Well beyond this power of two `geev` scales the matrix, and that of SciPy 1.17 does not scale the values back."""
    return np.finfo(dtype).maxexp // 4


@for_each_matrix(eig)
def _eig(a: np.ndarray) -> list[np.ndarray]:
    require_finite("eig", a)
    length = workspace("geev", a.dtype, len(a), compute_vl=False)
    exponent, limit = int(np.frexp(abs(np.stack([a.real, a.imag])).max())[1]), eig_exponent_limit(a.dtype)
    scale = 2.0 ** (exponent - min(max(exponent, -limit), limit))
    *values, _, packed, info = routine("geev", a.dtype)(a * (1 / scale), compute_vl=False, lwork=length)
    require_zero(info, "eig", NO_CONVERGENCE)
    w, right = (values[0], packed) if a.dtype.kind == "c" else _as_complex(values[0], values[1], packed)
    # LAPACK's own left vectors would not be dual to the right ones where eigenvalues are equal.
    *_, left, is_defective = routine("gesv", right.dtype)(right.conj().T, np.eye(len(a), dtype=right.dtype))
    return [w * scale, right, np.full_like(right, np.inf) if is_defective else left]


def _as_complex(real: np.ndarray, imag: np.ndarray, packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vectors of a conjugate pair come as two real columns: the real part, then the imaginary part."""
    vectors, (firsts,) = packed + 0j, np.nonzero(imag > 0)
    vectors[:, firsts] += 1j * packed[:, firsts + 1]
    vectors[:, firsts + 1] = vectors[:, firsts].conj()
    return real + 1j * imag, vectors
