"""Symbolic sizes as users hold them. Each operator agrees with `int`, or raises."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfc.frontend.core import ranges
from tfc.frontend.core.attempts import is_describing, require_python, require_python_unless_long
from tfc.frontend.core.callers import is_asked_by_user, is_text_computed_with
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.trace import (
    current_scope,
    decided,
    escaped,
    expect,
    guard,
    has_example,
    holds,
    specialize,
    symbolic_trace,
)
from tfc.ir import dims
from tfc.ir.dims import Dim, DimExpr, Shape
from tfc.ir.errors import DTypeError, LimitError, RangeError, SizeDivisionError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.relations import Relation, at_most, equal, unequal
from tfc.ir.types import INT64, MAX_RANK


class _Scoped(Operators):
    """It belongs to the `jit` whose symbols it uses."""

    def __init__(self) -> None:
        self._scope = current_scope()

    def _stands_for(self) -> type:
        raise NotImplementedError

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """To `isinstance` in the user's code, it is what a call with fixed sizes has in its place."""
        return self._stands_for() if is_asked_by_user() else type(self)

    def _check_scope(self) -> None:
        if current_scope() is not self._scope:
            raise escaped(f"the symbolic size {self}", "a jitted function")

    def _operate(self, name: str, operands: tuple[Any, ...]) -> Any:
        if name in ("add", "multiply") and any(isinstance(x, list | tuple) for x in operands):
            return NotImplemented  # [0] * n is Python's repetition.
        if name in _LOGIC and all(isinstance(x, SizeCondition | bool) for x in operands):
            return _condition(_LOGIC[name](*map(as_dim, operands)))
        if all(is_size(x) or isinstance(x, SizeCondition) or type(x) in (float, complex) for x in operands):
            operands = tuple(as_size(x.expression) if isinstance(x, SizeCondition) else x for x in operands)
            if name in _DIVISIONS:
                _require_nonzero(operands[1])
            if name in _SIZE_OPERATORS and all(map(is_size, operands)) and _stays_a_size(name, operands):
                sizes = [as_dim(x) for x in operands]
                is_huge = any(isinstance(size, int) and abs(size) >= 2**63 for size in sizes)
                result = _SIZE_OPERATORS[name](*(map(specialize, sizes) if is_huge else sizes))
                is_numpy = any(isinstance(x, np.integer) or getattr(x, "is_numpy", False) for x in operands)
                return (
                    SymbolicSize(result.expression, True) if is_numpy and isinstance(result, SymbolicSize) else result
                )
        return super()._operate(name, operands)


def _stays_a_size(name: str, operands: tuple[Any, ...]) -> bool:
    """Not if it needs a value that Python cannot have."""
    if name not in ("power", "left_shift", "right_shift"):
        return True
    return has_example(dims.symbols([as_dim(operands[1])]))


class SymbolicSize(_Scoped):
    """An entry of `x.shape` that is known only at run time. With a float or an array it acts as a scalar."""

    def __init__(self, expression: Dim, is_numpy: bool = False) -> None:
        super().__init__()
        self._expression = expression
        # Once it has met a NumPy integer, it promotes as an int64 and not as an int.
        self.is_numpy = is_numpy

    def _stands_for(self) -> type:
        return np.int64 if self.is_numpy else int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """As in `np.prod(x.shape)`. Under a signature NumPy gets an object, which it multiplies as Python would."""
        if dtype is None and any(
            name not in symbolic_trace().scope.example for name in dims.symbols([self.expression])
        ):
            dtype = object
        result = np.empty((), INT64 if dtype is None else dtype)
        result.fill(self if result.dtype == object else self.__index__())
        return result

    @property
    def expression(self) -> Dim:
        if not isinstance(self._expression, int):
            self._check_scope()
        return self._expression

    def __repr__(self) -> str:
        return str(self.__index__() if self._counts_steps() and is_text_computed_with() else self._expression)

    def _counts_steps(self) -> bool:
        return not is_describing() and not self._scope.limits.keys().isdisjoint(dims.symbols([self._expression]))

    def _needs_value_as_text(self) -> bool:
        return self._has_example() or self._counts_steps()

    def __index__(self) -> int:
        return specialize(self.expression)

    def __float__(self) -> float:
        return float(self.__index__())

    def __hash__(self) -> int:
        # A key can outlive the trace in a library's cache, so from here on this size is its value.
        self._expression = self.__index__()
        return hash(self._expression)

    def __format__(self, spec: str) -> str:
        is_shown = not (self._needs_value_as_text() and is_text_computed_with())
        is_described = is_shown and (not spec or (is_describing() and not self._has_example()))
        return str(self._expression) if is_described else format(self.__index__(), spec)

    def __str__(self) -> str:
        return str(self.__index__() if self._needs_value_as_text() and is_text_computed_with() else self._expression)

    def _has_example(self) -> bool:
        return self._scope is current_scope() and has_example(dims.symbols([self._expression]))

    def __bool__(self) -> bool:
        return holds(unequal(self.expression, 0))

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None or digits >= 0 else round(self.__index__(), digits)

    def __trunc__(self) -> SymbolicSize:
        return self

    __floor__ = __ceil__ = __trunc__

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **kwargs: Any) -> Any:
        if how == "__call__" and not kwargs and ufunc.__name__ in _SIZE_OPERATORS and all(map(is_size, inputs)):
            return self._operate(ufunc.__name__, inputs)
        return super().__array_ufunc__(ufunc, how, *inputs, **kwargs)


class SizeCondition(_Scoped):
    """A comparison of sizes. `if` decides it while tracing, and an array function at run time."""

    def __init__(self, relation: Relation) -> None:
        super().__init__()
        self._relation = relation

    def _stands_for(self) -> type:
        return bool

    @property
    def expression(self) -> Dim:
        """1 or 0, as a `bool` is in arithmetic."""
        kind, left, right = self.relation
        gap = right - left
        if kind == "le":
            return dims.minimum(dims.maximum(gap + 1, 0), 1)
        differs = dims.minimum(dims.maximum(gap, -gap), 1)
        return differs if kind == "ne" else 1 - differs

    def __repr__(self) -> str:
        return str(self._relation)

    def __bool__(self) -> bool:
        return holds(self.relation)

    @property
    def relation(self) -> Relation:
        self._check_scope()
        return self._relation


def is_size(x: object) -> bool:
    return isinstance(x, SymbolicSize | int | np.integer)


def as_size(dim: Dim) -> Any:
    """For the user."""
    return SymbolicSize(dim) if isinstance(dim, DimExpr) else dim


def as_dim(size: Any) -> Dim:
    """From the user."""
    if isinstance(size, SymbolicSize | SizeCondition | DimExpr):
        return size if isinstance(size, DimExpr) else size.expression
    if not hasattr(size, "__index__") or getattr(size, "ndim", 0) > 0:
        raise DTypeError(f"a size must be an integer, not {size!r}", "Use // to divide sizes.")
    return operator.index(size)


def as_dims(sizes: Any) -> Shape:
    """One size, or any sequence of them. Here a traced integer is a size too."""
    is_sequence = isinstance(sizes, Iterable) and getattr(sizes, "ndim", 1) > 0
    return tuple(
        x._as_size() if hasattr(type(x), "_as_size") else as_dim(x) for x in (sizes if is_sequence else [sizes])
    )


def as_shape(sizes: Any) -> Shape:
    shape = as_dims(sizes)
    if len(shape) > MAX_RANK or any(isinstance(size, int) and size > MAX_AXIS_SIZE for size in shape):
        raise LimitError(f"an array has at most {MAX_RANK} axes, each of at most {MAX_AXIS_SIZE} elements")
    for size in shape:
        guard(at_most(0, size), f"the shape {shape} has a negative size")
    return shape


def _condition(relation: Relation) -> bool | SizeCondition:
    verdict = decided(relation)
    return SizeCondition(relation) if verdict is None else verdict


def _require_nonzero(divisor: Any) -> None:
    size = as_dim(divisor) if is_size(divisor) else int(divisor != 0)
    hint = "Python's numbers cannot be divided by zero. For inf or NaN, divide an array."
    guard(unequal(size, 0), f"the divisor {divisor} is zero", hint, SizeDivisionError)


def _within(size: Dim, limit: Dim) -> Dim:
    """`size` if its magnitude is at most `limit`, or else its value, for Python's unbounded arithmetic."""
    message, hint = f"arithmetic on the size {size} overflows 64 bits", "Multiply it by 1.0 first."
    if not has_example(dims.symbols([size])):
        (require_python if _passes(size, limit) else require_python_unless_long)(message)
    is_small = isinstance(size, int) or expect(at_most(dims.maximum(size, -size), limit), message, hint, RangeError)
    return size if is_small else specialize(size)


def _passes(size: Dim, limit: Dim) -> bool:
    """Whether it is known to, in the last step of the loops that are being traced."""
    scope = current_scope()
    excess = dims.maximum(size, -size) - limit
    for name, last in reversed(scope.limits.items()):
        excess = dims.substitute(excess, {name: last})
    return isinstance(excess := dims.substitute(excess, scope.example), int) and excess > 0


def largest_magnitude(size: Dim) -> int:
    def bound(atom: dims.Atom) -> int:
        if atom.text in (limits := current_scope().limits):
            return min(largest_magnitude(limits[atom.text]), MAX_AXIS_SIZE)
        return max([MAX_AXIS_SIZE, *map(largest_magnitude, atom.operands)])

    return sum(abs(coefficient) * math.prod(map(bound, monomial)) for monomial, coefficient in dims.terms(size))


def _product(a: Dim, b: Dim) -> Dim:
    if largest_magnitude(a) * largest_magnitude(b) < 2**63:
        return a * b
    a, b = (b, a) if isinstance(a, int) else (a, b)
    checked = _within(a, 2**62 // dims.maximum(dims.maximum(b, -b), 1))
    return a * b if checked == a else checked * specialize(b)


def _power(base: Dim, exponent: Dim) -> Any:
    count = specialize(exponent)  # It decides whether the result is an int or a float.
    if count < 0:
        _require_nonzero(as_size(base))
        return as_size(base) ** float(count)
    return as_size(
        dims.product(
            [base if largest_magnitude(base) ** count < 2**63 else _within(base, int(2 ** (62 / count)))] * count
        )
    )


def _shift_left(size: Dim, bits: Dim) -> Any:
    factor = 1 << specialize(bits)
    return as_size(_within(size, 2**62 // factor) * factor)


_DIVISIONS = ("divide", "floor_divide", "remainder", "divmod")
_LOGIC: dict[str, Callable[..., Relation]] = {
    "bitwise_and": lambda a, b: at_most(2, a + b),
    "bitwise_or": lambda a, b: at_most(1, a + b),
    "bitwise_xor": unequal,
}
_SIZE_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: as_size(a + b),
    "subtract": lambda a, b: as_size(a - b),
    "multiply": lambda a, b: as_size(_product(a, b)),
    "floor_divide": lambda a, b: as_size(a // b),
    "remainder": lambda a, b: as_size(a % b),
    "divmod": lambda a, b: (as_size(a // b), as_size(a % b)),
    "left_shift": _shift_left,
    "right_shift": lambda a, b: as_size(a // (1 << specialize(b))),
    "invert": lambda a: as_size(-a - 1),
    "power": _power,
    "negative": lambda a: as_size(-a),
    "positive": as_size,
    "absolute": lambda a: as_size(dims.maximum(a, -a)),
    "maximum": lambda a, b: as_size(ranges.larger(a, b, current_scope().limits)),
    "minimum": lambda a, b: as_size(ranges.smaller(a, b, current_scope().limits)),
    "equal": lambda a, b: _condition(equal(a, b)),
    "not_equal": lambda a, b: _condition(unequal(a, b)),
    "less": lambda a, b: _condition(at_most(a + 1, b)),
    "less_equal": lambda a, b: _condition(at_most(a, b)),
    "greater": lambda a, b: _condition(at_most(b + 1, a)),
    "greater_equal": lambda a, b: _condition(at_most(b, a)),
}
