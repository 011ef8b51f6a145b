"""The stage that decides which values are stored. Every other one is computed inside the kernels that use it."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from tfc.codegen.graph import nodes
from tfc.codegen.graph.graph import Graph
from tfc.codegen.graph.nodes import Elementwise, Node, cost_of, strip_conjugate
from tfc.codegen.graph.updates import updated_in
from tfc.ir.types import Axes

# A dispatch takes 64 words of parameters, and LLVM's time grows faster than a kernel's length.
_MAX_INPUTS, _MAX_READS = 12, 28
_MAX_COST = 1500
# In additions: what may be computed again for each element that it is broadcast to.
_MAX_BROADCAST_COST = 6
_MAX_COPIES = 4
_GATHER_COST = 50

# Their kernels compute their operands element by element. The others need theirs in memory.
_PIECEWISE = nodes.Pad | nodes.Concatenate | nodes.Update | nodes.Put  # With a kernel for each operand.
_FUSING = nodes.Pointwise | nodes.Reduce | nodes.Recurrence | _PIECEWISE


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


def fuse(graph: Graph, repeatable_cost: int, known: dict[Graph, Groups] | None = None) -> Groups:
    groups = Groups(graph, set(), {}, {} if known is None else known)
    for inner in (inner for effect in graph.effects for inner in effect.graphs if inner not in groups.inner):
        groups.inner[inner] = fuse(inner, repeatable_cost, groups.inner)
    for node in graph.outputs:
        _want_row_major(groups, node)
    for node in graph.nodes:
        if isinstance(node.op, nodes.Dot):
            groups.stored.update(strip_conjugate(operand)[0].base for operand in node.operands)
        for operand in _read_whole(node):
            _want_row_major(groups, operand)
        if not (isinstance(node.op, nodes.Pointwise) or node.is_view or node.is_generated):
            groups.stored.add(node)
    for node in (node for node in graph.nodes if isinstance(node.op, Elementwise) and node.type.rank <= 3):
        for operand in node.operands:
            _want_products_alike(groups, operand)
    if gathers := [node for node in graph.nodes if isinstance(node.op, nodes.Take)]:
        # A gather that waited for its readers could force a copy of an array that is changed in place.
        changed = set(map(_memory_of, updated_in(graph)))
        groups.stored.update(node for node in gathers if _memory_of(node.operands[0]) in changed)
    _store_costly_values(graph.nodes, groups.stored, repeatable_cost)
    return groups


def _memory_of(node: Node) -> Node:
    while isinstance(node.op, nodes.View):
        node = node.operands[0]
    return node


def _read_whole(node: Node) -> list[Node]:
    if isinstance(node.op, nodes.Put):
        # It reads its offsets and updates in one kernel, and the offsets must be cheap to read twice.
        return node.operands[1 : 3 if node.op.is_sorted else 2]
    if isinstance(node.op, nodes.Take):  # The offset of a window is not computed again for each of its elements.
        return node.operands[: 1 if node.type.size == node.operands[1].type.size else 2]
    return node.operands if isinstance(node.op, nodes.Sort | nodes.Reshape) and not node.is_view else []


def _want_row_major(groups: Groups, node: Node) -> None:
    """Store `node`. Under transposes, its source is asked for the layout that makes them free."""
    groups.stored.add(node)
    source, order = _under_transposes(node)
    if not source.is_view:
        groups.stored.add(source)
        groups.orders.setdefault(source, order)


def _want_products_alike(groups: Groups, operand: Node) -> None:
    """A product of matrices costs about the same in either layout, and a formula on mixed layouts costs more."""
    source, order = _under_transposes(operand)
    if isinstance(source.op, nodes.Dot):
        groups.orders.setdefault(source, order)


def _under_transposes(node: Node) -> tuple[Node, Axes]:
    """With the order of its axes in which `node` is row-major."""
    order = tuple(range(node.type.rank))
    while isinstance(node.op, nodes.Transpose):
        order = tuple(node.op.permutation[axis] for axis in order)
        node = node.operands[0]
    return node, order


def _cost(node: Node) -> int:
    if isinstance(node.op, Elementwise):
        return cost_of(node.op.name, node.operands[0].type.dtype)
    return _GATHER_COST if isinstance(node.op, nodes.Take) else 1


def _store_costly_values(in_order: list[Node], stored: set[Node], repeatable_cost: int) -> None:
    """From the results back, grow each kernel until a value is too costly to repeat, or the kernel is full."""
    uses: dict[Node, dict[_Use, int]] = defaultdict(dict)  # With the cost already repeated on the way.
    reads: dict[tuple[Node, int], set[tuple[Node, int]]] = defaultdict(set)
    costs: dict[tuple[Node, int], int] = defaultdict(int)
    chains: dict[tuple[int, Node, int], int] = {}

    def fits(node: Node, cost: int, places: dict[_Use, int]) -> bool:
        is_join, operands = isinstance(node.op, nodes.Join), [x for x in node.operands if not x.base.is_generated]
        limits = {use: _MAX_BROADCAST_COST if use.is_repeated else repeatable_cost for use in places}
        if any(spent > limits[use] for use, spent in places.items()):
            return False
        more_inputs = len({x.base for x in operands}) - 1
        more_reads = len(operands if is_join else set(operands)) - 1
        if len({use.kernel for use in places} if is_join else places) > _MAX_COPIES:
            return False
        for kernel, count in Counter(use.kernel for use in places).items():
            inputs = {x.base for x, _ in reads[kernel]}
            # Under a stencil, each operand would be read at every point of it.
            multiplies = count > 2 and more_reads > 0 and not is_join
            is_full = len(inputs) + more_inputs > _MAX_INPUTS or len(reads[kernel]) + count * more_reads > _MAX_READS
            if multiplies or is_full or costs[kernel] + count * cost > _MAX_COST:
                return False
        return True

    for node in reversed(in_order):
        places, cost, is_view = uses.pop(node, {}), 0, node.is_view
        if isinstance(node.op, nodes.Pointwise) and node not in stored:
            cost = _cost(node)
            if not all(operand.base.is_generated for operand in node.operands) or cost > _MAX_BROADCAST_COST:
                places = {u: spent + cost * (u.is_repeated or len(places) > 1) for u, spent in places.items()}
                if not fits(node, cost, places):
                    stored.add(node)
        if node in stored and not (isinstance(node.op, _FUSING) or is_view):
            continue
        for position, operand in enumerate(node.operands):
            own_kernel = (node, position if isinstance(node.op, _PIECEWISE) else 0)
            for use, spent in ({_Use(own_kernel, 0, False): 0} if node in stored else places).items():
                reads[use.kernel].discard((node, use.views))
                costs[use.kernel] += cost * (position == 0)
                if is_view or node.moves(position):
                    chain = chains.setdefault((use.views, node, position), len(chains) + 1)
                    use = _Use(use.kernel, chain, use.is_repeated or node.repeats(position))
                uses[operand][use] = max(spent, uses[operand].get(use, 0))
                if not operand.base.is_generated:
                    reads[use.kernel].add((operand, use.views))
