"""Finds the ops that make kinks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from functools import cache

from tfc.ir import ops
from tfc.ir.constants import is_zero
from tfc.ir.module import Operation, Value
from tfc.passes.ad.kinks.kinds import JUMPING, Corner, Kink, Magnitude
from tfc.passes.ad.kinks.patterns import difference_of, guarded, is_positive, is_sum_of_squares
from tfc.passes.ad.kinks.smoothing import Smoother
from tfc.passes.ad.kinks.tracking import Parity
from tfc.passes.ad.rules.formulas import equals
from tfc.passes.ad.rules.norms import squared_magnitude


def members_of_corners(operations: Sequence[Operation], order: int) -> set[Value]:
    """Of those corners alone that have the members which could cancel."""
    groups = defaultdict[Hashable, list[Operation]](list)
    for operation in operations:
        if difference := difference_of(operation):
            groups[difference.key].append(operation)

    def matters(found: list[ops.Op]) -> bool:
        bends = sum(op not in JUMPING for op in found)
        return (ops.abs in found and (order > 1 or bends < len(found))) or (order > 1 and bends > 1)

    return {o.results[0] for group in groups.values() if matters([o.op for o in group]) for o in group}


def even_order(norm: Operation) -> int | None:
    order = float(norm.attributes["order"])
    return int(order) if order > 0 and order % 2 == 0 else None


def mean_power(smoother: Smoother, x: Value, norm: Operation) -> Value:
    """What `norm`, of an even order, takes the root of, if its elements are `x`."""
    axes, power, square = norm.attributes["axes"], even_order(norm), squared_magnitude(x)
    assert power is not None
    powers = smoother.settled(square if power == 2 else ops.pow(square, square.like(power // 2)))
    return ops.reduce_sum(powers, axes=axes) / norm.operands[1]


def _flat(magnitude: Value, tested: Value) -> Value:
    return ops.select(equals(tested, 0), magnitude.like(0), magnitude)


def is_seal(operation: Operation) -> bool:
    if operation.op is not ops.select or (stop := operation.operands[1].produced_by(ops.stop_gradient)) is None:
        return False
    return stop.operands[0] == operation.operands[2]


class Finder:
    """One block.

    It seals each magnitude, by stating that it is a constant at its kink. That changes no derivative, and tells the
    pass to follow it no further when it meets it again, in a derivative of this function.
    """

    def __init__(self, smoother: Smoother) -> None:
        self._smoother, self._tracker = smoother, smoother.tracker
        self._corners: dict[Hashable, Corner] = {}
        # The roots and the lengths, each with the values that are 0 exactly where it is.
        self._magnitudes: dict[Value, tuple[Magnitude, set[Value]]] = {}
        self._seals: list[tuple[Kink, Value, Value]] = []

    def _sealed(self, value: Value, kink: Kink) -> Value:
        """The member that stands for the magnitude `value`."""
        if self._smoother.order < 2:
            return value
        self._seals.append((kink, value, ops.select(equals(value, 0), ops.stop_gradient(value), value)))
        return self._seals[-1][-1]

    def remove_idle_seals(self, leaving: Container[Kink]) -> None:
        """Once the block is finished. The kinks `leaving` it may yet be squared by a caller.

        Any other `abs` keeps its seal, since its derivative holds a `sign` that would seem to cancel it.
        """
        for kink, value, seal in reversed(self._seals):
            if kink not in self._smoother.handled and (kink in leaving or isinstance(kink, Magnitude)):
                seal.handle.replace_all_uses_with(value.handle)

    def add_to_corner(self, result: Value) -> Value:
        if (operation := result.producer) is None or (difference := difference_of(operation)) is None:
            return result
        corner = self._corners.setdefault(difference.key, Corner(operation.operands[0].type, difference))
        member = self._sealed(result, corner) if operation.op is ops.abs else result
        corner.members[member] = operation, difference == corner.difference
        self._tracker.add(member, corner, Parity.ODD if operation.op in (ops.abs, ops.sign) else Parity.NEITHER)
        return member

    def without_idle_kink(self, old: Operation, operands: Sequence[Value]) -> Value | None:
        """The `abs` of what is never negative, or its maximum with 0, only touches its corner."""
        if old.op not in (ops.abs, ops.maximum) or operands[0].type.dtype.kind != "f":
            return None
        (x, was), *others = sorted(zip(operands, old.operands), key=lambda pair: is_zero(pair[0]))
        is_length = was.produced_by(ops.abs) or (x in self._magnitudes and not self._magnitudes[x][0].is_steep)
        return x if all(is_zero(y) for y, _ in others) and (is_length or is_sum_of_squares(was)) else None

    def add_magnitude(self, old: Operation, operands: Sequence[Value], result: Value) -> Value:
        """Returns `result`, with every derivative 0 at its kink, if it is a magnitude that has others."""
        op, smoother = old.op, self._smoother
        if result.type.dtype.kind != "f":
            return result
        if op is ops.sqrt and not is_positive(old.operands[0]):
            return self._add_root(operands[0], result, is_steep=not is_sum_of_squares(old.operands[0]))
        if op is ops.select:
            return self._add_guarded(operands, result)
        if smoother.order < 2:
            return result
        if op is ops.abs and operands[0].type.dtype.kind == "c":
            return self.add(result, lambda: smoother.settled(squared_magnitude(operands[0])))
        if op is ops.hypot:
            x, y = operands
            flat = _flat(result, result)
            return self.add(flat, lambda: smoother.settled(x * x) + smoother.settled(y * y), zeros=[result])
        return result

    def add(
        self,
        value: Value,
        smooth_power: Callable[[], Value],
        power: int = 2,
        zeros: Sequence[Value] = (),
        is_steep: bool = False,
    ) -> Value:
        kink = Magnitude(value.type, cache(lambda: equals(value, 0)), cache(smooth_power), power, is_steep=is_steep)
        member = value if is_steep else self._sealed(value, kink)
        self._magnitudes[member] = kink, {member, value, *zeros}
        self._tracker.add(member, kink, Parity.ODD)
        return member

    def _add_root(self, square: Value, root: Value, is_steep: bool) -> Value:
        member = root if is_steep else _flat(root, square)
        return self.add(member, lambda: self._smoother.settled(square), zeros=[square, root], is_steep=is_steep)

    def _add_guarded(self, operands: Sequence[Value], result: Value) -> Value:
        """`where(s > 0, sqrt(s), 0)` and its like are the magnitude again, also with a second `where` in the root."""
        if (parts := guarded(*operands)) is None or not is_zero(parts[1]) or parts[2] not in self._magnitudes:
            return result
        tested, (kink, zeros) = parts[0], self._magnitudes[parts[2]]
        if kink.is_steep:
            return result
        if tested in zeros:
            return self.add(result, kink.smooth_power, kink.power, list(zeros))
        for root in filter(None, (x.produced_by(ops.sqrt) for x in zeros)):
            inner = (choice := root.operands[0].produced_by(ops.select)) and guarded(*choice.operands)
            if inner and inner[0] == inner[2] == tested:
                return self.add(result, lambda: self._smoother.settled(tested), zeros=[tested])
        return result
