"""Recognising sums of squares, and the two numbers that an op tells apart."""

from __future__ import annotations

from typing import NamedTuple

from tfc.ir import ops
from tfc.ir.constants import REARRANGING, fill_of, is_zero
from tfc.ir.module import Operation, Value

COMPARING = (ops.lt, ops.le, ops.maximum, ops.minimum)
OF_ONE_SIGN = (ops.abs, ops.sign, ops.signbit)
_KEEPING = (*REARRANGING, ops.reduce_sum, ops.convert, ops.gather)


def whole_exponent(exponent: Value) -> int | None:
    fill = fill_of(exponent)
    return int(fill) if fill is not None and fill.dtype.kind == "f" and float(fill).is_integer() else None


def is_inner_product(dot: Operation) -> bool:
    """Whether it is a sum of the elementwise product of its operands."""
    x, y = dot.operands
    axes = dot.attributes
    is_aligned = axes["x_batch"] == axes["y_batch"] == tuple(sorted(axes["x_batch"])) and x.type == y.type
    return (
        is_aligned and axes["x_summed"] == axes["y_summed"] and len(axes["x_batch"] + axes["x_summed"]) == x.type.rank
    )


def is_sum_of_squares(value: Value) -> bool:
    """With weights that are known not to be negative, so that it is 0 only at a minimum.

    Higher powers do not count: `sqrt(x**4)` is smooth, and must not be given the derivatives of a kink.
    """
    pending, seen = [value], set[Value]()
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if (parts := _parts(term)) is None:
                return False
            pending += parts
    return True


def is_positive(value: Value) -> bool:
    """Whether it is a sum of squares plus a positive number, as in a softened length, whose root has no kink."""
    terms = value.produced_by(ops.add)
    fills = map(fill_of, terms.operands if terms else ())
    return any(fill is not None and fill.dtype.kind == "f" and fill > 0 for fill in fills) and is_sum_of_squares(value)


def _parts(term: Value) -> list[Value] | None:
    """The values that must be sums of squares for `term` to be one. None if it is not."""
    if (producer := term.producer) is None or term.type.dtype.kind == "c":
        return None
    op, operands = producer.op, producer.operands
    if op is ops.constant:
        return [] if term.type.rank == 0 and producer.attributes["value"] >= 0 else None
    if _is_square(producer):
        return None if (base := operands[0].producer) and _is_square(base) else []
    if op is ops.size:
        return []
    if op is ops.mul:
        return operands if any(fill_of(x) is not None for x in operands) else None
    if op is ops.real and (product := _without_sums(operands[0]).producer):
        return [] if _is_square(product) else None
    if op is ops.maximum and any(map(is_zero, operands)):
        return [x for x in operands if not is_zero(x)]
    if op in _KEEPING:
        return operands[:1]
    return operands[op is ops.select :] if op in (ops.add, ops.div, ops.concatenate, ops.select) else None


def _without_sums(value: Value) -> Value:
    while step := value.produced_by(ops.reduce_sum, *REARRANGING):
        value = step.operands[0]
    return value


def _is_square(operation: Operation) -> bool:
    if operation.op is ops.pow:
        return whole_exponent(operation.operands[1]) == 2
    if operation.op is not ops.mul and not (operation.op is ops.dot and is_inner_product(operation)):
        return False
    x, y = operation.operands
    return x == y if x.type.dtype.kind != "c" else _is_conjugate(x, y) or _is_conjugate(y, x)


def _is_conjugate(x: Value, y: Value) -> bool:
    return (conjugation := x.produced_by(ops.conj)) is not None and conjugation.operands[0] == y


def guarded(condition: Value, if_true: Value, if_false: Value) -> tuple[Value, Value, Value] | None:
    """For a select on whether some `x` that is not negative is 0: `x`, the choice if it is, and the other."""
    if (test := condition.produced_by(ops.eq, ops.ne, ops.lt, ops.le)) is None:
        return None
    x, zero = test.operands[::-1] if test.op is ops.lt else test.operands
    if not is_zero(zero):
        return None
    return (x, if_true, if_false) if test.op in (ops.eq, ops.le) else (x, if_false, if_true)


class Difference(NamedTuple):
    """`first - second`, where None stands for 0."""

    first: Value | None
    second: Value | None

    @property
    def key(self) -> frozenset[Value | None]:
        return frozenset(self)


def difference_of(operation: Operation) -> Difference | None:
    """The one on whose sign a real op depends."""
    if operation.op not in COMPARING + OF_ONE_SIGN or operation.operands[0].type.dtype.kind != "f":
        return None
    first, second = (None if x is None or is_zero(x) else x for x in (*operation.operands, None)[:2])
    while (first is None) != (second is None) and (step := (first or second).produced_by(ops.neg, ops.sub)):  # type: ignore[union-attr]
        inner = (None, step.operands[0]) if step.op is ops.neg else step.operands
        inner = [None if x is None or is_zero(x) else x for x in inner]
        first, second = inner if second is None else inner[::-1]
    return None if first == second else Difference(first, second)
