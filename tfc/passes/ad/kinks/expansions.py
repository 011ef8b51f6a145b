"""A value at a kink: its formula on each side of a corner, and its Taylor series in a magnitude."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Container, Hashable

from tfc.ir.module import Value, full
from tfc.ir.types import is_inexact
from tfc.passes.ad.kinks.kinds import Corner, Magnitude
from tfc.passes.ad.kinks.tracking import Site, Tracker, bottom_up, followed_operands
from tfc.passes.ad.rules import LINEARIZE_RULES
from tfc.passes.ad.zero import ZERO, Tangent, materialize

_Place = tuple[Value, Site]


class Expansions:
    """They are built in the function under construction, and share their ops."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._copies: dict[Hashable, dict[_Place, Value]] = defaultdict(dict)
        self._slopes: dict[Value, dict[Value, Tangent]] = {}
        self._origins: dict[Site, Value] = {}

    def on_side(self, value: Value, site: Site, is_positive: bool) -> Value:
        corner = site.kink
        assert isinstance(corner, Corner)
        return self._copy(value, site, is_positive, lambda member: corner.on_side(member, is_positive))

    def coefficients(self, value: Value, site: Site, degree: int) -> list[Tangent]:
        """Those of the powers of the magnitude, up to `degree`."""
        kink = site.kink
        assert isinstance(kink, Magnitude)
        if site not in self._origins:
            self._origins[site] = full(kink.type, 0)
        origin = self._origins[site]
        slopes: list[Tangent] = [self._copy(value, site, origin, lambda _: origin + (kink.base or ZERO))]
        for _ in range(degree):
            slopes.append(
                self._slope(last, origin, self._tracker.ends) if isinstance(last := slopes[-1], Value) else ZERO
            )
        return [slope / math.factorial(n) if n > 1 else slope for n, slope in enumerate(slopes)]

    def slope(self, value: Value, variable: Value) -> Value:
        """The derivative of each element by the element of `variable` that it is computed from."""
        return materialize(self._slope(value, variable, ()), value.type)

    def _slope(self, value: Value, variable: Value, fixed: Container[Value]) -> Tangent:
        if variable not in self._slopes:
            self._slopes[variable] = {variable: variable.like(1)}
        known, start = self._slopes[variable], variable.producer

        def inputs_of(x: Value) -> list[Value]:
            is_older = start and x.producer and x.producer.handle.is_before_in_block(start.handle)
            return [] if is_older or x in fixed else [y for y in followed_operands(x) if is_inexact(y.type.dtype)]

        def compute(x: Value) -> Tangent:
            if x.producer is None or all(known[y] is ZERO for y in inputs_of(x)):
                return ZERO
            operands = x.producer.operands
            tangents = [known.get(y, ZERO) for y in operands]
            return LINEARIZE_RULES[x.producer.op](x, *operands, *tangents, **x.producer.attributes)

        return bottom_up(value, inputs_of, compute, known)

    def _copy(self, value: Value, site: Site, variant: Hashable, replacement: Callable[[Value], Value]) -> Value:
        """`value`, computed again from replacements of the members of the kink."""
        known, sites = self._copies[variant], self._tracker.sites

        def inputs_of(place: _Place) -> list[_Place]:
            x, there = place
            if x.producer is None or x in sites(x)[there].members:
                return []
            return [(y, s) for y in followed_operands(x) for s in sites(y) if s.after(x.producer) == there]

        def compute(place: _Place) -> Value:
            x, there = place
            if x in sites(x)[there].members:
                return replacement(x)
            assert x.producer is not None
            changed = {y: known[y, s] for y, s in inputs_of(place)}
            return x.producer.op(*(changed.get(y, y) for y in x.producer.operands), **x.producer.attributes)

        return bottom_up((value, site), inputs_of, compute, known)
