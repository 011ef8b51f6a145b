"""The pseudo-inverse, and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.creation import eye, zeros
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.manipulation import window
from tfc.frontend.functions.reductions import squared_magnitude
from tfc.ir import dims
from tfc.ir.errors import ArgumentError
from tfc.ir.ops import factorizations
from tfc.ir.types import INT64
from tfc.linalg.operands import MatrixShapeError, adjoint, as_hermitian, as_matrices, in_common_precision
from tfc.linalg.singular import is_above, rounding_level, svdvals
from tfc.linalg.solves import solve

_NOT_GIVEN: Any = object()


def pseudo_inverse_times(a: Array, rtol: ArrayLike, b: Array | None) -> tuple[Array, Array]:
    """`pinv(a) @ b`, and which singular values count.

    It inverts `a` between its two kept spaces, so that the derivatives are exact at equal values, as in `low_rank`.
    """
    factors = bind_many(factorizations.svd, [stop_gradient_of(a)], {})
    s, is_kept = factors[1], is_above(factors[1], rtol)
    operands = [a, *factors, cast(is_kept, INT64), zeros(s._type.shape[:-1], bool)]
    u, _, vh, _ = bind_many(factorizations.leading_triplets, operands, {"use": "inverse"})
    uh, v = where(is_kept[..., None], adjoint(u), 0), where(is_kept[..., None, :], adjoint(vh), 0)
    # The product has the derivative, and `s` has the value without its rounding errors.
    product = uh @ a @ v
    diagonal = where(eye(s.shape[-1], dtype=bool), where(is_kept, s, 1)[..., None], 0)
    return v @ solve(diagonal + (product - stop_gradient_of(product)), uh if b is None else uh @ b), is_kept


def pinv(a: ArrayLike, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Array:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    x = as_hermitian("pinv", a) if hermitian else as_matrices("pinv", a)
    if rcond is None:
        rcond = 1e-15 if rtol is _NOT_GIVEN else rounding_level(x) if rtol is None else rtol
    elif rtol is not _NOT_GIVEN:
        raise ArgumentError("pinv takes rcond or rtol, and was given both")
    return pseudo_inverse_times(x, rcond, None)[0]


def lstsq(a: ArrayLike, b: ArrayLike, rcond: Any = None) -> tuple[Array, Array, Array, Array]:
    """The shortest `x` that minimises `|a @ x - b|`, the squared residuals, the rank and the singular values.

    As in NumPy, the residuals are empty unless `a` is tall and of full rank.
    """
    matrix, given = in_common_precision("lstsq", a, b)
    if matrix.ndim != 2 or given.ndim not in (1, 2):
        raise MatrixShapeError(f"lstsq takes a matrix, then a vector or a matrix, not {matrix._type} and {given._type}")
    (m, n), columns = matrix._type.shape, given[:, None] if given.ndim == 1 else given
    count = columns._type.shape[1]
    columns = conform(columns, (m, count), f"lstsq: the rows of {matrix._type} and {given._type} differ")
    rtol = rounding_level(matrix) if rcond is None else as_array(rcond)
    x, is_kept = pseudo_inverse_times(matrix, where(rtol < 0, np.finfo(matrix.dtype).eps / 2, rtol), columns)
    rank, most = is_kept.sum(), count * dims.minimum(dims.maximum(m - n, 0), 1)
    length = 0 if most == 0 else measure(where(rank == as_size(n), as_size(most), 0), count)
    residuals = window(squared_magnitude(matrix @ x - columns).sum(0), 0, 0, length)
    return x[:, 0] if given.ndim == 1 else x, residuals, rank.astype("int32"), svdvals(matrix)
