"""Walks a function with the batching rules. A value that is the same for all elements stays as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from tfc.ir import ops
from tfc.ir.builder import Builder, build, inline
from tfc.ir.dims import Dim
from tfc.ir.errors import MissingRuleError, ShapeError
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.ops.debugging import OBSERVERS
from tfc.ir.symbols import bound_in
from tfc.ir.types import Axes, TensorType, other_axes
from tfc.passes.regions import has_any_of, picked

# A rule takes the batch, the old op and its new operands, of which one at least is batched.
Rule = Callable[["Batch", Operation, list[Value]], Any]
BATCH_RULES: dict[ops.Op, Rule] = {}


class RaggedError(Exception):
    """A size differs from element to element."""


class Batch:
    """A new value is batched if it has one axis more than the old one."""

    def __init__(self, size: Dim) -> None:
        self.size = size

    def mapped(self, old: Sequence[Value], new: Sequence[Value]) -> Axes:
        return tuple(i for i, (a, b) in enumerate(zip(old, new)) if b.type.rank > a.type.rank)

    def lifted(self, old: Sequence[Value], new: Sequence[Value], positions: Iterable[int] | None = None) -> list[Value]:
        """`new`, with a batch axis on all, or on those at `positions`."""
        missing = set(range(len(new)) if positions is None else positions).difference(self.mapped(old, new))
        return [self._spread(x) if i in missing else x for i, x in enumerate(new)]

    def _spread(self, x: Value) -> Value:
        return ops.broadcast(x, shape=(self.size, *x.type.shape), axes=tuple(range(1, x.type.rank + 1)))

    def types(self, types: Sequence[TensorType], mapped: Iterable[int]) -> list[TensorType]:
        chosen = set(mapped)
        return [type.stacked(self.size) if i in chosen else type for i, type in enumerate(types)]

    def run(self, function: Function, arguments: Sequence[Value], lifting: Axes | None = None) -> list[Value]:
        return self.lifted(function.results, inline(function, arguments, self._visit), lifting)

    def body(self, function: Function, mapped: Axes, lifting: Axes | None = None) -> Function:
        return build(self.types(function.input_types, mapped), lambda arguments: self.run(function, arguments, lifting))

    def _visit(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op = operation.op
        if not self.mapped(operation.operands, operands):
            return None
        if op in BATCH_RULES:
            results = BATCH_RULES[op](self, operation, operands)
        elif op.is_elementwise or op.is_library:
            results = op(*self.lifted(operation.operands, operands), **operation.attributes)
        else:
            raise MissingRuleError(f"{op} has no batching rule")
        return results if op.has_result_list else [results]

    def one_by_one(self, function: Function, mapped: Axes, arguments: Sequence[Value]) -> list[Value]:
        if any(has_any_of(type, bound_in(function)) for type in function.output_types):
            raise ShapeError(
                "vmap cannot stack results whose sizes depend on the data of each element",
                "Return a mask beside values of a fixed size, or reduce the values first.",
            )
        order = other_axes(len(arguments), mapped) + mapped
        body = build(
            picked(function.input_types, order),
            lambda xs: inline(function, picked(xs, map(order.index, sorted(order)))),
        )
        shapes = shapes_of([type.stacked(self.size) for type in function.output_types])
        loop = Loop((body,), len(order) - len(mapped), 0, self.size, False, (), (), shapes, ())
        return loop.emit(picked(arguments, order))


def batch(callee: Function, mapped: Axes, size: Dim) -> Function:
    """All the results are batched. Where sizes inside differ from element to element, a loop takes one at a time.

    So it does around prints and callbacks, which then run as in a Python loop over the elements.
    """
    over = Batch(size)
    name, types = callee.name_with("batched"), over.types(callee.input_types, mapped)
    if not callee.holds(*OBSERVERS):
        with suppress(RaggedError), Builder(callee.module, name, types) as builder:
            return builder.finish(over.run(callee, builder.arguments))
    with Builder(callee.module, name, types) as builder:
        return builder.finish(over.one_by_one(callee, mapped, builder.arguments))


def behind_batch(axes: Iterable[int]) -> Axes:
    return tuple(axis + 1 for axis in axes)


def swap_first_axes(x: Value) -> Value:
    return ops.transpose(x, permutation=(1, 0, *range(2, x.type.rank)))
