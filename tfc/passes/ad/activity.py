"""Activity analysis: a value is active if it varies with a chosen argument and reaches a chosen result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tfc.ir import bindings as mlir
from tfc.ir.module import Function, Operation, Value
from tfc.ir.types import Axes, is_inexact
from tfc.passes.ad.rules import differentiable_operands


def dependents(
    operations: Sequence[Operation], sources: Iterable[Value], inputs_of: Callable[[Operation], list[Value]]
) -> set[Value]:
    reached = set(sources)
    for operation in operations:
        if any(operand in reached for operand in inputs_of(operation)):
            reached.update(operation.results)
    return reached


def active_values(function: Function, wrt: Axes, of: Axes) -> set[Value]:
    operations, arguments, results = function.operations(), function.arguments, function.results
    varied = dependents(operations, (arguments[i] for i in wrt), differentiable_operands)
    useful = {results[i] for i in of}
    for operation in reversed(operations):
        if any(result in useful for result in operation.results):
            useful.update(differentiable_operands(operation))
    return {value for value in varied & useful if is_inexact(value.type.dtype)}


def annotate_activity(function: Function, wrt: Axes, of: Axes) -> None:
    """Mark each op that has an active result with `tfc.active`."""
    active = active_values(function, wrt, of)
    for operation in function.operations():
        if not active.isdisjoint(operation.results):
            operation.handle.attributes["tfc.active"] = mlir.UnitAttr.get(mlir.context)
