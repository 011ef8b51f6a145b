"""Algebraic simplification. Every rule keeps NaN, infinities and signed zeros, so `x*0` and `x + 0.0` stay."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.builder import rewrite
from tfc.ir.constants import REARRANGING, fill_of
from tfc.ir.dims import Shape
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.types import Axes, other_axes

Rule = Callable[..., Value | None]
_RULES: dict[ops.Op, Rule] = {}


def _rule(*targets: ops.Op) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(targets, rule))
        return rule

    return register


def _simplified(op: ops.Op, operands: Sequence[Value], attributes: dict[str, Any]) -> Value | None:
    if op in REARRANGING and operands[0].type.rank and (fill := fill_of(operands[0])) is not None:
        return full(op.infer([operands[0].type], attributes)[0], fill)
    return _RULES[op](*operands, **attributes) if op in _RULES else None


def _build(op: ops.Op, *operands: Value, **attributes: Any) -> Value:
    return _simplified(op, operands, attributes) or op(*operands, **attributes)


def _is_real_fill(value: Value, number: float) -> bool:
    """A complex product with 1 is no identity: it turns an infinity into NaN."""
    fill = fill_of(value)
    if fill is None or fill.dtype.kind == "c":
        return False
    return bool(fill == number and (fill.dtype.kind != "f" or np.signbit(fill) == np.signbit(number)))


def _without_identity(identity: float, commutes: bool) -> Rule:
    def rule(x: Value, y: Value) -> Value | None:
        return x if _is_real_fill(y, identity) else y if commutes and _is_real_fill(x, identity) else None

    return rule


def _undoing(inverse: ops.Op, operand: int = 0) -> Rule:
    return lambda x: inner.operands[operand] if (inner := x.produced_by(inverse)) else None


_RULES.update(
    {
        ops.add: _without_identity(-0.0, commutes=True),
        ops.sub: _without_identity(0.0, commutes=False),
        ops.mul: _without_identity(1.0, commutes=True),
        ops.div: _without_identity(1.0, commutes=False),
        ops.neg: _undoing(ops.neg),
        ops.not_: _undoing(ops.not_),
        ops.conj: _undoing(ops.conj),
        ops.real: _undoing(ops.complex, 0),
        ops.imag: _undoing(ops.complex, 1),
        ops.convert: lambda x, dtype: x if x.type.dtype == dtype else None,
        ops.reverse: lambda x, axes: None if axes else x,
        ops.concatenate: lambda first, *rest, axis: None if rest else first,
    }
)


@_rule(ops.pow)
def _small_power(x: Value, y: Value) -> Value | None:
    # Up to the fourth power, products stay within 2 ulp.
    exponent = fill_of(y)
    if exponent is None or x.type.dtype.kind == "c" or exponent.item() not in (1, 2, 3, 4):
        return None
    if exponent == 1 or x.type.dtype.itemsize < 4:
        return x if exponent == 1 else None
    square = x * x
    return square if exponent == 2 else square * (x if exponent == 3 else square)


@_rule(ops.select)
def _select(condition: Value, if_true: Value, if_false: Value) -> Value | None:
    if (fill := fill_of(condition)) is not None:
        return if_true if fill else if_false
    if if_true.type.dtype.kind == "b" and fill_of(if_true) and _is_real_fill(if_false, 0):
        return condition
    return if_true if if_true == if_false else None


@_rule(ops.reshape)
def _reshape(x: Value, shape: Shape) -> Value | None:
    if x.type.shape == shape:
        return x
    return _build(ops.reshape, inner.operands[0], shape=shape) if (inner := x.produced_by(ops.reshape)) else None


@_rule(ops.transpose)
def _transpose(x: Value, permutation: Axes) -> Value | None:
    if list(permutation) == sorted(permutation):
        return x
    if inner := x.produced_by(ops.transpose):
        first = inner.attributes["permutation"]
        return _build(ops.transpose, inner.operands[0], permutation=tuple(first[axis] for axis in permutation))
    return None


@_rule(ops.broadcast)
def _broadcast(x: Value, shape: Shape, axes: Axes) -> Value | None:
    if x.type.shape == shape:
        return x
    if inner := x.produced_by(ops.broadcast):
        return ops.broadcast(inner.operands[0], shape=shape, axes=tuple(axes[a] for a in inner.attributes["axes"]))
    return None


def _is_whole(x: Value, shape: Shape, starts: Shape, strides: Shape) -> bool:
    return x.type.shape == shape and set(starts) <= {0} and set(strides) <= {1}


_RULES[ops.pad] = lambda x, fill, starts, strides, shape: x if _is_whole(x, shape, starts, strides) else None


def _has_window(operation: Operation, starts: Shape, strides: Shape) -> bool:
    return (operation.attributes["starts"], operation.attributes["strides"]) == (starts, strides)


@_rule(ops.slice)
def _slice(x: Value, starts: Shape, sizes: Shape, strides: Shape) -> Value | None:
    if _is_whole(x, sizes, starts, strides):
        return x
    last = x.produced_by(ops.update_slice)
    is_written = last and last.operands[1].type.shape == sizes and _has_window(last, starts, strides)
    return last.operands[1] if last and is_written else None


@_rule(ops.update_slice)
def _update_slice(x: Value, update: Value, starts: Shape, strides: Shape) -> Value | None:
    if _is_whole(x, update.type.shape, starts, strides):
        return update
    read = update.produced_by(ops.slice)
    is_kept = read and read.operands[0] == x and _has_window(read, starts, strides)
    return x if is_kept or 0 in update.type.shape else None


@_rule(ops.reduce_sum, ops.reduce_prod, ops.reduce_max, ops.reduce_min)
def _reduce_one_element(x: Value, axes: Axes) -> Value | None:
    if dims.product(x.type.shape[axis] for axis in axes) != 1:
        return None
    return _build(ops.reshape, x, shape=tuple(x.type.shape[a] for a in other_axes(x.type.rank, axes)))


def simplify_operation(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    result = _simplified(operation.op, operands, operation.attributes)
    return None if result is None else [result]


def simplify(function: Function) -> None:
    rewrite(function, simplify_operation)
