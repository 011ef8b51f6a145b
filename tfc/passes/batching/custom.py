"""Batching rules of the ops that carry rules of their own, which are batched with them."""

from __future__ import annotations

from dataclasses import replace

from tfc.ir import ops
from tfc.ir.builder import Builder, build, inline
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.ops.control import shapes_of
from tfc.ir.types import Axes, other_axes
from tfc.passes.batching.driver import BATCH_RULES, Batch, batch
from tfc.passes.regions import types_of


def _custom(over: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    rules, mapped, count = operation.attributes["rules"], over.mapped(operation.operands, operands), len(operands)
    inexact = inexact_positions(types_of(operands))

    def linearized(wrt: Axes) -> Function:
        tangents = tuple(count + slot for slot, i in enumerate(inexact) if i in mapped)
        return batch(rules.linearized(wrt), mapped + tangents, over.size)

    def transposed(wrt: Axes) -> Function:
        rule, fixed = rules.transposed(wrt), other_axes(count, wrt)
        moving = tuple(slot for slot in range(len(rule.input_types)) if slot >= len(fixed) or fixed[slot] in mapped)
        each = batch(rule, moving, over.size)
        with Builder(each.module, "", each.input_types) as builder:
            results = zip(wrt, inline(each, builder.arguments))
            return builder.finish([x if i in mapped else ops.reduce_sum(x, axes=(0,)) for i, x in results])

    key = rules.key, mapped, over.size
    return ops.custom(
        *operands,
        bodies=(over.body(operation.bodies[0], mapped),),
        rules=replace(rules, key=key, linearized=linearized, transposed=rules.transposed and transposed),
        shapes=shapes_of([result.type.stacked(over.size) for result in operation.results]),
        binds=operation.attributes["binds"],
    )


def _adjoint(over: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    fixed = operation.attributes["fixed"]
    mapped = over.mapped(operation.operands[:fixed], operands)
    bodies = tuple(over.body(body, (*mapped, *range(fixed, len(body.input_types)))) for body in operation.bodies)
    operands = over.lifted(operation.operands, operands, range(fixed, len(operands)))
    return ops.adjoint(*operands, bodies=bodies, fixed=fixed)


def _fixed_point(over: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    unknowns = range(len(operands) - len(operation.results), len(operands))
    tolerance, max_steps, *given = over.lifted(operation.operands, operands, unknowns)
    tolerance = ops.reduce_min(tolerance, axes=tuple(range(tolerance.type.rank)))
    max_steps = ops.reduce_max(max_steps, axes=tuple(range(max_steps.type.rank)))
    body = over.body(operation.bodies[0], over.mapped(operation.operands[2:], given))
    return operation.op(tolerance, max_steps, *given, bodies=(body,), batch_rank=operation.attributes["batch_rank"] + 1)


def _derivative(over: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    mapped = over.mapped(operation.operands, operands)
    bodies = tuple(over.body(body, mapped) for body in operation.bodies)
    return ops.derivative(*operands, **operation.attributes | {"bodies": bodies})


def _host_call(over: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    call = build(types_of(operation.operands), lambda arguments: ops.host_call(*arguments, **operation.attributes))
    return over.one_by_one(call, over.mapped(operation.operands, operands), operands)


BATCH_RULES.update({ops.custom: _custom, ops.adjoint: _adjoint, ops.host_call: _host_call, ops.derivative: _derivative})
BATCH_RULES.update({ops.fixed_point: _fixed_point, ops.linear_fixed_point: _fixed_point})
BATCH_RULES[ops.zero_map] = lambda over, operation, operands: ops.zero_map(*operands, **operation.attributes)
