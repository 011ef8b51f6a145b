"""From StableHLO to the input of IREE: which kernels run, in what order, on which buffers.

IREE's own code generator is not used for these ops. It has no fast float64 path, fails or gives wrong results
for many ops with dynamic sizes or complex elements, and overwrites arguments. So every op reaches IREE as the
launch of a kernel that tfc wrote, and IREE allocates, schedules, compiles with LLVM and runs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tfc.codegen.cpu import loops as cpu_loops
from tfc.codegen.cpu import sort as cpu_sort
from tfc.codegen.cpu.contraction import contract, suits_matrix_kernel
from tfc.codegen.fusion import is_generated, plan_storage, strip_conjugate, strip_views
from tfc.codegen.gpu import loops as gpu_loops
from tfc.codegen.gpu import sort as gpu_sort
from tfc.codegen.graph import Graph, Node, read_function
from tfc.codegen.host import HostFunction, HostModule
from tfc.codegen.nest import Nest, fuse
from tfc.codegen.target import Target
from tfc.codegen.views import Affine, Buffer, Stored, dense_layout, identity_index, is_view
from tfc.ir.dims import Dim, estimate
from tfc.ir.types import Axes, inverse_permutation, other_axes, replace_at


def schedule_module(stablehlo: Any, structures: Mapping[str, Any], target: Target) -> HostModule:
    """`structures` names the functions to compile, and gives each the nesting that its interface records."""
    module = HostModule(target)
    for function in stablehlo.body:
        if (name := function.attributes["sym_name"].value) in structures:
            _Scheduler(module, read_function(function), target).run(structures[name])
    return module


def _expand_dot(dot: Node) -> None:
    """Turn a contraction into the sum of a broadcast product, which fuses with its neighbours."""
    (x, y), axes, rank = dot.operands, dot.params, dot.type.rank
    shape = dot.type.shape + tuple(x.type.shape[axis] for axis in axes["x_summed"])
    summed = tuple(range(rank, len(shape)))
    factors, next_free = [], len(axes["x_batch"])
    for operand, batch, paired in ((x, axes["x_batch"], axes["x_summed"]), (y, axes["y_batch"], axes["y_summed"])):
        free = other_axes(operand.type.rank, batch + paired)
        targets = (*range(len(batch)), *range(next_free, next_free + len(free)), *summed)
        placed = tuple(targets[i] for i in inverse_permutation(batch + free + paired))
        factors.append(Node("broadcast", dot.type.with_shape(shape), [operand], {"axes": placed}))
        next_free += len(free)
    product = Node("mul", dot.type.with_shape(shape), factors)
    dot.op, dot.operands, dot.params = (
        ("reduce", [product], {"axes": summed, "combiner": "add"}) if summed else ("mul", factors, {})
    )


class _Scheduler:
    def __init__(self, module: HostModule, graph: Graph, target: Target) -> None:
        is_cpu = target.kind == "cpu"
        self._run_nest = cpu_loops.run_nest if is_cpu else gpu_loops.run_nest
        self._sort_rows = cpu_sort.sort_rows if is_cpu else gpu_sort.sort_rows
        for node in graph.nodes():
            if node.op == "dot" and not (is_cpu and suits_matrix_kernel(node)):
                _expand_dot(node)
        self._graph = graph
        self._target = target
        self._plan = plan_storage(graph)
        self._host = HostFunction(module, graph)
        self._stored = {
            node: Stored(buffer, dense_layout(node.type.shape))
            for node, buffer in zip(graph.arguments, self._host.arguments)
        }

    def run(self, structure: Any) -> None:
        for node in self._graph.nodes():
            if node in self._plan.stored and node not in self._stored and not is_view(node):
                self._stored[node] = self._store(node)
        for number, (_, condition) in enumerate(self._graph.assertions):
            if condition is not None:
                self._host.check(number, self._own_buffer(condition, ()))
        results: list[Buffer] = []
        for node in self._graph.results:
            results.append(self._own_buffer(node, results))
        self._host.finish(results, structure)

    def _own_buffer(self, node: Node, taken: Sequence[Buffer]) -> Buffer:
        """A buffer that holds `node` and no more. A result aliases no argument, constant or other result."""
        buffer, layout = self._row_major(node)
        if buffer.is_output and buffer not in taken and buffer.size == node.type.size and layout.offset == 0:
            return buffer
        return self._copy(node).buffer

    def _located(self, node: Node) -> Stored | None:
        """Where `node` already is, if it is a view of something stored."""
        base = strip_views(node)
        if base not in self._stored:
            return None
        (read,) = fuse([node], {base: self._stored[base]}).steps
        return Stored(read.source, read.address) if read.address else None

    def _row_major(self, node: Node) -> Stored:
        place = self._located(node)
        return place if place and place.is_row_major(node.type.shape) else self._copy(node)

    def _copy(self, node: Node) -> Stored:
        return self._compute(fuse([node], self._stored), node, tuple(range(node.type.rank)))

    def _store(self, node: Node) -> Stored:
        order, operands, params = self._plan.orders.get(node), node.operands, node.params
        match node.op:
            case "constant" if not is_generated(node):
                return Stored(self._host.constant(params["value"]), dense_layout(node.type.shape))
            case "reshape":
                buffer, layout = self._row_major(operands[0])
                return Stored(buffer, dense_layout(node.type.shape)._replace(offset=layout.offset))
            case "dot":
                plain = [strip_conjugate(operand) for operand in operands]
                factors = [(self._located(x) or self._copy(x), conjugated) for x, conjugated in plain]
                return contract(self._host, self._target, node, factors, order)
            case "sort":
                return self._sort_rows(self._host, self._target, node, *map(self._row_major, operands))
            case "pad" | "concatenate":
                return self._assemble(node, order)
            case "reduce":
                nest = replace(fuse(operands, self._stored), serial=params["axes"], combiner=params["combiner"])
            case "recurrence":
                direction = "backward" if params["backward"] else "forward"
                nest = replace(fuse(operands, self._stored), serial=(params["axis"],), combiner=direction)
            case _:
                nest = fuse([node], self._stored)
        return self._compute(nest, node, order)

    def _compute(self, nest: Nest, node: Node, order: Axes | None) -> Stored:
        loops = nest.parallel if node.op == "reduce" and nest.combiner else tuple(range(node.type.rank))
        if order is None:
            order = _order_like_inputs(nest, loops)
        place = Stored(Buffer(node.type.dtype, node.type.size), dense_layout(node.type.shape, order))
        rank = len(nest.sizes)
        destination = place.layout.at([Affine.counter(loop, rank) for loop in loops], rank)
        self._run_nest(self._host, self._target, replace(nest, destination=destination), place.buffer)
        return place

    def _assemble(self, node: Node, order: Axes | None) -> Stored:
        """Each piece is written straight into its window of the result."""
        shape, rank = node.type.shape, node.type.rank
        place = Stored(Buffer(node.type.dtype, node.type.size), dense_layout(shape, order))
        origin, ones = (0,) * rank, (1,) * rank
        if node.op == "pad":
            fill = Node("broadcast", node.type, [node.operands[1]], {"axes": ()})
            pieces = [(fill, origin, ones), (node.operands[0], node.params["starts"], node.params["strides"])]
        else:
            pieces, axis = [], node.params["axis"]
            start: Dim = 0
            for part in node.operands:
                pieces.append((part, replace_at(origin, axis, start), ones))
                start += part.type.shape[axis]
        for piece, starts, strides in pieces:
            window = place.layout.at(list(map(Affine.scaled, identity_index(rank), strides, starts)), rank)
            self._run_nest(
                self._host, self._target, replace(fuse([piece], self._stored), destination=window), place.buffer
            )
        return place


def _order_like_inputs(nest: Nest, loops: Axes) -> Axes:
    """Lay a result out as its largest input is, so that both are walked in the order of memory."""
    if not nest.reads:
        return tuple(range(len(loops)))
    largest = max(nest.reads, key=lambda step: nest.footprint(step.address))
    strides = [abs(estimate(largest.address.strides[loop])) for loop in loops]
    return tuple(sorted(range(len(loops)), key=lambda axis: (strides[axis] != 0, -strides[axis])))
