"""SciPy's factorisations, and the spaces that the SVD gives."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.functions.elementwise import stop_gradient_of
from tfc.frontend.functions.manipulation import atleast_2d, window
from tfc.frontend.functions.padding import pad
from tfc.linalg import singular, triangular
from tfc.linalg.operands import adjoint, as_matrices
from tfc.linalg.singular import is_above, rounding_level
from tfc.linalg.truncation import svd_truncated
from tfc.scipy.linalg.options import refuse, require_among

_SVD_DRIVERS = ("gesdd", "gesvd")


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
    """`q, r` with `a = q @ r`. `q` is square unless the mode is "economic", and the mode "r" gives `(r,)`."""
    require_among("qr", "mode", mode, ("full", "qr", "r", "economic", "raw"))
    refuse("qr", 'the mode "raw"', mode == "raw")
    refuse("qr", "pivoting=True", pivoting, "To find a rank, use svd.")
    x = as_matrices("qr", a)
    if mode != "r":
        return tuple(triangular.qr(x, "reduced" if mode == "economic" else "complete"))
    _, r = triangular.qr(x)
    r = pad(r, [*[(0, 0)] * (x.ndim - 2), (0, x.shape[-2] - r.shape[-2]), (0, 0)])
    return (r,) if x.ndim == 2 else r  # As in SciPy, a stack loses the tuple.


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """`u, s, vh`, or `s` alone."""
    require_among("svd", "lapack_driver", lapack_driver, _SVD_DRIVERS)
    result = singular.svd(a, full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


def svdvals(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The singular values, descending."""
    return singular.svdvals(a)


def polar(a: ArrayLike, side: str = "right") -> tuple[Array, Array]:
    """`u` with orthonormal columns or rows and a semidefinite `p`, with `a = u @ p`, or for "left" `a = p @ u`."""
    require_among("polar", "side", side, ("right", "left"))
    u, s, vh = singular.svd(as_matrices("polar", a), full_matrices=False)
    vectors = adjoint(vh) if side == "right" else u
    return u @ vh, (vectors * s[..., None, :]) @ adjoint(vectors)


def _with_cut_off(name: str, a: ArrayLike, rcond: Any) -> tuple[Array, Array]:
    x = as_matrices(name, a)
    refuse(name, "stacks of matrices", x.ndim > 2, "Their ranks may differ. Take one at a time.")
    return x, rounding_level(x) if rcond is None else as_array(rcond)


def orth(A: ArrayLike, rcond: Any = None) -> Array:
    """Orthonormal columns that span the range. Their number is a run-time size."""
    x, rtol = _with_cut_off("orth", A, rcond)
    return svd_truncated(x, rtol=rtol).U


def null_space(
    A: ArrayLike,
    rcond: Any = None,
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Array:
    """Orthonormal columns that span the null space. Their number is a run-time size."""
    require_among("null_space", "lapack_driver", lapack_driver, _SVD_DRIVERS)
    x, rtol = _with_cut_off("null_space", A, rcond)
    _, s, vh = singular.svd(x)
    rank = measure(is_above(stop_gradient_of(s), rtol).sum(), s._type.shape[0])
    return adjoint(window(vh, 0, rank, vh._type.shape[0] - rank))
