"""Rules of `switch` and `checkpoint`: the same op, around the derivative of each body. So the body runs again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.module import Function, Operation, Value
from tfc.ir.types import Axes, Shapes, other_axes
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.region_rules.kept_reads import run_keeping_reads
from tfc.passes.ad.rules.registry import JOINT_RULES, TRANSPOSE_RULES, linear_positions
from tfc.passes.ad.transpose import transpose
from tfc.passes.ad.zero import Tangent, among_zeros, nonzero_positions
from tfc.passes.dce import eliminate_dead_ops
from tfc.passes.flow import positions_in
from tfc.passes.regions import picked, restricted, run_one, types_of


def _linearize(
    operation: Operation, operands: list[Value], tangents: list[Any], active: set[Value]
) -> tuple[list[Value], list[Tangent]]:
    op, skip = operation.op, operation.op is ops.switch
    wrt, of = nonzero_positions(tangents[skip:]), positions_in(operation.results, active)
    bodies = [linearize(body, wrt, of) for body in operation.bodies]
    if op is ops.switch:
        results, kept, bodies = run_keeping_reads(operation, operands, bodies)
    else:
        results, kept = op(*operands, **operation.attributes), []
    given = operands[skip:] + picked(tangents[skip:], wrt) + kept
    if op is ops.switch:  # A loop around it would keep each operand, of every step.
        used = _needed_arguments(bodies, len(operands) - skip)
        given, bodies = picked(given, used), [restricted(body, used, tuple(range(len(of)))) for body in bodies]
    moved = run_one(op, operands[:skip] + given, bodies, picked(types_of(results), of))
    return results, among_zeros(moved, of, len(results))


def _needed_arguments(derivatives: Sequence[Function], primals: int) -> Axes:
    """All but the primals that none of them reads."""
    read = set[int]()
    for derivative in derivatives:
        eliminate_dead_ops(derivative)
        values = {*derivative.results, *(x for operation in derivative.operations() for x in operation.operands)}
        read.update(positions_in(derivative.arguments, values))
    return tuple(i for i in range(len(derivatives[0].input_types)) if i in read or i >= primals)


def _transpose(
    op: ops.Op, cts: list[Any], *operands: Any, bodies: Sequence[Function], shapes: Shapes, binds: Shape
) -> list[Tangent]:
    linear, of = linear_positions(operands), nonzero_positions(cts)
    # A branch that reads a part of an operand adds only to that part of its sum.
    sums = {i: total for i in linear if op is ops.switch and isinstance(total := operands[i].take_sum(), Value)}
    wrt, onto = (tuple(i - (op is ops.switch) for i in each) for each in (linear, sums))
    given = [*picked(operands, other_axes(len(operands), linear)), *picked(cts, of), *sums.values()]
    transposed = [transpose(body, wrt, of, onto=onto) for body in bodies]
    moved = run_one(op, given, transposed, types_of(picked(operands, linear)))
    return among_zeros(moved, linear, len(operands))


for _op in (ops.switch, ops.checkpoint):
    JOINT_RULES[_op], TRANSPOSE_RULES[_op] = _linearize, partial(_transpose, _op)
