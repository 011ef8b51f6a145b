"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes
from tfc.frontend.core.conversion import ArrayLike, as_array, promote
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import eye
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.manipulation import expand_dims, merged_last, moveaxis, squeeze
from tfc.frontend.functions.reductions import root_of_powers
from tfc.ir import dims
from tfc.ir.errors import LinAlgError, ShapeError, UnsupportedError
from tfc.ir.relations import unequal
from tfc.linalg.functions import slogdet
from tfc.linalg.operands import as_matrices, require_square
from tfc.linalg.singular import svdvals
from tfc.linalg.solves import inv

# Orders of matrix norms, with the order of the vector norm that each takes of the singular values.
_OF_SINGULAR_VALUES = {2: math.inf, -2: -math.inf, "nuc": 1}


def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """A vector or matrix norm. Its derivative at 0 is 0."""
    x, _ = promote(as_array(x), 1.0)
    axes = as_axes(axis, x.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise ShapeError(f"a norm is over one axis or two, and this is over {len(axes)} of {x._type}")
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return root_of_powers(x, 2, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        if ord not in (0, 1, math.inf, -math.inf):
            return root_of_powers(x, ord, axes, keepdims)
        return _vector_norm(abs(x), ord, axes[0], keepdims)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        summed, compared = axes if abs(ord) == 1 else axes[::-1]
        result = _vector_norm(abs(x).sum(summed, keepdims=True), ord * math.inf, compared, keepdims=True)
        return result if keepdims else squeeze(result, axes)
    if len(axes) == 2 and ord in _OF_SINGULAR_VALUES:
        values = svdvals(moveaxis(x, axes, (-2, -1)))
        result = _vector_norm(abs(values), _OF_SINGULAR_VALUES[ord], -1, keepdims=False)
        return expand_dims(result, axes) if keepdims else result
    raise UnsupportedError(f"tfc has no norm of order {ord!r} over {len(axes)} axes")


def _vector_norm(magnitudes: Array, order: float, axis: int, keepdims: bool) -> Array:
    """Of the orders that take no powers."""
    if order == math.inf:
        return magnitudes.max(axis, keepdims=keepdims, initial=0)
    if order == -math.inf:
        return magnitudes.min(axis, keepdims=keepdims)
    if order == 0:
        return (magnitudes != 0).sum(axis, magnitudes.dtype, keepdims=keepdims)
    return magnitudes.sum(axis, keepdims=keepdims)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """The norm of each matrix."""
    return norm(x, ord, (-2, -1), keepdims)


def vector_norm(x: ArrayLike, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """The norm of the elements along `axis`, which may be several axes, taken as one vector."""
    x = as_array(x)
    axes = as_axes(axis, x.ndim)
    result = norm(merged_last(x, axes), ord, -1)
    return expand_dims(result, axes) if keepdims else result


def cond(x: ArrayLike, p: Any = None) -> Array:
    """The condition number in the norm of order `p`, by default 2. It is infinite for a singular matrix."""
    a = as_matrices("cond", x)
    guard(unequal(dims.minimum(*a._type.shape[-2:]), 0), "an empty matrix has no condition number", error=LinAlgError)
    if p in (None, 2, -2):
        s = svdvals(a)
        return where(s[..., 0] == 0, math.inf, s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1])
    a = require_square("cond", a)
    is_singular = slogdet(stop_gradient_of(a)).sign == 0
    regular = where(is_singular[..., None, None], eye(a.shape[-1], dtype=a.dtype), a)
    return where(is_singular, math.inf, matrix_norm(regular, ord=p) * matrix_norm(inv(regular), ord=p))
