"""Once no more derivatives will be taken, the ops that exist for them give way to ordinary ones."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir import ops
from tfc.ir.builder import builder_like, inline, replay
from tfc.ir.module import Function, Operation, Value, full
from tfc.passes.ad.careful.expansions import expand_derivative, expand_masked_dot
from tfc.passes.ad.iteration import iterate
from tfc.passes.ad.region_rules.custom import forward_map
from tfc.passes.regions import fitted, types_of


def expand(function: Function) -> None:
    builder = builder_like(function)
    builder.finish(replay(builder, function, builder.arguments, _visit), replacing=function)


def _visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    """From the outside in, since a body may have to be transposed before it is expanded."""
    op, attributes, types = operation.op, operation.attributes, types_of(operation.results)
    if op is ops.custom:
        return fitted(inline(operation.bodies[0], operands, _visit), types, attributes["binds"])
    if op is ops.adjoint:
        return inline(forward_map(**attributes), operands, _visit)
    if op is ops.derivative:
        return expand_derivative(operation, operands, expand)
    if op is ops.masked_dot:
        return [expand_masked_dot(*operands, **attributes)]
    if op is ops.may_be_nonzero:
        return [ops.ne(operands[0], operands[0].like(0))]
    if op is ops.zero_map:
        return [full(types[0], 0)]
    if op is ops.fixed_point:
        return operands[len(operands) - len(types) :]
    if op is ops.linear_fixed_point:
        return iterate(_visit, operation.bodies[0], attributes["batch_rank"], *operands)
    for body in operation.bodies:
        expand(body)
    return None
