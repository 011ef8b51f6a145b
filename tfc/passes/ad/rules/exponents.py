"""Powers of two that keep a running product within range. Scaling by them is exact, and they have no derivative."""

from __future__ import annotations

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.passes.ad.rules.formulas import cast, is_complex

_WIDE = np.dtype(np.float64)


def running_exponents(x: Value, axis: int) -> Value:
    """The exponent nearest to each running product, in which zeros, infinities and NaN count as 1."""
    size = ops.log2(ops.abs(ops.stop_gradient(x)))
    size = cast(ops.select(ops.lt(ops.abs(size), size.like(np.inf)), size, size.like(0)), _WIDE)
    return ops.rint(ops.recurrence(size.like(1), size, axis=axis, backward=False))


def clamped(exponent: Value, limit: float) -> Value:
    return ops.minimum(ops.maximum(exponent, exponent.like(-limit)), exponent.like(limit))


def scaled(x: Value, exponent: Value) -> Value:
    """`x * 2**exponent`, in two finite steps. So 0 stays 0, and a number near 1 can reach either end of the range."""
    if is_complex(x):  # A complex product would turn an infinity into NaN.
        return ops.complex(scaled(ops.real(x), exponent), scaled(ops.imag(x), exponent))
    exponent = clamped(exponent, 2 * (np.finfo(x.type.dtype).maxexp - 2))
    half = ops.floor(exponent * 0.5)
    return x * ops.exp2(cast(half, x.type.dtype)) * ops.exp2(cast(exponent - half, x.type.dtype))
