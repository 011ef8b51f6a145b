"""Which values a graph changes in part, so that they should be changed in place."""

from __future__ import annotations

from tfc.codegen.graph import nodes
from tfc.codegen.graph.graph import Branches, Graph, Repetition
from tfc.codegen.graph.nodes import Node


def updated_in(graph: Graph) -> set[Node]:
    """The nodes that an update starts from, in this graph or in a region of it."""
    targets = [node.operands[0] for node in graph.nodes if isinstance(node.op, nodes.Update | nodes.Put)]
    for action, reads in graph.effects:
        if isinstance(action, Repetition):
            targets += [reads[i] for i in carried_in_place(action.body)]
        for branch in action.graphs if isinstance(action, Branches) else ():
            targets += changed_in_place(branch)
    return _through_reshapes(targets)


def _through_reshapes(starts: list[Node]) -> set[Node]:
    found = list(starts)
    for node in found:
        if isinstance(node.op, nodes.Reshape):
            found.append(node.operands[0])
    return set(found)


def carried_in_place(body: Graph) -> list[int]:
    """The positions of the carried values that a step changes in part, or not at all."""
    updated = updated_in(body)
    return [i for i, node in enumerate(body.arguments) if node in updated or node is body.results[i]]


def changed_in_place(branch: Graph) -> list[Node]:
    """The nodes from outside that a branch changes in part, or hands on."""
    wanted = updated_in(branch) | _through_reshapes(branch.results)
    return [outer for inner, outer in branch.captured.items() if inner in wanted]
