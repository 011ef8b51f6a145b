"""How Python and NumPy find tfc's functions. This room only declares; `frontend.numpy` connects the two."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np

from tfc.frontend.core.sparsity import SciPy, is_scipy_class, is_scipy_operator

F = TypeVar("F", bound=Callable[..., Any])

# By NumPy's names, for its protocols. tfc's own code imports a function, and never looks it up.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
# By SciPy's public names, such as "scipy.linalg.lu_factor". Each has SciPy's own signature.
SCIPY_FUNCTIONS: dict[str, Callable[..., Any]] = {}

_ARRAY_LIKE = (float, int, np.ndarray, np.generic, complex, list, tuple)
_WITH_SPARSE: dict[str, Callable[[Any, Any], Any]] = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul},
    **{"divide": operator.truediv, "matmul": operator.matmul},
}


def numpy_function(function: F, name: str = "") -> F:
    """Make `function` what NumPy's function of that name does for tfc's arrays."""
    FUNCTIONS[name or function.__name__] = function
    return function


def scipy_function(module: str, name: str = "") -> Callable[[F], F]:
    """Make a function what the one of that name in `scipy.<module>` does for traced arrays."""

    def register(function: F) -> F:
        SCIPY_FUNCTIONS[f"scipy.{module}.{name or function.__name__}"] = function
        return function

    return register


def add_members(cls: type, **members: Any) -> None:
    """Methods and properties call functions that need the class, so the room of those functions adds them."""
    for name, member in members.items():
        setattr(cls, name, member)


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Operators, *others: Any) -> Any:
        if others and not is_array_like(others[0]):
            if name in _WITH_SPARSE and is_scipy_class(type(others[0])):
                matrix = SciPy.as_constant(others[0])
                return _WITH_SPARSE[name](*((matrix, self) if reflected else (self, matrix)))
            if name == "multiply" and not reflected and is_scipy_operator(others[0]):
                return self * SCIPY_FUNCTIONS["scipy.sparse.linalg.aslinearoperator"](others[0])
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

    _apply_operator: ClassVar[Callable[[str, tuple[Any, ...]], Any]]
    __array_ufunc__: ClassVar[Any]

    def _operate(self, name: str, operands: tuple[Any, ...]) -> Any:
        return Operators._apply_operator(name, operands)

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
