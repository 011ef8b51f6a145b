"""Makes a `select` of each branch whose two ways are a few ops on scalars.

Computing both costs less than a jump that cannot be predicted, and on a GPU less than a wait for the condition. It runs
after differentiation, so a derivative is still that of the way that is taken.
"""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir import ops
from tfc.ir.builder import inline, rewrite
from tfc.ir.module import Function, Operation, Value

_MAX_OPS = 24
_QUICK = frozenset(
    {ops.constant, ops.size, ops.convert, ops.select, ops.add, ops.sub, ops.mul, ops.neg, ops.abs, ops.maximum}
    | {
        ops.minimum,
        ops.eq,
        ops.ne,
        ops.lt,
        ops.le,
        ops.and_,
        ops.or_,
        ops.xor,
        ops.not_,
        ops.shift_left,
        ops.shift_right,
    }
)


def _is_small(body: Function) -> bool:
    operations = body.operations()
    are_quick = len(operations) <= _MAX_OPS and all(each.op in _QUICK for each in operations)
    return are_quick and not any(x.type.rank for x in (*body.results, *(each.results[0] for each in operations)))


def _visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    if operation.op is not ops.switch or len(operation.bodies) != 2 or not all(map(_is_small, operation.bodies)):
        return None
    index, *given = operands
    is_second = ops.lt(index.like(0), index)
    first, second = (inline(body, given) for body in operation.bodies)
    return [ops.select(is_second, b, a) for a, b in zip(first, second)]


def select_small_branches(function: Function) -> None:
    if function.holds(ops.switch):
        rewrite(function, _visit)
