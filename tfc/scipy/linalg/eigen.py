"""SciPy's eigenvalue problems."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dims
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import iota, ones_like
from tfc.frontend.functions.manipulation import stack, window
from tfc.frontend.indexing.selection import take
from tfc.ir.errors import ArgumentError
from tfc.ir.relations import at_most
from tfc.linalg import eigen
from tfc.scipy.linalg.options import refuse, require_among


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


def _by_index(results: list[Array], subset: Any) -> list[Array]:
    ends, n = as_dims(subset), results[0]._type.shape[-1]
    message = f"eigh: subset_by_index must be a pair with 0 <= first <= last < {n}, not {ends}"
    if len(ends) != 2:
        raise ArgumentError(message)
    first, last = ends
    for relation in (at_most(0, first), at_most(first, last), at_most(last + 1, n)):
        guard(relation, message, error=ArgumentError)
    return [window(x, x.ndim - 1, first, last - first + 1) for x in results]


def _by_value(results: list[Array], subset: Any) -> list[Array]:
    values, ends = results[0], as_array(subset)
    refuse("eigh", "subset_by_value for a stack of matrices", values.ndim > 1, "Use subset_by_index.")
    message = "eigh: subset_by_value must be a pair with low < high"
    if ends.ndim != 1 or ends.shape[0] != 2:
        raise ArgumentError(message)
    check(ends[0] < ends[1], ArgumentError, message)
    first = (values <= ends[0]).sum()
    count = measure((values <= ends[1]).sum() - first, values._type.shape[0])
    return [take(x, first + iota(count), -1, mode="clip") for x in results]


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
        results = _by_index(results, subset_by_index)
    if subset_by_value is not None:
        results = _by_value(results, subset_by_value)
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
