"""When an iteration has settled, for the value of `fixed_point`.

A small change proves little: the error is `change / (1 - rate)`, and the rate of one step is lost in rounding, in
oscillation, or behind a faster mode. So steps are taken in windows that grow, and the rate is read from how far the
iterate moved in the last two. Each leaf is judged by its own size.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.ops.custom import FLOAT64
from tfc.passes.ad.rules.formulas import cast

T = TypeVar("T")

# A window adds one step for every so many that were taken: few are taken in vain, and judging costs next to nothing.
WINDOW_DIVISOR = 8
# A slower mode may hide behind the one that is seen. So while steps are left, a leaf goes on until a step changes it
# by this share of the tolerance, and each element until a step changes it by the second share.
_LEAF_SHARE, _ELEMENT_SHARE = 1e-5, 1e-3
# In units of the last place: how far rounding may push an iterate in each step, and keep it from the answer.
_DRIFT, _JITTER = 16, 256
# The change has stalled if this many windows in a row bring no new low.
_PATIENCE = 3


class Path(NamedTuple):
    """One leaf: two windows ago, one window ago, one step ago, and now."""

    older: Value
    old: Value
    last: Value
    new: Value


class Record(NamedTuple, Generic[T]):
    """What is kept of one leaf from window to window."""

    lowest_change: T
    idle_windows: T
    largest_size: T


FIRST_RECORD = Record(np.inf, 0.0, 0.0)


class Verdict(NamedTuple, Generic[T]):
    """On one leaf."""

    is_near: T  # Within the tolerance, by the best estimate.
    is_done: T  # And more steps are not worth taking.
    has_stalled: T
    heads_for_zero: T
    has_underflowed: T
    size: T
    record: Record[T]


def judge(
    paths: Sequence[Path],
    records: Sequence[Record[Value]],
    windows: Sequence[Value],
    tolerance: Value,
    max_steps: Value,
) -> list[Verdict[Value]]:
    """`windows` are the numbers of steps in the last two."""
    if not paths:
        return []
    earlier, later, budget = (cast(x, FLOAT64) for x in (*windows, max_steps))
    # A new low counts if, at that pace, `max_steps` steps would take a tenth off the change.
    pace = 1 - 0.1 * later / ops.maximum(budget, later)
    leaves = [_Leaf(path, record, earlier, later, pace, tolerance) for path, record in zip(paths, records)]
    jitter = reduce(ops.maximum, (leaf.jitter() for leaf in leaves))
    grain = reduce(ops.maximum, (leaf.size * leaf.eps for leaf in leaves))
    return [leaf.verdict(jitter, grain) for leaf in leaves]


class _Leaf:
    def __init__(
        self,
        path: Path,
        record: Record[Value],
        earlier: Value,
        later: Value,
        pace: Value,
        tolerance: Value,
    ) -> None:
        self.earlier, self.later, self.tolerance = earlier, later, tolerance
        limits = np.finfo(path.new.type.dtype)
        self.eps, self.tiny = float(limits.eps), float(limits.tiny)
        sizes, changes = _magnitude(path.new), _magnitude(path.new - path.last)
        self.size, self.change = self.peak(sizes), self.peak(changes)
        self.scale = ops.maximum(self.size, self.size.like(self.tiny))
        self.first_move, self.second_move, net_move = (
            self.peak(_magnitude(end - start))
            for start, end in ((path.older, path.old), (path.old, path.new), (path.older, path.new))
        )
        # An iterate that keeps turning back is as far from the answer as it swings.
        self.turns_back = ops.le(net_move, self.change * ((earlier + later) / 4))
        self.swing = reduce(ops.maximum, (self.first_move, self.second_move, self.change))

        # Progress is that of the elements that are not yet still, however small they are.
        share = ops.maximum(tolerance * _ELEMENT_SHARE, tolerance.like(self.eps))
        is_still = ops.le(changes, sizes * ops.broadcast(share, shape=sizes.type.shape, axes=()))
        unsettled = self.peak(ops.select(is_still, changes.like(0), changes))
        self.is_still = _at_most(unsettled, 0)
        self.record = self.updated(record, ops.select(self.is_still, self.change, unsettled), pace)
        self.has_stalled = ops.le(pace.like(_PATIENCE), self.record.idle_windows)

    def peak(self, x: Value) -> Value:
        largest = ops.reduce_max(x, axes=tuple(range(x.type.rank)))
        return ops.maximum(largest, largest.like(0))

    def updated(self, record: Record[Value], change: Value, pace: Value) -> Record[Value]:
        """The count also starts again after a leap, as when a disturbance arrives from another leaf."""
        lowest, idle, largest = record
        is_news = ops.or_(ops.lt(change, lowest * pace), ops.lt(lowest * 16, change))
        is_news = ops.and_(is_news, ops.lt(change.like(0), change))
        return Record(
            ops.select(is_news, change, lowest),
            ops.select(is_news, idle.like(0), idle + 1),
            ops.maximum(largest, self.size),
        )

    def is_rounding(self, floor: Value) -> Value:
        """Whether all that moves it is rounding, within `floor`."""
        return _all(self.turns_back, self.has_stalled, _at_most(self.swing - floor, 0))

    def jitter(self) -> Value:
        return ops.select(self.is_rounding(self.scale * (_JITTER * self.eps)), self.swing, self.swing.like(0))

    def verdict(self, jitter: Value, grain: Value) -> Verdict[Value]:
        """`jitter` is the most that rounding moves any leaf, and `grain` the last place of the largest."""
        tolerance, eps, largest = self.tolerance, self.eps, self.record.largest_size
        change, first, second, swing = (
            x / self.scale for x in (self.change, self.first_move, self.second_move, self.swing)
        )
        # If the speed falls by `q` in each window, `second * q / (1 - q)` is left to go. Rounding counts against it.
        before, after = (first - eps) / self.earlier, (second + eps) / self.later
        converges = _all(ops.le(change, tolerance), ops.le(second * after, tolerance * (before - after)))
        swings = _all(self.turns_back, ops.le(swing, ops.maximum(tolerance, swing.like(_JITTER * eps))))
        slow = tolerance * _LEAF_SHARE
        creeps = ops.le(change, ops.maximum(ops.minimum(slow, slow.like(_DRIFT * eps)), slow.like(eps)))
        # An answer of 0 has no size of its own. It shows as the rounding of other leaves, or as underflow.
        is_grain = ops.le(grain, self.swing * _JITTER)
        is_noise = self.is_rounding(ops.select(is_grain, ops.maximum(grain, jitter), jitter) * _JITTER)
        is_subnormal = ops.lt(ops.maximum(self.size, self.change), largest.like(self.tiny))
        has_underflowed = _all(is_subnormal, ops.le(largest.like(self.tiny), largest))
        is_zero, is_near = _any(is_noise, has_underflowed), _any(converges, swings, creeps)

        is_slow = _all(ops.le(change, slow), _any(self.is_still, self.has_stalled))
        is_done = _all(is_near, _any(is_slow, _all(swings, self.has_stalled)))
        heads_for_zero = _all(
            ops.le(self.size, tolerance * largest),
            ops.lt(largest, largest.like(np.inf)),
            ops.le(swing.like(0.25), swing),
        )
        is_near, is_done = _any(is_near, is_zero), _any(is_done, is_zero)
        return Verdict(is_near, is_done, self.has_stalled, heads_for_zero, has_underflowed, self.size, self.record)


def _all(*flags: Value) -> Value:
    return reduce(ops.and_, flags)


def _any(*flags: Value) -> Value:
    return reduce(ops.or_, flags)


def _at_most(x: Value, number: float) -> Value:
    return ops.le(x, x.like(number))


def _magnitude(x: Value) -> Value:
    return cast(ops.abs(x), FLOAT64)
