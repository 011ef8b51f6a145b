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
from tfc.ir.builder import builder_like, replay
from tfc.ir.constants import REARRANGING, fill_of, is_zero
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.types import BOOL, Axes
from tfc.passes.flow import CONTROL, dependents, positions_in
from tfc.passes.regions import picked

_MOVING = (*REARRANGING, ops.pad, ops.concatenate)


def mask_unchosen(function: Function, wrt: Axes) -> None:
    builder = builder_like(function)
    arguments = builder.arguments
    linear, was_linear = {arguments[i] for i in wrt}, dependents(function, wrt)
    supports: dict[Value, Value] = {}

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
        for body in operation.bodies if operation.op in CONTROL else ():
            mask_unchosen(body, positions_in(body.arguments, was_linear))
        results = builder.emit(operation.op, operands, operation.attributes)
        if (support := support_of_result(operation, operands)) is not None:
            factors = [operand for operand in operands if operand not in linear]
            if operation.op in (ops.mul, ops.div) and not all(map(_is_harmless, factors)):
                results = [ops.select(support, results[0], results[0].like(0))]
            supports[results[0]] = support
        linear.update(picked(results, positions_in(operation.results, was_linear)))
        return results

    builder.finish(replay(builder, function, arguments, visit), replacing=function)


def _is_harmless(factor: Value) -> bool:
    fill = fill_of(factor)
    return fill is not None and 0 < abs(fill.item()) < float("inf")
