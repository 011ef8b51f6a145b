"""Rounding, and the divisions that round."""

from __future__ import annotations

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import (
    ArrayLike,
    as_array,
    cast,
)
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.elementwise import copysign, isinf, isnan, stop_gradient_of, where
from tfc.frontend.functions.ufuncs import Function, filled, on_parts, primitive, ufunc_like, unchanged
from tfc.ir import ops
from tfc.ir.errors import DTypeError


def _with_sign_of(x: Array, value: Array) -> Array:
    """`value`, but that a zero has the sign of `x`. Subtracting +0.0 keeps that sign, and brings the derivative."""
    return where(value == 0, copysign(0, x) - (stop_gradient_of(value) - value), value)


floor = ufunc_like(np.floor, primitive(ops.floor, biu=unchanged))
ceil = ufunc_like(np.ceil, primitive(ops.ceil, biu=unchanged))
trunc = ufunc_like(np.trunc, lambda x: where(x < 0, ceil(x), floor(x)))
fix = numpy_function(trunc, "fix")
modf = ufunc_like(np.modf, lambda x: (_with_sign_of(x, where(isinf(x), 0, x - trunc(x))), trunc(x)))
rint = ufunc_like(np.rint, primitive(ops.rint, c=on_parts(primitive(ops.rint))))


@numpy_function
def round(a: ArrayLike, decimals: int = 0) -> Array:
    """`a`, rounded to `decimals` places, with halves going to even."""
    if not hasattr(decimals, "__index__"):
        raise DTypeError(f"round: decimals must be an integer, not {decimals!r}", "Pass the number of places.")
    x, scale = as_array(a), 10.0 ** abs(decimals)
    if x.dtype.kind == "c":
        return on_parts(lambda part: round(part, decimals))(x)
    if decimals < 0:
        return cast(rint(x / scale) * scale, x.dtype)
    return x if x.dtype.kind in "iu" else rint(x * scale) / scale if decimals else rint(x)


around = numpy_function(round, "around")


def _with_safe_divisor(op: ops.Op) -> Function:
    # StableHLO leaves an integer division by zero to each consumer, and NumPy gives 0.
    return lambda x, y: where(y == 0, 0, bind(op, x, where(y == 0, 1, y)))


_truncating_divide: Function = primitive(ops.div, iu=_with_safe_divisor(ops.div))
_fmod = primitive(ops.fmod, iu=_with_safe_divisor(ops.fmod))


def _divmod(x: Array, y: Array) -> tuple[Array, Array]:
    if x.dtype == np.float16:  # NumPy rounds only the results.
        quotient, rest = _divmod(cast(x, np.dtype("f4")), cast(y, np.dtype("f4")))
        return cast(quotient, x.dtype), cast(rest, x.dtype)
    rest = _fmod(x, y)
    overshoots = (rest != 0) & ((rest < 0) != (y < 0))
    step, remainder = cast(overshoots, x.dtype), where(overshoots, rest + y, rest)
    if x.dtype.kind != "f":
        return _truncating_divide(x, y) - step, remainder
    near = (x - rest) / y - step
    whole = floor(near) + cast(near - floor(near) > 0.5, x.dtype)
    quotient = stop_gradient_of(where(y == 0, x / y, where(near == 0, copysign(0, x / y), whole)))
    return quotient, _with_sign_of(y, remainder)


fmod = ufunc_like(np.fmod, _fmod)
divmod = ufunc_like(np.divmod, _divmod)
floor_divide = ufunc_like(np.floor_divide, lambda x, y: _divmod(x, y)[0])
remainder = mod = ufunc_like(np.remainder, lambda x, y: _divmod(x, y)[1])
reciprocal = ufunc_like(np.reciprocal, lambda x: _truncating_divide(filled(x.dtype.type(1))(x), x))


def _successor(x: Array) -> Array:
    """The next float above a finite one: `x` plus just over half a unit in its last place, rounded."""
    info = np.finfo(x.dtype)
    eps, tiny = float(info.eps), float(info.smallest_normal)
    # Small numbers are scaled up, since their step would be rounded as a denormal.
    scale = where(abs(x) < 1, as_array(4 / eps, x.dtype), 1)
    scaled = x * scale
    normal = (scaled + abs(scaled) * (eps / 2 * (1 + eps))) / scale
    return where(abs(x) < 2 * tiny, x + float(info.smallest_subnormal), normal)


def _nextafter(x: Array, y: Array) -> Array:
    fixed, largest = stop_gradient_of(x), float(np.finfo(x.dtype).max)
    neighbour = where(x < y, _successor(fixed), -_successor(-fixed))
    moved = where(isinf(x), copysign(largest, x), _with_sign_of(x, neighbour + (x - fixed)))
    return where(isnan(y) | (x == y), y, moved)


nextafter = ufunc_like(np.nextafter, _nextafter)
