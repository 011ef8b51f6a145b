"""Builds a function again, with a scan in place of each run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import Builder, build, builder_like, current_builder, replay_into
from tfc.ir.module import Operation, Value, literal
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.types import TensorType, other_axes, replace_at
from tfc.passes.regions import types_of
from tfc.passes.rolling.repeats import Listing, Origin, Run, stepping_of

# Inside a step, from its arguments and the values that it has made so far, one operand.
Reader = Callable[["_Step"], Value]


def replace_runs(listing: Listing, runs: Sequence[Run]) -> None:
    function, operations = listing.function, listing.operations
    builder, last_uses = builder_like(function), {x: i for i, o in enumerate(operations) for x in o.operands}
    last_uses |= dict.fromkeys(function.results, len(operations))
    values = _Values(listing, builder)
    values.update(zip(function.arguments, builder.arguments))
    done = 0
    for run in runs:
        replay_into(values, builder, operations[done : run.start])
        with builder, builder.at(operations[run.start]):
            _Roller(listing, run, values).emit({x for x, position in last_uses.items() if position >= run.stop})
        done = run.stop
    replay_into(values, builder, operations[done:])
    builder.finish([values[result] for result in function.results], replacing=function)


def _spread(x: Value, type: TensorType) -> Value:
    return x if x.type == type else ops.broadcast(x, shape=type.shape, axes=())


class _Values(dict[Value, Value]):
    """From old values to new ones. A literal is made where it is first needed."""

    def __init__(self, listing: Listing, builder: Builder) -> None:
        self._literals, self._builder = listing.literals, builder

    def __missing__(self, old: Value) -> Value:
        with self._builder:
            self[old] = _spread(literal(self._literals[old]), old.type)
        return self[old]


class _Step:
    def __init__(self, arguments: list[Value], fixed: int, carried: int) -> None:
        self.fixed, self.carried = arguments[:fixed], arguments[fixed : fixed + carried]
        self.pieces, self.made = arguments[fixed + carried :], list[list[Value]]()


class _Roller:
    def __init__(self, listing: Listing, run: Run, values: _Values) -> None:
        self._listing, self._run, self._values = listing, run, values
        self._fixed: dict[Value, int] = {}
        # By the origin in a step of what each holds, and how many steps ago it was made.
        self._carried: dict[tuple[Origin, int], int] = {}
        self._wholes: list[Value] = []

    def _copies(self, offset: int) -> list[Operation]:
        return self._listing.operations[self._run.start + offset : self._run.stop : self._run.period]

    def _old(self, origin: Origin, step: int) -> Value:
        position = self._run.start + step * self._run.period + origin.position
        return self._listing.operations[position].results[origin.result]

    def _carry(self, origin: Origin, age: int) -> int:
        for younger in range(1, age + 1):
            self._carried.setdefault((origin, younger), len(self._carried))
        return self._carried[origin, age]

    def _piece(self, whole: Value, then: Callable[[Value], Value]) -> Reader:
        self._wholes.append(whole)
        position = len(self._wholes) - 1
        return lambda step: then(step.pieces[position])

    def _reader(self, olds: list[Value]) -> Reader:
        """Of the operand that has these values in the steps."""
        first, literals = olds[0], self._listing.literals
        if first in literals:
            if len({literals[old].tobytes() for old in olds}) == 1:
                return lambda _: _spread(literal(literals[first]), first.type)
            return self._piece(literal(np.stack([literals[old] for old in olds])), lambda x: _spread(x, first.type))
        if first == olds[1]:
            if spread := first.produced_by(ops.broadcast):  # As an operand of the loop, it would have to be stored.
                inner = self._reader(spread.operands * 2)
                return lambda step: ops.broadcast(inner(step), **spread.attributes)
            position = self._fixed.setdefault(first, len(self._fixed))
            return lambda step: step.fixed[position]
        place, result = self._listing.origins[first]
        steps, offset = divmod(place - self._run.start, self._run.period)
        if steps == 0:
            return lambda step: step.made[offset][result]
        position = self._carry(Origin(offset, result), -steps)
        return lambda step: step.carried[position]

    def _maker(self, copies: list[Operation]) -> Callable[[_Step], list[Value]]:
        first, count = copies[0], len(copies)
        if first.op is ops.slice and (stepping := stepping_of(first, copies[1])):
            (axis, distance), window, shape = stepping, first.attributes, first.results[0].type.shape
            lowest = copies[0 if distance > 0 else -1].attributes["starts"]
            sizes, strides = replace_at(shape, axis, count), replace_at(window["strides"], axis, abs(distance))
            rows = ops.slice(self._values[first.operands[0]], starts=lowest, sizes=sizes, strides=strides)
            rows = rows if distance > 0 else ops.reverse(rows, axes=(axis,))
            whole = ops.transpose(rows, permutation=(axis, *other_axes(len(shape), [axis])))
            read = self._piece(whole, lambda row: ops.reshape(row, shape=shape))
            return lambda step: [read(step)]
        readers = [self._reader(list(olds)) for olds in zip(*(copy.operands for copy in copies))]
        return lambda step: current_builder().emit(first.op, [read(step) for read in readers], first.attributes)

    def emit(self, wanted: set[Value]) -> None:
        """Those old values that are `wanted` later get their new ones."""
        run, values = self._run, self._values
        makers = [self._maker(self._copies(offset)) for offset in range(run.period)]
        firsts = self._listing.operations[run.start : run.start + run.period]
        origins = [Origin(offset, i) for offset, first in enumerate(firsts) for i in range(len(first.results))]
        uses = {x: [step for step in range(run.steps) if self._old(x, step) in wanted] for x in origins}
        # That of the last step alone is carried out. It starts as zeros, unless the first step reads it.
        starts = {key: values[self._old(key[0], -key[1])] for key in self._carried}
        for origin in (origin for origin in origins if uses[origin] == [run.steps - 1]):
            self._carry(origin, 1)
        stacked = [x for x in origins if any((x, run.steps - step) not in self._carried for step in uses[x])]
        initial = [starts.get(key) or self._old(key[0], 0).like(0) for key in self._carried]
        operands = [*(values[old] for old in self._fixed), *initial]

        def body(arguments: list[Value]) -> list[Value]:
            step = _Step(arguments, len(self._fixed), len(initial))
            for first, make in zip(firsts, makers):
                with current_builder().at(first):
                    step.made.append(make(step))
            following = (
                step.made[x.position][x.result] if age == 1 else step.carried[self._carried[x, age - 1]]
                for x, age in self._carried
            )
            return [*following, *(step.made[x.position][x.result] for x in stacked)]

        pieces = [whole.type.with_shape(whole.type.shape[1:]) for whole in self._wholes]
        shapes = shapes_of(types_of(initial) + [self._old(x, 0).type.stacked(run.steps) for x in stacked])
        bodies = (build(types_of(operands) + pieces, body),)
        results = Loop(bodies, len(self._fixed), len(initial), run.steps, False, (), (), shapes, ()).emit(
            operands + self._wholes
        )
        values.update((self._old(x, run.steps - age), result) for (x, age), result in zip(self._carried, results))
        for origin, whole in zip(stacked, results[len(initial) :]):
            for step in uses[origin]:
                values.setdefault(self._old(origin, step), _row(whole, step))


def _row(whole: Value, index: int) -> Value:
    rank, shape = whole.type.rank, whole.type.shape[1:]
    row = ops.slice(whole, starts=replace_at((0,) * rank, 0, index), sizes=(1, *shape), strides=(1,) * rank)
    return ops.reshape(row, shape=shape)
