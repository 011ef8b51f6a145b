"""The singular value decomposition, cut to a rank that is found at run time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_size, is_size
from tfc.frontend.core.trace import current_scope, is_in_eager_derivative
from tfc.frontend.functions.creation import zeros
from tfc.frontend.functions.elementwise import minimum, stop_gradient_of, where
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.ops import factorizations
from tfc.ir.types import INT64
from tfc.linalg.operands import adjoint, as_matrices, in_phase
from tfc.linalg.singular import SVDResult, is_above

# The share of the largest value within which the columns of `low_rank` stand only for the space that they span.
_CLOSE = 1e-3


class _Cut(NamedTuple):
    # The thin SVD, as constants.
    factors: list[Array]
    # Which values each matrix keeps. It is as long as the largest rank.
    is_kept: Array
    # Which matrices have lost a value only because it is exactly 0.
    is_loose: Array
    keeps_zeros: bool

    def triplets(self, a: Array, groups: Array, use: str) -> list[Array]:
        return bind_many(factorizations.leading_triplets, [a, *self.factors, groups, self.is_loose], {"use": use})


def _keeps_zeros(a: Array, tolerance: Array) -> bool:
    """Without a tolerance, a value of 0 is kept next to the point, so the derivative needs its vectors.

    Compiled code takes it again with a larger rank. Outside `jit` the rank is a plain integer, which cannot change.
    """
    if tolerance._data is not None and tolerance._data.all():
        return False
    if a._data is not None:
        return a._trace is not None
    is_eager = current_scope().is_for_eager_derivative = is_in_eager_derivative()
    return is_eager


def _cut(name: str, a: Array, max_rank: Any, rtol: ArrayLike) -> _Cut:
    factors = bind_many(factorizations.svd, [stop_gradient_of(a)], {})
    s, tolerance = factors[1], stop_gradient_of(as_array(rtol))
    check((tolerance >= 0).all(), ArgumentError, f"{name}: rtol must be 0 or more")
    bound = s._type.shape[-1]
    most = as_array(as_size(bound))
    if max_rank is not None:
        limit = as_array(max_rank)
        if limit.dtype.kind not in "iu" or limit.ndim:
            raise DTypeError(f"{name}: max_rank must be an integer or None, not {limit._type}")
        check(limit >= 0, ArgumentError, f"{name}: max_rank must be 0 or more", "For no limit, pass None.")
        most = minimum(most, cast(limit, INT64))
        bound = dims.minimum(bound, dims.maximum(as_dim(max_rank), 0)) if is_size(max_rank) else bound
    is_kept, keeps_zeros = is_above(s, tolerance), _keeps_zeros(a, tolerance)
    is_kept = is_kept | (tolerance[..., None] == 0) if keeps_zeros else is_kept
    ranks = minimum(is_kept.sum(-1), most)
    is_kept = window(is_kept, s.ndim - 1, 0, measure(ranks.max(initial=0), bound))
    return _Cut(factors, is_kept, (tolerance == 0) & (ranks < most), keeps_zeros)


def svd_truncated(a: ArrayLike, max_rank: Any = None, rtol: ArrayLike = 0.0) -> SVDResult:
    """The thin SVD, cut to at most `max_rank` values: those above `rtol * s[0]`. The rank is a run-time size.

    A stack gets the largest rank of its matrices, and the values that a matrix does not keep are 0.
    """
    x = as_matrices("svd_truncated", a)
    cut = _cut("svd_truncated", x, max_rank, rtol)
    u, s, vh, _ = cut.triplets(x, zeros(cut.is_kept._type.shape, INT64), "triplets")
    if cut.keeps_zeros:  # The caller may take their logarithm.
        s = s + where(s == 0, stop_gradient_of(s[..., :1]) * float(np.finfo(s.dtype).eps) ** 2, 0)
    u, vh = in_phase(u, vh)
    return SVDResult(u, where(cut.is_kept, s, 0) if x.ndim > 2 else s, vh)


def low_rank(a: ArrayLike, max_rank: Any = None, rtol: ArrayLike = 0.0) -> tuple[Array, Array]:
    """`q` with orthonormal columns, and `b`, whose product is the approximation of `svd_truncated`.

    Columns of `q` whose values are within 0.001 of the largest of each other stand only for the space that they span.
    So its derivatives cost no more where kept values are equal.
    """
    x = as_matrices("low_rank", a)
    cut = _cut("low_rank", x, max_rank, rtol)
    s = window(cut.factors[1], x.ndim - 2, 0, cut.is_kept._type.shape[-1])
    starts_group = _previous(s) - s > _CLOSE * s[..., :1]
    if x.ndim > 2:
        starts_group = starts_group | (_previous(cut.is_kept) != cut.is_kept)
    q, _, _, x = cut.triplets(x, starts_group.cumsum(-1), "spaces")
    (q,) = in_phase(q)
    b = adjoint(q) @ x
    return q, where(cut.is_kept[..., None], b, 0) if x.ndim > 2 else b


def _previous(x: Array) -> Array:
    return window(concatenate([x[..., :1], x], axis=-1), x.ndim - 1, 0, x._type.shape[-1])
