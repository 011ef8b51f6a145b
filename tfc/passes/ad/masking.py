"""Keeps the zeros of a `where` exact in a linear function.

The side that is not chosen has a tangent, or a cotangent, of zero. Multiplied by a derivative that is NaN or
infinite there, it would become NaN. This pass follows where a linear value can be non-zero, and selects again
after each product. Only these structural zeros are protected: a zero that merely happens to meet an infinity
still gives NaN, since the true derivative there is unknown.

    %t = select %c, %ct, 0           %t = select %c, %ct, 0
    %u = div %t, %root       =>      %q = div %t, %root
                                     %u = select %c, %q, 0
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tfc.ir import ops
from tfc.ir.builder import build, builder_like, inline, replay
from tfc.ir.constants import REARRANGING, fill_of, is_zero
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.control import LOOPS, Loop
from tfc.ir.types import BOOL, Axes
from tfc.passes.flow import dependents, passed_on, positions_in
from tfc.passes.regions import picked
from tfc.passes.windows.history import history_of

_MOVING = (*REARRANGING, ops.pad, ops.update_slice, ops.concatenate)


def mask_unchosen(function: Function, wrt: Axes) -> None:
    _mask(function, wrt)


def _mask(function: Function, wrt: Axes, sparse: Axes = (), reported: Axes = ()) -> set[int]:
    """A body gains an argument for the support of each of `sparse`, and a result for that of each of `reported`.

    Returns which of those results can be zero by structure.
    """
    builder = builder_like(function)
    arguments = builder.arguments
    linear, was_linear = {arguments[i] for i in wrt}, dependents(function, wrt)
    supports = {arguments[i]: builder.add_argument(arguments[i].type.with_dtype(BOOL)) for i in sparse}

    def is_sparse(value: Value) -> bool:
        return value in supports if value in linear else is_zero(value)

    def support_of(value: Value) -> Value:
        return supports.get(value) or full(value.type.with_dtype(BOOL), not is_sparse(value))

    def support_of_result(operation: Operation, operands: list[Value]) -> Value | None:
        op, attributes = operation.op, operation.attributes
        if op is ops.select and any(map(is_sparse, operands[1:])):
            return ops.select(operands[0], *map(support_of, operands[1:]))
        if op in _MOVING and any(map(is_sparse, operands)):
            return op(*map(support_of, operands), **attributes)
        if op is ops.gather and operands[0] in supports:
            return ops.gather(supports[operands[0]], operands[1], **attributes)
        if op is ops.scatter and attributes["combine"] != "multiply" and any(map(is_sparse, operands[::2])):
            x, indices, updates = operands
            if attributes["combine"] != "set" and not is_sparse(x):
                return None
            combine = "set" if attributes["combine"] == "set" else "max"
            return ops.scatter(support_of(x), indices, support_of(updates), **attributes | {"combine": combine})
        if op is ops.reduce_sum and operands[0] in supports:
            return ops.reduce_max(supports[operands[0]], **attributes)
        terms = [operand for operand in operands if operand in linear]
        if op.is_elementwise and op is not ops.select and all(term in supports for term in terms):
            return reduce(ops.or_, (supports[term] for term in terms))
        return None

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if linear.isdisjoint(operands):
            return None
        if operation.op in (ops.switch, ops.checkpoint):
            return visit_branches(operation, operands)
        if operation.op in LOOPS:
            return visit_loop(operation, Loop(**operation.attributes), operands)
        results = builder.emit(operation.op, operands, operation.attributes)
        if (support := support_of_result(operation, operands)) is not None:
            factors = [operand for operand in operands if operand not in linear]
            if operation.op in (ops.mul, ops.div) and not all(map(_is_harmless, factors)):
                results = [ops.select(support, results[0], results[0].like(0))]
            supports[results[0]] = support
        linear.update(picked(results, positions_in(operation.results, was_linear)))
        return results

    def visit_branches(operation: Operation, operands: list[Value]) -> list[Value]:
        given, moving = passed_on(operation, operands), positions_in(operation.results, was_linear)
        entering, attributes = positions_in(given, set(supports)), operation.attributes
        leaving = [_mask(body, positions_in(body.arguments, was_linear), entering, moving) for body in operation.bodies]
        shapes = (*attributes["shapes"], *picked(attributes["shapes"], moving))
        results = operation.op(*operands, *(supports[given[i]] for i in entering), **attributes | {"shapes": shapes})
        count = len(operation.results)
        supports.update(
            (results[i], mask) for i, mask in zip(moving, results[count:]) if any(i in each for each in leaving)
        )
        linear.update(picked(results, moving))
        return results[:count]

    def visit_loop(operation: Operation, loop: Loop, operands: list[Value]) -> list[Value]:
        """An array that the steps write in part keeps its support beside it, which then costs as little."""
        carried, initial = loop.split(loop.body.arguments)[1], loop.split(operands)[1]
        followed = tuple(
            i
            for i, (x, (origin, clears)) in enumerate(zip(carried, map(history_of, loop.body.results)))
            if x in was_linear and origin == x and (clears or initial[i] in supports)
        )
        moving, count, end = positions_in(operation.results, was_linear), loop.carried, loop.fixed + loop.carried
        for body, reports in zip(loop.bodies, (followed, ())):
            _mask(body, positions_in(body.arguments, was_linear), tuple(loop.fixed + i for i in followed), reports)
        given = [*operands[:end], *map(support_of, picked(initial, followed)), *operands[end:]]
        results = _with_more_carried(loop, followed).emit(given)
        supports.update(zip(picked(results, followed), results[count:]))
        del results[count : count + len(followed)]
        linear.update(picked(results, moving))
        return results

    results = replay(builder, function, arguments, visit)
    with builder:
        found, masks = {i for i in reported if is_sparse(results[i])}, [support_of(results[i]) for i in reported]
    builder.finish(results + masks, replacing=function)
    return found


def _with_more_carried(loop: Loop, like: Axes) -> Loop:
    """The last arguments and results of the body, one for each of the carried values `like`, become carried too."""
    if not like:
        return loop
    count, end = len(like), loop.fixed + loop.carried

    def step(xs: list[Value]) -> list[Value]:
        ys = inline(loop.body, xs[:end] + xs[end + count :] + xs[end : end + count])
        return ys[: loop.carried] + ys[-count:] + ys[loop.carried : -count]

    types = loop.body.input_types
    body = build(types[:end] + types[-count:] + types[end:-count], step)
    shapes = (*loop.shapes[: loop.carried], *picked(loop.shapes, like), *loop.shapes[loop.carried :])
    return loop._replace(bodies=(body, *loop.bodies[1:]), carried=loop.carried + count, shapes=shapes)


def _is_harmless(factor: Value) -> bool:
    fill = fill_of(factor)
    return fill is not None and 0 < abs(fill.item()) < float("inf")
