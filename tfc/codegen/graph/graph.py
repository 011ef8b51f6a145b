"""A function or a region as a graph: its nodes, and what the host does between their kernels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tfc.codegen.graph.nodes import Node
from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import Failure, HostCall
from tfc.ir.relations import Relation


class Binding(NamedTuple):
    """A size that is taken from data."""

    symbol: Dim
    bound: Dim


class Call(NamedTuple):
    """Of the host, or of a function of the module, which shares `symbols` with its caller."""

    callee: HostCall | Graph
    symbols: Shape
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
    """What the host does between kernels. A check and a binding read scalars."""

    action: Failure | Binding | Call | Branches | Repetition
    reads: list[Node]

    @property
    def graphs(self) -> list[Graph]:
        match self.action:
            case Repetition(body=inner) | Call(callee=Graph() as inner):
                return [inner]
        return self.action.graphs if isinstance(self.action, Branches) else []


@dataclass(eq=False)
class Graph:
    name: str
    arguments: list[Node]
    results: list[Node]
    effects: list[Effect]
    # In a region, the nodes that stand for nodes of the graph around it.
    captured: dict[Node, Node]

    def __post_init__(self) -> None:
        # What leaves the kernels, in the order in which it is needed.
        self.outputs = [node for effect in self.effects for node in effect.reads] + self.results
        self.nodes = _needed_for(self.outputs)
        live = set(self.nodes)
        self.captured = {inner: outer for inner, outer in self.captured.items() if inner in live}


def _needed_for(outputs: list[Node]) -> list[Node]:
    """Operands first, in an order that ends each chain before it starts the next."""
    order, seen = list[Node](), set[Node]()
    stack = [(node, False) for node in reversed(outputs)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((operand, False) for operand in reversed(node.operands))]
    return order
