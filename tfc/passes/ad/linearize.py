"""Forward mode: `f(x) -> y` gives `f_jvp(x, dx) -> dy`, which is linear in `dx`.

func @f(%x, %y)                  func @f_jvp(%x, %y, %dx)
  %q = div %x, %y        =>        %q = div %x, %y
  return %q                        %dq = div %dx, %y
                                   return %dq
"""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir.builder import Builder, replay
from tfc.ir.errors import AdError, MissingRuleError
from tfc.ir.module import Function, Operation, Value
from tfc.ir.types import Axes
from tfc.passes.ad.activity import active_values
from tfc.passes.ad.rules import LINEARIZE_RULES, differentiable_operands
from tfc.passes.ad.zero import ZERO, Tangent, materialize


def linearize(function: Function, wrt: Axes, of: Axes) -> Function:
    """The tangents of the arguments `wrt` follow the arguments. The results are the tangents of `of`."""
    inputs, active = function.input_types, active_values(function, wrt, of)
    builder = Builder(function.module, f"{function.name}_jvp", inputs + [inputs[i] for i in wrt])
    old_arguments, arguments = function.arguments, builder.arguments
    tangents: dict[Value, Tangent] = {old_arguments[i]: t for i, t in zip(wrt, arguments[len(inputs) :])}

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value]:
        op, attributes = operation.op, operation.attributes
        results = builder.emit(op, operands, attributes)
        if active.isdisjoint(operation.results):
            return results
        flowing = set(differentiable_operands(operation))
        incoming = [tangents.get(x, ZERO) if x in flowing else ZERO for x in operation.operands]
        if all(tangent is ZERO for tangent in incoming):
            return results
        if op not in LINEARIZE_RULES:
            raise MissingRuleError(f"{op} has no linearize rule", "Wrap its operands in tfc.stop_gradient.")
        outgoing = LINEARIZE_RULES[op](
            results if op.has_result_list else results[0], *operands, *incoming, **attributes
        )
        for result, tangent in zip(operation.results, outgoing if op.has_result_list else [outgoing]):
            if tangent is not ZERO and tangent.type != result.type:
                raise AdError(f"the linearize rule of {op} gave {tangent.type} for {result.type}")
            tangents[result] = tangent
        return results

    replay(builder, function, arguments[: len(inputs)], visit)
    results = function.results
    with builder:
        return builder.finish([materialize(tangents.get(results[i], ZERO), results[i].type) for i in of])
