"""How many singular values a truncation keeps."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check
from tfc.frontend.core.sizes import as_dim, as_size, is_size
from tfc.frontend.functions.creation import iota, zeros
from tfc.frontend.functions.elementwise import minimum, where
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.ops.careful.marks import ROUNDING
from tfc.ir.types import INT64
from tfc.linalg.operands import as_tolerance
from tfc.linalg.singular import is_above


class Limits(NamedTuple):
    """The checked options of a truncation."""

    name: str
    has_max_rank: bool
    # The largest rank, and what is known of it while tracing.
    most: Array
    bound: Dim
    rtol: Array
    weight: Array | None
    # The relative gap up to which two values are one multiplet. It is negative if none are.
    splitting: Array | None

    @property
    def has_no_tolerance(self) -> Array:
        return self.rtol == 0 if self.weight is None else (self.rtol == 0) & (self.weight == 0)

    @property
    def needed(self) -> Array:
        """How many values must be exact. The one after the cut tells whether a multiplet goes on."""
        return self.most if self.splitting is None else self.most + 1

    def ranks(self, s: Array, rest: Array | None, keeps_zeros: bool) -> tuple[Array, Array]:
        """The rank of each matrix, and whether it has lost a value only because that is exactly 0.

        `rest` is the norm of the values that `s` lacks, over the largest.
        """
        is_kept = is_above(s, self.rtol)
        if self.weight is not None:
            tails = ((s / unit(s)) ** 2)[..., ::-1].cumsum(-1)[..., ::-1]
            tails = tails if rest is None else tails + rest[..., None] ** 2
            is_kept = is_kept & (is_above(tails, self.weight) | (self.weight[..., None] == 0))
        if keeps_zeros:
            is_kept = is_kept | self.has_no_tolerance[..., None]
        ranks = minimum(is_kept.sum(-1), self.most)
        is_loose = self.has_no_tolerance & (ranks < self.most)
        return ranks if self.splitting is None else self._between_multiplets(s, ranks, self.splitting), is_loose

    def _between_multiplets(self, s: Array, ranks: Array, splitting: Array) -> Array:
        *batch, k = s._type.shape
        following = window(concatenate([s, zeros((*batch, 1), s.dtype)], axis=-1), s.ndim - 1, 1, k)
        counts, share = iota(k) + 1, splitting[..., None]
        is_apart = s - following > share * s + ROUNDING * float(np.finfo(s.dtype).eps) * s[..., :1]
        is_end = is_apart | ((following == 0) & (s != 0)) | (counts == as_size(k)) | (share < 0)
        enough = where(is_end & (counts >= ranks[..., None]), counts, as_size(k)).min(-1, initial=np.iinfo(INT64).max)
        fitting = where(is_end & (counts <= self.most), counts, 0).max(-1, initial=0)
        message = f"{self.name}: more than max_rank values equal the largest, so keep_multiplets would keep none"
        is_lost = (fitting == 0) & (ranks > 0) & (s != 0).any(-1)
        check(~is_lost.any(), ArgumentError, message, "Raise max_rank.")
        return where(ranks > 0, minimum(enough, fitting), 0)


def unit(s: Array) -> Array:
    """The largest value, or 1 if it is 0. The squares of values in this unit are within range."""
    peak = s.max(-1, keepdims=True, initial=0)
    return where(peak == 0, 1, peak)


def _splitting(name: str, keep_multiplets: Any, dtype: np.dtype) -> Array | None:
    if keep_multiplets is False or keep_multiplets is None:
        return None
    if (given := as_array(keep_multiplets)).dtype.kind == "b":
        return where(given, float(np.finfo(dtype).eps) ** 0.5, -1.0)
    share = as_tolerance(name, "keep_multiplets", given)
    check((share < 1).all(), ArgumentError, f"{name}: keep_multiplets must be True, False or a tolerance below 1")
    return share


def limits_of(name: str, a: Array, max_rank: Any, rtol: ArrayLike, weight: Any, keep_multiplets: Any) -> Limits:
    bound = dims.minimum(*a._type.shape[-2:])
    most = as_array(as_size(bound))
    if max_rank is not None:
        limit = as_array(max_rank)
        if limit.dtype.kind not in "iu" or limit.ndim:
            raise DTypeError(f"{name}: max_rank must be an integer or None, not {limit._type}")
        check(limit >= 0, ArgumentError, f"{name}: max_rank must be 0 or more", "For no limit, pass None.")
        most = minimum(most, cast(limit, INT64))
        bound = dims.minimum(bound, dims.maximum(as_dim(max_rank), 0)) if is_size(max_rank) else bound
    weight = None if weight is None else as_tolerance(name, "discarded_weight", weight)
    return Limits(
        name,
        max_rank is not None,
        most,
        bound,
        as_tolerance(name, "rtol", rtol),
        weight,
        _splitting(name, keep_multiplets, a.dtype),
    )
