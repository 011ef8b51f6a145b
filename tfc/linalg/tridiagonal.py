"""The eigenvalue problem of a Hermitian tridiagonal matrix, with SciPy's arguments. It is solved as a dense one."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import eye, zeros
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import concatenate
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.relations import at_most
from tfc.linalg.eigen import eigh, eigvalsh
from tfc.linalg.operands import in_common_precision, require_among
from tfc.linalg.subsets import by_index, by_value

_NAME = "eigh_tridiagonal"
_SUBSETS = {
    spelling: subset
    for subset, *spellings in ((None, "a", "all", 0), (by_value, "v", "value", 1), (by_index, "i", "index", 2))
    for spelling in spellings
}


def _lower_triangle(d: ArrayLike, e: ArrayLike) -> Array:
    if as_array(d).dtype.kind == "c":
        raise DTypeError(f"{_NAME}: the diagonal of a Hermitian matrix must be real, not {as_array(d)._type}")
    diagonal, below = in_common_precision(_NAME, d, e)
    message = f"{_NAME}: d must have one more element than e, and they are {diagonal._type} and {below._type}"
    if not diagonal.ndim or not below.ndim:
        raise ShapeError(message)
    n, batch = diagonal._type.shape[-1], below._type.shape[:-1]
    guard(at_most(1, n), message)
    longer = conform(concatenate([below, zeros((*batch, 1), below.dtype)], axis=-1), (*batch, n), message)
    others = where(eye(diagonal.shape[-1], k=-1, dtype=bool), longer[..., None, :], 0)
    return where(eye(diagonal.shape[-1], dtype=bool), diagonal[..., None, :], others)


def eigh_tridiagonal(
    d: ArrayLike,
    e: ArrayLike,
    eigvals_only: bool = False,
    select: Any = "a",
    select_range: Any = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
) -> Any:
    """The ascending eigenvalues and the eigenvectors of the matrix with `d` on its diagonal, and `e` below that.

    `select` "i" keeps those from one index of `select_range` to the other, and "v" those in `(low, high]`.
    """
    require_among(_NAME, "lapack_driver", lapack_driver, ("auto", "stemr", "sterf", "stebz", "stev", "stevd"))
    require_among(_NAME, "select", select := select.lower() if isinstance(select, str) else select, _SUBSETS)
    if (subset := _SUBSETS[select]) is not None and select_range is None:
        raise ArgumentError(f"{_NAME}: select={select!r} needs a select_range")
    matrix = _lower_triangle(d, e)
    results = [eigvalsh(matrix)] if eigvals_only else list(eigh(matrix))
    if subset is not None:
        results = subset(f"{_NAME}: select_range", results, select_range)
    return results[0] if eigvals_only else tuple(results)


def eigvalsh_tridiagonal(
    d: ArrayLike,
    e: ArrayLike,
    select: Any = "a",
    select_range: Any = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
) -> Array:
    """The eigenvalues of `eigh_tridiagonal` alone."""
    return eigh_tridiagonal(d, e, True, select, select_range, lapack_driver=lapack_driver)
