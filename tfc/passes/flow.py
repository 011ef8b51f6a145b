"""Which values depend on which, followed into and around the regions of branches and loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from tfc.ir import ops
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import LOOPS, Loop
from tfc.ir.types import Axes

# Their results are those of their bodies. Of any other op, each result depends on each operand.
CONTROL = (ops.switch, ops.checkpoint, *LOOPS)


def passed_on(operation: Operation, operands: Sequence[Value]) -> list[Value]:
    """The operands that become arguments of the bodies."""
    return list(operands[operation.op is ops.switch :])


def deciders(operation: Operation) -> list[Value]:
    """The values that choose the branch, or end the loop."""
    if operation.op is ops.while_:
        return operation.bodies[1].results
    return operation.operands[: operation.op is ops.switch]


class Flow:
    def __init__(
        self,
        operations: Iterable[Operation],
        inputs_of: Callable[[Operation], list[Value]] = lambda operation: operation.operands,
        carries: Callable[[Value], bool] = lambda value: True,
    ) -> None:
        """Dependence passes only through values that `carries` accepts."""
        self._inputs_of, self._carries = inputs_of, carries
        self._targets: dict[Value, list[Value]] = defaultdict(list)
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        self._add(operations)

    def link(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for source in sources:
            self._targets[source] += targets
        for target in targets:
            self._sources[target] += sources

    def _pair(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for source, target in zip(sources, targets):
            self.link([source], [target])

    def _add(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            if operation.op not in CONTROL:
                self.link(self._inputs_of(operation), operation.results)
                continue
            self.link(deciders(operation), operation.results)
            for body in operation.bodies:
                self._add(body.operations())
            if operation.op in LOOPS:
                self._add_loop(operation, Loop(**operation.attributes))
                continue
            for body in operation.bodies:
                self._pair(passed_on(operation, operation.operands), body.arguments)
                self._pair(body.results, operation.results)

    def _add_loop(self, operation: Operation, loop: Loop) -> None:
        arguments, results = loop.body.arguments, loop.body.results
        carried = loop.split(arguments)[1]
        self._pair(operation.operands, arguments)
        self._pair(results, carried)
        self._pair(carried + results[loop.carried :], operation.results)
        for condition in loop.bodies[1:]:
            self._pair(arguments, condition.arguments)

    def forward(self, sources: Iterable[Value]) -> set[Value]:
        return self._reach(sources, self._targets)

    def backward(self, targets: Iterable[Value]) -> set[Value]:
        return self._reach(targets, self._sources)

    def _reach(self, starts: Iterable[Value], neighbours: Mapping[Value, list[Value]]) -> set[Value]:
        reached, pending = set[Value](), list(starts)
        while pending:
            if (value := pending.pop()) not in reached and self._carries(value):
                reached.add(value)
                pending += neighbours.get(value, ())
        return reached


def dependents(function: Function, positions: Axes) -> set[Value]:
    """The values, at any depth, that depend on the arguments at `positions`."""
    arguments = function.arguments
    return Flow(function.operations()).forward(arguments[i] for i in positions)


def positions_in(values: Sequence[Value], chosen: set[Value]) -> Axes:
    return tuple(i for i, value in enumerate(values) if value in chosen)
