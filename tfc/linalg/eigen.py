"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.functions.elementwise import sign, sqrt, stop_gradient_of, where
from tfc.frontend.functions.reductions import squared_magnitude
from tfc.ir.errors import ArgumentError
from tfc.ir.ops import factorizations
from tfc.linalg.operands import adjoint, as_hermitian, as_square, in_common_precision, in_phase
from tfc.linalg.solves import solve_triangular
from tfc.linalg.triangular import cholesky


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def _standard_problem(name: str, a: ArrayLike, b: Any, triangle: str, type: int) -> tuple[Array, Array | None]:
    """A Hermitian matrix with the eigenvalues of the problem, and the lower Cholesky factor of `b` if there is one."""
    if isinstance(b, str):  # NumPy has UPLO in this place.
        b, triangle = None, b
    if triangle not in ("L", "U", "l", "u"):
        raise ArgumentError(f'{name}: UPLO must be "L" or "U", not {triangle!r}')
    if type not in (1, 2, 3):
        raise ArgumentError(f"{name}: type must be 1, 2 or 3, not {type!r}")
    lower = triangle.upper() == "L"
    if b is None:
        return as_hermitian(name, a, lower), None
    x, metric = (as_hermitian(name, each, lower) for each in in_common_precision(name, a, b))
    message = f"{name}: the shapes of {x._type} and {metric._type} do not fit"
    factor = cholesky(conform(metric, metric._type.shape[:-2] + x._type.shape[-2:], message))
    if type == 1:
        reduced = solve_triangular(factor, adjoint(solve_triangular(factor, x, lower=True)), lower=True)
    else:
        reduced = adjoint(factor) @ x @ factor
    return as_hermitian(name, reduced), factor


def eigh(a: ArrayLike, b: Any = None, *, UPLO: str = "L", type: int = 1) -> EighResult:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. One triangle is read.

    With a positive definite `b`, they solve `a v = w b v`, or for `type` 2 and 3, `a b v = w v` and `b a v = w v`.
    A string in the place of `b` is NumPy's `UPLO`.
    """
    matrix, factor = _standard_problem("eigh", a, b, UPLO, type)
    values, vectors = bind_many(factorizations.eigh, [matrix], {})
    if factor is not None:
        vectors = factor @ vectors if type == 3 else solve_triangular(factor, vectors, "C", lower=True)
    return EighResult(values, in_phase(vectors)[0])


def eigvalsh(a: ArrayLike, b: Any = None, *, UPLO: str = "L", type: int = 1) -> Array:
    """The eigenvalues of `eigh` alone."""
    return bind(factorizations.eigvalsh, _standard_problem("eigvalsh", a, b, UPLO, type)[0])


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
