"""The norm. It is a primitive since the derivative of no formula for it stays in range wherever its own does."""

from __future__ import annotations

import math

import numpy as np

from tfc.ir.ops.definition import defop, require, require_axes, require_kind, require_same_dtype, require_same_shape
from tfc.ir.ops.elementwise import INEXACT
from tfc.ir.types import Axes, TensorType, other_axes, real_dtype

# The squares that underflow are lost in the rounding of a mean that is at least this.
_SMALLEST_SAFE_MEAN = 2.0**-900


@defop()
def norm(x: TensorType, divisor: TensorType, *, axes: Axes, order: np.ndarray) -> TensorType:
    """`(sum(abs(x)**order) / divisor) ** (1 / order)` along `axes`, with no overflow or underflow on the way."""
    require_kind(x, INEXACT)
    require_axes(x, axes)
    require(order.ndim == 0 and 0 < abs(float(order)) < math.inf, "the order {} is not finite and other than 0", order)
    result = TensorType(real_dtype(x.dtype), tuple(x.shape[axis] for axis in other_axes(x.rank, axes)))
    require_same_dtype(result, divisor)
    require_same_shape(result, divisor)
    return result


@norm.reference
def _(x: np.ndarray, divisor: np.ndarray, *, axes: Axes, order: np.ndarray) -> np.ndarray:
    power, x = float(order), x.astype(np.promote_types(x.dtype, np.float64), copy=False)
    if power == 2:
        mean = np.add.reduce(x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x, axes) / divisor
        if ((mean >= _SMALLEST_SAFE_MEAN) & (mean < math.inf)).all():
            return np.sqrt(mean).astype(divisor.dtype)
    sizes = np.hypot(x.real, x.imag) if power != 2 else np.maximum(abs(x.real), abs(x.imag))
    scale = sizes.max(axes, initial=0) if power > 0 else sizes.min(axes, initial=math.inf)
    scale = np.where((scale > 0) & (scale < math.inf), scale, 1)
    if power == 2:
        scale = np.ldexp(0.5, np.frexp(scale)[1])  # A power of two changes no digit.
        real, imag = (part / np.expand_dims(scale, axes) for part in (x.real, x.imag))
        return (np.sqrt(np.add.reduce(real * real + imag * imag, axes) / divisor) * scale).astype(divisor.dtype)
    mean = np.add.reduce((sizes / np.expand_dims(scale, axes)) ** power, axes) / divisor
    return (mean ** (1 / power) * scale).astype(divisor.dtype)
