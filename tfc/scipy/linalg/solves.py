"""SciPy's square systems and inverses."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.functions.creation import eye
from tfc.frontend.functions.diagonals import tril, triu
from tfc.frontend.functions.manipulation import atleast_1d, atleast_2d
from tfc.linalg import solves
from tfc.linalg.factored import cho_solve
from tfc.linalg.operands import as_hermitian, as_square, in_common_precision, require_among
from tfc.linalg.triangular import cholesky

_ABBREVIATIONS = {
    None: "general",
    "gen": "general",
    "sym": "symmetric",
    "her": "hermitian",
    "pos": "positive definite",
}
_STRUCTURES = (
    *("general", "symmetric", "hermitian", "positive definite"),
    *("diagonal", "tridiagonal", "banded", "upper triangular", "lower triangular"),
)


def _solve(name: str, a: Array, b: Array, assume_a: str | None, lower: bool, transposed: bool) -> Array:
    """It reads only the part of `a` that the structure names."""
    require_among(name, "assume_a", assume_a, (*_ABBREVIATIONS, *_STRUCTURES))
    structure, lower = _ABBREVIATIONS.get(assume_a, assume_a), bool(lower)
    if structure in ("upper triangular", "lower triangular"):
        return solves.solve_triangular(a, b, int(bool(transposed)), structure == "lower triangular")
    if transposed:
        a, lower = a.mT, not lower
    match structure:
        case "positive definite":
            return cho_solve((cholesky(a, upper=not lower), lower), b)
        case "diagonal":
            return solves.solve_triangular(tril(a), b)
        case "tridiagonal":
            a = triu(tril(a, 1), -1)
        case "hermitian":
            a = as_hermitian(name, a, lower)
        case "symmetric":
            a = tril(a) + tril(a, -1).mT if lower else triu(a) + triu(a, 1).mT
    return solves.solve(a, b)


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    """`x` with `a @ x = b`, or `a.T @ x = b`."""
    matrix, given = in_common_precision("solve", a, b)
    return _solve("solve", as_square("solve", atleast_2d(matrix)), atleast_1d(given), assume_a, lower, transposed)


def inv(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    """The inverse."""
    matrix = as_square("inv", a)
    return _solve("inv", matrix, eye(matrix.shape[-1], dtype=matrix.dtype), assume_a, lower, transposed=False)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """`x` with `a @ x = b`, from one triangle of `a`."""
    return solves.solve_triangular(a, b, trans, lower, unit_diagonal)
