"""Inlining: the body of the callee replaces each call, and keeps its own source lines."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from tfc.ir import dims, ops
from tfc.ir.builder import current_builder, inline, inside_out, replay, rewrite
from tfc.ir.module import Function, Operation, Value
from tfc.ir.signature import solve
from tfc.ir.symbols import all_bound_symbols
from tfc.passes.regions import fitted, types_of


def inline_calls(function: Function) -> None:
    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        return inline(operation.attributes["callee"], operands, inside_out(visit)) if operation.op is ops.call else None

    if function.holds(ops.call):
        rewrite(function, visit)


def inline_jitted_calls(function: Function, flatten: Callable[[Function], Function]) -> None:
    """For the sizes of each call. `flatten` gives a jitted function without calls or requests."""
    calls = itertools.count()

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op is not ops.call_compiled:
            return None
        callee = flatten(operation.attributes["target"].function)
        sizes, _ = solve([type.shape for type in callee.input_types], [x.type.shape for x in operands])
        # Each call measures sizes of its own.
        sizes |= {name: dims.symbol(f"{name}_in_{function.name}_{next(calls)}") for name in all_bound_symbols(callee)}
        return fitted(replay(current_builder(), callee, operands, sizes=sizes), types_of(operation.results))

    if function.holds(ops.call_compiled):
        rewrite(function, visit)
