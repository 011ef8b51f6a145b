"""A tangent that is known to be zero. It absorbs products and drops out of sums, so it emits no op."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from tfc.ir import ops
from tfc.ir.module import Value, full
from tfc.ir.types import Axes, TensorType


class Zero:
    def __add__(self, other: Tangent) -> Tangent:
        return other

    def __sub__(self, other: Tangent) -> Tangent:
        return -other

    def __mul__(self, other: Any) -> Zero:
        return self

    def __neg__(self) -> Zero:
        return self

    __radd__ = __rsub__ = __add__
    __rmul__ = __truediv__ = __mul__


ZERO = Zero()
Tangent: TypeAlias = Value | Zero


def materialize(tangent: Tangent, type: TensorType, anchors: Iterable[Tangent] = ()) -> Value:
    """Zeros that enter or leave a region count as linear in the first of `anchors` that is a value."""
    if isinstance(tangent, Value):
        return tangent
    anchor = next((x for x in anchors if isinstance(x, Value)), None)
    return full(type, 0) if anchor is None else ops.zero_map(anchor, dtype=type.dtype, shape=type.shape)


def nonzero_positions(tangents: Iterable[Tangent]) -> Axes:
    return tuple(i for i, tangent in enumerate(tangents) if tangent is not ZERO)


def among_zeros(values: Iterable[Tangent], positions: Iterable[int], count: int) -> list[Tangent]:
    given = dict(zip(positions, values))
    return [given.get(i, ZERO) for i in range(count)]
