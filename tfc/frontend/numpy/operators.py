"""Where Python's operators differ from the functions that they stand for."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, as_operand, weakened
from tfc.frontend.core.dispatch import FUNCTIONS
from tfc.frontend.functions.elementwise import power, sqrt, square
from tfc.frontend.functions.rounding import reciprocal
from tfc.frontend.mutation.layouts import UNKNOWN, is_in_order, like
from tfc.frontend.mutation.results import as_new, each_array
from tfc.frontend.numpy.python_numbers import as_python_would, stands_for_number
from tfc.ir.types import is_inexact


def python_operator(name: str, operands: tuple[Any, ...]) -> Any:
    """Python's operators on Python numbers give Python numbers, so these stay weak."""
    converted = [weakened(as_array(x)) if type(x) is bool else as_operand(x) for x in operands]
    if all(map(stands_for_number, converted)):
        return as_python_would(name, converted, _apply)
    result = _apply(name, converted)
    if name == "matmul":
        return as_new(result, None if result.ndim < 3 or all(map(is_in_order, operands)) else UNKNOWN)
    return each_array(lambda x: as_new(x, like(operands, x._type.shape) if x.ndim > 1 else None), result)


def _apply(name: str, operands: list[Any]) -> Any:
    if name == "power" and not isinstance(operands[1], Array):
        return _power_of_number(operands[0], operands[1])
    return FUNCTIONS[name](*operands)


def _power_of_number(x: Any, exponent: complex) -> Array:
    # NumPy's ** takes the same shortcuts, and they are more exact for complex numbers.
    if is_inexact(x.dtype) and isinstance(exponent, int | float) and exponent in (2, 0.5, -1):
        return {2: square, 0.5: sqrt, -1: reciprocal}[exponent](x)
    if x.dtype.kind == "b" and type(exponent) is int and exponent == 2:
        return square(x)
    is_fraction = x._is_weak and isinstance(exponent, int) and exponent < 0
    return power(x, float(exponent.real) if is_fraction else exponent)
