"""Gives a value the derivatives of its smooth part, where it meets a kink."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.types import TensorType, is_inexact
from tfc.passes.ad.kinks.expansions import Expansions
from tfc.passes.ad.kinks.kinds import JUMPING, Corner, Kink, Magnitude
from tfc.passes.ad.kinks.patterns import whole_exponent
from tfc.passes.ad.kinks.tracking import MOVING, Dependence, Parity, Site, Tracker
from tfc.passes.ad.rules.formulas import cast, equals
from tfc.passes.ad.zero import ZERO, Tangent, materialize

# Two formulas for one number differ by about this many roundings.
_ROUNDINGS = 16


def with_derivatives_of(smooth: Value, value: Value, condition: Value) -> Value:
    """`value`, to its last bit, with the derivatives of `smooth` where that is finite and `condition` holds."""
    zero = ops.stop_gradient(smooth) - smooth
    return ops.select(ops.and_(condition, equals(zero, 0)), ops.stop_gradient(value) - zero, value)


def any_met(sites: Iterable[Site], type: TensorType) -> Value:
    return reduce(ops.or_, [site.placed(site.kink.is_met(), type) for site in sites])


def ops_of(corner: Corner, dependence: Dependence) -> list[ops.Op]:
    return [corner.members[member][0].op for member in dependence.members]


class Smoother:
    """One block, for derivatives up to `order`."""

    def __init__(self, tracker: Tracker, order: int) -> None:
        self.tracker, self.order, self.expansions = tracker, order, Expansions(tracker)
        self._settled: dict[Value, Value] = {}
        self.handled: set[Kink] = set()

    def is_needed(self, site: Site, dependence: Dependence) -> bool:
        """Whether the chain rule may lose a derivative."""
        kink = site.kink
        if isinstance(kink, Magnitude):
            return (
                dependence.parity is Parity.EVEN if kink.is_steep else dependence.is_curved and self.order >= kink.power
            )
        found = ops_of(kink, dependence)
        if ops.abs in found and not set(found).isdisjoint(JUMPING):
            return True
        # One maximum alone keeps the convention of its ties.
        is_bent = ops.abs in found or sum(op not in JUMPING for op in found) > 1
        return is_bent and dependence.is_curved and self.order > 1

    def needed_sites(self, value: Value) -> list[Site]:
        """The newest kink is first, since it may be computed from the others."""
        sites = self.tracker.sites(value) if is_inexact(value.type.dtype) else {}
        return [site for site in self.tracker.newest_first(value) if self.is_needed(site, sites[site])] if sites else []

    def settled(self, value: Value) -> Value:
        """`value`, for a use that is not element by element."""
        if not (sites := self.needed_sites(value)):
            return value
        if value not in self._settled:
            self._settled[value] = self.tracker.end_at(self._smoothed_at_all(value, sites))
        return self._settled[value]

    def _smoothed_at_all(self, value: Value, sites: list[Site]) -> Value:
        # In turn, each kink copies what those before it have built, which triples the code.
        if len(sites) <= (3 if self.order > 3 else 2):
            return reduce(self._smoothed, sites, value)
        # A sum of their corrections lacks only the products of two, which are of the fourth order.
        total = sum((self._smoothed(value, site) - value for site in sites), value)
        return with_derivatives_of(total, value, any_met(sites, value.type))

    def _smoothed(self, value: Value, site: Site) -> Value:
        if (dependence := self.tracker.sites(value).get(site)) is None:
            return value
        self.handled.add(site.kink)
        if isinstance(site.kink, Corner):
            return self._across_corner(value, site, site.kink, dependence)
        return self._at_origin(value, site, site.kink, dependence)

    def _across_corner(self, value: Value, site: Site, corner: Corner, dependence: Dependence) -> Value:
        """The mean of the two sides. Each has all the derivatives that the whole has."""
        found, above = set(ops_of(corner, dependence)), self.expansions.on_side(value, site, True)
        if found == {ops.abs} and dependence.parity is Parity.EVEN:
            return above
        below, condition = self.expansions.on_side(value, site, False), site.placed(corner.is_met(), value.type)
        if not found.isdisjoint(JUMPING):
            # Otherwise there is no derivative, and the side of a `where` that is not chosen must add nothing.
            slopes = [self.expansions.slope(side, corner.variable) for side in (above, below)]
            condition = reduce(ops.and_, [condition, _agree(above, value), _agree(below, value), _agree(*slopes)])
        return with_derivatives_of(above * 0.5 + below * 0.5, value, condition)

    def _at_origin(self, value: Value, site: Site, kink: Magnitude, dependence: Dependence) -> Value:
        """The terms of its series that are smooth, as far as they have derivatives of the order."""
        smooth_power = cast(site.placed(kink.smooth_power(), value.type), value.type.dtype)
        count, rest = divmod(_exponent(value, dependence) if kink.base is None else 0, kink.power)
        if count > 0 and not rest:
            # This holds everywhere, and has none of the cancellation that the chain rule has near the kink.
            smooth = ops.pow(smooth_power, value.like(count)) if count > 1 else smooth_power
            return with_derivatives_of(smooth, value, equals(value - value, 0))
        terms = self.order if kink.is_steep else self.order // kink.power
        series: Tangent = ZERO
        for coefficient in self.expansions.coefficients(value, site, terms * kink.power)[:: -kink.power]:
            series = series * smooth_power + coefficient
        return with_derivatives_of(materialize(series, value.type), value, site.placed(kink.is_met(), value.type))


def _exponent(value: Value, dependence: Dependence) -> int:
    """If `value` is a power of the magnitude itself, its exponent, and otherwise 0."""
    if (power := value.produced_by(ops.mul, ops.pow)) is None:
        return 0
    factors = power.operands[: 1 if power.op is ops.pow else 2]
    for factor in factors:
        while factor not in dependence.members:
            if (move := factor.produced_by(*MOVING)) is None:
                return 0
            factor = move.operands[0]
    if power.op is ops.pow:
        return whole_exponent(power.operands[1]) or 0
    return 2 if factors[0] == factors[1] else 0


def _agree(x: Value, y: Value) -> Value:
    """False for an infinity too."""
    gap = ops.abs(x - y)
    return ops.le(gap - ops.abs(x) * float(_ROUNDINGS * np.finfo(x.type.dtype).eps), gap.like(0))
