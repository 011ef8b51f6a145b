"""Arithmetic and mathematical functions of each element."""

from __future__ import annotations

import builtins
import functools
import math
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import broadcast_together
from tfc.frontend.core.conversion import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_dtype,
    cast,
    check,
    placed,
    promote,
    weakened,
)
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import SymbolicSize, is_size
from tfc.frontend.functions.ufuncs import Function, filled, on_parts, primitive, ufunc_like, unchanged
from tfc.ir import ops
from tfc.ir.errors import ArgumentError
from tfc.ir.types import BOOL


def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array:
    return bind(ops.select, *broadcast_together("where", [as_array(condition, BOOL), *promote(x, y)]))


@numpy_function
def real(val: ArrayLike) -> Array:
    """The real part."""
    x = as_array(val)
    return bind(ops.real, x) if x.dtype.kind == "c" else x


@numpy_function
def imag(val: ArrayLike) -> Array:
    """The imaginary part."""
    x = as_array(val)
    return bind(ops.imag, x) if x.dtype.kind == "c" else filled(x.dtype.type(0))(x)


add = ufunc_like(np.add, primitive(ops.add, b=ops.or_))
subtract = ufunc_like(np.subtract, primitive(ops.sub))
multiply = ufunc_like(np.multiply, primitive(ops.mul, b=ops.and_))
divide = true_divide = ufunc_like(np.divide, primitive(ops.div))
negative = ufunc_like(np.negative, primitive(ops.neg))
positive = ufunc_like(np.positive, unchanged)
absolute = abs = ufunc_like(np.absolute, primitive(ops.abs, bu=unchanged))
fabs = ufunc_like(np.fabs, primitive(ops.abs))
sign = ufunc_like(np.sign, primitive(ops.sign, u=lambda x: cast(x != 0, x.dtype)))
signbit = ufunc_like(np.signbit, primitive(ops.signbit))
copysign = ufunc_like(np.copysign, lambda x, y: where(signbit(x) == signbit(y), x, -x))
conjugate = conj = ufunc_like(np.conjugate, primitive(ops.conj, iuf=unchanged))
square = ufunc_like(np.square, lambda x: x * x)

exp = ufunc_like(np.exp, primitive(ops.exp))
exp2 = ufunc_like(np.exp2, primitive(ops.exp2))
expm1 = ufunc_like(np.expm1, primitive(ops.expm1))
log = ufunc_like(np.log, primitive(ops.log))
log2 = ufunc_like(np.log2, primitive(ops.log2))
log10 = ufunc_like(np.log10, primitive(ops.log10))
log1p = ufunc_like(np.log1p, primitive(ops.log1p))
sqrt = ufunc_like(np.sqrt, primitive(ops.sqrt))
cbrt = ufunc_like(np.cbrt, primitive(ops.cbrt))
sin = ufunc_like(np.sin, primitive(ops.sin))
cos = ufunc_like(np.cos, primitive(ops.cos))
tan = ufunc_like(np.tan, primitive(ops.tan))
arcsin = asin = ufunc_like(np.arcsin, primitive(ops.asin))
arccos = acos = ufunc_like(np.arccos, primitive(ops.acos))
arctan = atan = ufunc_like(np.arctan, primitive(ops.atan))
arctan2 = atan2 = ufunc_like(np.arctan2, primitive(ops.atan2))
hypot = ufunc_like(np.hypot, primitive(ops.hypot))
sinh = ufunc_like(np.sinh, primitive(ops.sinh))
cosh = ufunc_like(np.cosh, primitive(ops.cosh))
tanh = ufunc_like(np.tanh, primitive(ops.tanh))
arcsinh = asinh = ufunc_like(np.arcsinh, primitive(ops.asinh))
arccosh = acosh = ufunc_like(np.arccosh, primitive(ops.acosh))
arctanh = atanh = ufunc_like(np.arctanh, primitive(ops.atanh))
deg2rad, radians = (ufunc_like(ufunc, lambda x: x * (math.pi / 180)) for ufunc in (np.deg2rad, np.radians))
rad2deg, degrees = (ufunc_like(ufunc, lambda x: x * (180 / math.pi)) for ufunc in (np.rad2deg, np.degrees))


def _log_of_sum(power_of_base: Function, log_of_base: float, x: Array, y: Array) -> Array:
    # The branches are smooth formulas of the whole function, so derivatives of every order are right at x == y.
    larger, smaller = where(x > y, x, y), where(x > y, y, x)
    return where(isinf(larger) & (x == y), maximum(x, y), larger + log1p(power_of_base(smaller - larger)) / log_of_base)


logaddexp = ufunc_like(np.logaddexp, functools.partial(_log_of_sum, exp, 1.0))
logaddexp2 = ufunc_like(np.logaddexp2, functools.partial(_log_of_sum, exp2, math.log(2)))


@numpy_function
def sinc(x: ArrayLike) -> Array:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0."""
    phase = math.pi * as_array(x)
    # Near 0 the derivatives of the quotient cancel, so its series takes over.
    squared, series = phase * phase, 1.0
    for k in range(16, 0, -2):
        series = 1 - squared * series / (k * (k + 1))
    return where(abs(phase) < 0.5, series, sin(phase) / phase)


def _signed_power(x: Array, y: Array) -> Array:
    message, hint = "an integer is raised to a negative integer power", "Make the base a float."
    check((y >= 0).all(), ArgumentError, message, hint)
    return bind(ops.pow, x, y)


power = pow = ufunc_like(np.power, primitive(ops.pow, i=_signed_power))
float_power = ufunc_like(np.float_power, primitive(ops.pow))


def stop_gradient_of(x: Array) -> Array:
    return weakened(bind(ops.stop_gradient, x), x._is_weak)


def _also_for_sizes(function: Function) -> Function:
    def extremum(*args: ArrayLike, **options: Any) -> Any:
        symbolic = [x for x in args if isinstance(x, SymbolicSize)]
        if symbolic and not options and builtins.all(map(is_size, args)):
            return symbolic[0]._operate(function.__name__, args)
        return function(*args, **options)

    return functools.update_wrapper(extremum, function)


maximum = _also_for_sizes(ufunc_like(np.maximum, primitive(ops.maximum)))
minimum = _also_for_sizes(ufunc_like(np.minimum, primitive(ops.minimum)))
fmax = ufunc_like(np.fmax, lambda x, y: where(isnan(y), x, where(isnan(x), y, maximum(x, y))))
fmin = ufunc_like(np.fmin, lambda x, y: where(isnan(y), x, where(isnan(x), y, minimum(x, y))))


isnan: Function = ufunc_like(np.isnan, lambda x: x != x)
isinf = ufunc_like(np.isinf, lambda x: (abs(x.real) == math.inf) | (abs(x.imag) == math.inf))
isfinite = ufunc_like(np.isfinite, lambda x: ~(isnan(x) | isinf(x)))
heaviside = ufunc_like(np.heaviside, lambda x, at_zero: where(x == 0, at_zero, maximum(sign(x), 0)))


@numpy_function
def isposinf(x: ArrayLike) -> Array:
    """Whether each element is positive infinity."""
    return isinf(x) & ~signbit(x)


@numpy_function
def isneginf(x: ArrayLike) -> Array:
    """Whether each element is negative infinity."""
    return isinf(x) & signbit(x)


@numpy_function
def isreal(x: ArrayLike) -> Array:
    """Whether each imaginary part is 0."""
    return imag(x) == 0


@numpy_function
def iscomplex(x: ArrayLike) -> Array:
    """Whether each imaginary part is other than 0."""
    return imag(x) != 0


@numpy_function
def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: Any = None) -> Array:
    """`x` in another dtype. A cast from complex to real is refused: take `x.real`."""
    return placed(cast(as_array(x), as_dtype(dtype)), device)


@numpy_function
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The argument of a complex number."""
    z = as_array(z)
    result = arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return rad2deg(result) if deg else result


@numpy_function
def clip(
    a: ArrayLike, min: ArrayLike = None, max: ArrayLike = None, *, a_min: ArrayLike = None, a_max: ArrayLike = None
) -> Array:
    """`a`, limited to an interval. A bound of None is open."""
    x = as_array(a)
    for bound, limit in ((a_min, maximum), (min, maximum), (a_max, minimum), (max, minimum)):
        if type(bound) is int and x.dtype.kind in "iu":  # A bound beyond the dtype limits nothing.
            limits = np.iinfo(x.dtype)
            bound = builtins.max(bound, limits.min) if limit is maximum else builtins.min(bound, limits.max)
        x = x if bound is None else limit(x, bound)
    return x


@numpy_function
def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """`x`, with finite numbers in place of NaN and the infinities."""
    x = as_array(x)
    if x.dtype.kind != "f":
        return on_parts(lambda part: nan_to_num(part, copy, nan, posinf, neginf))(x) if x.dtype.kind == "c" else x
    largest = float(np.finfo(x.dtype).max)
    finite = where(x == -math.inf, -largest if neginf is None else neginf, where(isnan(x), nan, x))
    return where(x == math.inf, largest if posinf is None else posinf, finite)
