"""Small compositions that several rules use."""

from __future__ import annotations

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.passes.ad.zero import Tangent


def is_complex(x: Value) -> bool:
    return x.type.dtype.kind == "c"


def conj(x: Value) -> Value:
    return ops.conj(x) if is_complex(x) else x


def cast(x: Value, dtype: np.dtype) -> Value:
    """Convert, and drop the imaginary part if `dtype` has none."""
    if is_complex(x) and dtype.kind != "c":
        x = ops.real(x)
    return x if x.type.dtype == dtype else ops.convert(x, dtype=dtype)


def equals(x: Value, number: float) -> Value:
    return ops.eq(x, x.like(number))


def nonzero(x: Value) -> Value:
    """`x`, with 1 in place of 0."""
    return ops.select(equals(x, 0), x.like(1), x)


def unless(condition: Value, tangent: Tangent) -> Tangent:
    return ops.select(condition, tangent.like(0), tangent) if isinstance(tangent, Value) else tangent
