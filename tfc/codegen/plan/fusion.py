"""The stage that decides which values are stored. Every other one is computed inside the kernels that use it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from tfc.codegen.graph import nodes
from tfc.codegen.graph.graph import Graph
from tfc.codegen.graph.nodes import Elementwise, Node, cost_of, strip_conjugate
from tfc.ir.types import Axes

# A dispatch takes 64 words of parameters, and LLVM's time grows faster than a kernel's length.
_MAX_INPUTS = 12
_MAX_COST = 1500
# Recomputing is cheaper than a trip through memory while it costs about this many additions.
_MAX_REPEATED_COST = 6
_MAX_COPIES = 4

# Their kernels compute their operands element by element. The others need theirs in memory.
_PIECEWISE = nodes.Pad | nodes.Concatenate | nodes.Update | nodes.Put  # With a kernel for each operand.
_FUSING = Elementwise | nodes.Reduce | nodes.Recurrence | _PIECEWISE


class Groups(NamedTuple):
    """Each stored node heads a group: itself, and all that it needs back to other stored nodes."""

    graph: Graph
    stored: set[Node]
    # Stored values whose axes must lie in a given order, outermost first. The others are free.
    orders: dict[Node, Axes]
    # Those of its regions and callees.
    inner: dict[Graph, Groups]

    def has_kernel(self, node: Node) -> bool:
        return node in self.stored and not node.is_view


class _Use(NamedTuple):
    """One place where a value is computed: in a kernel, at the index that a chain of views gives."""

    kernel: tuple[Node, int]
    views: int
    is_repeated: bool


def fuse(graph: Graph, known: dict[Graph, Groups] | None = None) -> Groups:
    groups = Groups(graph, set(), {}, {} if known is None else known)
    for inner in (inner for effect in graph.effects for inner in effect.graphs if inner not in groups.inner):
        groups.inner[inner] = fuse(inner, groups.inner)
    for node in graph.outputs:
        _want_row_major(groups, node)
    for node in graph.nodes:
        if isinstance(node.op, nodes.Dot):
            groups.stored.update(strip_conjugate(operand)[0].base for operand in node.operands)
        for operand in _read_whole(node):
            _want_row_major(groups, operand)
        if not (isinstance(node.op, Elementwise) or node.is_view or node.is_generated):
            groups.stored.add(node)
    _store_costly_values(graph.nodes, groups.stored)
    return groups


def _read_whole(node: Node) -> list[Node]:
    if isinstance(node.op, nodes.Put):
        # It reads its offsets and updates in one kernel, and the offsets must be cheap to read twice.
        return node.operands[1 : 3 if node.op.is_sorted else 2]
    return node.operands if isinstance(node.op, nodes.Sort | nodes.Take | nodes.Reshape) and not node.is_view else []


def _want_row_major(groups: Groups, node: Node) -> None:
    """Store `node`. Under transposes, its source is asked for the layout that makes them free."""
    groups.stored.add(node)
    order = tuple(range(node.type.rank))
    while isinstance(node.op, nodes.Transpose):
        order = tuple(node.op.permutation[axis] for axis in order)
        node = node.operands[0]
    if not node.is_view:
        groups.stored.add(node)
        groups.orders.setdefault(node, order)


def _store_costly_values(in_order: list[Node], stored: set[Node]) -> None:
    """From the results back, grow each kernel until a value is too costly to repeat, or the kernel is full."""
    uses: dict[Node, dict[_Use, int]] = defaultdict(dict)  # With the cost already repeated on the way.
    inputs: dict[tuple[Node, int], set[tuple[Node, int]]] = defaultdict(set)
    costs: dict[tuple[Node, int], int] = defaultdict(int)
    chains: dict[tuple[int, Node], int] = {}

    def fits(node: Node, cost: int, places: dict[_Use, int]) -> bool:
        if len(places) > _MAX_COPIES or any(spent > _MAX_REPEATED_COST for spent in places.values()):
            return False
        growth = len({x for x in node.operands if not x.base.is_generated}) - 1
        return all(
            len(inputs[use.kernel]) + growth <= _MAX_INPUTS and costs[use.kernel] + cost <= _MAX_COST for use in places
        )

    for node in reversed(in_order):
        places, cost, is_view = uses.pop(node, {}), 0, node.is_view
        if isinstance(node.op, Elementwise) and node not in stored:
            cost = cost_of(node.op.name, node.operands[0].type.dtype)
            if not all(operand.base.is_generated for operand in node.operands) or cost > _MAX_REPEATED_COST:
                places = {u: spent + cost * (u.is_repeated or len(places) > 1) for u, spent in places.items()}
                if not fits(node, cost, places):
                    stored.add(node)
        if node in stored and not (isinstance(node.op, _FUSING) or is_view):
            continue
        for position, operand in enumerate(node.operands):
            own_kernel = (node, position if isinstance(node.op, _PIECEWISE) else 0)
            for use, spent in ({_Use(own_kernel, 0, False): 0} if node in stored else places).items():
                inputs[use.kernel].discard((node, use.views))
                costs[use.kernel] += cost * (position == 0)
                if is_view:
                    chain = chains.setdefault((use.views, node), len(chains) + 1)
                    use = _Use(use.kernel, chain, use.is_repeated or node.repeats_elements)
                uses[operand][use] = max(spent, uses[operand].get(use, 0))
                if not operand.base.is_generated:
                    inputs[use.kernel].add((operand, use.views))
