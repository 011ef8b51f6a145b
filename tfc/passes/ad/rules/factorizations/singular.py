"""Rules of the singular value decomposition: those of `eigen.py`, for the matrix `[[0, a], [a^H, 0]]`.

Its eigenvectors are `[u, v]` for `s`, and `[u, -v]` for `-s`. No value is ever squared, so small ones keep their
precision.
"""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value, full
from tfc.ir.ops.factorizations import leading_triplets, singular_resolvent, svd, svdvals
from tfc.passes.ad.rules.factorizations.matrices import (
    adjoint,
    as_columns,
    as_rows,
    column_overlaps,
    inverse_gaps,
    is_constant,
    leading,
    only,
    overlaps,
    product,
)
from tfc.passes.ad.rules.formulas import cast, equals
from tfc.passes.ad.rules.registry import linear_op, linearize_rule
from tfc.passes.ad.zero import ZERO, Tangent, materialize

# The operands of `singular_resolvent` before `p` and `q`.
_FIXED = 9


def _triplets(a: Value, kept: list[Value], every: list[Value], da: Value, merged: Value | None) -> list[Value]:
    (u, s, vh), (all_u, all_s, all_vh) = kept, map(ops.stop_gradient, every)
    v, rank, k = adjoint(vh), s.type.shape[-1], all_s.type.shape[-1]
    own, other = as_rows(leading(all_s, rank), k), as_columns(all_s, rank)
    gaps, sums = inverse_gaps(own - other, all_s), inverse_gaps(own + other, all_s)
    if merged is not None:
        origin, ones = (0,) * merged.type.rank, (1,) * merged.type.rank
        no = full(merged.type.with_shape(()), False)
        padded = ops.pad(merged, no, starts=origin, strides=ones, shape=all_s.type.shape)
        apart = ops.not_(ops.and_(as_rows(merged, k), as_columns(padded, rank)))
        gaps, sums = only(apart, gaps), only(apart, sums)

    def beyond(length: Dim) -> Value:
        inverses = inverse_gaps(as_rows(leading(all_s, rank), 1), all_s)
        # Where the vectors span everything, what is left over is rounding, which a small value would magnify.
        has_room = ops.lt(ops.size(value=k), ops.size(value=length))
        return only(ops.broadcast(has_room, shape=inverses.type.shape, axes=()), inverses)

    factors = [cast(x, a.type.dtype) for x in (gaps, sums, *map(beyond, a.type.shape[-2:]))]
    p, q = product(da, v), overlaps(da, u)
    du, dv = singular_resolvent(a, u, v, all_u, adjoint(all_vh), *factors, p, q, adjoint=False)
    return [du, cast(column_overlaps(u, p), s.type.dtype), adjoint(dv)]


@linearize_rule(svd)
def _svd(out: list[Value], a: Value, da: Value) -> list[Value]:
    return _triplets(a, out, out, da, None)


@linearize_rule(leading_triplets)
def _leading_triplets(
    out: list[Value], a: Value, u: Value, s: Value, vh: Value, merged: Value, da: Tangent, *unused: Tangent
) -> list[Value]:
    return _triplets(a, out, [u, s, vh], materialize(da, a.type), merged)


@linearize_rule(svdvals)
def _svdvals(s: Value, a: Value, da: Value) -> Value:
    u, _, vh = svd(a)
    return cast(column_overlaps(u, product(da, adjoint(vh))), s.type.dtype)


@linearize_rule(singular_resolvent)
def _singular_resolvent(out: list[Value], *slots: Any, **options: bool) -> list[Value]:
    (y, z), (*fixed, p, q), (*dfixed, dp, dq) = out, slots[: _FIXED + 2], slots[_FIXED + 2 :]
    if is_constant(*dfixed[:3]):
        return singular_resolvent(*fixed, materialize(dp, p.type), materialize(dq, q.type), **options)
    _, u, v, _, _, gaps, sums, _, _ = fixed
    da, du, dv = (materialize(tangent, x.type) for tangent, x in zip(dfixed[:3], fixed))
    rank = u.type.shape[-1]

    def within_clusters(in_u: Value, in_v: Value) -> tuple[Value, Value]:
        even = only(equals(leading(gaps, rank, rank), 0), in_u + in_v) * 0.5
        odd = only(equals(leading(sums, rank, rank), 0), in_u - in_v) * 0.5
        return even + odd, even - odd

    moved = overlaps(u, product(da, v))
    ds, ds_adjoint = within_clusters(moved, adjoint(moved))
    if options["adjoint"]:
        ds, ds_adjoint = ds_adjoint, ds
    own_p, own_q = within_clusters(overlaps(u, p), overlaps(v, q))
    dy, dz = singular_resolvent(
        *fixed,
        dp + product(da, z) - product(y, ds) - product(du, own_p),
        dq + overlaps(da, y) - product(z, ds_adjoint) - product(dv, own_q),
        **options,
    )
    turned_y, turned_z = within_clusters(overlaps(du, y), overlaps(dv, z))
    return [dy - product(u, turned_y), dz - product(v, turned_z)]


@linear_op(singular_resolvent, fixed=_FIXED)
def _transpose_singular_resolvent(cts: list[Tangent], *operands: Any, **options: bool) -> Any:
    seeds = [materialize(ct, x.type) for ct, x in zip(cts, operands[_FIXED:])]
    return *[ZERO] * _FIXED, *singular_resolvent(*operands[:_FIXED], *seeds, adjoint=not options["adjoint"])
