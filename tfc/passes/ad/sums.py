"""The cotangent of a value, while its terms come in.

The cotangent of a read is zero outside its window. Adding it as a whole array would cost the whole array for each
read, so it waits as a `Patch`, and then updates the sum of the other terms.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tfc.ir.builder import current_builder
from tfc.ir.module import Operation, Value
from tfc.passes.ad.zero import ZERO, Tangent


class Patch(NamedTuple):
    added_to: Callable[[Tangent], Value]

    def seen_through(self, view: Callable[[Value], Value], inverse: Callable[[Value], Value]) -> Patch:
        """As a patch of the array that its own is a `view` of."""
        return Patch(lambda total: inverse(self.added_to(view(total) if isinstance(total, Value) else total)))


class Sum:
    def __init__(self, start: Tangent = ZERO) -> None:
        self._start = start
        self._terms: Tangent = ZERO
        self.patches: list[tuple[Patch, Operation]] = []

    def add(self, term: Tangent) -> None:
        self._terms += term

    def take_terms(self) -> Tangent:
        """All but the patches. The start comes last, since it may be far larger than the others."""
        total, self._start, self._terms = self._start + self._terms, ZERO, ZERO
        return total

    def take(self) -> Tangent:
        """The whole sum so far, which starts again from zero."""
        total, patches, self.patches = self.take_terms(), self.patches, []
        for patch, origin in patches:
            with current_builder().at(origin):
                total = patch.added_to(total)
        return total
