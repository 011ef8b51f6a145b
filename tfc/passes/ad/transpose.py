"""Transposition: `f(a, t) -> u`, linear in `t`, gives its adjoint `f_transposed(a, ct_u) -> ct_t`.

The inner product is `Re(sum(conj(u) * v))`, so complex maps get the Hermitian adjoint.

    func @f(%y, %t)                  func @f_transposed(%y, %ct)
      %u = div %t, %y        =>        %t = div %ct, %y
      return %u                        return %t
"""

from __future__ import annotations

from tfc.ir.builder import Builder, replay_into
from tfc.ir.constants import is_zero
from tfc.ir.errors import AdError, NonLinearError
from tfc.ir.module import Function, Operation, Value
from tfc.ir.types import Axes, other_axes
from tfc.passes.ad.rules import TRANSPOSE_RULES
from tfc.passes.ad.rules.registry import NONLINEAR_HINT, Linear
from tfc.passes.ad.separate import separate
from tfc.passes.ad.zero import ZERO, Tangent, materialize
from tfc.passes.flow import dependents
from tfc.passes.regions import picked, types_of


def transpose(function: Function, wrt: Axes, of: Axes, kept: Axes = ()) -> Function:
    """The arguments are those not in `wrt`, then the cotangents of `of`. The results are those of `wrt`.

    Before them come the results `kept` of `function`, which must not be linear.
    """
    name, function = function.name_with("transposed"), separate(function, wrt)
    arguments, operations, linear = function.arguments, function.operations(), dependents(function, wrt)
    fixed, seeded = picked(arguments, other_axes(len(arguments), wrt)), picked(function.results, of)
    builder = Builder(function.module, name, types_of(fixed + seeded))
    values, seeds = dict(zip(fixed, builder.arguments)), builder.arguments[len(fixed) :]
    cotangents: dict[Value, Tangent] = {}

    def accumulate(value: Value, cotangent: Tangent) -> None:
        cotangents[value] = cotangents.get(value, ZERO) + cotangent

    replay_into(values, builder, (operation for operation in operations if linear.isdisjoint(operation.operands)))
    with builder:
        for result, seed in zip(seeded, seeds):
            if result not in linear and not is_zero(result):
                where = result.producer.source if result.producer else None
                raise NonLinearError("a result does not depend on the linear arguments", NONLINEAR_HINT, where)
            accumulate(result, seed)
        for operation in reversed(operations):
            incoming = [cotangents.pop(result, ZERO) for result in operation.results]
            if linear.isdisjoint(operation.operands) or all(cotangent is ZERO for cotangent in incoming):
                continue
            with builder.at(operation):
                slots = [Linear(x.type) if x in linear else values[x] for x in operation.operands]
                for operand, cotangent in zip(operation.operands, _apply_rule(operation, incoming, slots)):
                    if operand in linear:
                        accumulate(operand, cotangent)
        results = [materialize(cotangents.get(x, ZERO), x.type, [] if name else seeds) for x in picked(arguments, wrt)]
        return builder.finish([values[x] for x in picked(function.results, kept)] + results)


def _apply_rule(operation: Operation, incoming: list[Tangent], slots: list[Value | Linear]) -> list[Tangent]:
    op = operation.op
    if op not in TRANSPOSE_RULES:
        raise NonLinearError(f"{op} is not linear", NONLINEAR_HINT)
    outgoing = TRANSPOSE_RULES[op](incoming if op.has_result_list else incoming[0], *slots, **operation.attributes)
    for slot, cotangent in zip(slots, outgoing, strict=True):
        if isinstance(slot, Linear) and cotangent is not ZERO and cotangent.type != slot.type:
            raise AdError(f"the transpose rule of {op} gave {cotangent.type} for {slot.type}")
    return list(outgoing)
