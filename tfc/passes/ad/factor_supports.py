"""Where a factor of a linear function is zero at every point nearby, and so ends a dependence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np

from tfc.ir import ops
from tfc.ir.constants import REARRANGING, constant_of, fill_of
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.types import BOOL, Axes
from tfc.passes.ad.activity import derivative_flow
from tfc.passes.regions import picked

MOVING = (*REARRANGING, ops.pad, ops.update_slice, ops.concatenate)
_KEEPING_ZEROS = (ops.neg, ops.conj, ops.convert, ops.real, ops.imag, ops.div)
# These give 0 for an infinity at this operand.
_FLATTENING = {ops.exp: 0, ops.exp2: 0, ops.pow: 0, ops.div: 1}
# A mask is applied next to its use, or it has passed through something that fills its zeros.
_MAX_DEPTH = 8


class FactorSupports:
    """A factor that varies with the `point` may be zero by chance, as in `cbrt(x) ** 3`. That ends nothing."""

    def __init__(self, function: Function, point: Axes) -> None:
        self._varying = derivative_flow(function).forward(picked(function.arguments, point))

    def has_zeros(self, factor: Value, depth: int = 0) -> bool:
        if factor not in self._varying:
            return (known := _known(factor)) is None or not known.all()
        if (steep := self._flattened_by(factor)) is not None and self._may_hold_infinity(steep):
            return True
        return depth < _MAX_DEPTH and any(self.has_zeros(x, depth + 1) for x in _sources(factor))

    def meets_infinities(self, operations: Iterable[Operation]) -> bool:
        """Whether an infinite constant may make some value 0 all around the point, as in `exp(-beta * inf)`."""
        results = (o.results[0] for o in operations if o.op in _FLATTENING and o.results[0] in self._varying)
        return any(self._may_hold_infinity(x) for x in map(self._flattened_by, results) if x is not None)

    def _flattened_by(self, factor: Value) -> Value | None:
        """The operand whose infinity gives 0."""
        producer = factor.produced_by(*_FLATTENING)
        return producer.operands[_FLATTENING[producer.op]] if producer else None

    def _may_hold_infinity(self, x: Value, depth: int = 0) -> bool:
        if x not in self._varying:
            known = _known(x)
            return x.type.dtype.kind == "f" and (known is None or bool(np.isinf(known).any()))
        return depth < _MAX_DEPTH and any(self._may_hold_infinity(y, depth + 1) for y in _infinite_sources(x))

    def _without_infinity(self, x: Value, values: Mapping[Value, Value], depth: int = 0) -> Value:
        """Where no infinite constant has gone into `x`."""
        if not self._may_hold_infinity(x, depth):
            return full(x.type.with_dtype(BOOL), True)
        if x not in self._varying or (producer := x.producer) is None:
            return ops.may_be_nonzero(1 / values[x])
        return _combined(producer, [self._without_infinity(y, values, depth + 1) for y in _infinite_sources(x)], values)

    def build(self, factor: Value, values: Mapping[Value, Value], depth: int = 0) -> Value:
        """`values` are those of the function under construction."""
        if not self.has_zeros(factor, depth):
            return full(factor.type.with_dtype(BOOL), True)
        if factor not in self._varying or (producer := factor.producer) is None:
            return ops.may_be_nonzero(values[factor])
        parts = [self.build(x, values, depth + 1) for x in _sources(factor)]
        if (steep := self._flattened_by(factor)) is not None:
            is_nonzero = ops.ne(values[factor], values[factor].like(0))
            parts.append(ops.or_(self._without_infinity(steep, values), is_nonzero))
        return _combined(producer, parts, values)


def _known(x: Value) -> np.ndarray | None:
    return fill if (fill := fill_of(x)) is not None else constant_of(x)


def _combined(operation: Operation, masks: list[Value], values: Mapping[Value, Value]) -> Value:
    """The mask of its result, from those of its sources."""
    op, attributes = operation.op, operation.attributes
    if op is ops.select:
        return ops.select(values[operation.operands[0]], *masks)
    if op is ops.scatter:
        return op(masks[0], values[operation.operands[1]], masks[1], **attributes)
    return op(*masks, **attributes) if op in MOVING else reduce(ops.and_, masks)


def _infinite_sources(x: Value) -> list[Value]:
    """The operands whose infinities become those of `x`."""
    if producer := x.produced_by(ops.add, ops.sub, ops.sqrt, ops.abs, ops.pow):
        return producer.operands
    if (producer := x.produced_by(ops.scatter)) and producer.attributes["combine"] == "set":
        return producer.operands[::2]
    return _sources(x)


def _sources(factor: Value) -> list[Value]:
    """The operands whose zeros become those of `factor`."""
    if producer := factor.produced_by(*MOVING, ops.mul, ops.select):
        return producer.operands[producer.op is ops.select :]
    return producer.operands[:1] if (producer := factor.produced_by(*_KEEPING_ZEROS)) else []
