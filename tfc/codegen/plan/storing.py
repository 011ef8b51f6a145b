"""Puts the values of one graph into memory: which nests and kernels write each, and to which buffer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tfc.codegen.graph import nodes
from tfc.codegen.graph.nodes import Node, strip_conjugate
from tfc.codegen.plan.backend import Backend, Factor
from tfc.codegen.plan.bodies import body_of
from tfc.codegen.plan.fusion import Groups
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Affine, Buffer, Stored, dense_layout, identity_index, layout_of, source_layout
from tfc.codegen.plan.nest import Body, Lines, Nest, Store
from tfc.codegen.plan.overwriting import Overwriting
from tfc.codegen.plan.phases import Statement
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.types import Axes, other_axes, replace_at

# Making room for one update can bring another forward, and so on.
_MAX_BUSY = 16


class Storage:
    def __init__(self, groups: Groups, backend: Backend, given: dict[Node, Stored], owned: Iterable[Node]) -> None:
        """Of the nodes that are `given`, those that are `owned` may be overwritten."""
        self._groups, self._backend = groups, backend
        self._remaining, self._reached, self._busy = iter(groups.graph.nodes), set[Node](), set[Node]()
        self.stored = dict(given)
        self.overwriting = Overwriting(groups, self.stored, owned)
        self.statements: list[Nest | Statement] = []

    def store_up_to(self, outputs: Sequence[Node]) -> None:
        while not self._reached.issuperset(outputs):
            self._reached.add(node := next(self._remaining))
            if self._groups.has_kernel(node):
                self._store(node)

    def located(self, node: Node) -> Stored | None:
        """Where `node` already is, if it is a view of something stored."""
        base = node
        while base not in self.stored and base.is_view:
            base = base.operands[0]
        place = self.stored.get(base)
        return place and Stored(place.buffer, layout_of(node, base, place.layout))

    def place_of(self, node: Node) -> Stored:
        return self.located(node) or self.copy(node)

    def whole_buffer(self, node: Node) -> Buffer | None:
        """The buffer that already holds `node`, in row-major order, and no more."""
        place = self.located(node)
        if place is None or not place.is_row_major(node.type.shape) or place.layout.offset != 0:
            return None
        if place.buffer.size == node.type.size:
            return place.buffer
        # A reshape may give the same number of elements another name.
        is_renamed = isinstance(node.op, nodes.Reshape) and self.whole_buffer(node.operands[0]) is place.buffer
        return place.buffer if is_renamed else None

    def copy(self, node: Node) -> Stored:
        self.write(node, place := Stored.new(node.type))
        return place

    def write(self, piece: Node, window: Stored, whole: Node | None = None) -> None:
        """If it is part of a `whole`, the kernel has that one's line."""
        self.statements.append(replace(self._nest(piece, window, self.stored), where=(whole or piece).where))

    def _nest(self, piece: Node, window: Stored, stored: dict[Node, Stored]) -> Nest:
        body, values = self._body([piece], stored)
        return Nest(body.sizes, body.steps, [Store(*window, values)], lines=body.lines)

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

    def _row_major(self, node: Node) -> Stored:
        place = self.located(node)
        return place if place and place.is_row_major(node.type.shape) else self.copy(node)

    def _store(self, node: Node) -> None:
        if node in self.stored:
            return
        if isinstance(node.op, nodes.Constant) and not node.is_generated:
            self.stored[node] = Stored(Buffer.holding(node.op.value), dense_layout(node.type.shape))
            return
        self._busy.add(node)
        self.stored[node] = place = self.copy(node) if node.is_view else self._computed(node)
        self._busy.remove(node)
        source = self.located(node.operands[0]) if isinstance(node.op, nodes.Reshape) else None
        if source is None or source.buffer is not place.buffer:
            self.overwriting.note(node, place.buffer)

    def _computed(self, node: Node) -> Stored:
        order, operands, backend = self._groups.orders.get(node), node.operands, self._backend
        match node.op:
            case nodes.Reshape():
                buffer, layout = self._row_major(operands[0])
                return Stored(buffer, dense_layout(node.type.shape)._replace(offset=layout.offset))
            case nodes.Dot() as dot:
                factors = [Factor(x.type, self.place_of(x), conj) for x, conj in map(strip_conjugate, operands)]
                return self._launch(node, *backend.contract(dot, node.type, factors, order))
            case nodes.Sort(axis):
                return self._launch(node, *backend.sort(node.type, axis, *map(self._row_major, operands)))
            case nodes.Put() as put:
                return self._put(node, put)
            case nodes.Update(starts, strides):
                return self._update(node, starts, strides)
            case nodes.Pad(starts, strides):
                self.write(
                    Node(nodes.Broadcast(()), node.type, operands[1:]), place := Stored.new(node.type, order), node
                )
                self.write(operands[0], _window(place, starts, strides), node)
                return place
            case nodes.Concatenate(axis):
                return self._concatenate(node, axis, Stored.new(node.type, order))
            case nodes.Reduce(axes, combiner):
                return self._compute(node, operands, other_axes(operands[0].type.rank, axes), axes, combiner)
            case nodes.Recurrence(axis, backward):
                direction = "backward" if backward else "forward"
                return self._compute(node, operands, tuple(range(node.type.rank)), (axis,), direction)
        return self._compute(node, [node], tuple(range(node.type.rank)))

    def _launch(self, node: Node, launches: list[Launch], result: Stored, fused: Lines | None = None) -> Stored:
        self.statements += [replace(launch, where=node.where, lines=fused or Lines()) for launch in launches]
        return result

    def _compute(self, node: Node, terms: list[Node], loops: Axes, serial: Axes = (), combiner: str = "") -> Stored:
        """`loops` are those that the axes of the result follow."""
        (body, values), rank = self._body(terms), terms[0].type.rank
        buffer, layout = Stored.new(node.type, self._groups.orders.get(node) or _order_like_inputs(body, loops))
        address = layout.at([Affine.counter(loop, rank) for loop in loops], rank)
        if not combiner and self._backend.overwrites_operands:
            buffer = self.overwriting.buffer_for(node, body, address) or buffer
        store = Store(buffer, address, values, combiner)
        self.statements.append(Nest(body.sizes, body.steps, [store], serial, where=node.where, lines=body.lines))
        return Stored(buffer, layout)

    def _body(self, outputs: Sequence[Node], stored: Mapping[Node, Stored] | None = None) -> tuple[Body, Axes]:
        return body_of(outputs, self.stored if stored is None else stored, self._gathered)

    def _gathered(self, take: nodes.Take, base: Node) -> Stored:
        """Where the view that it reads lies."""
        buffer, layout = self.stored[base] if take.source.is_input else self._row_major(base)
        start, strides = source_layout(take.source, self.stored)
        return Stored(buffer, Affine(start + layout.offset, strides))

    def _changed_by(self, update: Node) -> Stored:
        """The first operand, in memory that `update` may change."""
        x = update.operands[0]
        buffer = self.take_over(x, update)
        return Stored(buffer, dense_layout(x.type.shape)) if buffer else self.copy(x)

    def _put(self, node: Node, put: nodes.Put) -> Stored:
        (_, offsets, updates), place = node.operands, self._changed_by(node)
        positions = tuple(range(offsets.type.rank))
        spread = Node(nodes.Broadcast(positions), offsets.type.with_shape(updates.type.shape), [offsets])
        body, values = self._body([spread, updates])
        if any(load.buffer is place.buffer for load in body.loads):
            body, values = self._body([spread, updates], {offsets: self.stored[offsets], updates: self.copy(updates)})
        within = Affine(0, (0,) * len(positions) + (() if put.is_sorted else put.strides))
        nest = Nest(body.sizes, body.steps, [Store(place.buffer, within, values, put.combiner)], positions, True)
        return self._launch(node, self._backend.scatter(nest, put), place, body.lines)

    def _update(self, node: Node, starts: Shape, strides: Shape) -> Stored:
        place, update = self._changed_by(node), node.operands[1]
        nest = self._nest(update, window := _window(place, starts, strides), self.stored)
        if nest.reads_what_it_overwrites():
            nest = self._nest(update, window, {update: self.copy(update)})
        self.statements.append(replace(nest, where=node.where))
        return place

    def _concatenate(self, node: Node, axis: int, place: Stored) -> Stored:
        """Each piece is written straight into its window of the result."""
        start: Dim = 0
        for part in node.operands:
            self.write(
                part, _window(place, replace_at((0,) * part.type.rank, axis, start), (1,) * part.type.rank), node
            )
            start += part.type.shape[axis]
        return place


def _window(place: Stored, starts: Shape, strides: Shape) -> Stored:
    index = list(map(Affine.scaled, identity_index(len(starts)), strides, starts))
    return Stored(place.buffer, place.layout.at(index, len(starts)))


def _order_like_inputs(body: Body, loops: Axes) -> Axes:
    """Lay a result out as its largest input is, so that both are walked in the order of memory."""
    if body.leader is None:
        return tuple(range(len(loops)))
    strides = [abs(estimate(body.leader.strides[loop])) for loop in loops]
    return tuple(sorted(range(len(loops)), key=lambda axis: (strides[axis] != 0, -strides[axis])))
