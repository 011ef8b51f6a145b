"""Rules of the ops that move elements. All are linear, and get their sizes from types, never from a primal."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.module import Value, full, literal
from tfc.ir.types import BOOL, Axes, inverse_permutation, other_axes, replace_at
from tfc.passes.ad.rules.registry import Linear, linear_op
from tfc.passes.ad.sums import Patch
from tfc.passes.ad.zero import ZERO, Tangent

linear_op(ops.reshape)(lambda ct, x, shape: (ops.reshape(ct, shape=x.type.shape),))
linear_op(ops.reverse)(lambda ct, x, axes: (ops.reverse(ct, axes=axes),))
linear_op(ops.transpose)(lambda ct, x, permutation: (ops.transpose(ct, permutation=inverse_permutation(permutation)),))


@linear_op(ops.broadcast)
def _transpose_broadcast(ct: Value, x: Linear, shape: Shape, axes: Axes) -> Any:
    kept = [(size, axis) for size, axis in zip(x.type.shape, axes) if size != 1 or shape[axis] == 1]
    ct = _sum(ct, other_axes(len(shape), (axis for _, axis in kept)))
    for position, (size, axis) in enumerate(kept):
        if size != shape[axis]:
            # Whether this axis stretched is known only at run time: `copies` is 1 or the whole axis.
            copies = dims.floordiv(shape[axis], dims.maximum(size, 1))
            split = (*ct.type.shape[:position], size, copies, *ct.type.shape[position + 1 :])
            ct = _sum(ops.reshape(ct, shape=split), (position + 1,))
    return (ct if ct.type == x.type else ops.reshape(ct, shape=x.type.shape),)


def _sum(x: Value, axes: Axes) -> Value:
    return ops.reduce_sum(x, axes=axes) if axes else x


@linear_op(ops.slice)
def _transpose_slice(ct: Value, x: Linear, sizes: Shape, **window: Shape) -> Any:
    def added_to(total: Tangent) -> Value:
        if isinstance(total, Value):
            return ops.update_slice(total, ops.slice(total, sizes=sizes, **window) + ct, **window)
        return ops.pad(ct, full(ct.type.with_shape(()), 0), shape=x.type.shape, **window)

    return (Patch(added_to),)


@linear_op(ops.pad)
def _transpose_pad(ct: Value, x: Any, fill: Any, starts: Shape, strides: Shape, shape: Shape) -> Any:
    inside = ops.slice(ct, starts=starts, sizes=x.type.shape, strides=strides)
    if not isinstance(fill, Linear):
        return inside, ZERO
    # Subtracting the inside from the total would cancel, so the inside is masked out.
    is_fill = ops.pad(
        full(x.type.with_dtype(BOOL), False), literal(np.array(True)), starts=starts, strides=strides, shape=shape
    )
    return inside, _sum(ops.select(is_fill, ct, ct.like(0)), tuple(range(len(shape))))


@linear_op(ops.update_slice)
def _transpose_update_slice(ct: Value, x: Any, update: Any, **window: Shape) -> Any:
    inside = ops.slice(ct, sizes=update.type.shape, **window)
    return ops.update_slice(ct, full(update.type, 0), **window), inside


@linear_op(ops.concatenate)
def _transpose_concatenate(ct: Value, *parts: Any, axis: int) -> Any:
    origin, ones = (0,) * ct.type.rank, (1,) * ct.type.rank
    start: Dim = 0
    cotangents = []
    for part in parts:
        cotangents.append(ops.slice(ct, starts=replace_at(origin, axis, start), sizes=part.type.shape, strides=ones))
        start += part.type.shape[axis]
    return cotangents
