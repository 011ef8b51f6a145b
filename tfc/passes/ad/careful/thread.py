"""Carries values through a function and all its regions, as a side effect that some ops read and change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from tfc.ir import ops
from tfc.ir.builder import build, inline
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import LOOPS, Loop, shapes_of
from tfc.passes.flow import CONTROL
from tfc.passes.regions import types_of

T = TypeVar("T")


class Thread:
    """A subclass names the ops that it has `handled`, and builds them anew in `handle`."""

    handled: tuple[ops.Op, ...] = ()

    def __init__(self, **state: Value) -> None:
        self.state = state

    def handle(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        raise NotImplementedError

    def run(self, function: Function, arguments: Sequence[Value]) -> list[Value]:
        return inline(function, arguments, self._visit)

    def _visit(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op in CONTROL and any(body.holds(*self.handled) for body in operation.bodies):
            return self.through_regions(operation, operands)
        return self.handle(operation, operands) if operation.op in self.handled else None

    def through_regions(self, operation: Operation, operands: list[Value]) -> list[Value]:
        """In a loop the state follows the carried values, and in a branch all the others."""
        attributes, names, given = dict(operation.attributes), list(self.state), list(self.state.values())
        inward, outward = len(operation.bodies[0].input_types), len(operation.results)
        if operation.op in LOOPS:
            loop = Loop(**attributes)
            inward, outward = loop.fixed + loop.carried, loop.carried
            attributes["carried"] += len(names)

        def threaded(body: Function, gives_state: bool) -> Function:
            def run(xs: list[Value]) -> list[Value]:
                self.state = dict(zip(names, xs[inward:]))
                results = self.run(body, xs[:inward] + xs[inward + len(names) :])
                return _inserted(results, outward, [self.state[name] for name in names] * gives_state)

            return build(_inserted(body.input_types, inward, types_of(given)), run)

        attributes["bodies"] = tuple(
            threaded(body, not (i and operation.op is ops.while_)) for i, body in enumerate(operation.bodies)
        )
        attributes["shapes"] = tuple(_inserted(attributes["shapes"], outward, shapes_of(types_of(given))))
        results = operation.op(*_inserted(operands, inward + (operation.op is ops.switch), given), **attributes)
        self.state = dict(zip(names, results[outward:]))
        return results[:outward] + results[outward + len(names) :]


def _inserted(items: Sequence[T], position: int, more: Sequence[T]) -> list[T]:
    return [*items[:position], *more, *items[position:]]
