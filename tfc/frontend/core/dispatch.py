"""Array functions by their NumPy names, which is how operators, methods and NumPy itself find them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tfc.ir.errors import UnsupportedError

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
# The same, as users call them: with views, `out=`, and results that share nothing by accident.
PUBLISHED: dict[str, Callable[..., Any]] = {}

_ARRAY_LIKE = (float, int, np.ndarray, np.generic, complex, list, tuple)


def numpy_function(function: F, name: str = "") -> F:
    """Make `function` what NumPy's function of that name does for tfc's arrays."""
    FUNCTIONS[name or function.__name__] = function
    return function


def method(name: str) -> Callable[..., Any]:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        return call_named(name, (self, *args), kwargs)

    call.__name__, call.__doc__ = name.rpartition(".")[2], None if "." in name else f"As `tfc.{name}`."
    return call


def call_named(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name not in PUBLISHED:
        hint = "Write it with functions that tfc has. Where no derivative is needed, call it outside jit."
        raise UnsupportedError(f"tfc has no version of numpy.{name}", hint)
    return PUBLISHED[name](*args, **kwargs)


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Operators, *others: Any) -> Any:
        if others and not is_array_like(others[0]):
            return NotImplemented
        return self._operate(name, (*others, self) if reflected else (self, *others))

    return apply


def is_array_like(x: object) -> bool:
    return isinstance(x, (Operators, *_ARRAY_LIKE)) or hasattr(x, "__dlpack__")


def _both(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(name), _operator(name, reflected=True)


class Operators:
    """Python's operators and NumPy's protocols, for anything that tfc's functions accept."""

    __slots__ = ()

    def _operate(self, name: str, operands: tuple[Any, ...]) -> Any:
        return FUNCTIONS["operator"](name, operands)

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("subtract")
    __mul__, __rmul__ = _both("multiply")
    __truediv__, __rtruediv__ = _both("divide")
    __floordiv__, __rfloordiv__ = _both("floor_divide")
    __mod__, __rmod__ = _both("remainder")
    __divmod__, __rdivmod__ = _both("divmod")
    __pow__, __rpow__ = _both("power")
    __matmul__, __rmatmul__ = _both("matmul")
    __and__, __rand__ = _both("bitwise_and")
    __or__, __ror__ = _both("bitwise_or")
    __xor__, __rxor__ = _both("bitwise_xor")
    __lshift__, __rlshift__ = _both("left_shift")
    __rshift__, __rrshift__ = _both("right_shift")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("less", "less_equal", "greater", "greater_equal"))
    __neg__, __pos__, __abs__, __invert__ = map(_operator, ("negative", "positive", "absolute", "invert"))
    __eq__: Any = _operator("equal")
    __ne__: Any = _operator("not_equal")

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if how == "__call__" else f"{ufunc.__name__}.{how}"
        options = {"axis": 0, **kwargs} if how in ("reduce", "accumulate") else kwargs
        return FUNCTIONS["numpy.answer"](name, getattr(ufunc, how), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return FUNCTIONS["numpy.answer"](name, function, args, kwargs)
