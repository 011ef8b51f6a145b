"""Diagonals and triangles. A diagonal is a strided slice of the flattened matrix, so it needs no op of its own."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_dim
from tfc.frontend.functions.creation import tri, zeros
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import moveaxis, window
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ShapeError


def _corner(offset: Any) -> tuple[Dim, Dim]:
    """The row and the column at which a diagonal starts."""
    return dims.maximum(-as_dim(offset), 0), dims.maximum(as_dim(offset), 0)


@numpy_function
def diagonal(a: ArrayLike, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The elements `a[i, i + offset]` of two axes, as a new last axis."""
    x = as_array(a)
    if x.ndim < 2:
        raise ShapeError(f"{x._type} has no diagonal", "It needs at least two axes.")
    x = moveaxis(x, as_axes((axis1, axis2), x.ndim), (-2, -1))
    *batch, rows, columns = x._type.shape
    row, column = _corner(offset)
    length = dims.maximum(dims.minimum(rows - row, columns - column), 0)
    start = (row * columns + column) * dims.minimum(length, 1)
    return window(with_shape(x, (*batch, rows * columns)), len(batch), start, length, columns + 1)


@numpy_function
def diag(v: ArrayLike, k: Any = 0) -> Array:
    """The `k`-th diagonal of a matrix, or the matrix that has a vector there."""
    x = as_array(v)
    if x.ndim not in (1, 2):
        raise ShapeError(f"diag takes a vector or a matrix, not {x._type}")
    if x.ndim == 2:
        return diagonal(x, k)
    row, column = _corner(k)
    side = x._type.shape[0] + row + column
    start = (row * side + column) * dims.minimum(x._type.shape[0], 1)
    flat = bind(ops.pad, x, zeros((), x.dtype), starts=(start,), strides=(side + 1,), shape=(side * side,))
    return with_shape(flat, (side, side))


@numpy_function
def diagflat(v: ArrayLike, k: Any = 0) -> Array:
    """The matrix that has the flattened `v` on its `k`-th diagonal."""
    return diag(as_array(v).ravel(), k)


@numpy_function
def trace(a: ArrayLike, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None) -> Array:
    """The sum of a diagonal."""
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype)


def _below(x: Array, k: Any) -> Array:
    if not x.ndim:
        raise ShapeError(f"the scalar {x._type} has no triangle")
    return tri(x.shape[-2:][0], x.shape[-1], k, bool)


@numpy_function
def tril(m: ArrayLike, k: Any = 0) -> Array:
    """With zeros above the `k`-th diagonal."""
    x = as_array(m)
    return where(_below(x, k), x, zeros((), x.dtype))


@numpy_function
def triu(m: ArrayLike, k: Any = 0) -> Array:
    """With zeros below the `k`-th diagonal."""
    x = as_array(m)
    return where(_below(x, k - 1), zeros((), x.dtype), x)
