"""Decides whether a function has kinks that matter, at little cost, and then builds it again."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfc.ir import ops
from tfc.ir.builder import builder_like, copy_function
from tfc.ir.module import Function, Module, Operation, Value
from tfc.ir.ops.control import LOOPS
from tfc.passes.ad.kinks.block import Block
from tfc.passes.ad.kinks.carrying import joined_positions
from tfc.passes.ad.kinks.finding import members_of_corners
from tfc.passes.ad.kinks.kinds import JUMPING
from tfc.passes.ad.kinks.orders import later_derivatives, more_derivatives, requested_order
from tfc.passes.ad.kinks.patterns import is_positive, is_sum_of_squares
from tfc.passes.ad.kinks.tracking import EVEN, LINEAR, MOVING, ODD
from tfc.passes.cse import eliminate_common_subexpressions
from tfc.passes.dce import eliminate_dead_ops
from tfc.passes.flow import CONTROL
from tfc.passes.inline import inline_jitted_calls
from tfc.passes.regions import picked

_LENGTHS = (ops.abs, ops.hypot, ops.norm)


def smooth_kinks(function: Function, differentiate: Callable[[Module], None]) -> None:
    """For the requests that its module makes of `function`. `differentiate` answers those in a jitted function."""
    found = {operation.op for operation in function.walk()}
    if found.isdisjoint((*_LENGTHS, ops.sqrt, ops.maximum, ops.minimum, ops.call_compiled)):
        return
    if not (requested := requested_order(function)):
        return
    order = requested + later_derivatives()

    def flattened(callee: Function) -> Function:
        copy = copy_function(callee, Module(), public=True)
        with more_derivatives(requested):
            differentiate(copy.module)
        return copy

    if order > 1 and ops.call_compiled in found and _meets_jitted_kink(function):
        inline_jitted_calls(function, flattened)
    smooth_to_order(function, order)


def smooth_to_order(function: Function, order: int) -> None:
    found = {operation.op for operation in function.walk()}
    if order < 2 and ops.sqrt not in found and (ops.abs not in found or found.isdisjoint(JUMPING)):
        return
    eliminate_common_subexpressions(function)  # A magnitude that is written twice is one kink.
    if not _may_matter(function, order):
        return
    with builder_like(function) as builder:
        block = Block(function, order)
        block.finish(builder, block.run(builder.arguments), replacing=function)
    eliminate_dead_ops(function)


def _may_matter(function: Function, order: int) -> bool:
    operations = function.operations()
    if any(_may_matter(body, order) for operation in operations for body in operation.bodies):
        return True
    found = {operation.op for operation in operations}
    if order > 1 and not found.isdisjoint(_LENGTHS):
        return True
    return bool(members_of_corners(operations, order)) or (ops.sqrt in found and _has_root_kink(operations))


def _has_root_kink(operations: Sequence[Operation]) -> bool:
    """Whether a root is of a sum of squares, or may have an even function taken of it."""
    reached = set[Value]()
    for operation in operations:
        op = operation.op
        if op is ops.sqrt and not is_positive(*operation.operands):
            if is_sum_of_squares(*operation.operands):
                return True
            reached.update(operation.results)
        elif reached and not reached.isdisjoint(operation.operands):
            if op in (ops.pow, *EVEN) or (op in (ops.mul, ops.dot) and reached.issuperset(operation.operands)):
                return True
            if op in (*LINEAR, *MOVING, *ODD, ops.mul, ops.dot) or (op is ops.div and operation.operands[0] in reached):
                reached.update(operation.results)
    return False


def _meets_jitted_kink(function: Function) -> bool:
    """Whether a magnitude crosses the boundary of a jitted call, which hides from one side what the other does."""
    for operation in function.walk():
        if operation.op is ops.call_compiled:
            is_used = [any(use.owner.name != "func.return" for use in x.handle.uses) for x in operation.results]
            results = operation.attributes["target"].function.results
            if holds_magnitude([*operation.operands, *(x for x, used in zip(results, is_used) if used)]):
                return True
    return False


def holds_magnitude(values: Sequence[Value]) -> bool:
    """Whether one of `values` is a magnitude that has at most been moved and scaled."""
    pending, seen = list(values), set[Value]()
    while pending:
        if (value := pending.pop()) not in seen and (producer := value.producer):
            seen.add(value)
            if producer.op in _LENGTHS or (producer.op is ops.sqrt and is_sum_of_squares(*producer.operands)):
                return True
            pending += _sources(producer, producer.results.index(value))
    return False


def _sources(operation: Operation, position: int) -> list[Value]:
    op, attributes = operation.op, operation.attributes
    if op in (ops.call, ops.vmap, ops.call_compiled):
        return [(attributes["callee"] if "callee" in attributes else attributes["target"].function).results[position]]
    if op in CONTROL:
        return [body.results[position] for body in operation.bodies[: 1 if op in LOOPS else None]]
    if op is ops.div or op in MOVING:
        return operation.operands[:1]
    return operation.operands if op in (*LINEAR, ops.mul) else picked(operation.operands, joined_positions(operation))
