"""Numbers that are typed on the command line."""

from __future__ import annotations

import ast
import cmath
import math
import re
import warnings
from typing import NamedTuple

import numpy as np

from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.types import DTYPE_NAMES

Number = bool | int | float | complex

# Python has no literals for these.
_NOT_FINITE = re.compile(r"[+-]?(inf|nan)")
# Beyond it, a float may not be the whole number that was typed.
_EXACT_IN_A_FLOAT = 2**53


class Literal(NamedTuple):
    text: str
    value: Number

    def as_dtype(self, dtype: np.dtype, name: str) -> np.generic:
        """A fraction may be rounded to the nearest float. Any other change of the value is an error."""
        if loss := _loss(self.value, dtype):
            raise DTypeError(f"argument {name} is {DTYPE_NAMES[dtype]}, and {self.text} {loss}")
        return dtype.type(self.value if dtype.kind == "c" else self.value.real)


def parse_literal(text: str) -> Literal | None:
    """None if it is no number."""
    if _NOT_FINITE.fullmatch(text):
        return Literal(text, float(text))
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has opinions on names such as 1in.npy.
            value = None if "#" in text else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError):
        return None
    if isinstance(value, float | complex) and not cmath.isfinite(value):
        raise ArgumentError(f"{text} is too large for a float", "Write inf if you mean that.")
    return Literal(text, value) if isinstance(value, Number) else None


def _loss(value: Number, dtype: np.dtype) -> str | None:
    if value.imag and dtype.kind != "c":
        return "has an imaginary part"
    if dtype.kind == "b":
        return None if value in (0, 1) else "is neither True nor False"
    if dtype.kind in "iu":
        return _loss_as_integer(value.real, np.iinfo(dtype))
    return _loss_as_float(value.real, np.finfo(dtype)) or _loss_as_float(value.imag, np.finfo(dtype))


def _loss_as_integer(value: float, limits: np.iinfo) -> str | None:
    if isinstance(value, float) and not value.is_integer():
        return "is not a whole number"
    if not limits.min <= value <= limits.max:
        return f"is outside its range of {limits.min} to {limits.max}"
    return (
        "must be written in digits to be exact"
        if isinstance(value, float) and abs(value) >= _EXACT_IN_A_FLOAT
        else None
    )


def _loss_as_float(value: float, limits: np.finfo) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    try:
        with np.errstate(all="ignore"):
            rounded = float(limits.dtype.type(value))
    except OverflowError:
        rounded = math.inf
    if math.isinf(rounded):
        return "is too large for it"
    if value and not rounded:
        return "would become 0"
    return f"would become {rounded:.0f}" if isinstance(value, int) and rounded != value else None
