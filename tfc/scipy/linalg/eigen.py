"""SciPy's eigenvalue problems."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.functions.creation import ones_like
from tfc.frontend.functions.manipulation import stack
from tfc.ir.errors import ArgumentError
from tfc.linalg import eigen
from tfc.linalg.operands import require_among
from tfc.linalg.subsets import by_index, by_value
from tfc.scipy.linalg.options import refuse


def eig(
    a: ArrayLike,
    b: ArrayLike = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """The eigenvalues, and the right eigenvectors. Both are complex, whatever their values."""
    refuse("eig", "a second matrix", b is not None, "Use eigh(a, b), or for a well-conditioned b, eig(solve(b, a)).")
    refuse("eig", "left=True", left, "Up to their lengths, they are the columns of inv(right).conj().T.")
    values, vectors = eigen.eig(a) if right else (eigen.eigvals(a), None)
    if homogeneous_eigvals:
        values = stack([values, ones_like(values)], axis=-2)
    return (values, vectors) if right else values


def eigvals(
    a: ArrayLike,
    b: ArrayLike = None,
    overwrite_a: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Array:
    """The eigenvalues of `eig` alone."""
    return eig(a, b, right=False, homogeneous_eigvals=homogeneous_eigvals)


def eigh(
    a: ArrayLike,
    b: ArrayLike = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    """The ascending eigenvalues of a Hermitian problem, and its eigenvectors. A subset costs as much as all."""
    drivers = ("ev", "evd", "evr", "evx") if b is None else ("gv", "gvd", "gvx")
    require_among("eigh", "driver", driver, (None, *drivers))
    if subset_by_index is not None and subset_by_value is not None:
        raise ArgumentError("eigh takes subset_by_index or subset_by_value, and was given both")
    metric, triangle = None if b is None else as_array(b), "L" if lower else "U"
    if eigvals_only:
        results = [eigen.eigvalsh(a, metric, UPLO=triangle, type=type)]
    else:
        results = list(eigen.eigh(a, metric, UPLO=triangle, type=type))
    if subset_by_index is not None:
        results = by_index("eigh: subset_by_index", results, subset_by_index)
    if subset_by_value is not None:
        results = by_value("eigh: subset_by_value", results, subset_by_value)
    return results[0] if eigvals_only else tuple(results)


def eigvalsh(
    a: ArrayLike,
    b: ArrayLike = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Array:
    """The eigenvalues of `eigh` alone."""
    subsets = {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
    return eigh(a, b, lower=lower, eigvals_only=True, type=type, driver=driver, **subsets)
