"""Implicit differentiation. If `x = f(p, x)`, then `dx = f_p dp + f_x dx`: a linear fixed point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.ir import ops
from tfc.ir.builder import inline
from tfc.ir.errors import NonLinearError
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.calls import inexact_positions
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.masking import Seeds, mask_unchosen
from tfc.passes.ad.rules.registry import JOINT_RULES, TRANSPOSE_RULES, linear_positions, require_no_constant_term
from tfc.passes.ad.transpose import transpose
from tfc.passes.ad.zero import ZERO, Tangent, among_zeros, materialize, nonzero_positions
from tfc.passes.regions import picked, types_of

_LIMITS = 2


def _pushed(body: Function, arguments: list[Value], tangents: list[Any], of: tuple[int, ...]) -> list[Tangent]:
    wrt = nonzero_positions(tangents)
    return [*inline(linearize(body, wrt, of), arguments + picked(tangents, wrt))] if wrt else [ZERO] * len(of)


def _linearize(
    operation: Operation, operands: list[Value], tangents: list[Tangent], active: set[Value]
) -> tuple[list[Value], list[Tangent]]:
    (body,), attributes = operation.bodies, operation.attributes
    results = operation.op(*operands, **attributes)
    end, of = len(operands) - len(results), inexact_positions(types_of(results))
    others = operands[_LIMITS:end]
    sources = _pushed(body, others + results, tangents[_LIMITS:end], of)
    if operation.op is ops.fixed_point:
        body, others = linearize(body, tuple(len(others) + i for i in of), of), others + results
    else:
        sources = [source + tangent for source, tangent in zip(sources, tangents[end:])]
    if not nonzero_positions(sources):
        return results, [ZERO] * len(results)
    sources = [materialize(source, results[i].type) for source, i in zip(sources, of)]
    moved = ops.linear_fixed_point(*operands[:_LIMITS], *others, *sources, **attributes | {"bodies": (body,)})
    return results, among_zeros(moved, of, len(results))


def _transpose(cts: list[Tangent], *operands: Any, bodies: Sequence[Function], batch_rank: int) -> list[Tangent]:
    (body,), end = bodies, len(operands) - len(cts)
    if linear_positions(operands[:end]):
        raise NonLinearError("a fixed point is not linear in its parameters")
    require_no_constant_term("a fixed point", operands[end:])
    unknowns = tuple(range(end - _LIMITS, len(operands) - _LIMITS))
    step = transpose(body, unknowns, tuple(range(len(cts))))
    mask_unchosen(step, Seeds(unknowns))
    seeds = map(materialize, cts, body.output_types)
    return [ZERO] * end + ops.linear_fixed_point(*operands[:end], *seeds, bodies=(step,), batch_rank=batch_rank)


JOINT_RULES[ops.fixed_point] = JOINT_RULES[ops.linear_fixed_point] = _linearize
TRANSPOSE_RULES[ops.linear_fixed_point] = _transpose
