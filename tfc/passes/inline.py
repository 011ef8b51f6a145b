"""Inlining: the body of the callee replaces each call, and keeps its own source lines."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from tfc.ir import dims, ops
from tfc.ir.builder import current_builder, inline, inside_out, replay, rewrite
from tfc.ir.module import Function, Operation, Value
from tfc.ir.signature import solve
from tfc.ir.symbols import all_bound_symbols


def inline_calls(function: Function, flatten: Callable[[Function], Function] | None = None) -> None:
    """With `flatten`, calls of jitted functions are inlined too, for the sizes of each call.

    It gives such a function without calls or requests, since their callees could not follow the change of sizes.
    """
    inlined = (ops.call, ops.call_compiled) if flatten else (ops.call,)
    if not function.holds(*inlined):
        return
    calls = itertools.count()

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op not in inlined:
            return None
        if operation.op is ops.call or flatten is None:
            return inline(operation.attributes["callee"], operands, inside_out(visit))
        callee = flatten(operation.attributes["target"].function)
        sizes, _ = solve([type.shape for type in callee.input_types], [x.type.shape for x in operands])
        # Each call measures sizes of its own.
        sizes |= {name: dims.symbol(f"{name}_in_call_{next(calls)}") for name in all_bound_symbols(callee)}
        results = zip(replay(current_builder(), callee, operands, sizes=sizes), operation.results)
        return [x if x.type == old.type else ops.reshape(x, shape=old.type.shape) for x, old in results]

    rewrite(function, visit)
