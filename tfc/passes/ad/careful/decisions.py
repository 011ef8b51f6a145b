"""The first run of a limit writes its decisions in a table, and the others read them in that order.

A region notes where its entries end, since a later run may take another branch, or more steps.
"""

from __future__ import annotations

from tfc.ir import ops
from tfc.ir.errors import LimitError
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import DTYPES, INT64, TensorType
from tfc.passes.ad.careful.arrays import chosen, scalar, spread
from tfc.passes.ad.careful.thread import Thread
from tfc.passes.ad.rules.formulas import cast

MAX_DECISIONS = 2**20
_ELEMENTS = Addressing((), (0,), (0,), 1, (), ())


def empty_table(function: Function) -> Value:
    return full(TensorType(DTYPES["i32"], (MAX_DECISIONS * function.holds(ops.decided),)), 0)


class Decisions(Thread):
    """Its state holds the `table`, `is_first` and `is_unsure`. Entry 0 is where all the entries end."""

    def __init__(self, **state: Value) -> None:
        super().__init__(cursor=scalar(0), end=scalar(1), **state)

    def within_entries(self, function: Function, arguments: list[Value]) -> list[Value]:
        if not function.holds(ops.decided):
            return self.run(function, arguments)
        entry = self._enter()
        results = self.run(function, arguments)
        fits = ops.or_(ops.le(self.state["cursor"], scalar(MAX_DECISIONS)), ops.not_(self.state["is_unsure"]))
        message = f"at equal values, a derivative can compare at most {MAX_DECISIONS} values with a cut-off"
        ops.check(fits, error=LimitError.__name__, message=message, hint="Take fewer steps, or use low_rank.")
        self._leave(*entry)
        return results

    def through_regions(self, operation: Operation, operands: list[Value]) -> list[Value]:
        if not any(body.holds(ops.decided) for body in operation.bodies):
            return super().through_regions(operation, operands)
        entry = self._enter()
        results = super().through_regions(operation, operands)
        self._leave(*entry)
        return results

    def decided(self, found: Value) -> Value:
        state, count = self.state, found.type.size
        flat, offsets = ops.reshape(found, shape=(count,)), ops.iota(length=count)
        places = offsets + spread(state["cursor"], offsets)
        is_noted = ops.and_(spread(ops.not_(state["is_first"]), places), ops.lt(places, spread(state["end"], places)))
        self._write(places, flat)
        noted = ops.gather(state["table"], places, **_ELEMENTS.named(GATHER_NAMES), slice_sizes=(1,))
        state["cursor"] += ops.size(value=count)
        return ops.reshape(ops.select(is_noted, cast(noted, flat.type.dtype), flat), shape=found.type.shape)

    def _write(self, places: Value, entries: Value) -> None:
        """A place outside the table is dropped."""
        table, places = self.state["table"], chosen(self.state["is_first"], places, places.like(MAX_DECISIONS))
        numbers = _ELEMENTS.named(SCATTER_NAMES)
        self.state["table"] = ops.scatter(table, places, cast(entries, table.type.dtype), **numbers, combine="set")

    def _enter(self) -> tuple[Value, Value, Value]:
        place, outer_end = self.state["cursor"], self.state["end"]
        self.state["end"] = own_end = self.decided(scalar(0, INT64))
        return place, own_end, outer_end

    def _leave(self, place: Value, own_end: Value, outer_end: Value) -> None:
        state = self.state
        self._write(*(ops.reshape(x, shape=(1,)) for x in (place, state["cursor"])))
        state["cursor"] = ops.select(state["is_first"], state["cursor"], ops.maximum(own_end, place + 1))
        state["end"] = outer_end
