"""Where Python's operators differ from the functions that they stand for."""

from __future__ import annotations

from typing import Any

from tfc.frontend.array import Array
from tfc.frontend.conversion import (
    as_operand,
    is_weak,
    weakened,
)
from tfc.frontend.dispatch import FUNCTIONS, numpy_function
from tfc.frontend.elementwise import power, sqrt, square
from tfc.frontend.rounding import reciprocal
from tfc.ir.types import is_inexact


def _python_operator(name: str, operands: tuple[Any, ...]) -> Any:
    """Python's operators on Python numbers give Python numbers, so these stay weak."""
    converted = list(map(as_operand, operands))
    if name == "power" and not isinstance(converted[1], Array):
        result = _power_of_number(converted[0], converted[1])
    else:
        result = FUNCTIONS[name](*converted)
    if all(map(is_weak, converted)):
        return tuple(map(weakened, result)) if name == "divmod" else weakened(result)
    return result


def _power_of_number(x: Any, exponent: complex) -> Array:
    # NumPy's ** takes the same shortcuts, and they are more exact for complex numbers.
    if is_inexact(x.dtype) and isinstance(exponent, int | float) and exponent in (2, 0.5, -1):
        return {2: square, 0.5: sqrt, -1: reciprocal}[exponent](x)
    if x.dtype.kind == "b" and type(exponent) is int and exponent == 2:
        return square(x)
    is_fraction = x._is_weak and isinstance(exponent, int) and exponent < 0
    return power(x, float(exponent.real) if is_fraction else exponent)


numpy_function(_python_operator, "operator")
