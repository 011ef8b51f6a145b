"""The singular value decomposition, cut to a rank that is found at run time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import current_scope, is_in_eager_derivative
from tfc.frontend.functions.creation import iota, zeros
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.frontend.functions.reductions import squared_magnitude
from tfc.ir import dims
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.ops import factorizations
from tfc.ir.ops.factorizations.partial import suits
from tfc.ir.types import INT64
from tfc.linalg.operands import adjoint, as_matrices, in_phase
from tfc.linalg.ranks import Limits, limits_of, unit
from tfc.linalg.singular import SVDResult

# The share of the largest value within which the columns of `low_rank` stand only for the space that they span.
_CLOSE = 1e-3


class TruncatedSVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array
    error: Array


class _Cut(NamedTuple):
    # The thin SVD, as constants.
    factors: list[Array]
    # Which values each matrix keeps. It is as long as the largest rank.
    is_kept: Array
    # Which matrices have lost a value only because it is exactly 0.
    is_loose: Array
    keeps_zeros: bool
    # The further results of `partial_svd`, if the factors are its own, and whether the sizes suit its method.
    # Either of two methods may then have found the vectors, and their signs must not depend on which.
    partial: list[Array]
    is_suitable: Array | None

    def triplets(self, a: Array, groups: Array, use: str) -> list[Array]:
        operands = [a, *self.factors, groups, self.is_loose, *self.partial]
        return bind_many(factorizations.leading_triplets, operands, {"use": use})

    def error(self, a: Array, u: Array, b: Array) -> Array:
        """The discarded weight, from what `u @ b` leaves of `a`. One minus the kept weight would cancel."""
        s = self.factors[1]
        kept, scale = where(self.is_kept[..., None], b, 0) if a.ndim > 2 else b, unit(s)[..., None]
        lost, total = (squared_magnitude(x / scale).sum((-2, -1)) for x in (a - u @ kept, a))
        return where(self.is_kept.sum(-1) == as_size(s._type.shape[-1]), 0, lost / where(total == 0, 1, total))


def _keeps_zeros(a: Array, has_no_tolerance: Array) -> bool:
    """Without a tolerance, a value of 0 is kept next to the point, so the derivative needs its vectors.

    Compiled code takes it again with a larger rank. Outside `jit` the rank is a plain integer, which cannot change.
    """
    if has_no_tolerance._data is not None and not has_no_tolerance._data.any():
        return False
    if a._data is not None:
        return a._trace is not None
    is_eager = current_scope().is_for_eager_derivative = is_in_eager_derivative()
    return is_eager


def _suitability(a: Array, limits: Limits) -> Array | None:
    """Whether so few values are needed that a Krylov space may find them sooner. None if that cannot be."""
    side = dims.minimum(*a._type.shape[-2:])
    largest = min((size for size in a._type.shape[-2:] if isinstance(size, int)), default=MAX_AXIS_SIZE)
    if not limits.has_max_rank or not suits(largest, 1):
        return None
    is_suitable = suits(as_array(as_size(side)), limits.needed)
    return None if is_suitable._data is not None and not is_suitable._data else is_suitable


def _cut(a: Array, limits: Limits) -> _Cut:
    if (is_suitable := _suitability(a, limits)) is None:
        results = bind_many(factorizations.svd, [stop_gradient_of(a)], {})
    else:
        operands = [stop_gradient_of(a), stretch(limits.needed, a._type.shape[:-2])]
        results = bind_many(factorizations.partial_svd, operands, {"measures_rest": limits.weight is not None})
    factors, partial = results[:3], results[3:]
    keeps_zeros = _keeps_zeros(a, limits.has_no_tolerance)
    ranks, is_loose = limits.ranks(factors[1], partial[1] if partial else None, keeps_zeros)
    is_kept = iota(measure(ranks.max(initial=0), limits.bound)) < ranks[..., None]
    return _Cut(factors, is_kept, is_loose, keeps_zeros, partial, is_suitable)


def svd_truncated(
    a: ArrayLike,
    max_rank: Any = None,
    rtol: ArrayLike = 0.0,
    *,
    discarded_weight: ArrayLike = None,
    keep_multiplets: Any = False,
    return_error: bool = False,
) -> Any:
    """The thin SVD, cut to at most `max_rank` values: those above `rtol * s[0]`. The rank is a run-time size.

    `discarded_weight` is the share of `sum(s**2)` that may be dropped too. With `keep_multiplets`, which is True or a
    relative tolerance, equal values are kept or dropped together. `return_error` adds the share that was dropped.
    A stack gets the largest rank of its matrices, and the values that a matrix does not keep are 0.
    """
    x = as_matrices("svd_truncated", a)
    cut = _cut(x, limits_of("svd_truncated", x, max_rank, rtol, discarded_weight, keep_multiplets))
    u, s, vh, x = cut.triplets(x, zeros(cut.is_kept._type.shape, INT64), "triplets")
    if cut.keeps_zeros:  # The caller may take their logarithm.
        s = s + where(s == 0, stop_gradient_of(s[..., :1]) * float(np.finfo(s.dtype).eps) ** 2, 0)
    u, vh = in_phase(u, vh, sets_signs=cut.is_suitable)
    result = SVDResult(u, where(cut.is_kept, s, 0) if x.ndim > 2 else s, vh)
    return TruncatedSVDResult(*result, cut.error(x, u, adjoint(u) @ x)) if return_error else result


def low_rank(
    a: ArrayLike,
    max_rank: Any = None,
    rtol: ArrayLike = 0.0,
    *,
    discarded_weight: ArrayLike = None,
    keep_multiplets: Any = False,
    return_error: bool = False,
) -> tuple[Array, ...]:
    """`q` with orthonormal columns, and `b`, whose product is the approximation of `svd_truncated`.

    Columns of `q` whose values are within 0.001 of the largest of each other stand only for the space that they span.
    So its derivatives cost no more where kept values are equal.
    """
    x = as_matrices("low_rank", a)
    cut = _cut(x, limits_of("low_rank", x, max_rank, rtol, discarded_weight, keep_multiplets))
    s = window(cut.factors[1], x.ndim - 2, 0, cut.is_kept._type.shape[-1])
    starts_group = _previous(s) - s > _CLOSE * s[..., :1]
    if x.ndim > 2:
        starts_group = starts_group | (_previous(cut.is_kept) != cut.is_kept)
    q, _, _, x = cut.triplets(x, starts_group.cumsum(-1), "spaces")
    (q,) = in_phase(q, sets_signs=cut.is_suitable)
    b = adjoint(q) @ x
    result = q, where(cut.is_kept[..., None], b, 0) if x.ndim > 2 else b
    return (*result, cut.error(x, q, b)) if return_error else result


def _previous(x: Array) -> Array:
    return window(concatenate([x[..., :1], x], axis=-1), x.ndim - 1, 0, x._type.shape[-1])
