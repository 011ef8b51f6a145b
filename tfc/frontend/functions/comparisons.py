"""Comparisons, and logical and bitwise functions."""

from __future__ import annotations

import math

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import broadcast_together
from tfc.frontend.core.conversion import (
    ArrayLike,
    Operand,
    as_array,
    cast,
    cast_for,
    promote,
    promotion_key,
)
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.elementwise import isfinite, isnan, where
from tfc.frontend.functions.ufuncs import primitive, ufunc_like
from tfc.ir import ops
from tfc.ir.types import BOOL, INT64


def _comparable(ufunc: np.ufunc, operands: list[Operand]) -> list[Array]:
    """Integers compare by value, whatever their dtypes. So does a Python integer of any size."""
    kinds = [np.dtype(promotion_key(x)).kind for x in operands]
    if not set(kinds) <= set("iu"):
        return cast_for(ufunc, operands)
    widened = [_by_value(x, other) for x, other in zip(operands, reversed(operands))]
    x, y = broadcast_together(ufunc.__name__, widened)
    if np.result_type(x.dtype, y.dtype).kind != "f" or "f" in (x.dtype.kind, y.dtype.kind):
        return promote(x, y)
    # A signed integer and a uint64. A negative one becomes 0, and the other then 1.
    unsigned, is_negative = np.dtype("u8"), (x if x.dtype.kind == "i" else y) < 0
    return [where(is_negative, int(z.dtype.kind == "u"), cast(z, unsigned)) for z in (x, y)]


def _by_value(x: Operand, other: Operand) -> Array:
    if isinstance(x, Array):
        return as_array(x)
    dtypes = [other.dtype] if isinstance(other, Array) else []
    fitting = (d for d in [*dtypes, INT64, np.dtype("u8")] if np.iinfo(d).min <= x.real <= np.iinfo(d).max)
    return (
        cast(x, dtype)
        if (dtype := next(fitting, None)) is not None
        else as_array(math.inf if x.real > 0 else -math.inf)
    )


equal = ufunc_like(np.equal, primitive(ops.eq), _comparable)
not_equal = ufunc_like(np.not_equal, primitive(ops.ne), _comparable)
less = ufunc_like(np.less, primitive(ops.lt), _comparable)
less_equal = ufunc_like(np.less_equal, primitive(ops.le), _comparable)
greater = ufunc_like(np.greater, lambda x, y: bind(ops.lt, y, x), _comparable)
greater_equal = ufunc_like(np.greater_equal, lambda x, y: bind(ops.le, y, x), _comparable)


@numpy_function
def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, element by element."""
    x, y, _ = promote(a, b, 1.0)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close


def _as_booleans(ufunc: np.ufunc, operands: list[Operand]) -> list[Array]:
    return [cast(x, BOOL) for x in operands]


logical_not = ufunc_like(np.logical_not, primitive(ops.not_), _as_booleans)
logical_and = ufunc_like(np.logical_and, primitive(ops.and_), _as_booleans)
logical_or = ufunc_like(np.logical_or, primitive(ops.or_), _as_booleans)
logical_xor = ufunc_like(np.logical_xor, primitive(ops.xor), _as_booleans)
invert = bitwise_not = bitwise_invert = ufunc_like(np.invert, primitive(ops.not_))
bitwise_and = ufunc_like(np.bitwise_and, primitive(ops.and_))
bitwise_or = ufunc_like(np.bitwise_or, primitive(ops.or_))
bitwise_xor = ufunc_like(np.bitwise_xor, primitive(ops.xor))
left_shift = bitwise_left_shift = ufunc_like(np.left_shift, primitive(ops.shift_left))
right_shift = bitwise_right_shift = ufunc_like(np.right_shift, primitive(ops.shift_right))
