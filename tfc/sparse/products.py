"""The product of compressed rows with a dense array."""

from __future__ import annotations

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import cast
from tfc.frontend.functions.manipulation import moveaxis
from tfc.ir import dims, ops
from tfc.ir.errors import ShapeError
from tfc.ir.types import BOOL, INT64, replace_at
from tfc.sparse.entries import Rows

_WIDER: dict[np.dtype, np.dtype] = {BOOL: INT64, np.dtype(np.float16): np.dtype(np.float32)}


def multiplied(matrix: Rows, transposed: bool, x: Array, on_the_left: bool) -> Array:
    """`matrix @ x`, or `x @ matrix` if `x` is `on_the_left`. Further axes of `x` are a stack, as for `matmul`."""
    if not x.ndim:
        raise ShapeError("a sparse matrix has no matrix product with a scalar", "Scale it with *.")
    shape = matrix.shape[::-1] if transposed else matrix.shape
    length, summed = shape[::-1] if on_the_left else shape
    axis = x.ndim - 1 if on_the_left else max(x.ndim - 2, 0)
    message = f"matmul: axis {axis} of {x._type} does not match a sparse matrix of {shape[0]} by {shape[1]}"
    columns = moveaxis(conform(x, replace_at(x._type.shape, axis, summed), message), axis, 0)
    others, dtype = columns._type.shape[1:], np.result_type(matrix.data.dtype, x.dtype)
    dense = with_shape(cast(columns, _WIDER.get(dtype, dtype)), (summed, dims.product(others)))
    product = bind(ops.sparse_dot, *matrix[:3], dense, transposed=transposed != on_the_left, length=length)
    return moveaxis(cast(with_shape(product, (length, *others)), dtype), 0, axis)
