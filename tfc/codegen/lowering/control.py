"""Lowerings of branches and loops, to `stablehlo.case` and `stablehlo.while`.

A loop carries its counters first, then its values, then the results that it fills piece by piece. Its notes say
what the counters are as sizes, so that tfc's own back end can keep them on the host.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.codegen.lowering.indexing import bind_size
from tfc.codegen.lowering.registry import LOWERINGS, lower_body, lowering
from tfc.codegen.lowering.writer import (
    NARROW_INTEGER,
    Tensor,
    Writer,
    array_attribute,
    integer_attribute,
    notes,
    text_attribute,
)
from tfc.ir import dims, ops
from tfc.ir.builder import substituted
from tfc.ir.dim_text import format_relation, format_shape, format_shapes
from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.module import Function
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.relations import at_most
from tfc.ir.symbols import all_bound_symbols
from tfc.ir.types import INT64, Shapes, TensorType

_SCALAR = TensorType(INT64, ())


def _define_from(writer: Writer, results: Sequence[Tensor], binds: Shape) -> None:
    for name in binds:
        holder = next(x for x in results if name in x.type.shape)
        writer.calculator.define(name, writer.axis_size(holder, holder.type.shape.index(name)))


def _case(
    writer: Writer,
    types: list[TensorType],
    index: Dim,
    operands: Sequence[Tensor],
    bodies: Sequence[Function],
    binds: Shape,
) -> list[Tensor]:
    texts = notes(index=str(index), shapes=format_shapes(shapes_of(types)), bound=format_shape(binds))
    narrow = writer.op("convert", NARROW_INTEGER, [writer.size(index)])
    case = writer.create("case", types, [narrow], regions=len(bodies), **texts)
    for number, body in enumerate(bodies):
        with writer.region(case, number, []):
            writer.end_region(*map(writer.cast, lower_body(writer, body, operands), types))
    results = [Tensor(writer, result, type) for result, type in zip(case.results, types)]
    _define_from(writer, results, binds)
    return results


@lowering(ops.switch)
def _switch(
    writer: Writer,
    types: Any,
    index: Tensor,
    *operands: Tensor,
    bodies: Sequence[Function],
    shapes: Shapes,
    binds: Shape,
) -> list[Tensor]:
    bind_size(writer, [], index, branch := writer.fresh_symbol("branch"), len(bodies) - 1)
    return _case(writer, types, branch, operands, bodies, binds)


@lowering(ops.checkpoint)
def _checkpoint(
    writer: Writer, types: Any, *operands: Tensor, bodies: Sequence[Function], shapes: Shapes, binds: Shape
) -> list[Tensor]:
    """Another compiler would inline the one branch. The barrier keeps it from merging that with the first run."""
    inputs = [x.type for x in operands]
    barrier = writer.create("optimization_barrier", inputs, operands).results
    return _case(writer, types, 0, [Tensor(writer, *pair) for pair in zip(barrier, inputs)], bodies, binds)


@lowering(ops.scan, ops.while_)
def _loop(writer: Writer, types: list[TensorType], *operands: Tensor, **attributes: Any) -> list[Tensor]:
    loop = Loop(**attributes)
    if loop.steps != 0:
        return _LoopWriter(writer, loop, operands, types).write()
    # StableHLO lets no piece be larger than its whole.
    results = loop.split(operands)[1] + [writer.full(t.with_shape([0, *t.shape[1:]]), 0) for t in types[loop.carried :]]
    for result, type in zip(results, types):
        for size, name in zip(result.type.shape, type.shape):
            if name in loop.binds:
                bind_size(writer, [], writer.size(size), name, MAX_AXIS_SIZE)
    return [LOWERINGS[ops.reshape](writer, type, x, type.shape) for x, type in zip(results, types)]


class _LoopWriter:
    def __init__(self, writer: Writer, loop: Loop, operands: Sequence[Tensor], types: list[TensorType]) -> None:
        self.writer, self.loop, self.types = writer, loop, types
        self.fixed, self.initial, self.wholes = loop.split(operands)
        _, self.carried, self.pieces_in = loop.split(loop.body.input_types)
        self.sinks, self.pieces_out = types[loop.carried :], loop.body.output_types[loop.carried :]
        self.step, self.runs = writer.fresh_symbol("step"), writer.fresh_symbol("runs")
        # By their symbols, the first value of each counter, and the value that follows a step.
        self.first: dict[Dim, Dim] = {self.step: 0, **self._varying_in([x.type for x in self.initial])}
        self.next: dict[Dim, Dim] = {self.step: self.step + 1, **self._varying_in(loop.body.output_types)}
        self.read = [self._cursor(x.type, piece) for x, piece in zip(self.wholes, self.pieces_in)]
        self.written = list(map(self._cursor, self.sinks, self.pieces_out))

    def _varying_in(self, types: Sequence[TensorType]) -> dict[Dim, Dim]:
        sizes = {name: size for old, new in zip(self.carried, types) for name, size in zip(old.shape, new.shape)}
        return {name: sizes[name] for name in self.loop.varying}

    def _cursor(self, whole: TensorType, piece: TensorType) -> Dim:
        """The counter of the rows that earlier steps have taken or given."""
        if whole.rank > piece.rank:
            return self.step
        cursor = self.writer.fresh_symbol("rows")
        self.first[cursor], self.next[cursor] = 0, cursor + piece.shape[0]
        return cursor

    def _start(self, whole: TensorType, cursor: Dim) -> Dim:
        return whole.shape[0] - self.next[cursor] if self.loop.reverse else cursor

    def _grows(self, sink: TensorType) -> bool:
        return sink.shape[0] in self.loop.binds

    def _reversed_if_needed(self, x: Tensor, sink: TensorType) -> Tensor:
        """A result of unknown length can grow only at its end, so a backward loop builds it back to front."""
        return LOWERINGS[ops.reverse](self.writer, x.type, x, (0,)) if self.loop.reverse and self._grows(sink) else x

    def _evaluate_condition(self, carry: list[Tensor], sizes: dict[Dim, Dim]) -> Dim:
        """Once before the loop and again at the end of the body, so that a step waits for the device only once."""
        writer, condition = self.writer, self.loop.bodies[1]
        names = {name: writer.fresh_symbol(name) for name in all_bound_symbols(condition)}
        names |= {str(name): sizes[name] for name in self.loop.varying}
        (holds,) = lower_body(writer, substituted(condition, names), self.fixed + carry)
        bind_size(writer, [], writer.op("convert", _SCALAR, [holds]), flag := writer.fresh_symbol("holds"), 1)
        return flag

    def write(self) -> list[Tensor]:
        writer, loop, location = self.writer, self.loop, self.writer.location
        holds = at_most(self.step + 1, loop.steps)
        if loop.bodies[1:]:
            self.first[self.runs], holds = self._evaluate_condition(self.initial, self.first), at_most(1, self.runs)
        so_far = [t.with_shape([n, *t.shape[1:]]) if self._grows(t) else t for t, n in zip(self.sinks, self.written)]
        empty = [writer.full(t.with_shape([0, *t.shape[1:]]) if self._grows(t) else t, 0) for t in self.sinks]
        inside, given = self.carried + so_far, self.initial + empty
        ends = zip(inside, self.types, [x.type for x in given], loop.body.output_types[: loop.carried] + so_far)
        state = [_SCALAR] * len(self.first) + [self._loosest(types) for types in ends]
        start = [*map(writer.size, self.first.values()), *given]
        writer.location = location
        operation = writer.create("while", state, list(map(writer.cast, start, state)), regions=2)
        with writer.region(operation, 0, state) as arguments:
            self._enter(arguments)
            writer.end_region(writer.calculator.holds(holds))
        with writer.region(operation, 1, state) as arguments:
            following = self._write_step(list(map(writer.cast, self._enter(arguments), inside)))
            sizes = [writer.size(self.next[name]) for name in self.first]
            writer.end_region(*map(writer.cast, sizes + following, state))
        finals = {name: size for t, held in zip(self.types, inside) for name, size in zip(t.shape, held.shape)}
        starts = (n if self._grows(sink) else self._start(sink, n) for sink, n in zip(self.sinks, self.written))
        texts = {
            "counters": format_shapes((name, first, self.next[name]) for name, first in self.first.items()),
            "holds": format_relation(holds),
            "carried": format_shapes(shapes_of(self.carried)),
            "starts": format_shape(tuple(starts)),
            "shapes": format_shapes(shapes_of(self.types)),
            "finals": format_shapes((name, finals[name]) for name in loop.binds),
        }
        for name, text in texts.items():
            operation.attributes[f"tfc.{name}"] = text_attribute(text)
        loose = [Tensor(writer, *pair) for pair in zip(operation.results, state)][len(self.first) :]
        results = list(map(writer.cast, loose, self.types))
        _define_from(writer, results, loop.binds)
        return results[: loop.carried] + list(map(self._reversed_if_needed, results[loop.carried :], self.sinks))

    def _loosest(self, types: Sequence[TensorType]) -> TensorType:
        axes = zip(*(type.shape for type in types))
        return types[0].with_shape(sizes[0] if len(set(sizes)) == 1 else dims.symbol("_any") for sizes in axes)

    def _enter(self, arguments: list[Tensor]) -> list[Tensor]:
        for name, value in zip(self.first, arguments):
            self.writer.calculator.define(name, value)
        return arguments[len(self.first) :]

    def _write_step(self, state: list[Tensor]) -> list[Tensor]:
        writer, loop, pieces = self.writer, self.loop, list[Tensor]()
        for position, (whole, type, cursor) in enumerate(zip(self.wholes, self.pieces_in, self.read)):
            pieces.append(self._take(whole, type, self._start(whole.type, cursor)))
            if position < len(loop.tabled):
                bind_size(writer, [], pieces[-1], loop.tabled[position], MAX_AXIS_SIZE)
        results = lower_body(writer, loop.body, self.fixed + state[: loop.carried] + pieces)
        carry = results[: loop.carried]
        if loop.bodies[1:]:
            self.next[self.runs] = self._evaluate_condition(carry, self.next)
        return carry + list(map(self._put, state[loop.carried :], results[loop.carried :], self.sinks, self.written))

    def _corner(self, start: Dim, rank: int) -> list[Tensor]:
        return [self.writer.size(size) for size in (start, *[0] * (rank - 1))]

    def _take(self, whole: Tensor, type: TensorType, start: Dim) -> Tensor:
        writer, rank = self.writer, whole.type.rank
        rows, starts = type.stacked(1) if rank > type.rank else type, (start, *[0] * (rank - 1))
        if rows.is_static:
            options = {"slice_sizes": array_attribute(rows.shape), **notes(starts=format_shape(starts))}
            piece = writer.op("dynamic_slice", rows, [whole, *self._corner(start, rank)], **options)
        else:
            piece = LOWERINGS[ops.slice](writer, rows, whole, starts, rows.shape, (1,) * rank)
        return LOWERINGS[ops.reshape](writer, type, piece, type.shape)

    def _put(self, whole: Tensor, piece: Tensor, sink: TensorType, cursor: Dim) -> Tensor:
        writer = self.writer
        if sink.rank > piece.type.rank:
            piece = LOWERINGS[ops.reshape](writer, rows := piece.type.stacked(1), piece, rows.shape)
        if not self._grows(sink):
            corner = self._corner(self._start(sink, cursor), sink.rank)
            return writer.op("dynamic_update_slice", sink, [whole, piece, *corner])
        longer, parts = (
            sink.with_shape([self.next[cursor], *sink.shape[1:]]),
            [whole, self._reversed_if_needed(piece, sink)],
        )
        return writer.op("concatenate", longer, parts, dimension=integer_attribute(0))
