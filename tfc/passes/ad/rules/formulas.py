"""Small compositions that several rules use."""

from __future__ import annotations

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.interface import SHOWN_OCTAVES, SHOWN_PER_OCTAVE
from tfc.ir.module import Value, full
from tfc.ir.types import INT64, Axes, TensorType, other_axes, replace_at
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


def is_infinite(x: Value) -> Value:
    return equals(ops.abs(x), np.inf)


def is_below(x: Value, magnitude: float) -> Value:
    size = ops.abs(x)
    return ops.lt(size, size.like(magnitude))


def nonzero(x: Value) -> Value:
    """`x`, with 1 in place of 0."""
    return ops.select(equals(x, 0), x.like(1), x)


def shown_magnitude(x: Value) -> Value:
    """What a check takes for a field such as `{0:e}` of its message."""
    octaves = ops.log2(cast(x, np.dtype(np.float64)))
    limited = ops.minimum(ops.maximum(octaves, octaves.like(-SHOWN_OCTAVES)), octaves.like(SHOWN_OCTAVES))
    return cast(ops.select(ops.eq(x, x), limited, limited.like(2 * SHOWN_OCTAVES)) * SHOWN_PER_OCTAVE, INT64)


def unless(condition: Value, tangent: Tangent) -> Tangent:
    return ops.select(condition, tangent.like(0), tangent) if isinstance(tangent, Value) else tangent


def spread(reduced: Value, type: TensorType, axes: Axes) -> Value:
    return ops.broadcast(reduced, shape=type.shape, axes=other_axes(type.rank, axes))


def positions(type: TensorType, axis: int) -> Value:
    return ops.broadcast(ops.iota(length=type.shape[axis]), shape=type.shape, axes=(axis,))


def shifted(x: Value, axis: int, step: int, fill: float) -> Value:
    """`x`, moved along `axis` by `step`. `fill` enters at the free end."""
    shape, origin, ones = x.type.shape, (0,) * x.type.rank, (1,) * x.type.rank
    moved = replace_at(origin, axis, dims.minimum(shape[axis], abs(step)))
    source, target = (origin, moved) if step > 0 else (moved, origin)
    sizes = replace_at(shape, axis, dims.maximum(shape[axis] - abs(step), 0))
    kept = ops.slice(x, starts=source, sizes=sizes, strides=ones)
    return ops.pad(kept, full(x.type.with_shape(()), fill), starts=target, strides=ones, shape=shape)
