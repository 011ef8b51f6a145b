"""Reads and writes through a view go straight to the array that it is a view of.

Otherwise each of them, and its derivative, would cost the whole view.

    %v = slice %a [:, 1:]
    %w = scatter %v, %i, %row          =>      %b = scatter %a, (%i, 1), %row
    %b = update_slice %a, %w [:, 1:]
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from tfc.ir import ops
from tfc.ir.builder import builder_like, replay
from tfc.ir.dims import estimate
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import LOOPS, Loop
from tfc.ir.ops.indexing import Addressing
from tfc.ir.types import inverse_permutation
from tfc.passes.cse import eliminate_common_subexpressions
from tfc.passes.windows.access import Write, read, transposed, written
from tfc.passes.windows.operands import has_repeats, run_with_fixed, unchanged_carries, without_repeats
from tfc.passes.windows.place import Place

_READS, _WRITES = (ops.slice, ops.gather), (ops.update_slice, ops.scatter)
_REARRANGING = (ops.transpose, ops.reverse, ops.reshape)
# Reading a window of so few elements again costs more than keeping it.
_SMALL = 32


class _Edit(NamedTuple):
    """A view after some writes, which have not reached its base yet."""

    place: Place
    writes: tuple[Write, ...]


def narrow_windows(function: Function) -> None:
    if any(map(_may_narrow, function.walk())):
        eliminate_common_subexpressions(function)  # A read and its write must have the same indices.
        _narrow(function)


def _may_narrow(operation: Operation) -> bool:
    if operation.op.has_bodies:
        return has_repeats(operation, operation.operands) or bool(unchanged_carries(operation))
    return operation.op in _READS + _WRITES and bool(operation.operands[0].produced_by(*_READS, *_REARRANGING))


def _narrow(function: Function) -> None:
    builder = builder_like(function)
    builder.finish(replay(builder, function, builder.arguments, _Narrowing().visit), replacing=function)


def _window_of(operation: Operation, operands: list[Value], place: Place) -> Place | None:
    """What a read or a write addresses, if its first operand is at `place`."""
    attributes = operation.attributes
    shape = (operation.results[0] if operation.op in _READS else operands[-1]).type.shape
    if operation.op in (ops.slice, ops.update_slice):
        return place.sliced(attributes["starts"], shape, attributes["strides"])
    window = place.indexed(operands[1], Addressing.of(attributes), shape)
    if (
        window
        and window.positions
        and estimate(operands[0].type.size) < estimate(operands[0].type.with_shape(shape).size)
    ):
        return None  # A copy of the view pays.
    return window


def _positions_first(operation: Operation, rank: int) -> tuple[int, ...]:
    is_indexed = operation.op in (ops.gather, ops.scatter)
    return Addressing.of(operation.attributes).positions_first(rank) if is_indexed else tuple(range(rank))


def _write_of(operation: Operation, operands: list[Value], place: Place) -> Write | None:
    if (window := _window_of(operation, operands, place)) is None:
        return None
    values = transposed(operands[-1], _positions_first(operation, operands[-1].type.rank))
    return Write(window, values, operation.attributes.get("combine", "set"))


class _Narrowing:
    """One block. The ops of views stay, and are dead where nothing else uses them."""

    def __init__(self) -> None:
        self._views: dict[Value, Place] = {}
        self._edits: dict[Value, _Edit] = {}
        # A new read of one of these would stop its update from being done in place.
        self._replaced: set[Value] = set()

    def visit(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op = operation.op
        if has_repeats(operation, operands):
            operands, bodies = without_repeats(operation, *operands)
            for body in bodies:
                narrow_windows(body)
            return ops.switch(*operands, **operation.attributes | {"bodies": bodies})
        for body in operation.bodies:
            _narrow(body)
        if op in LOOPS:
            loop, unchanged = Loop(**operation.attributes), unchanged_carries(operation)
            self._replaced.update(x for i, x in enumerate(loop.split(operands)[1]) if i not in unchanged)
            return run_with_fixed(loop, operands, unchanged) if unchanged else None
        rule = self._read if op in _READS else self._write if op in _WRITES else self._rearrange
        return [rule(operation, operands)] if op in _READS + _WRITES + _REARRANGING else None

    def _place_of(self, x: Value) -> Place:
        place = self._views.get(x)
        return place if place and place.base not in self._replaced else Place.whole(x)

    def _read(self, operation: Operation, operands: list[Value]) -> Value:
        source = self._place_of(operands[0])
        if (window := _window_of(operation, operands, source)) is None:
            return operation.op(*operands, **operation.attributes)
        if source.is_whole:
            result = operation.op(*operands, **operation.attributes)
        else:
            result = read(window)
            result = transposed(result, inverse_permutation(_positions_first(operation, result.type.rank)))
        is_small = window.moves and result.type.is_static and estimate(result.type.size) <= _SMALL
        if not window.positions and not is_small:
            self._views[result] = window
        return result

    def _write(self, operation: Operation, operands: list[Value]) -> Value:
        x, returning = operands[0], self._edits.get(operands[-1])
        place, earlier = self._edits.get(x) or (self._views.get(x) or Place.whole(x), ())
        write = _write_of(operation, operands, place)
        if write and returning and not earlier and (write.place, write.combine) == (returning.place, "set"):
            if place.is_whole:
                return self._apply(returning)
            writes = returning.writes
        else:
            writes = (write,) if write and not place.is_whole else ()
        result = operation.op(*operands, **operation.attributes)
        if writes:
            self._edits[result] = _Edit(place, (*earlier, *writes))
        self._replaced.add(x)
        return result

    def _rearrange(self, operation: Operation, operands: list[Value]) -> Value:
        (x,), op, attributes = operands, operation.op, operation.attributes
        edit = self._edits.get(x)
        edited = edit.place.rearranged(op, attributes) if edit else None
        if edit and edited and edited.is_whole:
            return self._apply(edit)
        result = op(x, **attributes)
        if edit and edited:
            self._edits[result] = edit._replace(place=edited)
        if place := (self._views.get(x) or Place.whole(x)).rearranged(op, attributes):
            self._views[result] = place
        return result

    def _apply(self, edit: _Edit) -> Value:
        self._replaced.add(edit.place.base)
        return reduce(written, edit.writes, edit.place.base)
