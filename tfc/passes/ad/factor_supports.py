"""Where a factor of a linear function is zero at every point nearby, and so ends a dependence."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from tfc.ir import ops
from tfc.ir.constants import REARRANGING, constant_of, fill_of
from tfc.ir.module import Function, Value, full
from tfc.ir.types import BOOL, Axes
from tfc.passes.ad.activity import derivative_flow
from tfc.passes.regions import picked

MOVING = (*REARRANGING, ops.pad, ops.update_slice, ops.concatenate)
_KEEPING_ZEROS = (ops.neg, ops.conj, ops.convert, ops.real, ops.imag, ops.div)
# A mask is applied next to its use, or it has passed through something that fills its zeros.
_MAX_DEPTH = 8


class FactorSupports:
    """A factor that varies with the `point` may be zero by chance, as in `sqrt(x) * sqrt(x)`. That ends nothing."""

    def __init__(self, function: Function, point: Axes) -> None:
        self._varying = derivative_flow(function).forward(picked(function.arguments, point))

    def has_zeros(self, factor: Value, depth: int = 0) -> bool:
        if factor not in self._varying:
            known = fill if (fill := fill_of(factor)) is not None else constant_of(factor)
            return known is None or not known.all()
        return depth < _MAX_DEPTH and any(self.has_zeros(x, depth + 1) for x in _sources(factor))

    def build(self, factor: Value, values: Mapping[Value, Value], depth: int = 0) -> Value:
        """`values` are those of the function under construction."""
        if not self.has_zeros(factor, depth):
            return full(factor.type.with_dtype(BOOL), True)
        if factor not in self._varying or (producer := factor.producer) is None:
            return ops.may_be_nonzero(values[factor])
        parts = [self.build(x, values, depth + 1) for x in _sources(factor)]
        if producer.op is ops.select:
            return ops.select(values[producer.operands[0]], *parts)
        return producer.op(*parts, **producer.attributes) if producer.op in MOVING else reduce(ops.and_, parts)


def _sources(factor: Value) -> list[Value]:
    """The operands whose zeros become those of `factor`."""
    if producer := factor.produced_by(*MOVING, ops.mul, ops.select):
        return producer.operands[producer.op is ops.select :]
    return producer.operands[:1] if (producer := factor.produced_by(*_KEEPING_ZEROS)) else []
