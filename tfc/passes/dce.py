"""Dead code elimination. Guards and checks stay, even when the op that needed them is dead."""

from __future__ import annotations

from tfc.ir.module import Function, Module, Operation
from tfc.ir.verifier import callees_first, callees_of


def _has_effect(operation: Operation) -> bool:
    callee = operation.attributes["callee"] if "callee" in operation.op.attribute_kinds else None
    return operation.op.has_effect or (callee is not None and any(map(_has_effect, callee.operations())))


def eliminate_dead_ops(function: Function) -> None:
    # Erasing in reverse order never leaves a use behind, and is far cheaper than building the function again.
    for operation in reversed(function.operations()):
        used = any(next(iter(result.uses), None) is not None for result in operation.handle.results)
        if not used and not _has_effect(operation):
            operation.handle.erase()


def eliminate_dead_code(module: Module) -> None:
    """Remove unused ops, and private functions that nothing calls."""
    called: set[Function] = set()
    for function in reversed(callees_first(module)):
        if function.is_public or function in called:
            eliminate_dead_ops(function)
            called.update(callees_of(function))
        else:
            module.remove(function)
