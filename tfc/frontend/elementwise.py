"""NumPy's ufuncs, and the other functions that work on each element alone."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.bind import bind
from tfc.frontend.broadcasting import broadcast_together, stretch
from tfc.frontend.conversion import (
    ArrayLike,
    DTypeLike,
    Operand,
    as_array,
    as_dtype,
    as_operand,
    cast,
    cast_for,
    check,
    is_weak,
    promote,
    promotion_key,
    weakened,
)
from tfc.frontend.dispatch import FUNCTIONS, numpy_function
from tfc.frontend.sizes import SymbolicSize, is_size
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, UnsupportedError
from tfc.ir.types import BOOL, INT64, is_inexact

Function = Callable[..., Any]


def _ufunc(ufunc: np.ufunc, formula: Function, prepare: Function = cast_for) -> Function:
    """`formula` gets operands of one shape, in the dtypes of NumPy's loop."""
    name = ufunc.__name__

    def function(*args: ArrayLike, dtype: DTypeLike = None) -> Any:
        if len(args) != ufunc.nin:
            raise UnsupportedError(f"{name} takes {ufunc.nin} arrays and no output, and was given {len(args)}")
        operands = [as_operand(x) if dtype is None else as_array(x, dtype) for x in args]
        return formula(*broadcast_together(name, prepare(ufunc, operands)))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `numpy.{name}`."
    return numpy_function(function)


def _primitive(op: ops.Op, **by_kind: ops.Op | Function) -> Function:
    """`op`, or for the dtype kinds that are named (as in `biu=`) another op or formula."""

    def formula(*operands: Array) -> Array:
        kind = operands[0].dtype.kind
        chosen = next((special for kinds, special in by_kind.items() if kind in kinds), op)
        return bind(chosen, *operands) if isinstance(chosen, ops.Op) else chosen(*operands)

    return formula


def _same(x: Array) -> Array:
    return x


def _filled(value: Any) -> Function:
    return lambda x: stretch(as_array(value), x._type.shape)


def _python_operator(name: str, operands: tuple[Any, ...]) -> Any:
    """Python's operators on Python numbers give Python numbers, so these stay weak."""
    converted = [as_operand(x) for x in operands]
    if name == "power" and not isinstance(converted[1], Array):
        result = _power_of_number(converted[0], converted[1])
    else:
        result = FUNCTIONS[name](*converted)
    if builtins.all(map(is_weak, converted)):
        return tuple(map(weakened, result)) if name == "divmod" else weakened(result)
    return result


def _power_of_number(x: Any, exponent: complex) -> Array:
    # NumPy's ** takes the same shortcuts, and they are more exact for complex numbers.
    if is_inexact(x.dtype) and isinstance(exponent, int | float) and exponent in (2, 0.5, -1):
        return {2: square, 0.5: sqrt, -1: reciprocal}[exponent](x)
    is_fraction = x._is_weak and isinstance(exponent, int) and exponent < 0
    return power(x, float(exponent.real) if is_fraction else exponent)


numpy_function(_python_operator, "operator")


@numpy_function
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x` where `condition` holds and `y` elsewhere. The side that is not chosen adds nothing to a derivative."""
    return bind(ops.select, *broadcast_together("where", [as_array(condition, BOOL), *promote(x, y)]))


@numpy_function
def real(val: ArrayLike) -> Array:
    """The real part."""
    return _primitive(ops.real, biuf=_same)(as_array(val))


@numpy_function
def imag(val: ArrayLike) -> Array:
    """The imaginary part."""
    x = as_array(val)
    return _primitive(ops.imag, biuf=_filled(x.dtype.type(0)))(x)


def _on_parts(function: Function) -> Function:
    return lambda z: bind(ops.complex, function(z.real), function(z.imag))


add = _ufunc(np.add, _primitive(ops.add, b=ops.or_))
subtract = _ufunc(np.subtract, _primitive(ops.sub))
multiply = _ufunc(np.multiply, _primitive(ops.mul, b=ops.and_))
divide = true_divide = _ufunc(np.divide, _primitive(ops.div))
negative = _ufunc(np.negative, _primitive(ops.neg))
positive = _ufunc(np.positive, _same)
absolute = abs = _ufunc(np.absolute, _primitive(ops.abs, bu=_same))
fabs = _ufunc(np.fabs, _primitive(ops.abs))
sign = _ufunc(np.sign, _primitive(ops.sign, u=lambda x: cast(x != 0, x.dtype)))
signbit = _ufunc(np.signbit, _primitive(ops.signbit))
copysign = _ufunc(np.copysign, lambda x, y: where(signbit(x) == signbit(y), x, -x))
conjugate = conj = _ufunc(np.conjugate, _primitive(ops.conj, iuf=_same))
square = _ufunc(np.square, lambda x: x * x)
reciprocal = _ufunc(np.reciprocal, lambda x: _truncating_divide(_filled(x.dtype.type(1))(x), x))

floor = _ufunc(np.floor, _primitive(ops.floor, biu=_same))
ceil = _ufunc(np.ceil, _primitive(ops.ceil, biu=_same))
trunc = _ufunc(np.trunc, lambda x: where(x < 0, ceil(x), floor(x)))
rint = _ufunc(np.rint, _primitive(ops.rint, c=_on_parts(_primitive(ops.rint))))

exp = _ufunc(np.exp, _primitive(ops.exp))
exp2 = _ufunc(np.exp2, _primitive(ops.exp2))
expm1 = _ufunc(np.expm1, _primitive(ops.expm1))
log = _ufunc(np.log, _primitive(ops.log))
log2 = _ufunc(np.log2, _primitive(ops.log2))
log10 = _ufunc(np.log10, _primitive(ops.log10))
log1p = _ufunc(np.log1p, _primitive(ops.log1p))
sqrt = _ufunc(np.sqrt, _primitive(ops.sqrt))
cbrt = _ufunc(np.cbrt, _primitive(ops.cbrt))
sin = _ufunc(np.sin, _primitive(ops.sin))
cos = _ufunc(np.cos, _primitive(ops.cos))
tan = _ufunc(np.tan, _primitive(ops.tan))
arcsin = asin = _ufunc(np.arcsin, _primitive(ops.asin))
arccos = acos = _ufunc(np.arccos, _primitive(ops.acos))
arctan = atan = _ufunc(np.arctan, _primitive(ops.atan))
arctan2 = atan2 = _ufunc(np.arctan2, _primitive(ops.atan2))
hypot = _ufunc(np.hypot, _primitive(ops.hypot))
sinh = _ufunc(np.sinh, _primitive(ops.sinh))
cosh = _ufunc(np.cosh, _primitive(ops.cosh))
tanh = _ufunc(np.tanh, _primitive(ops.tanh))
arcsinh = asinh = _ufunc(np.arcsinh, _primitive(ops.asinh))
arccosh = acosh = _ufunc(np.arccosh, _primitive(ops.acosh))
arctanh = atanh = _ufunc(np.arctanh, _primitive(ops.atanh))
deg2rad, radians = (_ufunc(ufunc, lambda x: x * (math.pi / 180)) for ufunc in (np.deg2rad, np.radians))
rad2deg, degrees = (_ufunc(ufunc, lambda x: x * (180 / math.pi)) for ufunc in (np.rad2deg, np.degrees))


def _log_of_sum_of_exponentials(x: Array, y: Array) -> Array:
    # The branches are smooth formulas of the whole function, so derivatives of every order are right at x == y.
    larger, smaller = where(x > y, x, y), where(x > y, y, x)
    return where(isinf(larger) & (x == y), x, larger + log1p(exp(smaller - larger)))


logaddexp = _ufunc(np.logaddexp, _log_of_sum_of_exponentials)


def _signed_power(x: Array, y: Array) -> Array:
    message, hint = "an integer is raised to a negative integer power", "Make the base a float."
    check((y >= 0).all(), ArgumentError, message, hint)
    return bind(ops.pow, x, y)


power = pow = _ufunc(np.power, _primitive(ops.pow, i=_signed_power))
float_power = _ufunc(np.float_power, _primitive(ops.pow))


def _with_safe_divisor(op: ops.Op) -> Function:
    # StableHLO leaves an integer division by zero to each consumer, and NumPy gives 0.
    return lambda x, y: where(y == 0, 0, bind(op, x, where(y == 0, 1, y)))


_truncating_divide: Function = _primitive(ops.div, iu=_with_safe_divisor(ops.div))
_fmod = _primitive(ops.fmod, iu=_with_safe_divisor(ops.fmod))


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
    # A zero remainder has the divisor's sign. Both branches keep the derivative of `remainder`.
    return quotient, where(signbit(y), -(0 - remainder), remainder + 0)


def stop_gradient_of(x: Array) -> Array:
    return weakened(bind(ops.stop_gradient, x), x._is_weak)


fmod = _ufunc(np.fmod, _fmod)
divmod = _ufunc(np.divmod, _divmod)
floor_divide = _ufunc(np.floor_divide, lambda x, y: _divmod(x, y)[0])
remainder = mod = _ufunc(np.remainder, lambda x, y: _divmod(x, y)[1])


def _also_for_sizes(function: Function) -> Function:
    def extremum(*args: ArrayLike, **options: Any) -> Any:
        symbolic = [x for x in args if isinstance(x, SymbolicSize)]
        if symbolic and not options and builtins.all(map(is_size, args)):
            return symbolic[0]._operate(function.__name__, args)
        return function(*args, **options)

    return functools.update_wrapper(extremum, function)


maximum = _also_for_sizes(_ufunc(np.maximum, _primitive(ops.maximum)))
minimum = _also_for_sizes(_ufunc(np.minimum, _primitive(ops.minimum)))
fmax = _ufunc(np.fmax, lambda x, y: where(isnan(y), x, where(isnan(x), y, maximum(x, y))))
fmin = _ufunc(np.fmin, lambda x, y: where(isnan(y), x, where(isnan(x), y, minimum(x, y))))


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


equal = _ufunc(np.equal, _primitive(ops.eq), _comparable)
not_equal = _ufunc(np.not_equal, _primitive(ops.ne), _comparable)
less = _ufunc(np.less, _primitive(ops.lt), _comparable)
less_equal = _ufunc(np.less_equal, _primitive(ops.le), _comparable)
greater = _ufunc(np.greater, lambda x, y: bind(ops.lt, y, x), _comparable)
greater_equal = _ufunc(np.greater_equal, lambda x, y: bind(ops.le, y, x), _comparable)

isnan: Function = _ufunc(np.isnan, lambda x: x != x)
isinf = _ufunc(np.isinf, lambda x: (abs(x.real) == math.inf) | (abs(x.imag) == math.inf))
isfinite = _ufunc(np.isfinite, lambda x: ~(isnan(x) | isinf(x)))


def _as_booleans(ufunc: np.ufunc, operands: list[Operand]) -> list[Array]:
    return [cast(x, BOOL) for x in operands]


logical_not = _ufunc(np.logical_not, _primitive(ops.not_), _as_booleans)
logical_and = _ufunc(np.logical_and, _primitive(ops.and_), _as_booleans)
logical_or = _ufunc(np.logical_or, _primitive(ops.or_), _as_booleans)
logical_xor = _ufunc(np.logical_xor, _primitive(ops.xor), _as_booleans)
invert = bitwise_not = bitwise_invert = _ufunc(np.invert, _primitive(ops.not_))
bitwise_and = _ufunc(np.bitwise_and, _primitive(ops.and_))
bitwise_or = _ufunc(np.bitwise_or, _primitive(ops.or_))
bitwise_xor = _ufunc(np.bitwise_xor, _primitive(ops.xor))
left_shift = bitwise_left_shift = _ufunc(np.left_shift, _primitive(ops.shift_left))
right_shift = bitwise_right_shift = _ufunc(np.right_shift, _primitive(ops.shift_right))


@numpy_function
def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True) -> Array:
    """`x` in another dtype. A cast from complex to real is refused: take `x.real`."""
    return cast(as_array(x), as_dtype(dtype))


@numpy_function
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The argument of a complex number."""
    result = arctan2(imag(z), real(z))
    return rad2deg(result) if deg else result


@numpy_function
def clip(
    a: ArrayLike, a_min: ArrayLike = None, a_max: ArrayLike = None, *, min: ArrayLike = None, max: ArrayLike = None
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
def round(a: ArrayLike, decimals: int = 0) -> Array:
    """`a`, rounded to `decimals` places, with halves going to even."""
    x, scale = as_array(a), 10.0 ** builtins.abs(decimals)
    if x.dtype.kind == "c":
        return _on_parts(lambda part: round(part, decimals))(x)
    if decimals < 0:
        return cast(rint(x / scale) * scale, x.dtype)
    return x if x.dtype.kind in "iu" else rint(x * scale) / scale if decimals else rint(x)


around = numpy_function(round, "around")


@numpy_function
def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """`x`, with finite numbers in place of NaN and the infinities."""
    x = as_array(x)
    if x.dtype.kind != "f":
        return _on_parts(lambda part: nan_to_num(part, copy, nan, posinf, neginf))(x) if x.dtype.kind == "c" else x
    largest = float(np.finfo(x.dtype).max)
    finite = where(x == -math.inf, -largest if neginf is None else neginf, where(isnan(x), nan, x))
    return where(x == math.inf, largest if posinf is None else posinf, finite)


@numpy_function
def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, element by element."""
    x, y, _ = promote(a, b, 1.0)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & isfinite(y)) | (x == y)
    return close | (isnan(x) & isnan(y)) if equal_nan else close
