"""Puts the values of one graph into memory: which kernels write each, and to which buffer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tfc.codegen.cpu import nests as cpu_loops
from tfc.codegen.cpu import sort as cpu_sort
from tfc.codegen.cpu.contraction import contract, suits_matrix_kernel
from tfc.codegen.cpu.scatter import put_windows
from tfc.codegen.gpu import nests as gpu_loops
from tfc.codegen.gpu import sort as gpu_sort
from tfc.codegen.gpu.scatter import put_sorted
from tfc.codegen.graph.expansions import expand_dot, expand_gather, expand_scatter
from tfc.codegen.graph.nodes import Graph, Node
from tfc.codegen.host.function import HostFunction
from tfc.codegen.plan.fusion import is_generated, plan_storage, strip_conjugate
from tfc.codegen.plan.layouts import Affine, Buffer, Stored, dense_layout, identity_index, is_view
from tfc.codegen.plan.nest import Nest, Step, fuse
from tfc.codegen.plan.overwriting import Overwriting
from tfc.codegen.toolchain.target import Target
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.types import INT64, Axes, other_axes, replace_at

# Making room for one update can bring another forward, and so on.
_MAX_BUSY = 16


class Storage:
    def __init__(
        self, host: HostFunction, graph: Graph, target: Target, given: dict[Node, Stored], owned: Iterable[Node]
    ) -> None:
        """Of the nodes that are `given`, those that are `owned` may be overwritten."""
        self._is_cpu = is_cpu = target.kind == "cpu"
        for node in graph.nodes():
            if node.op == "dot" and not (is_cpu and suits_matrix_kernel(node)):
                expand_dot(node)
            elif node.op == "gather":
                expand_gather(node, given)
            elif node.op == "scatter":
                expand_scatter(node, by_sorting=not is_cpu)
        self._host, self._target, self._plan = host, target, plan_storage(graph)
        self._remaining, self._reached, self._busy = iter(graph.nodes()), set[Node](), set[Node]()
        self._given, self.stored = given, dict(given)
        self.overwriting = Overwriting(graph, self._plan, self.stored, owned)

    def store_up_to(self, outputs: Sequence[Node]) -> None:
        while not self._reached.issuperset(outputs):
            self._reached.add(node := next(self._remaining))
            if node in self._plan.stored and not is_view(node):
                self._store(node)

    def located(self, node: Node) -> Stored | None:
        """Where `node` already is, if it is a view of something stored."""
        base = node
        while base not in self.stored and is_view(base):
            base = base.operands[0]
        if base not in self.stored:
            return None
        (read,) = fuse([node], self.stored).steps
        return Stored(read.source, read.address)

    def place_of(self, node: Node) -> Stored:
        return self.located(node) or self.copy(node)

    def whole_buffer(self, node: Node) -> Buffer | None:
        """The buffer that already holds `node`, in row-major order, and no more."""
        place = self.located(node)
        if place is None or not place.is_row_major(node.type.shape) or place.layout.offset != 0:
            return None
        return place.buffer if place.buffer.size == node.type.size else None

    def copy(self, node: Node) -> Stored:
        return self._compute(fuse([node], self.stored), node, tuple(range(node.type.rank)))

    def write(self, piece: Node, window: Affine, buffer: Buffer) -> None:
        self._run(replace(fuse([piece], self.stored), destination=window), buffer)

    def take_over(self, x: Node, update: Node | None = None, reads: int = 0) -> Buffer | None:
        """The buffer of `x`, if it may be changed by `update`, or by the next effect, which `reads` it so many times.

        Its other readers then run first.
        """
        if (buffer := self.whole_buffer(x)) is None or len(self._busy) > _MAX_BUSY:
            return None
        # A reshape that is stored may still stand for the buffer, and has readers of its own.
        while steps := self.overwriting.clearing(buffer, update or x, self._busy, reads):
            for node in steps:
                self._store(node)
        return None if steps is None else buffer

    def _run(self, nest: Nest, buffer: Buffer) -> None:
        (cpu_loops if self._is_cpu else gpu_loops).run_nest(self._host, self._target, nest, buffer)

    def _row_major(self, node: Node) -> Stored:
        place = self.located(node)
        return place if place and place.is_row_major(node.type.shape) else self.copy(node)

    def _store(self, node: Node) -> None:
        if node in self.stored:
            return
        if node.op == "constant" and not is_generated(node):
            self.stored[node] = Stored(self._host.constant(node.params["value"]), dense_layout(node.type.shape))
            return
        self._busy.add(node)
        self.stored[node] = place = self.copy(node) if is_view(node) else self._computed(node)
        self._busy.remove(node)
        source = self.located(node.operands[0]) if node.op == "reshape" else None
        if source is None or source.buffer is not place.buffer:
            self.overwriting.note(node, place.buffer)

    def _computed(self, node: Node) -> Stored:
        order, operands, params = self._plan.orders.get(node), node.operands, node.params
        match node.op:
            case "reshape":
                buffer, layout = self._row_major(operands[0])
                return Stored(buffer, dense_layout(node.type.shape)._replace(offset=layout.offset))
            case "dot":
                plain = [strip_conjugate(operand) for operand in operands]
                factors = [(self.place_of(x), conjugated) for x, conjugated in plain]
                return contract(self._host, self._target, node, factors, order)
            case "sort":
                sort_rows = (cpu_sort if self._is_cpu else gpu_sort).sort_rows
                return sort_rows(self._host, self._target, node, *map(self._row_major, operands))
            case "take":
                return self._take(node)
            case "put" | "put_sorted":
                return self._put(node)
            case "update":
                return self._update(node)
            case "pad" | "concatenate":
                return self._assemble(node, order)
            case "reduce":
                nest = replace(fuse(operands, self.stored), serial=params["axes"], combiner=params["combiner"])
            case "recurrence":
                direction = "backward" if params["backward"] else "forward"
                nest = replace(fuse(operands, self.stored), serial=(params["axis"],), combiner=direction)
            case _:
                return self._compute(fuse([node], self.stored), node, order, self._is_cpu)
        return self._compute(nest, node, order)

    def _compute(self, nest: Nest, node: Node, order: Axes | None, may_overwrite: bool = False) -> Stored:
        loops = nest.parallel if node.op == "reduce" and nest.combiner else tuple(range(node.type.rank))
        if order is None:
            order = _order_like_inputs(nest, loops)
        layout, rank = dense_layout(node.type.shape, order), len(nest.sizes)
        nest = replace(nest, destination=layout.at([Affine.counter(loop, rank) for loop in loops], rank))
        dying = self.overwriting.buffer_for(node, nest) if may_overwrite else None
        buffer = dying or Buffer(node.type.dtype, node.type.size)
        self._run(nest, buffer)
        return Stored(buffer, layout)

    def _take(self, node: Node) -> Stored:
        (x, places), params = node.operands, node.params
        source, offsets = self._given.get(x) or self._row_major(x), self._row_major(places)
        dtype, shape, rank = node.type.dtype, node.type.shape, node.type.rank
        place = Stored(Buffer(dtype, node.type.size), dense_layout(shape))
        positions = [Affine.counter(axis, rank) for axis in other_axes(rank, params["window_axes"])]
        within = params["window"].scaled(1, source.layout.offset)
        read = [Step("load", INT64, (), offsets.buffer, offsets.layout.at(positions, rank))]
        read.append(Step("load", dtype, (0,), source.buffer, within))
        # An empty operand has nothing to clamp to. So one of these two nests runs: the other is repeated 0 times.
        has_elements = params["has_elements"]
        for steps, runs in ((read, has_elements), ([Step("literal", dtype, source=0)], 1 - has_elements)):
            if runs != 0:
                self._run(Nest(shape, steps, [len(steps) - 1], destination=place.layout).repeated(runs), place.buffer)
        return place

    def _changed_by(self, update: Node) -> Stored:
        """The first operand, in memory that `update` may change."""
        x = update.operands[0]
        buffer = self.take_over(x, update)
        return Stored(buffer, dense_layout(x.type.shape)) if buffer else self.copy(x)

    def _put(self, node: Node) -> Stored:
        (_, offsets, updates), params, place = node.operands, node.params, self._changed_by(node)
        if node.op == "put_sorted":
            places, values = self.stored[offsets].buffer, self.stored[updates].buffer
            put_sorted(self._host, self._target, place.buffer, places, values, params["combiner"])
            return place
        positions = tuple(range(offsets.type.rank))
        spread = Node("broadcast", offsets.type.with_shape(updates.type.shape), [offsets], {"axes": positions})
        nest = fuse([spread, updates], self.stored)
        if place.buffer in nest.buffers:
            nest = fuse([spread, updates], {offsets: self.stored[offsets], updates: self.copy(updates)})
        destination = Affine(0, (0,) * len(positions) + params["strides"])
        nest = replace(nest, serial=positions, combiner=params["combiner"], destination=destination, is_scatter=True)
        if self._is_cpu:
            put_windows(self._host, self._target, nest, place.buffer, params["may_overlap"])
        else:
            gpu_loops.put_window(self._host, self._target, nest, place.buffer)
        return place

    def _update(self, node: Node) -> Stored:
        place, update = self._changed_by(node), node.operands[1]
        window = _window(place.layout, node.params["starts"], node.params["strides"])
        nest = replace(fuse([update], self.stored), destination=window)
        if nest.reads_what_it_overwrites(place.buffer):
            nest = replace(fuse([update], {update: self.copy(update)}), destination=window)
        self._run(nest, place.buffer)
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
            self.write(piece, _window(place.layout, starts, strides), place.buffer)
        return place


def _window(layout: Affine, starts: Shape, strides: Shape) -> Affine:
    rank = len(starts)
    return layout.at(list(map(Affine.scaled, identity_index(rank), strides, starts)), rank)


def _order_like_inputs(nest: Nest, loops: Axes) -> Axes:
    """Lay a result out as its largest input is, so that both are walked in the order of memory."""
    if not nest.reads:
        return tuple(range(len(loops)))
    largest = max(nest.reads, key=lambda step: nest.footprint(step.address))
    strides = [abs(estimate(largest.address.strides[loop])) for loop in loops]
    return tuple(sorted(range(len(loops)), key=lambda axis: (strides[axis] != 0, -strides[axis])))
