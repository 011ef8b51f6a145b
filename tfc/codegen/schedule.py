"""From StableHLO to the input of IREE: which kernels run, in what order, on which buffers.

IREE's own code generator is not used for these ops. It has no fast float64 path, fails or gives wrong results
for many ops with dynamic sizes or complex elements, and overwrites arguments. So every op reaches IREE as the
launch of a kernel that tfc wrote, and IREE allocates, schedules, compiles with LLVM and runs.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tfc.codegen.cpu import loops as cpu_loops
from tfc.codegen.cpu import sort as cpu_sort
from tfc.codegen.cpu.contraction import contract, suits_matrix_kernel
from tfc.codegen.cpu.scatter import put_windows
from tfc.codegen.cpu.serial import run_loop
from tfc.codegen.expansions import expand_dot, expand_gather, expand_scatter
from tfc.codegen.fusion import is_generated, plan_storage, strip_conjugate, strip_views
from tfc.codegen.gpu import loops as gpu_loops
from tfc.codegen.gpu import sort as gpu_sort
from tfc.codegen.gpu.scatter import put_sorted
from tfc.codegen.graph import Branches, Call, Graph, Node, Repetition
from tfc.codegen.host import UNBOUNDED_GUESS, HostFunction
from tfc.codegen.host_control import Exit, Repeat, Switch
from tfc.codegen.host_module import HostModule
from tfc.codegen.library import call_lapack, has_kernel
from tfc.codegen.nest import Nest, Step, fuse
from tfc.codegen.overwriting import Overwriting
from tfc.codegen.reader import read_function
from tfc.codegen.target import Target
from tfc.codegen.views import Affine, Buffer, Stored, dense_layout, identity_index, is_view
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.interface import MAX_AXIS_SIZE, Failure
from tfc.ir.relations import at_most
from tfc.ir.types import INT64, Axes, other_axes, replace_at

_TOO_LONG = Failure(
    "LimitError", f"a loop keeps over {MAX_AXIS_SIZE} residuals of one kind", "Use tfc.checkpoint.", None
)


def schedule_module(stablehlo: Any, structures: Mapping[str, Any], target: Target) -> HostModule:
    """`structures` names the functions to compile, and gives each the nesting that its interface records."""
    module = HostModule(target)
    for function in stablehlo.body:
        if (name := function.attributes["sym_name"].value) in structures:
            graph = read_function(function)
            host = HostFunction(module, name, [node.type for node in graph.arguments])
            results = _Scheduler(host, graph, target, _whole(graph.arguments, host.arguments)).run(len(graph.results))
            host.finish(results, [node.type for node in graph.results], structures[name])
    return module


def _whole(nodes: Sequence[Node], buffers: Sequence[Buffer]) -> dict[Node, Stored]:
    return {node: Stored(buffer, dense_layout(node.type.shape)) for node, buffer in zip(nodes, buffers)}


def _buffers_for(nodes: Sequence[Node]) -> list[Buffer]:
    return [Buffer(node.type.dtype, node.type.size) for node in nodes]


def _updates(node: Node, original: Node) -> bool:
    """Whether `node` is `original` after one scatter or more."""
    source = node
    while source.op == "scatter":
        source = source.operands[0]
    return source is original is not node


class _Scheduler:
    def __init__(
        self, host: HostFunction, graph: Graph, target: Target, given: dict[Node, Stored], owned: Collection[Node] = ()
    ) -> None:
        """Of the nodes that are `given`, those that are `owned` may be overwritten."""
        is_cpu = target.kind == "cpu"
        self._run_nest = cpu_loops.run_nest if is_cpu else gpu_loops.run_nest
        self._sort_rows = cpu_sort.sort_rows if is_cpu else gpu_sort.sort_rows
        for node in graph.nodes():
            if node.op == "dot" and not (is_cpu and suits_matrix_kernel(node)):
                expand_dot(node)
            elif node.op == "gather":
                expand_gather(node)
            elif node.op == "scatter":
                expand_scatter(node, by_sorting=not is_cpu)
        self._graph = graph
        self._target = target
        self._plan = plan_storage(graph)
        self._host = host
        self._stored = given
        self._overwriting = Overwriting(graph, self._plan, given, owned)

    def run(self, count: int) -> list[Buffer]:
        """Store the results, the first `count` in buffers of their own.

        Each effect follows the kernels that it reads. Later kernels may need what it gives.
        """
        remaining, reached = iter(self._graph.nodes()), set[Node]()

        def store_up_to(outputs: list[Node]) -> None:
            while not reached.issuperset(outputs):
                reached.add(node := next(remaining))
                if node in self._plan.stored and node not in self._stored and not is_view(node):
                    self._stored[node] = self._store(node)
                    self._overwriting.note(node, self._stored[node].buffer)

        for action, reads in self._graph.effects:
            store_up_to(reads)
            if isinstance(action, Branches):
                self._branch(action)
            elif isinstance(action, Repetition):
                self._repeat(action, reads[: len(action.body.arguments)])
            elif isinstance(action, Call) and has_kernel(action.call, self._target):
                operands = [self._located(node) or self._copy(node) for node in reads]
                self._stored |= zip(action.results, call_lapack(self._host, self._target, action.call, operands))
            elif isinstance(action, Call):
                self._stored |= _whole(action.results, results := _buffers_for(action.results))
                self._host.call(action.call, [self._own_buffer(node, ()) for node in reads], results)
            else:
                self._host.perform(action, [self._own_buffer(node, ()) for node in reads])
        results = []
        for node in self._graph.results[:count]:
            store_up_to([node])
            results.append(self._own_buffer(node, results))
        store_up_to(self._graph.results)
        return results

    def _captured_by(self, region: Graph) -> dict[Node, Stored]:
        return {inner: self._located(outer) or self._copy(outer) for inner, outer in region.captured.items()}

    def _branch(self, branches: Branches) -> None:
        exits = []
        for graph, captured in [(graph, self._captured_by(graph)) for graph in branches.graphs]:
            with self._host.region() as block:
                buffers = _Scheduler(self._host, graph, self._target, captured).run(len(graph.results))
            pairs = zip(branches.results, graph.results)
            sizes = {name: size for out, own in pairs for name, size in zip(out.type.shape, own.type.shape)}
            exits.append(Exit(block, [sizes[name] for name in branches.binds], buffers))
        self._host.expect(dict(zip(branches.binds, exits[0].sizes)))
        self._stored |= _whole(branches.results, results := _buffers_for(branches.results))
        self._host.control(Switch(branches.choice, exits, branches.binds, results))

    def _repeat(self, loop: Repetition, start: list[Node]) -> None:
        host, body, count = self._host, loop.body, len(start)
        carried, owned = (
            _buffers_for(body.arguments),
            [x for x, y in zip(body.arguments, body.results) if _updates(y, x)],
        )
        initial = [
            self._copy(y).buffer if x in owned else self._own_buffer(y, ()) for x, y in zip(body.arguments, start)
        ]
        results, given = _buffers_for(loop.results), self._captured_by(body) | _whole(body.arguments, carried)
        host.expect({counter.symbol: dims.maximum(counter.first, UNBOUNDED_GUESS) for counter in loop.counters})
        fresh, passed_out = list[Buffer](), results[:count]
        with host.region() as block:
            inner = _Scheduler(host, body, self._target, given, owned)
            following = inner.run(count)
            for sink, piece, whole in zip(loop.sinks, body.results[count:], results[count:]):
                offset = sink.first_row * dims.product(piece.type.shape[1:])
                if sink.grows:
                    whole.is_output = False  # Its memory is longer than it is.
                    passed_out.append(whole)
                    before, whole = Buffer(whole.dtype, offset), Buffer(whole.dtype, offset + piece.type.size)
                    host.perform(
                        _TOO_LONG._replace(holds=at_most(sink.first_row + piece.type.shape[0], MAX_AXIS_SIZE)), []
                    )
                    host.grow(before, whole)
                    initial.append(Buffer(whole.dtype, 0))
                    carried.append(before)
                    following.append(whole)
                fresh.append(initial[-1] if sink.grows else whole)
                window = dense_layout(piece.type.shape)._replace(offset=offset)
                self._run_nest(host, self._target, replace(fuse([piece], inner._stored), destination=window), whole)
        step = Exit(block, [counter.next for counter in loop.counters], following)
        host.expect(loop.finals)
        self._stored |= _whole(loop.results, results)
        repeat = Repeat(loop.counters, loop.holds, fresh, initial, carried, step, loop.finals, passed_out)
        if self._target.kind == "cpu":
            run_loop(host, self._target, repeat)
        else:
            host.control(repeat)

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
            case "take":
                return self._take(node)
            case "put" | "put_sorted":
                return self._put(node)
            case "pad" | "concatenate" | "update":
                return self._assemble(node, order)
            case "reduce":
                nest = replace(fuse(operands, self._stored), serial=params["axes"], combiner=params["combiner"])
            case "recurrence":
                direction = "backward" if params["backward"] else "forward"
                nest = replace(fuse(operands, self._stored), serial=(params["axis"],), combiner=direction)
            case _:
                return self._compute(fuse([node], self._stored), node, order, self._target.kind == "cpu")
        return self._compute(nest, node, order)

    def _compute(self, nest: Nest, node: Node, order: Axes | None, may_overwrite: bool = False) -> Stored:
        loops = nest.parallel if node.op == "reduce" and nest.combiner else tuple(range(node.type.rank))
        if order is None:
            order = _order_like_inputs(nest, loops)
        layout, rank = dense_layout(node.type.shape, order), len(nest.sizes)
        nest = replace(nest, destination=layout.at([Affine.counter(loop, rank) for loop in loops], rank))
        dying = self._overwriting.buffer_for(node, nest) if may_overwrite else None
        buffer = dying or Buffer(node.type.dtype, node.type.size)
        self._run_nest(self._host, self._target, nest, buffer)
        return Stored(buffer, layout)

    def _take(self, node: Node) -> Stored:
        source, offsets = map(self._row_major, node.operands)
        dtype, shape, rank = node.type.dtype, node.type.shape, node.type.rank
        place = Stored(Buffer(dtype, node.type.size), dense_layout(shape))
        positions = [Affine.counter(axis, rank) for axis in other_axes(rank, node.params["window_axes"])]
        within = Affine(source.layout.offset, node.params["strides"])
        read = [Step("load", INT64, (), offsets.buffer, offsets.layout.at(positions, rank))]
        read.append(Step("load", dtype, (0,), source.buffer, within))
        # An empty operand has nothing to clamp to. So one of these two nests runs: the other is repeated 0 times.
        has_elements = dims.minimum(node.operands[0].type.size, 1)
        for steps, runs in ((read, has_elements), ([Step("literal", dtype, source=0)], 1 - has_elements)):
            if runs != 0:
                nest = Nest(shape, steps, [len(steps) - 1], destination=place.layout)
                self._run_nest(self._host, self._target, nest.repeated(runs), place.buffer)
        return place

    def _put(self, node: Node) -> Stored:
        (x, offsets, updates), params = node.operands, node.params
        readers = self._overwriting.readers_in_update(node)
        if readers is None:
            place = self._copy(x)
        else:
            place = self._stored[x]
            if 2 in readers:
                self._stored[updates] = self._copy(updates)
        if node.op == "put_sorted":
            places, values = self._stored[offsets].buffer, self._stored[updates].buffer
            put_sorted(self._host, self._target, place.buffer, places, values, params["combiner"])
            return place
        positions = tuple(range(offsets.type.rank))
        spread = Node("broadcast", offsets.type.with_shape(updates.type.shape), [offsets], {"axes": positions})
        destination = Affine(0, (0,) * len(positions) + params["strides"])
        nest = replace(
            fuse([spread, updates], self._stored),
            serial=positions,
            combiner=params["combiner"],
            destination=destination,
            is_scatter=True,
        )
        put_windows(self._host, self._target, nest, place.buffer, params["may_overlap"])
        return place

    def _assemble(self, node: Node, order: Axes | None) -> Stored:
        """Each piece is written straight into its window of the result."""
        shape, rank = node.type.shape, node.type.rank
        place = Stored(Buffer(node.type.dtype, node.type.size), dense_layout(shape, order))
        origin, ones = (0,) * rank, (1,) * rank
        if node.op == "pad":
            fill = Node("broadcast", node.type, [node.operands[1]], {"axes": ()})
            pieces = [(fill, origin, ones), (node.operands[0], node.params["starts"], node.params["strides"])]
        elif node.op == "update":
            pieces = [
                (node.operands[0], origin, ones),
                (node.operands[1], node.params["starts"], node.params["strides"]),
            ]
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
