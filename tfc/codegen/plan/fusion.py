"""Decides which values are stored in memory. Every other one is computed inside the kernels that use it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from tfc.codegen.graph.nodes import Graph, Node
from tfc.codegen.math.elementwise import ELEMENTWISE, cost_of
from tfc.codegen.plan.layouts import is_view, repeats_elements
from tfc.ir.types import Axes

# A dispatch takes 64 words of parameters, and LLVM's time grows faster than a kernel's length.
_MAX_INPUTS = 12
_MAX_COST = 1500
# Recomputing is cheaper than a trip through memory while it costs about this many additions.
_MAX_REPEATED_COST = 6
_MAX_COPIES = 4

# Their kernels compute their operands element by element. The others need theirs in memory.
_PIECEWISE = ("pad", "concatenate", "update", "put", "put_sorted")  # With a kernel for each operand.
_FUSING = ("reduce", "recurrence", *_PIECEWISE)


class _Use(NamedTuple):
    """One place where a value is computed: in a kernel, at the index that a chain of views gives."""

    kernel: tuple[Node, int]
    views: int
    is_repeated: bool


class Plan(NamedTuple):
    stored: set[Node]
    # Stored values whose axes must lie in a given order, outermost first. The others are free.
    orders: dict[Node, Axes]


def is_generated(node: Node) -> bool:
    """Whether a kernel can make the value from nothing."""
    return node.op in ("iota", "size") or (node.op == "constant" and node.type.rank == 0)


def strip_views(node: Node) -> Node:
    while is_view(node):
        node = node.operands[0]
    return node


def strip_conjugate(node: Node) -> tuple[Node, bool]:
    return (node.operands[0], True) if node.op == "conj" else (node, False)


def plan_storage(graph: Graph) -> Plan:
    nodes = graph.nodes()
    plan = Plan(set(), {})
    for node in graph.outputs:
        _want_row_major(plan, node)
    for node in nodes:
        if node.op == "dot":
            plan.stored.update(strip_views(strip_conjugate(operand)[0]) for operand in node.operands)
        elif node.op in ("sort", "take") or (node.op == "reshape" and not is_view(node)):
            for operand in node.operands:
                _want_row_major(plan, operand)
        elif node.op in ("put", "put_sorted"):
            # A put reads its offsets and updates in one kernel, and the offsets must be cheap to read twice.
            for operand in node.operands[1 : 2 if node.op == "put" else 3]:
                _want_row_major(plan, operand)
        if not (node.op in ELEMENTWISE or is_view(node) or is_generated(node)):
            plan.stored.add(node)
    _store_costly_values(nodes, plan.stored)
    return plan


def _want_row_major(plan: Plan, node: Node) -> None:
    """Store `node`. Under transposes, its source is asked for the layout that makes them free."""
    plan.stored.add(node)
    order = tuple(range(node.type.rank))
    while node.op == "transpose":
        order = tuple(node.params["permutation"][axis] for axis in order)
        node = node.operands[0]
    if not is_view(node):
        plan.stored.add(node)
        plan.orders.setdefault(node, order)


def _store_costly_values(nodes: list[Node], stored: set[Node]) -> None:
    """From the results back, grow each kernel until a value is too costly to repeat, or the kernel is full."""
    uses: dict[Node, dict[_Use, int]] = defaultdict(dict)  # With the cost already repeated on the way.
    inputs: dict[tuple[Node, int], set[tuple[Node, int]]] = defaultdict(set)
    costs: dict[tuple[Node, int], int] = defaultdict(int)
    chains: dict[tuple[int, Node], int] = {}

    def fits(node: Node, cost: int, places: dict[_Use, int]) -> bool:
        if len(places) > _MAX_COPIES or any(spent > _MAX_REPEATED_COST for spent in places.values()):
            return False
        growth = len({x for x in node.operands if not is_generated(strip_views(x))}) - 1
        return all(
            len(inputs[use.kernel]) + growth <= _MAX_INPUTS and costs[use.kernel] + cost <= _MAX_COST for use in places
        )

    for node in reversed(nodes):
        places, cost = uses.pop(node, {}), 0
        if node.op in ELEMENTWISE and node not in stored:
            cost = cost_of(node.op, node.operands[0].type.dtype)
            if not all(is_generated(strip_views(operand)) for operand in node.operands) or cost > _MAX_REPEATED_COST:
                places = {u: spent + cost * (u.is_repeated or len(places) > 1) for u, spent in places.items()}
                if not fits(node, cost, places):
                    stored.add(node)
        if node in stored and not (node.op in ELEMENTWISE or node.op in _FUSING or is_view(node)):
            continue
        for position, operand in enumerate(node.operands):
            own_kernel = (node, position if node.op in _PIECEWISE else 0)
            for use, spent in ({_Use(own_kernel, 0, False): 0} if node in stored else places).items():
                inputs[use.kernel].discard((node, use.views))
                costs[use.kernel] += cost * (position == 0)
                if is_view(node):
                    chain = chains.setdefault((use.views, node), len(chains) + 1)
                    use = _Use(use.kernel, chain, use.is_repeated or repeats_elements(node))
                uses[operand][use] = max(spent, uses[operand].get(use, 0))
                if not is_generated(strip_views(operand)):
                    inputs[use.kernel].add((operand, use.views))
