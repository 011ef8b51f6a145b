"""Ops that combine or reorder the elements along axes."""

from __future__ import annotations

import numpy as np

from tfc.ir.ops.definition import (
    Op,
    defop,
    require_axes,
    require_kind,
    require_same_dtype,
    require_same_shape,
)
from tfc.ir.ops.elementwise import NUMBER, ORDERED
from tfc.ir.types import Axes, TensorType, other_axes


def _extreme(dtype: np.dtype, largest: bool) -> np.ndarray:
    if dtype.kind in "iu":
        return np.array(np.iinfo(dtype).max if largest else np.iinfo(dtype).min, dtype)
    return np.array(largest if dtype.kind == "b" else np.inf if largest else -np.inf, dtype)


def identity_of(op: Op, dtype: np.dtype) -> np.ndarray:
    """What a reduction gives for no elements."""
    if op in (reduce_sum, reduce_prod):
        return np.array(op is reduce_prod, dtype)
    return _extreme(dtype, largest=op is reduce_min)


def _reduction(name: str, ufunc: np.ufunc, kinds: str) -> Op:
    def type_rule(x: TensorType, *, axes: Axes) -> TensorType:
        require_kind(x, kinds)
        require_axes(x, axes)
        return x.with_shape(x.shape[axis] for axis in other_axes(x.rank, axes))

    type_rule.__doc__ = f"`numpy.{ufunc.__name__}.reduce` along `axes`."
    op = defop(name)(type_rule)

    @op.reference
    def _(x: np.ndarray, *, axes: Axes) -> np.ndarray:
        # Narrow floats are summed in float64, here and in compiled code.
        wide = np.promote_types(x.dtype, np.float64) if op is reduce_sum and x.dtype.kind in "fc" else x.dtype
        initial = {} if x.size else {"initial": identity_of(op, x.dtype)}
        return ufunc.reduce(x, axes, wide, **initial).astype(x.dtype, copy=False)

    return op


reduce_sum = _reduction("reduce_sum", np.add, NUMBER)
reduce_prod = _reduction("reduce_prod", np.multiply, NUMBER)
reduce_max = _reduction("reduce_max", np.maximum, ORDERED)
reduce_min = _reduction("reduce_min", np.minimum, ORDERED)


@defop()
def recurrence(a: TensorType, b: TensorType, *, axis: int, backward: bool) -> TensorType:
    """`y[0] = b[0]` and `y[i] = a[i]*y[i - 1] + b[i]`: cumulative sums and products, and their derivatives.

    Backward, it is the transpose: `y[-1] = b[-1]` and `y[i] = a[i + 1]*y[i + 1] + b[i]`.
    """
    require_kind(b, NUMBER)
    require_same_dtype(a, b)
    require_same_shape(a, b)
    require_axes(b, (axis,))
    return b


@recurrence.reference
def _(a: np.ndarray, b: np.ndarray, *, axis: int, backward: bool) -> np.ndarray:
    result = b.copy()
    factors, y = np.moveaxis(a, axis, 0)[1:], np.moveaxis(result, axis, 0)
    if backward:
        factors, y = factors[::-1], y[::-1]
    if np.all(factors == 1):
        np.cumsum(y, axis=0, out=y)
    else:
        for i, factor in enumerate(factors):
            y[i + 1] += factor * y[i]
    return result


@defop()
def sort_by(keys: TensorType, values: TensorType, *, axis: int) -> TensorType:
    """`values`, in the order that sorts `keys`: ascending, stable, NaN last. It is linear in `values`."""
    require_kind(keys, ORDERED)
    require_same_shape(keys, values)
    require_axes(keys, (axis,))
    return values


@sort_by.reference
def _(keys: np.ndarray, values: np.ndarray, *, axis: int) -> np.ndarray:
    return np.take_along_axis(values, np.argsort(keys, axis, kind="stable"), axis)
