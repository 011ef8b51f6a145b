"""Dead code elimination. Guards and checks stay, even when the op that needed them is dead."""

from __future__ import annotations

from tfc.ir import ops
from tfc.ir.module import Function, Module
from tfc.ir.symbols import bound_by, used_by
from tfc.ir.verifier import callees_first, callees_of
from tfc.passes.flow import CONTROL
from tfc.passes.prune import has_effect, prune_regions


def eliminate_dead_ops(function: Function) -> None:
    if _erase_unused(function):
        prune_regions(function)
        _erase_unused(function)


def _erase_unused(function: Function) -> bool:
    """Returns whether a branch or a loop is left."""
    operations, has_control = function.operations(), False
    has_binders = any(operation.op.has_bodies for operation in operations)
    needed_sizes: set[str] = set()
    # Erasing in reverse order never leaves a use behind, and is far cheaper than building the function again.
    for operation in reversed(operations):
        op = operation.op
        is_used = any(next(iter(result.uses), None) is not None for result in operation.handle.results)
        binds = bound_by(op, operation.attributes) if has_binders else frozenset()
        if not is_used and not has_effect(operation) and needed_sizes.isdisjoint(binds):
            operation.handle.erase()
        elif has_binders:
            for body in operation.bodies:
                _erase_unused(body)
            needed_sizes = (needed_sizes - binds) | used_by(op, operation.attributes)
            has_control |= op in CONTROL
    return has_control


def eliminate_dead_sizes(function: Function) -> None:
    """Sizes that are taken from data and never used. A GPU would wait for each. A callee binds its own for others."""
    needed: set[str] = set()
    for operation in reversed(function.operations()):
        for body in operation.bodies:
            eliminate_dead_sizes(body)
        is_own = operation.op is ops.bind_size and (function.is_public or not function.name)
        if is_own and str(operation.attributes["name"]) not in needed:
            operation.handle.erase()
        elif operation.op.attribute_kinds:
            needed |= used_by(operation.op, operation.attributes)


def eliminate_dead_code(module: Module) -> None:
    """Remove unused ops, and private functions that nothing calls."""
    called: set[Function] = set()
    for function in reversed(callees_first(module)):
        if function.is_public or function in called:
            eliminate_dead_ops(function)
            called.update(callees_of(function))
        else:
            module.remove(function)
