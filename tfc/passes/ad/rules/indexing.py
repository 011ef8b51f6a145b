"""Rules of gather and scatter. They are exact for starts that are clamped, dropped or repeated."""

from __future__ import annotations

from typing import Any

from tfc.ir import dims, ops
from tfc.ir.constants import is_zero
from tfc.ir.dims import Shape, estimate
from tfc.ir.errors import NonLinearError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.module import Value, full
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import INT64, TensorType, other_axes
from tfc.passes.ad.rules.formulas import cast, conj, positions, shifted, unless
from tfc.passes.ad.rules.registry import NONLINEAR_HINT, TRANSPOSE_RULES, Linear, linearize_rule, transpose_rule
from tfc.passes.ad.sums import Patch
from tfc.passes.ad.zero import ZERO, Tangent, materialize
from tfc.passes.windows.access import component_of


class _Windows:
    """The windows that one gather or scatter addresses, to read and write them again."""

    def __init__(self, operand: TensorType, indices: Value, windows: TensorType, numbers: dict[str, Any]) -> None:
        self.addressing = Addressing.of(numbers)
        self.operand, self.indices, self.shape = operand, indices, windows.shape
        self.slice_sizes = self.addressing.slice_sizes(operand.rank, windows.shape)
        self.position_axes = other_axes(windows.rank, self.addressing.window_axes)
        self.count = dims.product(self.shape[axis] for axis in self.position_axes)

    @property
    def may_collide(self) -> bool:
        """Windows that differ on a batch axis never do."""
        shape = self.indices.type.shape
        return any(
            shape[i] != 1 for i in self.addressing.position_axes(len(shape)) if i not in self.addressing.indices_batch
        )

    def read(self, x: Value) -> Value:
        return ops.gather(x, self.indices, **self.addressing.named(GATHER_NAMES), slice_sizes=self.slice_sizes)

    def write(self, x: Value, updates: Value, combine: str) -> Value:
        return ops.scatter(x, self.indices, updates, **self.addressing.named(SCATTER_NAMES), combine=combine)

    def clamped(self) -> Value:
        lasts = self.addressing.last_starts(self.operand.shape, self.slice_sizes)
        if not lasts:
            return self.indices
        limits, axes = ops.size(value=lasts[0]), tuple[int, ...]()
        if len(set(lasts)) > 1:
            limits = ops.concatenate(*(ops.reshape(ops.size(value=last), shape=(1,)) for last in lasts), axis=0)
            axes = (self.addressing.vector_axis,)
        limited = ops.minimum(self.indices, ops.broadcast(limits, shape=self.indices.type.shape, axes=axes))
        return ops.maximum(limited, limited.like(0))

    def _is_outside(self) -> Value:
        is_outside, axis = ops.ne(self.indices, self.clamped()), self.addressing.vector_axis
        return ops.reduce_max(is_outside, axes=(axis,)) if axis < is_outside.type.rank else is_outside

    def dropped(self) -> Value:
        """For each element of the windows, whether a scatter leaves it out."""
        return ops.broadcast(self._is_outside(), shape=self.shape, axes=self.position_axes)

    def overwritten(self) -> Value:
        """For each element of the windows that is not dropped, whether a later one has the same destination."""
        addressing, rank = self.addressing, len(self.shape)
        within = dict(zip(addressing.spanned_axes(self.operand.rank), addressing.window_axes))
        # The elements along an axis without a start share their fate.
        alike = [axis for spanned, axis in within.items() if spanned not in addressing.start_axes]
        pairs = (*(1 if axis in alike else size for axis, size in enumerate(self.shape)), self.count)
        # Few windows are compared in pairs. For many, a table as large as the operand shows which came last.
        is_few = isinstance(self.count, int) and estimate(dims.product(pairs)) <= estimate(self.operand.size)
        if addressing.operand_batch or not is_few:
            tags = _numbered(self.shape)
            return ops.ne(self.read(self.write(full(self.operand.with_dtype(INT64), -1), tags, "set")), tags)

        def mine(x: Value) -> Value:
            return ops.broadcast(x, shape=pairs, axes=self.position_axes)

        def other(x: Value) -> Value:
            return ops.broadcast(ops.reshape(x, shape=(self.count,)), shape=pairs, axes=(rank,))

        is_outside = self._is_outside()
        turn = _numbered(is_outside.type.shape)
        covers = ops.and_(ops.lt(mine(turn), other(turn)), ops.not_(other(is_outside)))
        for component, axis in enumerate(addressing.start_axes):
            start = component_of(self.indices, addressing.vector_axis, component)
            depth = mine(start) - other(start) + (positions(mine(start).type, within[axis]) if axis in within else 0)
            size = ops.broadcast(ops.size(value=self.slice_sizes[axis]), shape=pairs, axes=())
            covers = ops.and_(covers, ops.and_(ops.le(depth.like(0), depth), ops.lt(depth, size)))
        return ops.broadcast(ops.reduce_max(covers, axes=(rank,)), shape=self.shape, axes=tuple(range(rank)))


def _numbered(shape: Shape) -> Value:
    return ops.reshape(ops.iota(length=TensorType(INT64, shape).size), shape=shape)


@linearize_rule(ops.gather)
def _gather(out: Value, x: Value, indices: Value, dx: Value, _: Tangent, **numbers: Any) -> Value:
    return ops.gather(dx, indices, **numbers)


@transpose_rule(ops.gather, linear_in=(0,))
def _transpose_gather(ct: Value, x: Linear, indices: Value, **numbers: Any) -> Any:
    windows = _Windows(x.type, indices, ct.type, numbers)
    windows.indices = windows.clamped()  # A gather clamps the starts that a scatter would drop.
    return Patch(lambda total: windows.write(materialize(total, x.type), ct, "add")), ZERO


@linearize_rule(ops.scatter)
def _scatter(
    out: Value, x: Value, indices: Value, u: Value, dx: Tangent, _: Tangent, du: Tangent, combine: str, **numbers: Any
) -> Tangent:
    windows = _Windows(x.type, indices, u.type, numbers)

    def added(base: Tangent, updates: Tangent) -> Tangent:
        return windows.write(materialize(base, x.type), updates, "add") if isinstance(updates, Value) else base

    if combine == "add":
        return added(dx, du)
    if combine == "set":
        return windows.write(materialize(dx, x.type), materialize(du, u.type), "set")
    if combine == "multiply":
        tangent = ZERO if dx is ZERO else dx * windows.write(x.like(1), u, "multiply")
        return tangent if du is ZERO else added(tangent, du * _product_of_rivals(windows, x, u))
    # The values that tie for the minimum or the maximum share equally. A NaN wins.
    x_loses, u_loses = (ops.and_(ops.ne(v, best), ops.eq(v, v)) for v, best in ((x, out), (u, windows.read(out))))
    ties = windows.write(cast(ops.not_(x_loses), INT64), cast(ops.not_(u_loses), INT64), "add")
    return added(unless(x_loses, dx), unless(u_loses, du)) / cast(ties, out.type.dtype)


def _product_of_rivals(windows: _Windows, x: Value, updates: Value) -> Any:
    """For each update, the product of all else at its destination, or 0 if it is dropped.

    Sorted by destination, the other updates are those before it and those after it. Nothing is divided, so
    derivatives of every order are exact at zeros.
    """
    is_dropped, places = windows.dropped(), windows.read(_numbered(x.type.shape))
    kept = ops.select(is_dropped, places.like(-1), places), ops.select(is_dropped, updates.like(1), updates)
    places, flat = (ops.reshape(each, shape=(updates.type.size,)) for each in kept)
    origins, u, place = (ops.sort_by(places, each, axis=0) for each in (positions(places.type, 0), flat, places))
    others = ops.sort_by(origins, _product_in_run(place, u, 1) * _product_in_run(place, u, -1), axis=0)
    return unless(is_dropped, ops.reshape(others, shape=updates.type.shape) * windows.read(x))


def _product_in_run(place: Value, u: Value, direction: int) -> Value:
    """The product of the elements before each (1) or after it (-1) that have the same place.

    The reach doubles at each step. A recurrence would restart by a factor of 0, which lets a NaN into the next run.
    """

    def neighbour(values: Value, distance: int) -> Value:
        step = direction * distance
        return ops.select(ops.eq(place, shifted(place, 0, step, -2)), shifted(values, 0, step, 1), values.like(1))

    product, (count,) = neighbour(u, 1), u.type.shape
    for bit in range((count if isinstance(count, int) else MAX_AXIS_SIZE).bit_length()):
        product = product * neighbour(product, 1 << bit)
    return product


def _transpose_scatter(ct: Value, x: Any, indices: Any, u: Any, combine: str, **numbers: Any) -> Any:
    windows = _Windows(x.type, indices, u.type, numbers)
    if combine == "multiply" and not isinstance(u, Linear) and isinstance(indices, Value):
        return windows.write(ct, conj(u), "multiply"), ZERO, ZERO
    has_constant = any(isinstance(each, Value) and not is_zero(each) for each in (x, u))
    if combine not in ("add", "set") or has_constant or isinstance(indices, Linear):
        raise NonLinearError(f"this scatter, which combines by {combine}, is not linear", NONLINEAR_HINT)
    if not isinstance(u, Linear):
        return ct if combine == "add" else windows.write(ct, u, "set"), ZERO, ZERO
    is_lost = windows.dropped()
    if combine == "set" and windows.may_collide:
        is_lost = ops.or_(is_lost, windows.overwritten())
    kept = ct if combine == "add" or not isinstance(x, Linear) else windows.write(ct, full(u.type, 0), "set")
    return kept, ZERO, unless(is_lost, windows.read(ct))


TRANSPOSE_RULES[ops.scatter] = _transpose_scatter
