"""Splits each branch and loop into a primal op and a linear op, so that the second can be transposed.

The primal loop also gives the residuals: what each step of the linear loop needs and cannot cheaply compute again.
A linear branch computes all that it needs again.

    %y, %dy = while(%x, %dx) {                 %y, %xs = while(%x) { yield sin(%x), %x }     // binds `steps`
      yield sin(%x), cos(%x) * %dx      =>     %dy = scan(%dx, %xs) { yield cos(%x) * %dx }
    }
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from tfc.ir import dims, ops
from tfc.ir.builder import Builder, build, current_builder, replay, replay_into
from tfc.ir.dims import Dim
from tfc.ir.errors import NonLinearError
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.calls import all_sizes
from tfc.ir.ops.control import LOOPS, Loop, shapes_of
from tfc.ir.symbols import bound_by, bound_in, per_step, used_by
from tfc.ir.types import INT64, Axes, TensorType, is_nearly_whole, other_axes
from tfc.passes.ad.rules.registry import NONLINEAR_HINT
from tfc.passes.flow import CONTROL, deciders, dependents, passed_on, positions_in
from tfc.passes.regions import fitted, has_any_of, picked, restricted, run_one, types_of

_FREE = (ops.broadcast, ops.reshape, ops.transpose, ops.reverse, ops.pad, ops.constant, ops.size, ops.iota)


def separate(function: Function, wrt: Axes) -> Function:
    """A function in which all the results of an op with a linear operand are linear."""
    if not any(operation.op in CONTROL for operation in function.operations()):
        return function
    linear = dependents(function, wrt)

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op not in CONTROL or linear.isdisjoint(operation.operands):
            return None
        if not linear.isdisjoint(deciders(operation)):
            raise NonLinearError(f"the condition of {operation.op} depends on the linear arguments", NONLINEAR_HINT)
        moving, attributes = positions_in(operation.results, linear), operation.attributes
        is_plain = operation.op is not ops.while_ and not attributes["binds"] and not attributes.get("varying")
        if is_plain and len(moving) == len(operation.results):
            return None
        primal, moved = (_split_loop if operation.op in LOOPS else _split_branches)(operation, operands, linear)
        replaced = dict(zip(moving, moved))
        return [replaced.get(i, result) for i, result in enumerate(primal[: len(operation.results)])]

    builder = Builder(function.module, "", function.input_types)
    return builder.finish(replay(builder, function, builder.arguments, visit))


def _primal_part(body: Function, linear: set[Value], arguments: list[Value], wanted: list[Value]) -> list[Value]:
    """Builds the ops that are not linear. Linear values become zeros, which still have their sizes."""
    values = dict(zip(body.arguments, arguments))
    replay_into(values, current_builder(), (o for o in body.operations() if linear.isdisjoint(o.operands)))
    return [full(x.type, 0) if x in linear else values[x] for x in wanted]


def _without_linear(operation: Operation, operands: list[Value], linear: set[Value]) -> list[Value]:
    return [full(new.type, 0) if old in linear else new for old, new in zip(operation.operands, operands)]


def _split_branches(operation: Operation, operands: list[Value], linear: set[Value]) -> tuple[list[Value], list[Value]]:
    def primal_body(original: Function) -> Function:
        wrt = positions_in(original.arguments, linear)
        body = separate(original, wrt)
        return build(body.input_types, lambda xs: _primal_part(body, dependents(body, wrt), xs, body.results))

    bodies = tuple(map(primal_body, operation.bodies))
    primal = operation.op(*_without_linear(operation, operands, linear), **operation.attributes | {"bodies": bodies})
    moving, every = positions_in(operation.results, linear), tuple(range(len(passed_on(operation, operands))))
    bodies = tuple(restricted(body, every, moving) for body in operation.bodies)
    return primal, run_one(operation.op, operands, bodies, picked(types_of(operation.results), moving))


def _split_loop(operation: Operation, operands: list[Value], outer: set[Value]) -> tuple[list[Value], list[Value]]:
    loop = Loop(**operation.attributes)
    wrt, of = positions_in(loop.body.arguments, outer), positions_in(operation.results, outer)
    body = separate(loop.body, wrt)
    linear, arguments, results = dependents(body, wrt), body.arguments, picked(body.results, of)
    operations, inputs = _linear_step(loop, body, linear, results)
    fixed, carried, pieces = ([x for x in group if x in inputs or x in linear] for group in loop.split(arguments))
    carried = [x for x in carried if x in linear]
    residuals = [x for x in inputs if x not in linear and x not in fixed + pieces]
    local = per_step(operation.attributes) | bound_in(body)
    used = dims.symbols(all_sizes(types_of(carried + pieces + residuals + results)))
    tabled = tuple(map(dims.symbol, sorted(local & used.union(*(used_by(o.op, o.attributes) for o in operations)))))

    saved = [x.type.with_shape([x.type.size]) if has_any_of(x.type, local) else x.type for x in residuals]
    # The empty piece is there for its number of rows, which is that of the steps.
    extra = [TensorType(INT64, (0,))] + [TensorType(INT64, ())] * len(tabled) + saved
    wholes = [t.with_shape([_total(t.size)]) if has_any_of(t, local) else t.stacked(loop.steps) for t in extra]
    found = [whole.shape[0] for whole in wholes if operation.op is ops.while_ or whole.shape[0] != loop.steps]

    def primal_step(new_arguments: list[Value]) -> list[Value]:
        values = _primal_part(body, linear, new_arguments, residuals + body.results)
        sizes = [full(extra[0], 0), *(ops.size(value=name) for name in tabled)]
        return values[len(residuals) :] + sizes + fitted(values, saved)

    primal = loop._replace(
        bodies=(build(body.input_types, primal_step), *loop.bodies[1:]),
        shapes=loop.shapes + shapes_of(wholes),
        binds=tuple(dict.fromkeys([*loop.binds, *found])),
    ).emit(_without_linear(operation, operands, outer))

    def linear_step(new_arguments: list[Value]) -> list[Value]:
        start = len(fixed + carried) + len(tabled)
        values = dict(zip(fixed + carried, new_arguments))
        values |= dict(zip(residuals + pieces, fitted(new_arguments[start:], types_of(residuals + pieces))))
        replay_into(values, current_builder(), operations)
        return [values[result] for result in results]

    given = dict(zip(arguments, operands))
    linear_body = build(types_of(fixed + carried) + extra[1:] + types_of(pieces), linear_step)
    shapes = tuple(picked(loop.shapes, of))
    scan = Loop((linear_body,), len(fixed), len(carried), loop.steps, loop.reverse, (), tabled, shapes, ())
    stored = primal[len(operation.results) + 1 :]
    return primal, scan.emit([*(given[x] for x in fixed + carried), *stored, *(given[x] for x in pieces)])


def _is_cheap(operation: Operation) -> bool:
    """Whether it fuses into its users, and its operands take little more room than its result."""
    op, operands = operation.op, operation.operands
    if op is ops.slice:
        joined = operands[0].produced_by(ops.concatenate)
        whole = joined.operands[0] if joined and _is_cheap(joined) else operands[0]
        return is_nearly_whole(operation.results[0].type.shape, whole.type.shape)
    return op.is_elementwise or op in _FREE or (op is ops.concatenate and len(set(operands)) == 1)


def _linear_step(
    loop: Loop, body: Function, linear: set[Value], results: list[Value]
) -> tuple[list[Operation], dict[Value, None]]:
    """The ops of a step of the linear loop, and the values that they take from elsewhere."""
    changing = dependents(body, other_axes(len(body.arguments), range(loop.fixed)))
    wanted, chosen = dict.fromkeys(results), []
    for operation in reversed(body.operations()):
        op = operation.op
        is_invariant = changing.isdisjoint(operation.operands) and not bound_by(op, operation.attributes)
        is_repeated = _is_cheap(operation) or is_invariant or not linear.isdisjoint(operation.operands)
        if is_repeated and any(result in wanted for result in operation.results):
            chosen.append(operation)
            for result in operation.results:
                wanted.pop(result, None)
            wanted.update(dict.fromkeys(operation.operands))
    return chosen[::-1], wanted


def _total(size: Dim) -> Dim:
    """The symbol for the sum of `size` over the steps. The symbols in `size` tell which loop that is."""
    return dims.symbol(f"total_{hashlib.sha256(str(size).encode()).hexdigest()[:12]}")
