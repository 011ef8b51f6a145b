"""Linear algebra, with NumPy's names."""

from __future__ import annotations

import math
from typing import Any

from tfc.frontend.array import Array
from tfc.frontend.axes import as_axes
from tfc.frontend.conversion import ArrayLike, as_array, promote
from tfc.frontend.dispatch import numpy_function
from tfc.frontend.elementwise import where
from tfc.frontend.manipulation import matrix_transpose, squeeze
from tfc.frontend.products import matmul, tensordot, vecdot
from tfc.frontend.reductions import root_with_flat_zero, squared_magnitude
from tfc.ir.errors import ShapeError, UnsupportedError

__all__ = ["matmul", "matrix_transpose", "norm", "tensordot", "vecdot"]


def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """A vector or matrix norm. Its derivative at 0 is 0."""
    x, _ = promote(as_array(x), 1.0)
    axes = as_axes(axis, x.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ShapeError(f"a norm is over one axis or two, and this is over {len(axes)} of {x._type}")
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return root_with_flat_zero(squared_magnitude(x).sum(axes, keepdims=keepdims))
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(abs(x), ord, axes[0], keepdims)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        summed, compared = axes if abs(ord) == 1 else axes[::-1]
        result = _vector_norm(abs(x).sum(summed, keepdims=True), ord * math.inf, compared, keepdims=True)
        return result if keepdims else squeeze(result, axes)
    raise UnsupportedError(f"tfc has no norm of order {ord!r} over {len(axes)} axes")


def _vector_norm(magnitudes: Array, order: float, axis: int, keepdims: bool) -> Array:
    if order == math.inf:
        return magnitudes.max(axis, keepdims=keepdims, initial=0)
    if order == -math.inf:
        return magnitudes.min(axis, keepdims=keepdims)
    if order == 0:
        return (magnitudes != 0).sum(axis, magnitudes.dtype, keepdims=keepdims)
    if order == 1:
        return magnitudes.sum(axis, keepdims=keepdims)
    total = (magnitudes**order).sum(axis, keepdims=keepdims)
    return where((total == 0) & (order > 0), 0, total ** (1 / order))


for _function in (matmul, matrix_transpose, norm, tensordot, vecdot):
    numpy_function(_function, f"linalg.{_function.__name__}")
