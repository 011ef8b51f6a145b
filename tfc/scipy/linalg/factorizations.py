"""SciPy's factorisations, and the range that the SVD gives."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.functions.manipulation import atleast_2d
from tfc.frontend.functions.padding import pad
from tfc.linalg import singular, triangular
from tfc.linalg.operands import as_matrices, require_among
from tfc.linalg.singular import rounding_level
from tfc.linalg.spaces import SVD_DRIVERS
from tfc.linalg.truncation import svd_truncated
from tfc.scipy.linalg.options import refuse


def cholesky(a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The upper triangle `u` with `a = u^H @ u`, or the lower one. Only that triangle of `a` is read."""
    return triangular.cholesky(atleast_2d(a), upper=not lower)


def lu(
    a: ArrayLike, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True, p_indices: bool = False
) -> tuple[Array, ...]:
    """`p, l, u` with `a = p @ l @ u`."""
    return triangular.lu(a, permute_l, p_indices=p_indices)


def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> Any:
    """`q, r` with `a = q @ r`. `q` is square unless the mode is "economic", and the mode "r" gives `(r,)`.

    With `pivoting`, one more result `p` has `a[:, p] = q @ r`.
    """
    require_among("qr", "mode", mode, ("full", "qr", "r", "economic", "raw"))
    refuse("qr", 'the mode "raw"', mode == "raw")
    x = as_matrices("qr", a)
    if mode != "r":
        return tuple(triangular.qr(x, "reduced" if mode == "economic" else "complete", pivoting=pivoting))
    _, r, *order = triangular.qr(x, pivoting=pivoting)
    r = pad(r, [*[(0, 0)] * (x.ndim - 2), (0, x.shape[-2] - r.shape[-2]), (0, 0)])
    return (r, *order) if x.ndim == 2 or pivoting else r  # As in SciPy, a stack loses the tuple.


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """`u, s, vh`, or `s` alone."""
    require_among("svd", "lapack_driver", lapack_driver, SVD_DRIVERS)
    result = singular.svd(a, full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


def svdvals(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The singular values, descending."""
    return singular.svdvals(a)


def orth(A: ArrayLike, rcond: Any = None) -> Array:
    """Orthonormal columns that span the range. Their number is a run-time size."""
    x = as_matrices("orth", A)
    refuse("orth", "stacks of matrices", x.ndim > 2, "Their ranks may differ. Take one at a time.")
    return svd_truncated(x, rtol=rounding_level(x) if rcond is None else rcond).U
