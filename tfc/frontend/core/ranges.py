"""Reasoning about sizes inside a loop, where its counter is known to stay in its range."""

from __future__ import annotations

from collections.abc import Mapping

from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.relations import Relation


def is_nonnegative(size: Dim, limits: Mapping[str, Dim]) -> bool:
    """`limits` has the last value of each counter, the outer ones first."""
    if dims.is_nonnegative(size):
        return True
    if limits.keys().isdisjoint(dims.symbols([size])):
        return False
    name = next(name for name in reversed(list(limits)) if name in dims.symbols([size]))
    slope, rest = dims.split_linear(size, name)
    if name in dims.symbols([slope, rest]):
        return False
    # It is linear in the counter, so it is least at one end.
    ends = [rest] * (not dims.is_nonnegative(-slope)) + [rest + slope * limits[name]] * (not dims.is_nonnegative(slope))
    return all(is_nonnegative(end, limits) for end in ends)


def decide(relation: Relation, limits: Mapping[str, Dim]) -> bool | None:
    if (verdict := relation.decide()) is not None or not limits:
        return verdict
    gap = relation.right - relation.left
    if relation.kind == "le":
        return True if is_nonnegative(gap, limits) else False if is_nonnegative(-gap - 1, limits) else None
    differ = is_nonnegative(gap - 1, limits) or is_nonnegative(-gap - 1, limits)
    return relation.kind == "ne" if differ else None


def larger(a: Dim, b: Dim, limits: Mapping[str, Dim]) -> Dim:
    if limits and (is_first := decide(Relation("le", b, a), limits)) is not None:
        return a if is_first else b
    return b if limits and is_nonnegative(b - a, limits) else dims.maximum(a, b)


def smaller(a: Dim, b: Dim, limits: Mapping[str, Dim]) -> Dim:
    return a + b - larger(a, b, limits) if limits else dims.minimum(a, b)
