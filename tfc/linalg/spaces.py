"""The polar decomposition and the null space, with SciPy's arguments. The SVD gives both."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import window
from tfc.linalg.operands import adjoint, as_matrices, require_among
from tfc.linalg.singular import is_above, rounding_level, svd

SVD_DRIVERS = ("gesdd", "gesvd")


def polar(a: ArrayLike, side: str = "right") -> tuple[Array, Array]:
    """`u` with orthonormal columns or rows and a semidefinite `p`, with `a = u @ p`, or for "left" `a = p @ u`."""
    require_among("polar", "side", side, ("right", "left"))
    u, s, vh = svd(as_matrices("polar", a), full_matrices=False)
    vectors = adjoint(vh) if side == "right" else u
    return u @ vh, (vectors * s[..., None, :]) @ adjoint(vectors)


def null_space(
    A: ArrayLike,
    rcond: Any = None,
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Array:
    """Orthonormal columns that span the null space. Their number is a run-time size.

    A stack gets the largest number of its matrices, and the first columns are 0 in a matrix that has fewer.
    """
    require_among("null_space", "lapack_driver", lapack_driver, SVD_DRIVERS)
    _, s, vh = svd(x := as_matrices("null_space", A))
    ranks, n = is_above(s, rounding_level(x) if rcond is None else as_array(rcond)).sum(-1), x._type.shape[-1]
    count = measure((as_size(n) - ranks).max(initial=0), n)
    vectors = adjoint(window(vh, x.ndim - 2, n - count, count))
    return where(iota(count) + as_size(n - count) >= ranks[..., None, None], vectors, 0) if x.ndim > 2 else vectors
