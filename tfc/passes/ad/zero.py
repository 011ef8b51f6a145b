"""A tangent that is known to be zero. It absorbs products and drops out of sums, so it emits no op."""

from __future__ import annotations

from typing import Any, TypeAlias

from tfc.ir.module import Value, full
from tfc.ir.types import TensorType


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


def materialize(tangent: Tangent, type: TensorType) -> Value:
    return tangent if isinstance(tangent, Value) else full(type, 0)
