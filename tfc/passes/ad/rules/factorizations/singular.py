"""Rules of the singular value decomposition: those of `eigen.py`, for the matrix `[[0, a], [a^H, 0]]`.

Its eigenvectors are `[u, v]` for `s`, and `[u, -v]` for `-s`. No value is ever squared, so small ones keep their
precision.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value, full
from tfc.ir.ops.careful.marks import least_gap
from tfc.ir.ops.factorizations import leading_triplets, partial_resolvent, partial_svd, singular_resolvent, svd, svdvals
from tfc.passes.ad.rules.factorizations.matrices import (
    adjoint,
    as_columns,
    as_rows,
    column_overlaps,
    inverse_gaps,
    is_constant,
    largest,
    leading,
    only,
    overlaps,
    product,
    row_and_column,
    shared_among_ties,
)
from tfc.passes.ad.rules.formulas import cast, equals
from tfc.passes.ad.rules.registry import FLAT, linear_op, linearize_rule
from tfc.passes.ad.zero import ZERO, Tangent, materialize

FLAT[partial_svd] = "leading_triplets has the derivative of its results"


def _triplets(
    a: Value,
    kept: list[Value],
    every: list[Value],
    da: Value,
    groups: Value | None = None,
    use: str = "triplets",
    partial: Sequence[Value] = (),
) -> list[Value]:
    (u, s, vh), (all_u, all_s, all_vh) = kept, map(ops.stop_gradient, every)
    v, all_v, rank, k = adjoint(vh), adjoint(all_vh), s.type.shape[-1], all_s.type.shape[-1]
    noise = ops.noise(a, all_u, all_v)
    own, other = as_rows(leading(all_s, rank), k), as_columns(all_s, rank)
    of_pairs = as_rows(leading(noise, rank), k) + as_columns(noise, rank)
    gaps, sums = inverse_gaps(own - other, of_pairs), inverse_gaps(own + other, of_pairs)
    is_apart = ops.ne(*row_and_column(own.type))
    if groups is not None and use != "triplets":
        origin, ones = (0,) * groups.type.rank, (1,) * groups.type.rank
        padded = ops.pad(
            groups, full(groups.type.with_shape(()), -1), starts=origin, strides=ones, shape=noise.type.shape
        )
        is_apart = ops.ne(as_rows(groups, k), as_columns(padded, rank))
        gaps, sums = only(is_apart, gaps), only(is_apart, sums)

    known, solve = (partial[0], partial_resolvent) if partial else (ops.size(value=k), singular_resolvent)

    def beyond(length: Dim) -> Value:
        inverses = as_rows(leading(inverse_gaps(all_s, noise), rank), 1)
        # Where the vectors span everything, what is left over is rounding, which a small value would magnify.
        has_room = ops.lt(known, ops.broadcast(ops.size(value=length), shape=known.type.shape, axes=()))
        return only(ops.broadcast(has_room, shape=inverses.type.shape, axes=tuple(range(known.type.rank))), inverses)

    factors = [cast(x, a.type.dtype) for x in (gaps, sums, *map(beyond, a.type.shape[-2:]))]
    p, q = product(da, v), overlaps(da, u)
    sizes = _sizes_of_gaps(own, other, largest(all_s, own), is_apart, use)
    turns = solve(a, u, v, all_u, all_v, *factors, *partial, p, q, adjoint=False)
    du, dv = (ops.needs_gaps(x, sizes, order=1) for x in turns)
    return [du, _values(s, u, p), adjoint(dv)]


def _sizes_of_gaps(own: Value, other: Value, peak: Value, is_apart: Value, use: str) -> Value:
    """Terms cancel between two kept values, and lose more with each order. Across the cut nothing cancels, so there a
    gap need only be a gap: it counts as 0 or 1.
    """
    limit, gaps, one = least_gap(own.type.dtype, 1), ops.abs(own - other), own.like(1)
    is_closed = ops.and_(is_apart, ops.le(gaps, own * limit))
    if use == "inverse":
        return only(ops.not_(is_closed), one)
    row, _ = row_and_column(own.type)
    is_kept = ops.lt(row, ops.broadcast(ops.size(value=own.type.shape[-1]), shape=row.type.shape, axes=()))
    between_kept = ops.select(ops.and_(is_apart, is_kept), gaps / peak, one)
    is_small = ops.le(own, peak * limit)
    if use == "spaces":
        # The rounding of the matrix itself moves a first derivative by `eps / own`, and no limit could do better.
        for_first_order = ops.select(is_small, ops.minimum(between_kept, one * (2 * limit)), between_kept)
        between_kept, is_small = for_first_order, ops.le(own, peak * float(np.finfo(own.type.dtype).eps) ** 0.6)
    return only(ops.not_(ops.or_(is_closed, is_small)), between_kept)


def _values(s: Value, u: Value, p: Value) -> Value:
    """A value of 0 has the derivative of `abs`."""
    return shared_among_ties(s, only(ops.ne(s, s.like(0)), cast(column_overlaps(u, p), s.type.dtype)))


@linearize_rule(svd)
def _svd(out: list[Value], a: Value, da: Value) -> list[Value]:
    return _triplets(a, out, out, da)


@linearize_rule(leading_triplets)
def _leading_triplets(out: list[Value], a: Value, *slots: Any, use: str) -> list[Value]:
    every, (groups, is_loose, *partial, da) = list(slots[:3]), slots[3 : len(slots) // 2 + 1]
    da = ops.needs_gaps(materialize(da, a.type), cast(ops.not_(is_loose), out[1].type.dtype), order=1)
    return [*_triplets(a, out[:3], every, da, groups, use, partial), da]


@linearize_rule(svdvals)
def _svdvals(s: Value, a: Value, da: Value) -> Value:
    u, s, vh = svd(a)
    return _values(s, u, product(da, adjoint(vh)))


def _resolvent(solve: ops.Op, out: list[Value], *slots: Any, **options: bool) -> list[Value]:
    (y, z), (*fixed, p, q), (*dfixed, dp, dq) = out, slots[: len(slots) // 2], slots[len(slots) // 2 :]
    if is_constant(*dfixed[:3]):
        return solve(*fixed, materialize(dp, p.type), materialize(dq, q.type), **options)
    _, u, v, _, _, gaps, sums, *_ = fixed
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
    dy, dz = solve(
        *fixed,
        dp + product(da, z) - product(y, ds) - product(du, own_p),
        dq + overlaps(da, y) - product(z, ds_adjoint) - product(dv, own_q),
        **options,
    )
    turned_y, turned_z = within_clusters(overlaps(du, y), overlaps(dv, z))
    return [dy - product(u, turned_y), dz - product(v, turned_z)]


def _transpose_resolvent(solve: ops.Op, cts: list[Tangent], *operands: Any, **options: bool) -> Any:
    *fixed, p, q = operands
    seeds = [materialize(ct, x.type) for ct, x in zip(cts, (p, q))]
    return *[ZERO] * len(fixed), *solve(*fixed, *seeds, adjoint=not options["adjoint"])


for _solve, _fixed in ((singular_resolvent, 9), (partial_resolvent, 11)):
    linearize_rule(_solve)(functools.partial(_resolvent, _solve))
    linear_op(_solve, fixed=_fixed)(functools.partial(_transpose_resolvent, _solve))
