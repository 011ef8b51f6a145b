"""Common subexpression elimination."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.module import Function, Operation
from tfc.ir.structure import function_key
from tfc.passes.debugging.observers import observes

_COMMUTATIVE = (ops.add, ops.mul, ops.and_, ops.or_, ops.xor, ops.eq, ops.ne)


def eliminate_common_subexpressions(function: Function) -> None:
    first: dict[Any, Operation] = {}
    for operation in function.operations():
        op, handle = operation.op, operation.handle
        operands = (frozenset if op in _COMMUTATIVE else tuple)(handle.operands)
        for body in operation.bodies:
            eliminate_common_subexpressions(body)
        # MLIR interns attributes by bit pattern, so 0.0 and -0.0 stay apart.
        key = (op, operands, *(handle.attributes[name] for name in op.stored_kinds))
        key += tuple(map(function_key, operation.bodies))
        if (earlier := first.setdefault(key, operation)) is not operation and not observes(operation):
            for duplicate, original in zip(handle.results, earlier.handle.results):
                duplicate.replace_all_uses_with(original)
            handle.erase()
