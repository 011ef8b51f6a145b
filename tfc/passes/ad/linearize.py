"""Forward mode: `f(x) -> y` gives `f_jvp(x, dx) -> dy`, which is linear in `dx`.

func @f(%x, %y)                  func @f_jvp(%x, %y, %dx)
  %q = div %x, %y        =>        %q = div %x, %y
  return %q                        %dq = div %dx, %y
                                   return %dq
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tfc.ir.builder import Builder, current_builder, replay
from tfc.ir.errors import AdError, MissingRuleError
from tfc.ir.module import Function, Operation, Value
from tfc.ir.types import Axes
from tfc.passes.ad.activity import active_values
from tfc.passes.ad.chain_rules import Chains
from tfc.passes.ad.rules import LINEARIZE_RULES, differentiable_operands
from tfc.passes.ad.rules.registry import JOINT_RULES
from tfc.passes.ad.zero import ZERO, Tangent, materialize
from tfc.passes.debugging.mode import checks_nan
from tfc.passes.debugging.sites import derivative_line
from tfc.passes.regions import picked


def linearize(function: Function, wrt: Axes, of: Axes, with_values: bool = False) -> Function:
    """The tangents of the arguments `wrt` follow the arguments. The results are the tangents of `of`.

    `with_values` puts the results of `function` before them.
    """
    inputs, active = function.input_types, active_values(function, wrt, of)
    builder = Builder(function.module, function.name_with("jvp"), inputs + picked(inputs, wrt))
    arguments, seeds = builder.arguments[: len(inputs)], builder.arguments[len(inputs) :]
    tangents: dict[Value, Tangent] = dict(zip(picked(function.arguments, wrt), seeds))
    apply_rule = partial(_apply_rule, Chains(), checks_nan())

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if active.isdisjoint(operation.results):
            return None
        flowing = set(differentiable_operands(operation)) & active
        incoming = [tangents.get(x, ZERO) if x in flowing else ZERO for x in operation.operands]
        if all(tangent is ZERO for tangent in incoming):
            return None
        results, outgoing = JOINT_RULES.get(operation.op, apply_rule)(operation, operands, incoming, active)
        for result, tangent in zip(operation.results, outgoing):
            if isinstance(tangent, Value) and tangent.type != result.type:
                raise AdError(f"the linearize rule of {operation.op} gave {tangent.type} for {result.type}")
            tangents[result] = tangent
        return results

    values = replay(builder, function, arguments, visit)
    with builder:
        anchors = [] if function.name else seeds
        derivatives = [materialize(tangents.get(x, ZERO), x.type, anchors) for x in picked(function.results, of)]
        return builder.finish(values * with_values + derivatives)


def _apply_rule(
    chains: Chains,
    marks_lines: bool,
    operation: Operation,
    operands: list[Value],
    incoming: list[Tangent],
    active: set[Value],
) -> tuple[list[Value], list[Tangent]]:
    op, attributes = operation.op, operation.attributes
    if op not in LINEARIZE_RULES:
        raise MissingRuleError(f"{op} has no linearize rule", "Wrap its operands in tfc.stop_gradient.")
    out = op(*operands, **attributes)
    if marks_lines:
        current_builder().move_to(derivative_line(operation))
    outgoing = LINEARIZE_RULES[op](out, *operands, *incoming, **attributes)
    if op.has_result_list:
        return out, outgoing
    return [out], [chains.follow(op, attributes, out, operands, incoming, outgoing)]
