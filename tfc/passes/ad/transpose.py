"""Transposition: `f(a, t) -> u`, linear in `t`, gives its adjoint `f_transposed(a, ct_u) -> ct_t`.

The inner product is `Re(sum(conj(u) * v))`, so complex maps get the Hermitian adjoint.

    func @f(%y, %t)                  func @f_transposed(%y, %ct)
      %u = div %t, %y        =>        %t = div %ct, %y
      return %u                        return %t
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from tfc.ir import ops
from tfc.ir.builder import Builder, replay_into
from tfc.ir.constants import is_zero
from tfc.ir.errors import AdError, NonLinearError
from tfc.ir.module import Function, Operation, Value
from tfc.ir.types import Axes, other_axes
from tfc.passes.ad.rules import TRANSPOSE_RULES
from tfc.passes.ad.rules.registry import NONLINEAR_HINT, Linear
from tfc.passes.ad.separate import separate
from tfc.passes.ad.sums import Patch, Sum
from tfc.passes.ad.zero import ZERO, Tangent, materialize
from tfc.passes.flow import dependents
from tfc.passes.regions import picked, types_of


def transpose(function: Function, wrt: Axes, of: Axes, kept: Axes = (), onto: Axes = ()) -> Function:
    """The arguments are those not in `wrt`, then the cotangents of `of`. The results are those of `wrt`.

    Before them come the results `kept` of `function`, which must not be linear. For each of `onto`, which are among
    `wrt`, there is one more argument at the end, to which its cotangent is added.
    """
    name, function = function.name_with("transposed"), separate(function, wrt)
    arguments, operations, linear = function.arguments, function.operations(), dependents(function, wrt)
    fixed, seeded = picked(arguments, other_axes(len(arguments), wrt)), picked(function.results, of)
    builder = Builder(function.module, name, types_of(fixed + seeded + picked(arguments, onto)))
    values, seeds = dict(zip(fixed, builder.arguments)), builder.arguments[len(fixed) :]
    sums = defaultdict(Sum, zip(picked(arguments, onto), map(Sum, seeds[len(seeded) :])))

    replay_into(values, builder, (operation for operation in operations if linear.isdisjoint(operation.operands)))
    with builder:
        for result, seed in zip(seeded, seeds):
            if result not in linear and not is_zero(result):
                where = result.producer.source if result.producer else None
                raise NonLinearError("a result does not depend on the linear arguments", NONLINEAR_HINT, where)
            sums[result].add(seed)
        for operation in reversed(operations):
            if linear.isdisjoint(operation.operands):
                continue
            with builder.at(operation):
                if operation.op is ops.reshape:
                    _pass_patches_on(sums, *operation.operands, *operation.results)
                incoming = [sums.pop(result).take() if result in sums else ZERO for result in operation.results]
                if all(cotangent is ZERO for cotangent in incoming):
                    continue
                slots = [Linear(x.type, sums[x].take) if x in linear else values[x] for x in operation.operands]
                for operand, cotangent in zip(operation.operands, _apply_rule(operation, incoming, slots)):
                    if isinstance(cotangent, Patch):
                        sums[operand].patches.append((cotangent, operation))
                    elif operand in linear:
                        sums[operand].add(cotangent)
        results = [materialize(sums[x].take(), x.type, [] if name else seeds) for x in picked(arguments, wrt)]
        return builder.finish([values[x] for x in picked(function.results, kept)] + results)


def _pass_patches_on(sums: dict[Value, Sum], x: Value, reshaped: Value) -> None:
    """A reshape is free, so its operand's cotangent can be patched in its place."""
    view, inverse = (partial(ops.reshape, shape=each.type.shape) for each in (reshaped, x))
    sums[x].patches += [(patch.seen_through(view, inverse), origin) for patch, origin in sums[reshaped].patches]
    sums[reshaped].patches = []


def _apply_rule(operation: Operation, incoming: list[Tangent], slots: list[Value | Linear]) -> list[Tangent | Patch]:
    op = operation.op
    if op not in TRANSPOSE_RULES:
        raise NonLinearError(f"{op} is not linear", NONLINEAR_HINT)
    outgoing = TRANSPOSE_RULES[op](incoming if op.has_result_list else incoming[0], *slots, **operation.attributes)
    for slot, cotangent in zip(slots, outgoing, strict=True):
        if isinstance(slot, Linear) and isinstance(cotangent, Value) and cotangent.type != slot.type:
            raise AdError(f"the transpose rule of {op} gave {cotangent.type} for {slot.type}")
    return list(outgoing)
