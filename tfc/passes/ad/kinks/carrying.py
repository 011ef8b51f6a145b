"""Carries a kink through the ops that join arrays, and into and out of regions, in tensors beside its value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tfc.ir import ops
from tfc.ir.module import Operation, Value, full
from tfc.ir.types import BOOL
from tfc.passes.ad.kinks.kinds import Corner, Magnitude
from tfc.passes.ad.kinks.smoothing import Smoother, ops_of
from tfc.passes.ad.kinks.tracking import Parity
from tfc.passes.ad.zero import materialize


class Parts(NamedTuple):
    """Where `is_met`, a value is `base + r` or `base - r`, and `r*r` is `square`. Elsewhere both are 0."""

    is_met: Value
    base: Value
    square: Value

    @classmethod
    def of_smooth(cls, value: Value) -> Parts:
        return cls(full(value.type.with_dtype(BOOL), False), value.like(0), value.like(0))


def can_carry(smoother: Smoother, value: Value) -> bool:
    """Whether `value` is linear in one magnitude."""
    if smoother.order < 2 or value.type.dtype.kind != "f" or len(sites := smoother.tracker.sites(value)) != 1:
        return False
    (((kink, _), dependence),) = sites.items()
    is_root = (
        set(ops_of(kink, dependence)) == {ops.abs}
        if isinstance(kink, Corner)
        else kink.power == 2 and not kink.is_steep
    )
    return is_root and not dependence.is_curved


def parts_of(smoother: Smoother, value: Value) -> Parts:
    if not can_carry(smoother, value):
        return Parts.of_smooth(value)
    (site,) = smoother.tracker.sites(value)
    smoother.handled.add(site.kink)
    if isinstance(site.kink, Corner):
        above, below = (smoother.expansions.on_side(value, site, side) * 0.5 for side in (True, False))
        base, square = above + below, (above - below) * (above - below)
    else:
        base, slope = (materialize(x, value.type) for x in smoother.expansions.coefficients(value, site, 1))
        square = slope * slope * ops.convert(site.placed(site.kink.smooth_power(), value.type), dtype=value.type.dtype)
    is_met = site.placed(site.kink.is_met(), value.type)
    return Parts(is_met, ops.select(is_met, base, value.like(0)), ops.select(is_met, square, value.like(0)))


def receive(smoother: Smoother, value: Value, parts: Parts) -> None:
    kink = Magnitude(value.type, lambda: parts.is_met, lambda: parts.square, base=parts.base)
    smoother.tracker.add(value, kink, Parity.NEITHER)


def joined_positions(operation: Operation) -> Sequence[int]:
    """If the result holds only elements of some operands, their positions."""
    if operation.op is ops.scatter:
        return (0, 2) if operation.attributes["combine"] == "set" else ()
    if operation.op is ops.sort_by:
        return (1,)
    return range(len(operation.operands)) if operation.op in (ops.concatenate, ops.pad, ops.update_slice) else ()


def join(smoother: Smoother, operation: Operation, operands: list[Value]) -> Value:
    """The op, on its operands and on each of their parts."""
    given = {i: parts_of(smoother, operands[i]) for i in joined_positions(operation)}
    settled = list(map(smoother.settled, operands))
    parts = [
        operation.op(*(given[i][k] if i in given else x for i, x in enumerate(settled)), **operation.attributes)
        for k in range(len(Parts._fields))
    ]
    receive(smoother, result := operation.op(*settled, **operation.attributes), Parts(*parts))
    return result
