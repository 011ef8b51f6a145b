"""Real and complex numbers in a kernel. A complex one is two registers, so IREE never sees a complex type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfc.codegen.emit.code import Code
from tfc.codegen.emit.register import Register, select
from tfc.ir.types import real_dtype


class Complex(NamedTuple):
    real: Register
    imag: Register


Number: TypeAlias = Register | Complex


def partwise(function: Callable[..., Any], *numbers: Any) -> Any:
    """Apply `function` to real numbers, or to the real parts and then the imaginary parts of complex ones."""
    if isinstance(numbers[0], Complex):
        return Complex(*map(function, *numbers))
    return function(*numbers)


def literal(code: Code, value: Any, dtype: np.dtype, lanes: int = 1) -> Number:
    if dtype.kind == "c":
        return Complex(*(code.constant(part, real_dtype(dtype), lanes) for part in (np.real(value), np.imag(value))))
    return code.constant(value, dtype, lanes)


def choose(condition: Register, if_true: Number, if_false: Number) -> Number:
    return partwise(lambda a, b: select(condition, a, b), if_true, if_false)


def fold_lanes(combine: Callable[[Number, Number], Number], value: Number, lanes: int) -> Number:
    """Into a scalar, as a tree."""
    while lanes > 1:
        lanes //= 2
        halves = (partwise(lambda x, at=range(start, start + lanes): x.shuffle(x, at), value) for start in (0, lanes))
        value = combine(*halves)
    return value


class NumberVariable:
    """A mutable number, real or complex."""

    def __init__(self, initial: Number) -> None:
        self._parts = partwise(lambda part: part.code.variable(part), initial)

    @property
    def value(self) -> Any:
        return partwise(lambda variable: variable.value, self._parts)

    @value.setter
    def value(self, new: Number) -> None:
        partwise(lambda variable, part: setattr(variable, "value", part), self._parts, new)
