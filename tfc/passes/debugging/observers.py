"""Prints and callbacks run once for each time that the program reaches them.

A `call` runs those of its callee. A request for a derivative runs none: it works on a copy without them, which it may
then compute as often as it likes. Only those in a backward rule, the body of an `adjoint`, belong to a derivative.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tfc.ir import ops
from tfc.ir.builder import Builder, current_builder, replay, rewrite
from tfc.ir.errors import EffectError
from tfc.ir.module import Function, Module, Operation, Value
from tfc.ir.ops.custom import HostFunction
from tfc.ir.ops.debugging import OBSERVERS


def observes(operation: Operation) -> bool:
    """Whether running it may print or call back."""
    op = operation.op
    if op in (ops.call, ops.vmap):
        return is_observed(operation.attributes["callee"])
    if op is ops.call_compiled:
        return operation.attributes["target"].quiet is not operation.attributes["target"]
    return op in OBSERVERS or (op is not ops.adjoint and any(map(is_observed, operation.bodies)))


def is_observed(function: Function) -> bool:
    return any(map(observes, function.operations()))


def without_observers(function: Function, module: Module | None = None) -> Function:
    """`function` itself if it has none, and else a copy, in `module` or in a new one."""
    if not is_observed(function):
        return function
    builder = Builder(module or Module(), function.name_with("quiet"), function.input_types)
    return builder.finish(replay(builder, function, builder.arguments, _silenced))


def _silenced(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    if not observes(operation):
        return None
    if operation.op in OBSERVERS:
        return []
    attributes = dict(operation.attributes)
    if "target" in attributes:
        attributes["target"] = attributes["target"].quiet
    elif "callee" in attributes:
        attributes["callee"] = without_observers(attributes["callee"])
    else:
        attributes["bodies"] = tuple(map(without_observers, operation.bodies))
    return current_builder().emit(operation.op, operands, attributes)


def callbacks_to_host_calls(module: Module) -> None:
    """It comes last, since a `host_call` may be dropped. Names by position keep the code equal from trace to trace."""
    numbers: dict[HostFunction, int] = {}

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op is not ops.callback:
            return None
        function = operation.attributes["function"]
        named = replace(function, family=f"callback {numbers.setdefault(function, len(numbers))}")
        return ops.host_call(*operands, function=named, parameters="{}", dtypes="", shapes=())

    for function in list(module.functions.values()) if module.objects else ():
        if function.holds(ops.callback):
            rewrite(function, visit)


def refuse_callbacks(module: Module) -> None:
    """For a module that has been through the passes, and is to be stored."""
    for function in module.functions.values():
        for operation in function.walk():
            if operation.op is ops.host_call and not operation.results:
                message = f"{function.name} cannot become an artefact: it calls Python through tfc.debug.callback"
                raise EffectError(message, "Use tfc.debug.print, or return the values.", operation.source)
