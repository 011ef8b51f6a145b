"""Operators on traced values that all stand for Python's numbers. Each gives what Python would, or raises."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import require_python_unless_long
from tfc.frontend.core.conversion import PYTHON_NUMBERS, as_array, cast, check, weakened, with_magnitude
from tfc.frontend.core.trace import Trace
from tfc.frontend.functions.elementwise import exp2, minimum, stop_gradient_of, where
from tfc.ir.errors import ArgumentError, DTypeError, RangeError, SizeDivisionError
from tfc.ir.types import BOOL, INT64

_FLOAT64 = np.dtype(np.float64)
_LIMIT = 2**63
_LOGIC = ("bitwise_and", "bitwise_or", "bitwise_xor")
_DIVISIONS = ("divide", "floor_divide", "remainder", "divmod")

# The operators whose integer result can leave 64 bits, on floats.
_ROUGHLY: dict[str, Callable[..., Array]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "power": operator.pow,
    "left_shift": lambda a, b: a * exp2(minimum(b, 100)),
    "negative": operator.neg,
    "absolute": abs,
    "floor_divide": lambda a, b: where(b == 0, 0, a / b),
}
# From bounds on the magnitudes of the operands, one on that of the result.
_BOUNDS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("add", "subtract"), operator.add),
    **dict.fromkeys(("negative", "positive", "absolute", "floor_divide", "right_shift"), lambda a, *_: a),
    "multiply": operator.mul,
    "remainder": lambda _, b: b,
    "power": lambda a, b: max(a, 1) ** min(b, 64),
    "left_shift": lambda a, b: a << min(b, 64),
}


def stands_for_number(x: Any) -> bool:
    """So does an argument that a signature declares to be "i64[]", though it promotes as NumPy's integer."""
    if not isinstance(x, Array):
        return type(x) in PYTHON_NUMBERS
    return x._is_weak or (x._is_scalar and type(x._trace) is Trace and x._value in x._trace.magnitudes)


def _kind(x: Any) -> str:
    return x.dtype.kind if isinstance(x, Array) else {int: "i", float: "f", complex: "c"}[type(x)]


def as_python_would(name: str, operands: list[Any], apply: Callable[[str, list[Any]], Any]) -> Any:
    kinds, is_weak = "".join(map(_kind, operands)), all(getattr(x, "_is_weak", True) for x in operands)
    if name == "invert" and kinds == "b":
        raise DTypeError("~ of a Python bool is an integer, -1 or -2", "Write np.logical_not(x).")
    if name not in _LOGIC or kinds != "bb":  # In arithmetic, a bool is an integer.
        operands = [with_magnitude(weakened(cast(x, INT64)), 1) if k == "b" else x for x, k in zip(operands, kinds)]
    if is_weak:
        _check_operands(name, operands)
    result = apply(name, operands)
    if name == "divmod":
        return as_python_would("floor_divide", operands, apply), weakened(result[1], is_weak)
    if result.dtype == INT64:
        bound = _BOUNDS[name](*map(magnitude_of, operands)) if name in _BOUNDS else _LIMIT
        if bound >= _LIMIT and name in _ROUGHLY and not _divides_safely(name, operands):
            if _may_grow_fast(name, operands):
                require_python_unless_long("Python's integer may grow past 64 bits")
            _check_fits(name, operands, result)
        return with_magnitude(weakened(result, is_weak), min(bound, _LIMIT))
    return weakened(result, is_weak)


def magnitude_of(x: Any) -> int:
    if not isinstance(x, Array) or x._host is not None:
        return abs(int(x))
    return x._trace.magnitudes.get(x._value, _LIMIT) if type(x._trace) is Trace else _LIMIT


def _may_grow_fast(name: str, operands: list[Any]) -> bool:
    """As opposed to a count."""
    is_sum_of_large = name in ("add", "subtract") and min(map(magnitude_of, operands)) >= _LIMIT
    return is_sum_of_large or name in ("multiply", "power", "left_shift")


def _divides_safely(name: str, operands: list[Any]) -> bool:
    return name == "floor_divide" and type(operands[1]) is int and operands[1] != -1


def _plain(x: Any, dtype: np.dtype | None = None) -> Array:
    return stop_gradient_of(as_array(x, dtype))


def _require(condition: Array, *failure: Any) -> None:
    if condition._host is None or not condition._host:
        check(condition, *failure)


def _check_operands(name: str, operands: list[Any]) -> None:
    hint = "For NumPy's inf or NaN, call NumPy's function, such as np.divide or np.power."
    if name in _DIVISIONS:
        _require(_plain(operands[1], BOOL), SizeDivisionError, "a Python number is divided by zero", hint)
    elif name.endswith("_shift") and not (type(operands[1]) is int and operands[1] >= 0):
        _require(_plain(operands[1]) >= 0, ArgumentError, "a Python integer is shifted by a negative count")
    elif name == "power" and "c" not in map(_kind, operands):
        base, exponent = (_plain(x, _FLOAT64) for x in operands)
        if exponent._host is None or exponent._host < 0:
            _require((base != 0) | ~(exponent < 0), SizeDivisionError, "0 is raised to a negative power", hint)
        is_whole = _kind(operands[1]) == "i" or (exponent._host is not None and float(exponent).is_integer())
        if not is_whole and (base._host is None or base._host < 0):
            is_complex = (base < 0) & (base > -np.inf) & (exponent % 1 > 0)
            _require(~is_complex, ArgumentError, "a fractional power of a negative Python number is complex", hint)


def _check_fits(name: str, operands: list[Any], result: Array) -> None:
    """A result that has wrapped is off by a multiple of 2**64, which rounding cannot hide."""
    rough = _ROUGHLY[name](*(as_array(x, _FLOAT64) for x in operands))
    message, hint = "arithmetic on a Python integer overflows 64 bits", "Multiply it by 1.0 first."
    _require(abs(rough - as_array(result, _FLOAT64)) < 2.0**62, RangeError, message, hint)


def rounded(x: Array, digits: int | None = None) -> Array:
    """Python's `round`, which without `digits` gives a Python integer."""
    if digits is not None:
        return weakened(x.round(digits), x._is_weak)
    if x.dtype.kind == "f":
        _require((abs(_plain(x, _FLOAT64)) < 2.0**63).all(), RangeError, "round gives no integer that fits in 64 bits")
    return weakened(as_array(x.round(), INT64), not x.ndim)
