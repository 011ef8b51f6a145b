"""Activity analysis: a value is active if it varies with a chosen argument and reaches a chosen result."""

from __future__ import annotations

from tfc.ir import bindings as mlir
from tfc.ir.module import Function, Value
from tfc.ir.types import Axes, is_inexact
from tfc.passes.ad.rules import differentiable_operands
from tfc.passes.flow import Flow
from tfc.passes.regions import picked


def derivative_flow(function: Function) -> Flow:
    return Flow(function.operations(), differentiable_operands, lambda value: is_inexact(value.type.dtype))


def active_values(function: Function, wrt: Axes, of: Axes) -> set[Value]:
    flow = derivative_flow(function)
    return flow.forward(picked(function.arguments, wrt)) & flow.backward(picked(function.results, of))


def annotate_activity(function: Function, wrt: Axes, of: Axes) -> None:
    """Mark each op that has an active result with `tfc.active`."""
    active = active_values(function, wrt, of)
    for operation in function.walk():
        if not active.isdisjoint(operation.results):
            operation.handle.attributes["tfc.active"] = mlir.UnitAttr.get(mlir.context)
