"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.functions.elementwise import sign, sqrt, stop_gradient_of, where
from tfc.frontend.functions.reductions import squared_magnitude
from tfc.ir.errors import ArgumentError
from tfc.ir.ops import factorizations
from tfc.linalg.operands import as_hermitian, as_square, in_phase


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def _from_triangle(name: str, a: ArrayLike, triangle: str) -> Array:
    if triangle not in ("L", "U", "l", "u"):
        raise ArgumentError(f'{name}: UPLO must be "L" or "U", not {triangle!r}')
    return as_hermitian(name, a, lower=triangle.upper() == "L")


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. One triangle is read."""
    values, vectors = bind_many(factorizations.eigh, [_from_triangle("eigh", a, UPLO)], {})
    return EighResult(values, in_phase(vectors)[0])


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    """The eigenvalues of `eigh` alone."""
    return bind(factorizations.eigvalsh, _from_triangle("eigvalsh", a, UPLO))


def eig(a: ArrayLike) -> EigResult:
    """The eigenvalues and right eigenvectors of a square matrix. Both are complex, whatever their values."""
    values, vectors, _ = bind_many(factorizations.eig, [as_square("eig", a)], {})
    # LAPACK gives each vector length 1, and makes its largest element real. Doing so again gives the derivative of it.
    fixed = stop_gradient_of(vectors)
    real_sizes = where(fixed.imag == 0, abs(fixed.real), 0)
    is_largest = real_sizes == real_sizes.max(-2, keepdims=True, initial=0)
    anchor = where(is_largest & (is_largest.cumsum(-2) == 1), vectors, 0).sum(-2, keepdims=True)
    phase = where(anchor == 0, 1, sign(anchor) * sign(stop_gradient_of(anchor)).conj())
    return EigResult(values, vectors * (phase.conj() / sqrt(squared_magnitude(vectors).sum(-2, keepdims=True))))


def eigvals(a: ArrayLike) -> Array:
    """The eigenvalues of `eig` alone."""
    return bind(factorizations.eig, as_square("eigvals", a))
