"""The stage that lays groups out: which kernels run, in what order, on which buffers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tfc.codegen.graph.graph import Binding, Branches, Call, Graph, Repetition
from tfc.codegen.graph.nodes import Node
from tfc.codegen.graph.updates import carried_in_place, changed_in_place
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.estimates import UNBOUNDED_GUESS, Estimates
from tfc.codegen.plan.fusion import Groups
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.plan.nest import Nest
from tfc.codegen.plan.phases import Block, Exit, Function, Growth, Invoke, Loop, Read, Schedule, Statement, Switch
from tfc.codegen.plan.regrouping import with_fewer_passes
from tfc.codegen.plan.storing import Storage
from tfc.ir import dims
from tfc.ir.dims import Shape
from tfc.ir.interface import MAX_AXIS_SIZE, Failure, HostCall
from tfc.ir.relations import at_most

_TOO_LONG = Failure(
    "LimitError", f"a loop keeps over {MAX_AXIS_SIZE} residuals of one kind", "Use tfc.checkpoint.", None
)


def lay_out(groups: Groups, backend: Backend) -> Schedule:
    (whole := _Scheduler(backend)).function(groups)
    return Schedule(list(whole.functions.values()), frozenset(whole.estimates.guesses))


def _whole(nodes: Sequence[Node], buffers: Sequence[Buffer]) -> dict[Node, Stored]:
    return {node: Stored(buffer, dense_layout(node.type.shape)) for node, buffer in zip(nodes, buffers)}


def _buffers_for(nodes: Sequence[Node], is_output: bool = True) -> list[Buffer]:
    return [Buffer(node.type.dtype, node.type.size, is_output) for node in nodes]


class _Scheduler:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.estimates = backend, Estimates()
        self.functions: dict[Graph, Function] = {}
        self.arguments: set[Buffer] = set()

    def function(self, groups: Groups, symbols: Shape = ()) -> Function:
        if (graph := groups.graph) not in self.functions:
            arguments = _buffers_for(graph.arguments, is_output=False)
            self.arguments.update(arguments)
            layout = _GraphLayout(self, groups, _whole(graph.arguments, arguments))
            results = layout.run(len(graph.results))
            body = self.block(layout.statements, results)
            inputs, outputs = ([node.type for node in side] for side in (graph.arguments, graph.results))
            self.functions[graph] = Function(graph.name, inputs, outputs, arguments, body, results, symbols)
        return self.functions[graph]

    def block(self, statements: Sequence[Nest | Statement], wanted: Iterable[Buffer]) -> Block:
        """Nests are merged where that pays, and the back end chooses their kernels. What is `wanted` outlives it."""
        fewer = with_fewer_passes(statements, wanted, self.backend)
        chosen: list[Statement] = []
        for each in fewer:
            if isinstance(each, Nest):
                chosen += [
                    replace(launch, where=each.where, lines=each.lines) for launch in self.backend.run_nest(each)
                ]
            else:
                chosen.append(each)
        return Block(chosen)


class _GraphLayout(Storage):
    """The effects of a graph, among the kernels of its values."""

    def __init__(
        self, schedule: _Scheduler, groups: Groups, given: dict[Node, Stored], owned: Iterable[Node] = ()
    ) -> None:
        super().__init__(groups, schedule.backend, given, owned)
        self._schedule, self._expect = schedule, schedule.estimates.expect

    def run(self, count: int) -> list[Buffer]:
        """Store the results, the first `count` in buffers of their own.

        Each effect follows the kernels that it reads. Later kernels may need what it gives.
        """
        for action, reads in (graph := self._groups.graph).effects:
            self.store_up_to(reads)
            if isinstance(action, Branches):
                self._branch(action, reads)
            elif isinstance(action, Repetition):
                self._repeat(action, reads[: len(action.body.arguments)])
            elif isinstance(action, Call):
                self._call(action, reads)
            elif isinstance(action, Failure) and action.holds:
                self.statements.append(action)
            else:
                self.statements.append(Read(action, list(map(self._lend, reads))))
            if isinstance(action, Binding):
                self._expect({action.symbol: UNBOUNDED_GUESS if action.bound == MAX_AXIS_SIZE else action.bound})
            self.overwriting.finish_effect(reads)
        results: list[Buffer] = []
        for node in graph.results[:count]:
            self.store_up_to([node])
            results.append(self._own_buffer(node, results))
        self.store_up_to(graph.results)
        return results

    def _own_buffer(self, node: Node, taken: Sequence[Buffer]) -> Buffer:
        """A buffer that holds `node` and no more. A result aliases no argument, constant or other result."""
        buffer = self.whole_buffer(node)
        if buffer is None or not buffer.is_output or buffer in taken:
            return self.copy(node).buffer
        # What a region hands on from outside is then known by two names.
        buffer.is_shared |= not self.overwriting.owns(buffer)
        return buffer

    def _lend(self, node: Node) -> Buffer:
        """For the host, which may read it long after the next kernel, or hand it on under another name."""
        buffer = self._own_buffer(node, ())
        buffer.is_shared = True
        return buffer

    def _first_carry(self, node: Node, only_reads: bool) -> Buffer:
        """A loop that `only_reads` it never returns it. Then an argument of the function needs no copy."""
        buffer = self.whole_buffer(node)
        return buffer if only_reads and buffer and buffer in self._schedule.arguments else self._lend(node)

    def _captured_by(self, region: Graph) -> dict[Node, Stored]:
        return {inner: self.place_of(outer) for inner, outer in region.captured.items()}

    def _receive(self, nodes: Sequence[Node], buffers: Sequence[Buffer]) -> None:
        self.stored |= _whole(nodes, buffers)
        for node, buffer in zip(nodes, buffers):
            self.overwriting.note(node, buffer)

    def _call(self, call: Call, reads: list[Node]) -> None:
        callee: HostCall | Function
        if isinstance(call.callee, Graph):
            callee = self._schedule.function(self._groups.inner[call.callee], call.symbols)
        elif self._backend.has_routine(callee := call.callee):
            statements, results = self._backend.call_routine(callee, list(map(self.place_of, reads)))
            self.stored |= zip(call.results, results)
            self.statements += statements
            return
        self.stored |= _whole(call.results, returned := _buffers_for(call.results))
        self.statements.append(Invoke(callee, call.symbols, list(map(self._lend, reads)), returned))

    def _branch(self, branches: Branches, reads: list[Node]) -> None:
        graphs, exits = branches.graphs, []
        wanted = {x for graph in graphs for x in changed_in_place(graph)}
        # A region that knows a buffer by two names cannot tell when it is dead.
        wanted -= {x for g in graphs for x, count in Counter(g.captured.values()).items() if count > 1}
        given = {x: self.take_over(x, reads=count) for x, count in Counter(reads).items() if x in wanted}
        for graph, captured in [(graph, self._captured_by(graph)) for graph in graphs]:
            owned = [inner for inner, outer in graph.captured.items() if given.get(outer)]
            layout = _GraphLayout(self._schedule, self._groups.inner[graph], captured, owned)
            buffers = layout.run(len(graph.results))
            pairs = zip(branches.results, graph.results)
            sizes = {name: size for out, own in pairs for name, size in zip(out.type.shape, own.type.shape)}
            exits.append(
                Exit(self._schedule.block(layout.statements, buffers), [sizes[x] for x in branches.binds], buffers)
            )
        self._expect(dict(zip(branches.binds, exits[0].sizes)))
        results = _buffers_for(branches.results)
        for i, (first, *others) in enumerate(zip(*(exit.buffers for exit in exits))):
            results[i].is_shared = any(buffer.is_shared for buffer in (first, *others))
            if first in given.values() and set(others) <= {first} and first.size == results[i].size:
                results[i] = first
        self._receive(branches.results, results)
        self.statements.append(Switch(branches.choice, exits, branches.binds, results))

    def _repeat(self, loop: Repetition, start: list[Node]) -> None:
        body, count, in_place = loop.body, len(start), carried_in_place(loop.body)
        mine = {i: self.take_over(start[i], reads=1) or self.copy(start[i]).buffer for i in in_place}
        carried, results = _buffers_for(body.arguments), _buffers_for(loop.results)
        given = self._captured_by(body) | _whole(body.arguments, carried)
        self._expect({counter.symbol: dims.maximum(counter.first, UNBOUNDED_GUESS) for counter in loop.counters})
        for i in range(count):
            results[i].is_shared = i not in mine
            if i in mine and mine[i].size == carried[i].size == results[i].size:
                results[i] = mine[i]
        fresh, passed_out = list[Buffer](), results[:count]
        inner = _GraphLayout(self._schedule, self._groups.inner[body], given, [body.arguments[i] for i in in_place])
        following = inner.run(count)
        for i in range(count):
            if i in mine and following[i].is_shared:  # The next step changes it.
                following[i] = inner.copy(body.results[i]).buffer
        runs = loop.holds.substitute({str(counter.symbol): counter.first for counter in loop.counters}).decide()
        only_reads = bool(runs) and not any(buffer.is_shared for buffer in following)
        initial = [mine.get(i) or self._first_carry(node, only_reads) for i, node in enumerate(start)]
        for sink, piece, whole in zip(loop.sinks, body.results[count:], results[count:]):
            offset = sink.first_row * dims.product(piece.type.shape[1:])
            if sink.grows:
                whole.is_output = False  # Its memory is longer than it is.
                passed_out.append(whole)
                before, whole = Buffer(whole.dtype, offset), Buffer(whole.dtype, offset + piece.type.size)
                fits = at_most(sink.first_row + piece.type.shape[0], MAX_AXIS_SIZE)
                inner.statements += [_TOO_LONG._replace(holds=fits), Growth(before, whole)]
                initial.append(Buffer(whole.dtype, 0))
                carried.append(before)
                following.append(whole)
            fresh.append(initial[-1] if sink.grows else whole)
            inner.write(piece, Stored(whole, dense_layout(piece.type.shape)._replace(offset=offset)))
        step = Exit(
            self._schedule.block(inner.statements, following + fresh),
            [counter.next for counter in loop.counters],
            following,
        )
        self._expect(loop.finals)
        self._receive(loop.results, results)
        planned = Loop(loop.counters, loop.holds, fresh, initial, carried, step, loop.finals, passed_out)
        self.statements += self._backend.run_loop(planned, self._schedule.estimates)
