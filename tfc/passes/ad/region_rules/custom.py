"""Applies users' own rules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tfc.ir import ops
from tfc.ir.builder import current_builder, inline
from tfc.ir.constants import is_zero
from tfc.ir.errors import MissingRuleError, NonLinearError
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.ops.custom import Rules
from tfc.ir.types import Axes, other_axes
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.rules.registry import (
    FLAT,
    JOINT_RULES,
    TRANSPOSE_RULES,
    linear_positions,
    require_no_constant_term,
)
from tfc.passes.ad.transpose import transpose
from tfc.passes.ad.zero import ZERO, Tangent, among_zeros, materialize, nonzero_positions
from tfc.passes.debugging.observers import without_observers
from tfc.passes.flow import dependents, positions_in
from tfc.passes.regions import fitted, picked, types_of

FLAT[ops.zero_map] = "it is zero"
TRANSPOSE_RULES[ops.zero_map] = lambda ct, x, dtype, shape: (ZERO,)


def _linearize_custom(
    operation: Operation, operands: list[Value], tangents: list[Tangent], active: set[Value]
) -> tuple[list[Value], list[Tangent]]:
    rules, types = operation.attributes["rules"], types_of(operation.results)
    rule = without_observers(rules.linearized(nonzero_positions(tangents)))  # It computes the function again.
    inexact = inexact_positions(types_of(operands))
    slots = tuple(range(len(operands), len(rule.input_types)))
    _require_linear(rules.name, rule, slots, len(types))
    moving = tuple(picked(slots, nonzero_positions(picked(tangents, inexact))))
    # What follows from zero tangents alone is zero, even where the rule multiplies them by an infinity.
    zeros = dependents(rule, slots) - dependents(rule, moving)

    def linear_zero(like: Value) -> Value:
        anchor = tangents[nonzero_positions(tangents)[0]]
        return ops.zero_map(anchor, dtype=like.type.dtype, shape=like.type.shape)

    def visit(inner: Operation, arguments: list[Value]) -> Sequence[Value] | None:
        if inner.bodies:
            arguments = [linear_zero(x) if old in zeros else x for old, x in zip(inner.operands, arguments)]
        results = current_builder().emit(inner.op, arguments, inner.attributes)
        return [full(new.type, 0) if old in zeros else new for old, new in zip(inner.results, results)]

    values = inline(rule, operands + [materialize(tangents[i], operands[i].type) for i in inexact], visit)
    results, of = fitted(values, types, operation.attributes["binds"]), inexact_positions(types)
    moved = [ZERO if is_zero(x) else x for x in fitted(values[len(types) :], picked(types, of))]
    return results, among_zeros(moved, of, len(types))


def _require_linear(name: str, rule: Function, slots: Axes, values: int) -> None:
    hint = "A rule may scale, move and add tangents, and do nothing else with them."
    if not dependents(rule, slots).isdisjoint(rule.results[:values]):
        raise NonLinearError(f"the value that the rule of {name} gives depends on a tangent", hint)
    try:
        with suppress(MissingRuleError):  # Forward mode needs no transpose rules.
            transpose(rule, slots, tuple(range(values, len(rule.results))))
    except NonLinearError as error:
        raise NonLinearError(f"the rule of {name} is not linear: {error.message}", hint, error.where) from None


def _transpose_custom(
    cts: list[Tangent], *operands: Any, bodies: Sequence[Function], rules: Rules, **stated: Any
) -> Any:
    wrt, types = (
        linear_positions(operands),
        ops.custom.infer(types_of(operands), {"bodies": bodies, "rules": rules, **stated}),
    )
    of = inexact_positions(types)
    rule = rules.transposed(wrt) if rules.transposed else transpose(bodies[0], wrt, of)
    seeds = [materialize(cts[i], types[i]) for i in of]
    return among_zeros(inline(rule, picked(operands, other_axes(len(operands), wrt)) + seeds), wrt, len(operands))


JOINT_RULES[ops.custom], TRANSPOSE_RULES[ops.custom] = _linearize_custom, _transpose_custom


def _refuse_host_call(operation: Operation, *_: Any) -> Any:
    hint = "Write it with tfc's functions, or as a tfc.ExtensionOp with rules of its own."
    raise MissingRuleError(f"{operation.attributes['function'].family} has no derivative", hint)


JOINT_RULES[ops.host_call] = _refuse_host_call


def forward_map(bodies: Sequence[Function], fixed: int) -> Function:
    """The function that an `adjoint` computes."""
    if len(bodies) == 2:
        return without_observers(bodies[1])
    inputs, outputs = bodies[0].input_types, bodies[0].output_types
    try:
        return transpose(without_observers(bodies[0]), tuple(range(fixed, len(inputs))), tuple(range(len(outputs))))
    except NonLinearError as error:
        message = f"forward mode transposes a backward rule, and this one is not linear: {error.message}"
        raise NonLinearError(message, "Use reverse mode, or give a forward rule.", error.where) from None


def _linearize_adjoint(
    operation: Operation, operands: list[Value], tangents: list[Any], active: set[Value]
) -> tuple[list[Value], list[Tangent]]:
    wrt, of = nonzero_positions(tangents), positions_in(operation.results, active)
    moved = inline(linearize(forward_map(**operation.attributes), wrt, of), operands + picked(tangents, wrt))
    return ops.adjoint(*operands, **operation.attributes), among_zeros(moved, of, len(operation.results))


def _transpose_adjoint(cts: list[Tangent], *operands: Any, bodies: Sequence[Function], fixed: int) -> list[Tangent]:
    if linear_positions(operands[:fixed]):
        raise NonLinearError("a residual of a backward rule depends on the linear arguments")
    require_no_constant_term("a backward rule", operands[fixed:])
    given = [*operands[:fixed], *map(materialize, cts, bodies[0].input_types[fixed:])]
    results = ops.adjoint(*given, bodies=bodies[::-1], fixed=fixed) if len(bodies) == 2 else inline(bodies[0], given)
    return [ZERO] * fixed + [ZERO if is_zero(x) else x for x in results]


JOINT_RULES[ops.adjoint], TRANSPOSE_RULES[ops.adjoint] = _linearize_adjoint, _transpose_adjoint
