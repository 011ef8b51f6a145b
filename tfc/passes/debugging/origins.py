"""Follows each NaN from the op that made it, and blames that op if the NaN reaches a result or fails a check.

Beside each element goes its origin: an integer that tells when and at which site its NaN was made, so that the least
is the first. Origins move as their elements do, so a NaN that a `select` leaves out is forgotten. A boolean or an
integer has the origins of the NaNs that it was computed from.

    %y = log %x                %y = log %x
    return %y          =>      %origin = select(isnan(%y) and not isnan(%x), this site, NONE)
                               switch(min(%origin) != NONE) { blame }
                               return %y
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TypeVar

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import build, builder_like, current_builder, inline
from tfc.ir.constants import fill_of
from tfc.ir.errors import CarefulFormNeeded
from tfc.ir.module import Function, Module, Operation, Value, full
from tfc.ir.ops.control import LOOPS, Loop
from tfc.ir.ops.debugging import IN_A_RESULT
from tfc.ir.types import INT64, Axes, TensorType, is_inexact
from tfc.passes.dce import eliminate_dead_ops
from tfc.passes.debugging.refusals import REFUSING, elements_read
from tfc.passes.debugging.sites import Sites
from tfc.passes.flow import CONTROL, Flow, passed_on, positions_in
from tfc.passes.inline import inline_calls
from tfc.passes.regions import picked, restored, run_one, types_of

T = TypeVar("T")

_NONE = np.iinfo(np.int64).max
_SCALAR = TensorType(INT64, ())
_MOVING = (ops.broadcast, ops.reshape, ops.transpose, ops.reverse, ops.slice)
_JOINING = (ops.concatenate, ops.pad, ops.update_slice)
_PASSING = (ops.stop_gradient, ops.needs_gaps, ops.needs_numbers, ops.nudged)
_MAKING_NONE = (*CONTROL, *_PASSING, ops.constant, ops.select, ops.convert, ops.complex, ops.real, ops.imag)
_ASKING_FOR_CARE = frozenset(kind.__name__ for kind in CarefulFormNeeded.__subclasses__())


def check_nan(module: Module) -> None:
    for function in [function for function in module.functions.values() if function.is_public]:
        inline_calls(function)
        if function.holds(ops.call_compiled):
            _ask_for_the_whole(function)
        elif makers := list(filter(_may_make_nan, function.walk())):
            _Follower(function, makers).rebuild()
            eliminate_dead_ops(function)


def _ask_for_the_whole(function: Function) -> None:
    """No pass sees into a compiled call. At a NaN the caller compiles the whole careful form, which is checked."""
    with builder_like(function) as builder:
        results = inline(function, builder.arguments)
        builder.finish([ops.needs_numbers(x) if _is_inexact(x) else x for x in results], replacing=function)


def _is_inexact(x: Value) -> bool:
    return is_inexact(x.type.dtype)


def _moved_positions(operation: Operation) -> Sequence[int]:
    """If the result holds only elements of some operands, their positions."""
    op = operation.op
    if op is ops.scatter:
        return (0, 2) if operation.attributes["combine"] == "set" else ()
    return range(len(operation.operands)) if op in _JOINING else (0,) if op in (*_MOVING, ops.gather) else ()


def _may_make_nan(operation: Operation) -> bool:
    is_computing = operation.op not in _MAKING_NONE and not _moved_positions(operation)
    return is_computing and any(map(_is_inexact, operation.results))


def _is_nan(x: Value) -> Value:
    return ops.ne(x, x)


def _is_written_nan(x: Value) -> bool:
    return (fill := fill_of(x)) is not None and bool(np.isnan(fill))


def _none_for(x: Value) -> Value:
    return full(x.type.with_dtype(INT64), _NONE)


def _spread(scalar: Value, like: Value) -> Value:
    return ops.broadcast(scalar, shape=like.type.shape, axes=()) if like.type.rank else scalar


def _over_all(reduction: ops.Op, x: Value) -> Value:
    return reduction(x, axes=tuple(range(x.type.rank))) if x.type.rank else x


def _first(origins: Sequence[Value], like: Value) -> Value:
    return reduce(ops.minimum, origins) if origins else _none_for(like)


class _Follower:
    def __init__(self, function: Function, makers: list[Operation]) -> None:
        self._function, self._sites = function, Sites(makers)
        # The old values that may have an origin, and the origins of the new ones.
        self._followed = Flow(function.operations()).forward(x for maker in makers for x in maker.results)
        self._origins: dict[Value, Value] = {}
        # The time of an op is its position, plus the clock, which each step of a loop moves past the positions in it.
        self._position = 0
        self._clock: Value

    def rebuild(self) -> None:
        with builder_like(self._function) as builder:
            self._clock = full(_SCALAR, 0)
            results = inline(self._function, builder.arguments, self._visit)
            if origins := self._origins_among([x for x in results if _is_inexact(x)]):
                first = reduce(ops.minimum, (_over_all(ops.reduce_min, x) for x in origins))
                self._blame(first, IN_A_RESULT)
            builder.finish(results, replacing=self._function)

    def _origin_of(self, x: Value) -> Value:
        return self._origins.get(x) or _none_for(x)

    def _origins_among(self, values: Sequence[Value]) -> list[Value]:
        return [self._origins[x] for x in dict.fromkeys(values) if x in self._origins]

    def _blame(self, origin: Value, outcome: str, shown: Sequence[Value] = ()) -> None:
        """In a branch, so that a sound run never calls the host."""

        def raising(xs: list[Value]) -> list[Value]:
            site = ops.fmod(xs[0], xs[0].like(len(self._sites)))
            return ops.blame(site, *xs[1:], sites=self._sites.table, outcome=outcome)

        operands, has_origin = [origin, *shown], ops.convert(ops.ne(origin, _none_for(origin)), dtype=INT64)
        bodies = [build(types_of(operands), lambda _: []), build(types_of(operands), raising)]
        run_one(ops.switch, [has_origin, *operands], bodies, [])

    def _visit(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op, attributes = operation.op, operation.attributes
        if op in CONTROL:
            return (self._loop if op in LOOPS else self._branches)(operation, operands)
        # Where a check only asks for the careful form, that may well have no NaN.
        is_final = op is ops.check and attributes["error"] not in _ASKING_FOR_CARE
        if is_final and operands[0] in self._origins:
            origin = ops.select(operands[0], _none_for(operands[0]), self._origins[operands[0]])
            self._blame(origin, f"which failed a check: {attributes['message']}", operands[1:])
        if op in REFUSING and (matrix := operands[0]) in self._origins:
            origin = ops.select(elements_read(operation, matrix), self._origins[matrix], _none_for(matrix))
            self._blame(_over_all(ops.reduce_min, origin), f"which failed a check: {op.name} takes no NaN")
        if self._followed.isdisjoint(operation.results):
            return None
        results = current_builder().emit(op, operands, attributes)
        self._origins.update(zip(results, self._origins_after(operation, operands, results)))
        return results

    def _origins_after(self, operation: Operation, operands: list[Value], results: list[Value]) -> list[Value]:
        op = operation.op
        if op in _PASSING:
            return [self._origin_of(operands[0])]
        if op is ops.select:
            return [self._selected(*operands)]
        if moved := _moved_positions(operation):
            return [
                op(*(self._origin_of(x) if i in moved else x for i, x in enumerate(operands)), **operation.attributes)
            ]
        return [self._computed(operation, operands, result) for result in results]

    def _selected(self, condition: Value, *sides: Value) -> Value:
        """`where(isnan(x), nan, y)` hands on the NaN of `x`, and a flag depends on its condition too."""
        origins = [
            _first(self._origins_among([x, condition] if not _is_inexact(x) or _is_written_nan(x) else [x]), x)
            for x in sides
        ]
        return ops.select(condition, *origins)

    def _computed(self, operation: Operation, operands: list[Value], result: Value) -> Value:
        """Unless the op is elementwise, each element is taken to depend on all of the operands."""

        def joined(parts: list[Value], combine: ops.Op, reduction: ops.Op) -> Value:
            if operation.op.is_elementwise:
                return reduce(combine, parts)
            return _spread(reduce(combine, (_over_all(reduction, x) for x in parts)), result)

        sources = [x for x in dict.fromkeys(operands) if _is_inexact(x) or not _is_inexact(result)]
        origins = self._origins_among(sources)
        origin = joined(origins, ops.minimum, ops.reduce_min) if origins else _none_for(result)
        if not _is_inexact(result):
            return origin
        if _may_make_nan(operation):
            self._position += 1
            own = _spread(self._clock + (self._position * len(self._sites) + self._sites.number_of(operation)), result)
            had_nan = joined(list(map(_is_nan, sources)), ops.or_, ops.reduce_max) if sources else None
            origin = ops.select(had_nan, origin, own) if had_nan else own
        return ops.select(_is_nan(result), origin, _none_for(result))

    def _enter(self, body: Function, arguments: list[Value], entering: Axes, more: list[Value]) -> list[Value]:
        """`more` are the origins of the arguments `entering`, and then the clock."""
        self._origins.update(zip(picked(arguments, entering), more))
        self._clock = more[-1]
        return inline(body, arguments, self._visit)

    def _beside(self, values: list[Value], positions: Axes) -> list[Value]:
        return [*map(self._origin_of, picked(values, positions)), self._clock]

    def _leave(self, results: list[Value], leaving: Axes, more: list[Value]) -> list[Value]:
        self._origins.update(zip(picked(results, leaving), more))
        self._clock = more[-1]
        return results

    def _branches(self, operation: Operation, operands: list[Value]) -> list[Value]:
        given, attributes, count = passed_on(operation, operands), operation.attributes, len(operation.results)
        entering, leaving = (
            positions_in(x, self._followed) for x in (operation.bodies[0].arguments, operation.results)
        )
        more = self._beside(given, entering)

        def followed(body: Function) -> Function:
            def run(xs: list[Value]) -> list[Value]:
                results = self._enter(body, xs[: len(given)], entering, xs[len(given) :])
                return results + self._beside(results, leaving)

            return build(types_of(given + more), run)

        shapes = (*attributes["shapes"], *picked(attributes["shapes"], leaving), ())
        bodies = tuple(map(followed, operation.bodies))
        results = operation.op(*operands, *more, bodies=bodies, shapes=shapes, binds=attributes["binds"])
        return self._leave(results[:count], leaving, results[count:])

    def _loop(self, operation: Operation, operands: list[Value]) -> list[Value]:
        """Each origin joins the group of its value, and the clock is carried."""
        loop, count = Loop(**operation.attributes), len(operation.results)
        entering, end = positions_in(loop.body.arguments, self._followed), loop.fixed + loop.carried
        leaving = tuple(i - loop.fixed for i in entering if loop.fixed <= i < end)
        leaving += tuple(i for i in positions_in(operation.results, self._followed) if i >= loop.carried)
        inward = _Groups([(i >= loop.fixed) + (i >= end) for i in (*range(len(operands)), *entering)] + [1])
        outward = _Groups([int(i >= loop.carried) for i in (*range(count), *leaving)] + [0])
        given, inputs = operands + self._beside(operands, entering), loop.body.input_types
        types = inward.sorted([*inputs, *(type.with_dtype(INT64) for type in picked(inputs, entering)), _SCALAR])

        def run(body: Function, xs: list[Value]) -> list[Value]:
            xs = inward.restored(xs)
            return self._enter(body, xs[: len(operands)], entering, xs[len(operands) :])

        def step(xs: list[Value]) -> list[Value]:
            start, results = self._position, run(loop.body, xs)
            self._clock += (self._position - start) * len(self._sites)
            return outward.sorted(results + self._beside(results, leaving))

        conditions = [build(types, lambda xs: run(loop.bodies[1], xs)) for _ in loop.bodies[1:]]
        followed = loop._replace(
            bodies=(build(types, step), *conditions),
            fixed=inward.groups.count(0),
            carried=inward.groups.count(1),
            shapes=tuple(outward.sorted([*loop.shapes, *picked(loop.shapes, leaving), ()])),
        )
        results = outward.restored(followed.emit(inward.sorted(given)))
        return self._leave(results[:count], leaving, results[count:])


class _Groups:
    """The order that a loop needs, for items that are each in one of these `groups`."""

    def __init__(self, groups: list[int]) -> None:
        self.groups, self._order = groups, sorted(range(len(groups)), key=groups.__getitem__)

    def sorted(self, items: Sequence[T]) -> list[T]:
        return picked(items, self._order)

    def restored(self, items: Sequence[T]) -> list[T]:
        return restored(items, self._order)
