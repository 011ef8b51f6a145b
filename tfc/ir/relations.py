"""Claims about sizes, which are proved, refuted, or left to a guard."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from tfc.ir import dims
from tfc.ir.dims import Dim

_SIGNS = {"eq": "==", "ne": "!=", "le": "<="}


class Relation(NamedTuple):
    kind: Literal["eq", "ne", "le"]
    left: Dim
    right: Dim

    def __str__(self) -> str:
        return f"{self.left} {_SIGNS[self.kind]} {self.right}"

    @property
    def symbols(self) -> frozenset[str]:
        return dims.symbols((self.left, self.right))

    def negated(self) -> Relation:
        if self.kind == "le":
            return at_most(self.right + 1, self.left)
        return (unequal if self.kind == "eq" else equal)(self.left, self.right)

    def substitute(self, values: Mapping[str, Dim]) -> Relation:
        return Relation(self.kind, dims.substitute(self.left, values), dims.substitute(self.right, values))

    def decide(self) -> bool | None:
        """True or False if that is proved for all sizes, and otherwise None."""
        gap = self.right - self.left
        if self.kind == "le":
            return True if dims.is_nonnegative(gap) else False if dims.is_nonnegative(-gap - 1) else None
        if gap == 0:
            return self.kind == "eq"
        return self.kind == "ne" if _is_never_zero(gap) else None


def _is_never_zero(dim: Dim) -> bool:
    if isinstance(dim, int):
        return dim != 0
    offset = dict(dim.terms).get((), 0)
    misses_by_parity = offset % math.gcd(*(c for monomial, c in dim.terms if monomial)) != 0
    return misses_by_parity or dims.is_nonnegative(dim - 1) or dims.is_nonnegative(-dim - 1)


def equal(left: Dim, right: Dim) -> Relation:
    return Relation("eq", left, right)


def unequal(left: Dim, right: Dim) -> Relation:
    return Relation("ne", left, right)


def at_most(left: Dim, right: Dim) -> Relation:
    return Relation("le", left, right)


def stretches_to(size: Dim, target: Dim) -> Relation:
    """`size` is `target` or 1."""
    if unequal(size, 1).decide():
        return equal(size, target)
    if unequal(size, target).decide():
        return equal(size, 1)
    return equal((size - target) * (size - 1), 0)
