"""A graph as text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tfc.codegen.graph.graph import Binding, Branches, Call, Effect, Graph, Repetition
from tfc.codegen.graph.nodes import Elementwise, Given, Node, Source
from tfc.ir.interface import Failure
from tfc.ir.ops.indexing import Addressing


class Names(dict[Any, str]):
    """Numbers things as they are first shown."""

    def __missing__(self, thing: Any) -> str:
        return self.setdefault(thing, f"%{len(self)}")

    def of(self, things: Iterable[Any]) -> str:
        return ", ".join(self[thing] for thing in things)


def indented(lines: Iterable[str]) -> Iterator[str]:
    return ("  " + line for line in lines)


def format_action(action: Failure | Binding) -> str:
    if isinstance(action, Binding):
        return f"bind {action.symbol}"
    return f"guard {action.holds}" if action.holds else f"check {action.message!r}"


def format_loop(loop: Any) -> str:
    counters = ", ".join(f"{symbol} from {first} to {following}" for symbol, first, following in loop.counters)
    return f"while {loop.holds}  with {counters}"


def _format_field(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return "..." if value.ndim else str(value)
    return f"[{', '.join(map(str, value))}]" if isinstance(value, tuple) else str(value)


def format_op(node: Node, operands: str) -> str:
    if isinstance(op := node.op, Elementwise):
        return f"{op.name}({operands})"
    shown = [f"{k}={_format_field(v)}" for k, v in op._asdict().items() if not isinstance(v, Source | Addressing)]
    return f"{type(op).__name__.lower()}({', '.join(filter(None, [operands, *shown]))})"


def _each_node(graph: Graph, node: Node, names: Names) -> str | None:
    return format_op(node, names.of(node.operands))


def format_graph(public: Graph, define: Callable[[Graph, Node, Names], str | None] = _each_node) -> str:
    """With the functions that it calls. `define` gives the right-hand side of each node that has a line."""
    names, functions = Names(), [public]

    def typed(values: Iterable[Node]) -> str:
        return ", ".join(f"{names[node]}: {node.type}" for node in values)

    def lines_of(graph: Graph) -> Iterator[str]:
        names.update({inner: names[outer] for inner, outer in graph.captured.items()})
        remaining, reached = iter(graph.nodes), set[Node]()
        for effect in [*graph.effects, None]:
            while not reached.issuperset(effect.reads if effect else graph.results):
                reached.add(node := next(remaining))
                if not isinstance(node.op, Given) and (text := define(graph, node, names)):
                    yield from f"{typed([node])} = {text}".splitlines()
            yield from lines_of_effect(effect) if effect else [f"return {names.of(graph.results)}"]

    def lines_of_effect(effect: Effect) -> Iterator[str]:
        match effect.action:
            case Call(callee, _, results):
                functions.extend(graph for graph in effect.graphs if graph not in functions)
                name = f"@{callee.name}" if isinstance(callee, Graph) else callee.function
                yield f"{typed(results)} = call {name}({names.of(effect.reads)})"
            case Branches(choice, graphs, results):
                yield f"{typed(results)} = switch {choice}"
                for number, graph in enumerate(graphs):
                    yield from (f"case {number}", *indented(lines_of(graph)))
            case Repetition(body=body, results=results) as loop:
                carried = ", ".join(f"{names[x]} = {names[first]}" for x, first in zip(body.arguments, effect.reads))
                yield from (f"{typed(results)} = {format_loop(loop)}  carries {carried}", *indented(lines_of(body)))
            case action:
                yield f"{format_action(action)} {names.of(effect.reads)}".rstrip()

    lines = (x for f in functions for x in (f"func @{f.name}({typed(f.arguments)})", *indented(lines_of(f))))
    return "\n".join(lines) + "\n"
