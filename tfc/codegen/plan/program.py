"""From StableHLO to the input of IREE: which kernels run, in what order, on which buffers.

IREE's own code generator is not used for these ops. It has no fast float64 path, fails or gives wrong results
for many ops with dynamic sizes or complex elements, and overwrites arguments. So every op reaches IREE as the
launch of a kernel that tfc wrote, and IREE allocates, schedules, compiles with LLVM and runs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfc.codegen.cpu.library import call_lapack, has_kernel
from tfc.codegen.cpu.loop_kernel import run_loop
from tfc.codegen.graph.nodes import Branches, Call, Graph, Node, Repetition
from tfc.codegen.graph.reader import read_function
from tfc.codegen.host.control import Exit, Repeat, Switch
from tfc.codegen.host.function import UNBOUNDED_GUESS, HostFunction
from tfc.codegen.host.module import HostModule
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.plan.overwriting import carried_in_place, changed_in_place
from tfc.codegen.plan.storing import Storage
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.interface import MAX_AXIS_SIZE, Failure
from tfc.ir.relations import at_most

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


class _Scheduler:
    def __init__(
        self, host: HostFunction, graph: Graph, target: Target, given: dict[Node, Stored], owned: Iterable[Node] = ()
    ) -> None:
        """Of the nodes that are `given`, those that are `owned` may be overwritten."""
        self._host, self._graph, self._target = host, graph, target
        self._storage = Storage(host, graph, target, given, owned)
        self._stored, self._overwriting = self._storage.stored, self._storage.overwriting

    def run(self, count: int) -> list[Buffer]:
        """Store the results, the first `count` in buffers of their own.

        Each effect follows the kernels that it reads. Later kernels may need what it gives.
        """
        for action, reads in self._graph.effects:
            self._storage.store_up_to(reads)
            if isinstance(action, Branches):
                self._branch(action, reads)
            elif isinstance(action, Repetition):
                self._repeat(action, reads[: len(action.body.arguments)])
            elif isinstance(action, Call) and has_kernel(action.call, self._target):
                operands = list(map(self._storage.place_of, reads))
                self._stored |= zip(action.results, call_lapack(self._host, self._target, action.call, operands))
            elif isinstance(action, Call):
                self._stored |= _whole(action.results, returned := _buffers_for(action.results))
                self._host.call(action.call, list(map(self._lend, reads)), returned)
            else:
                self._host.perform(action, list(map(self._lend, reads)))
            self._overwriting.finish_effect(reads)
        results: list[Buffer] = []
        for node in self._graph.results[:count]:
            self._storage.store_up_to([node])
            results.append(self._own_buffer(node, results))
        self._storage.store_up_to(self._graph.results)
        return results

    def _own_buffer(self, node: Node, taken: Sequence[Buffer]) -> Buffer:
        """A buffer that holds `node` and no more. A result aliases no argument, constant or other result."""
        buffer = self._storage.whole_buffer(node)
        if buffer is None or not buffer.is_output or buffer in taken:
            return self._storage.copy(node).buffer
        # What a region hands on from outside is then known by two names.
        buffer.is_shared |= not self._overwriting.owns(buffer)
        return buffer

    def _lend(self, node: Node) -> Buffer:
        """For the host, which may read it long after the next kernel, or hand it on under another name."""
        buffer = self._own_buffer(node, ())
        buffer.is_shared = True
        return buffer

    def _captured_by(self, region: Graph) -> dict[Node, Stored]:
        return {inner: self._storage.place_of(outer) for inner, outer in region.captured.items()}

    def _receive(self, nodes: Sequence[Node], buffers: Sequence[Buffer]) -> None:
        self._stored |= _whole(nodes, buffers)
        for node, buffer in zip(nodes, buffers):
            self._overwriting.note(node, buffer)

    def _branch(self, branches: Branches, reads: list[Node]) -> None:
        graphs, exits = branches.graphs, []
        wanted = {x for graph in graphs for x in changed_in_place(graph)}
        # A region that knows a buffer by two names cannot tell when it is dead.
        wanted -= {x for g in graphs for x, count in Counter(g.captured.values()).items() if count > 1}
        given = {x: self._storage.take_over(x, reads=count) for x, count in Counter(reads).items() if x in wanted}
        for graph, captured in [(graph, self._captured_by(graph)) for graph in graphs]:
            owned = [inner for inner, outer in graph.captured.items() if given.get(outer)]
            with self._host.region() as block:
                buffers = _Scheduler(self._host, graph, self._target, captured, owned).run(len(graph.results))
            pairs = zip(branches.results, graph.results)
            sizes = {name: size for out, own in pairs for name, size in zip(out.type.shape, own.type.shape)}
            exits.append(Exit(block, [sizes[name] for name in branches.binds], buffers))
        self._host.expect(dict(zip(branches.binds, exits[0].sizes)))
        results = _buffers_for(branches.results)
        for i, (first, *others) in enumerate(zip(*(exit.buffers for exit in exits))):
            results[i].is_shared = any(buffer.is_shared for buffer in (first, *others))
            if first in given.values() and set(others) <= {first} and first.size == results[i].size:
                results[i] = first
        self._receive(branches.results, results)
        self._host.control(Switch(branches.choice, exits, branches.binds, results))

    def _repeat(self, loop: Repetition, start: list[Node]) -> None:
        host, body, count, in_place = self._host, loop.body, len(start), carried_in_place(loop.body)
        mine = {i: self._storage.take_over(start[i], reads=1) or self._storage.copy(start[i]).buffer for i in in_place}
        initial = [mine.get(i) or self._lend(node) for i, node in enumerate(start)]
        carried, results = _buffers_for(body.arguments), _buffers_for(loop.results)
        given = self._captured_by(body) | _whole(body.arguments, carried)
        host.expect({counter.symbol: dims.maximum(counter.first, UNBOUNDED_GUESS) for counter in loop.counters})
        for i in range(count):
            results[i].is_shared = i not in mine
            if i in mine and mine[i].size == carried[i].size == results[i].size:
                results[i] = mine[i]
        fresh, passed_out = list[Buffer](), results[:count]
        with host.region() as block:
            inner = _Scheduler(host, body, self._target, given, [body.arguments[i] for i in in_place])
            following = inner.run(count)
            for i in range(count):
                if i in mine and following[i].is_shared:  # The next step changes it.
                    following[i] = inner._storage.copy(body.results[i]).buffer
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
                inner._storage.write(piece, dense_layout(piece.type.shape)._replace(offset=offset), whole)
        step = Exit(block, [counter.next for counter in loop.counters], following)
        host.expect(loop.finals)
        self._receive(loop.results, results)
        repeat = Repeat(loop.counters, loop.holds, fresh, initial, carried, step, loop.finals, passed_out)
        if self._target.kind == "cpu":
            run_loop(host, self._target, repeat)
        else:
            host.control(repeat)
