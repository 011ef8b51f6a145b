"""The tables of rules.

A linearize rule takes the result, the operands and their tangents, then the attributes, and gives the result's
tangent. A transpose rule takes the result's cotangent and the operands, of which the linear ones are only
`Linear` markers, and gives one cotangent for each operand. That of a read is a `Patch`.

An op with regions has a joint rule in place of a linearize rule. It takes the old op, the new operands, their
tangents and the active values, and gives the results and their tangents.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tfc.ir import ops
from tfc.ir.constants import is_zero
from tfc.ir.errors import NonLinearError
from tfc.ir.module import Operation, Value
from tfc.ir.types import Axes, TensorType, is_inexact
from tfc.passes.ad.zero import Tangent, materialize

Rule = Callable[..., Any]

LINEARIZE_RULES: dict[ops.Op, Rule] = {}
JOINT_RULES: dict[ops.Op, Rule] = {}
TRANSPOSE_RULES: dict[ops.Op, Rule] = {}
# Ops with floating operands and results whose derivative is zero, each with the reason.
FLAT: dict[ops.Op, str] = {}

NONLINEAR_HINT = "Only a linear function has a transpose. For any other, use tfc.vjp."


class Linear(NamedTuple):
    """An operand that a transpose rule gives a cotangent to. It has a type and no value."""

    type: TensorType
    # Gives its cotangent so far. A rule that takes it must give it back, as a term of its own result.
    take_sum: Callable[[], Tangent]


def linear_positions(operands: Iterable[Value | Linear]) -> Axes:
    return tuple(i for i, operand in enumerate(operands) if isinstance(operand, Linear))


def require_no_constant_term(name: object, terms: Iterable[Value | Linear]) -> None:
    if not all(isinstance(term, Linear) or is_zero(term) for term in terms):
        raise NonLinearError(f"{name} brings in a constant term", NONLINEAR_HINT)


def differentiable_operands(operation: Operation) -> list[Value]:
    """The operands whose change can change a result smoothly."""
    if operation.op in FLAT or not any(is_inexact(result.type.dtype) for result in operation.results):
        return []
    operands = operation.operands[: 1 if operation.op is ops.needs_gaps else None]
    return [operand for operand in operands if is_inexact(operand.type.dtype)]


def linearize_rule(*targets: ops.Op) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        LINEARIZE_RULES.update(dict.fromkeys(targets, rule))
        return rule

    return register


def transpose_rule(op: ops.Op, linear_in: tuple[int, ...]) -> Callable[[Rule], Rule]:
    """For an op that is linear in any one of the operands `linear_in`, while the others stay fixed."""

    def register(rule: Rule) -> Rule:
        def checked(cotangent: Value, *operands: Value | Linear, **attributes: Any) -> Any:
            positions = list(linear_positions(operands))
            if len(positions) > 1 or positions[0] not in linear_in:
                raise NonLinearError(f"{op} is not linear in its operands {positions}", NONLINEAR_HINT)
            return rule(cotangent, *operands, **attributes)

        TRANSPOSE_RULES[op] = checked
        return rule

    return register


def linear_op(op: ops.Op, fixed: int = 0) -> Callable[[Rule], Rule]:
    """For an op that is linear in all its operands together, but for the first `fixed`.

    The op is then its own linearization, and the decorated function is its transpose.
    """

    def linearization(out: Value, *slots: Any, **attributes: Any) -> Value:
        operands, tangents = slots[: len(slots) // 2], slots[len(slots) // 2 :]
        moving = [materialize(t, x.type) for t, x in zip(tangents[fixed:], operands[fixed:])]
        return op(*operands[:fixed], *moving, **attributes)

    def register(rule: Rule) -> Rule:
        def checked(cotangent: Value, *operands: Value | Linear, **attributes: Any) -> Any:
            if any(isinstance(operand, Linear) for operand in operands[:fixed]):
                raise NonLinearError(f"{op} is not linear in its first operand", NONLINEAR_HINT)
            require_no_constant_term(op, operands[fixed:])
            return rule(cotangent, *operands, **attributes)

        LINEARIZE_RULES.setdefault(op, linearization)
        TRANSPOSE_RULES[op] = checked
        return rule

    return register
