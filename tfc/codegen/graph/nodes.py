"""A function as the scheduler sees it: its ops with their symbolic shapes, and what the host does between them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import Failure, HostCall
from tfc.ir.relations import Relation
from tfc.ir.types import TensorType


@dataclass(eq=False)
class Node:
    op: str
    type: TensorType
    operands: list[Node] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    # How many effects of its graph the program has before it, if it is in the program.
    effects_before: int | None = None

    def __repr__(self) -> str:
        return f"<{self.op} {self.type}>"


class Binding(NamedTuple):
    symbol: Dim
    bound: Dim


class Call(NamedTuple):
    call: HostCall
    results: list[Node]


class Branches(NamedTuple):
    choice: Dim
    graphs: list[Graph]
    results: list[Node]
    binds: Shape


class Counter(NamedTuple):
    """A size that a loop carries."""

    symbol: Dim
    first: Dim
    next: Dim


class Sink(NamedTuple):
    """A result of a loop, to which each step gives a piece."""

    first_row: Dim
    grows: bool


class Repetition(NamedTuple):
    """The results of the body, and of the loop, are the carried values and then one for each sink."""

    counters: list[Counter]
    holds: Relation
    body: Graph
    sinks: list[Sink]
    results: list[Node]
    # The symbols that it binds, in terms of the last values of the counters.
    finals: dict[Dim, Dim]


class Effect(NamedTuple):
    """What the host does between kernels. A check, and taking a size from data, read scalars."""

    action: Failure | Binding | Call | Branches | Repetition
    reads: list[Node]


@dataclass
class Graph:
    """Its "given" nodes are in memory before they are needed: arguments, and the results of effects."""

    arguments: list[Node]
    results: list[Node] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    # In a region, the nodes that stand for nodes of the graph around it.
    captured: dict[Node, Node] = field(default_factory=dict)

    @property
    def outputs(self) -> list[Node]:
        """What leaves the kernels, in the order in which it is needed."""
        return [node for effect in self.effects for node in effect.reads] + self.results

    def nodes(self) -> list[Node]:
        """The live nodes, operands first, in an order that ends each chain before it starts the next."""
        order: list[Node] = []
        seen: set[Node] = set()
        outputs = self.outputs
        stack = [(node, False) for node in reversed(outputs)]
        while stack:
            node, expanded = stack.pop()
            if expanded:
                order.append(node)
            elif node not in seen:
                seen.add(node)
                stack += [(node, True), *((operand, False) for operand in reversed(node.operands))]
        return order

    def taken_from_outside(self) -> list[Node]:
        live = set(self.nodes())
        self.captured = {inner: outer for inner, outer in self.captured.items() if inner in live}
        return list(self.captured.values())
