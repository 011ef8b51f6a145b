"""The contraction of two tensors."""

from __future__ import annotations

import math

import numpy as np

from tfc.ir.ops.definition import defop, require, require_axes, require_kind, require_same_dtype
from tfc.ir.ops.elementwise import NUMBER
from tfc.ir.types import Axes, TensorType, other_axes


@defop()
def dot(x: TensorType, y: TensorType, *, x_batch: Axes, y_batch: Axes, x_summed: Axes, y_summed: Axes) -> TensorType:
    """Sums of products. The result has the batch axes, then the other axes of `x`, then those of `y`."""
    require_kind(x, NUMBER)
    require_same_dtype(x, y)
    require_axes(x, x_batch + x_summed)
    require_axes(y, y_batch + y_summed)
    for x_axes, y_axes in ((x_batch, y_batch), (x_summed, y_summed)):
        same = [x.shape[axis] for axis in x_axes] == [y.shape[axis] for axis in y_axes]
        require(same, "axes {} of {} differ from axes {} of {}", list(x_axes), x, list(y_axes), y)
    x_kept = x_batch + other_axes(x.rank, x_batch + x_summed)
    y_kept = other_axes(y.rank, y_batch + y_summed)
    return x.with_shape([x.shape[axis] for axis in x_kept] + [y.shape[axis] for axis in y_kept])


def _as_matrices(x: np.ndarray, *groups: Axes) -> np.ndarray:
    return x.transpose(sum(groups, ())).reshape([math.prod(x.shape[a] for a in group) for group in groups])


@dot.reference
def _(x: np.ndarray, y: np.ndarray, *, x_batch: Axes, y_batch: Axes, x_summed: Axes, y_summed: Axes) -> np.ndarray:
    if not x_batch and x_summed == (x.ndim - 1,) and y_summed == (0,) and y.ndim <= 2:
        return x @ y
    x_free, y_free = other_axes(x.ndim, x_batch + x_summed), other_axes(y.ndim, y_batch + y_summed)
    product = _as_matrices(x, x_batch, x_free, x_summed) @ _as_matrices(y, y_batch, y_summed, y_free)
    return product.reshape([x.shape[a] for a in x_batch + x_free] + [y.shape[a] for a in y_free])
