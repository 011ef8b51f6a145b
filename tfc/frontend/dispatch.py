"""Array functions by their NumPy names, which is how operators, methods and NumPy itself find them."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tfc.ir.errors import UnsupportedError

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}

_ARRAY_LIKE = (float, int, np.ndarray, np.generic, complex, list, tuple)
# For these, NumPy's `order` is only a layout in memory, which no result of a tfc.Array depends on.
_MAKERS = {
    *("array", "asarray", "astype", "copy", "empty", "eye", "full", "ones", "zeros"),
    *("empty_like", "full_like", "ones_like", "zeros_like"),
}
_WRITERS = ("copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask")


def numpy_function(function: F, name: str = "") -> F:
    """Make `function` what NumPy's function of that name does for tfc's arrays."""
    FUNCTIONS[name or function.__name__] = function
    return function


def method(name: str) -> Callable[..., Any]:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _call(name, (self, *args), kwargs)

    call.__name__, call.__doc__ = name.rpartition(".")[2], None if "." in name else f"As `tfc.{name}`."
    return call


def _call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name not in FUNCTIONS:
        if name in _WRITERS or name.endswith(".at"):
            hint = "Write x = x.at[index].set(value), or use .add, .multiply, .min or .max."
            raise UnsupportedError(f"numpy.{name} changes an array in place, and a tfc.Array is immutable", hint)
        hint = "Write it with functions that tfc has. Where no derivative is needed, call np.asarray(x) first."
        raise UnsupportedError(f"tfc has no version of numpy.{name}", hint)
    if kwargs.pop("out", None) is not None:
        hint = "Write y = y + x in place of y += x, or use the result."
        raise UnsupportedError(f"numpy.{name} cannot write a tfc.Array into an existing array", hint)
    if name in _MAKERS and kwargs.get("order", "") in (None, "C", "F", "A", "K"):
        del kwargs["order"]
    try:
        return FUNCTIONS[name](*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(FUNCTIONS[name]).bind(*args, **kwargs)
        except TypeError as mismatch:
            raise UnsupportedError(f"tfc's {name} does not take these arguments: {mismatch}") from None
        raise


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Operators, *others: Any) -> Any:
        if others and not _is_array_like(others[0]):
            return NotImplemented
        return self._operate(name, (*others, self) if reflected else (self, *others))

    return apply


def _is_array_like(x: object) -> bool:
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
        return _call(name, inputs, {"axis": 0, **kwargs} if how in ("reduce", "accumulate") else kwargs)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _call(f"{function.__module__}.{function.__name__}".removeprefix("numpy."), args, dict(kwargs))
