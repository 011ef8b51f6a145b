"""Gives arrays their operators, methods and properties, and NumPy its way to tfc's functions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.algorithms.sorting import partition, sort
from tfc.frontend.core.array import Array, Tracer, Variable
from tfc.frontend.core.conversion import ArrayLike, as_array, as_operand, weakened
from tfc.frontend.core.dispatch import FUNCTIONS, Operators, add_members
from tfc.frontend.core.sparsity import is_scipy_operator_asking
from tfc.frontend.functions.manipulation import ravel
from tfc.frontend.indexing.keys import At
from tfc.frontend.mutation import exports, flags, views, writes
from tfc.frontend.mutation.results import as_new
from tfc.frontend.numpy import printing, ufunc_methods  # noqa: F401  They name further functions for NumPy.
from tfc.frontend.numpy.array_api import array_namespace
from tfc.frontend.numpy.operators import python_operator
from tfc.frontend.numpy.protocols import array_function, array_ufunc
from tfc.frontend.numpy.public import PUBLIC, takes_operands
from tfc.frontend.numpy.python_numbers import rounded
from tfc.frontend.recipes.book import with_recipes
from tfc.ir.errors import ArgumentError

_AS_FUNCTIONS = (
    *("sum", "prod", "max", "min", "any", "all", "mean", "var", "std", "argmax", "argmin", "cumsum", "cumprod"),
    *("argsort", "argpartition", "searchsorted", "nonzero", "clip", "round", "astype", "dot", "diagonal", "trace"),
    *("ravel", "squeeze", "swapaxes", "repeat", "put", "take", "take_axis", "take_rows", "take_cols", "take_block"),
    "index_select",
)
_OTHER_OPERATORS = ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert")
_IN_PLACE = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide"},
    **{"mod": "remainder", "pow": "power", "matmul": "matmul", "lshift": "left_shift", "rshift": "right_shift"},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
}


def _method(name: str, takes_many: bool = False) -> Callable[..., Any]:
    """One that `takes_many` has `x.reshape(2, 3)` for `reshape(x, (2, 3))`."""

    def call(self: Array, *args: Any, **kwargs: Any) -> Any:
        return PUBLIC[name](self, *([args] if takes_many and len(args) > 1 else args), **kwargs)

    call.__name__, call.__doc__ = name, f"As `tfc.{name}`."
    return with_recipes(call, takes_operands(name))


def _settable(read: Callable[[Array], Array]) -> property:
    """`x.real = v` is `x.real[...] = v`."""
    return property(read, lambda self, value: read(self).__setitem__(..., value))


def _operator(name: str) -> Callable[..., Any]:
    """`**` has other formulas for some exponents."""
    return with_recipes(vars(Operators)[name], takes_operands=name != "__pow__")


def _in_place(name: str) -> Callable[..., Any]:
    return lambda self, other: writes.operate(name, self, other)


class _Indexer:
    """`x.at`."""

    def __init__(self, x: Array) -> None:
        self._x = x

    def __getitem__(self, key: Any) -> At:
        return _PublicAt(as_operand(self._x), key)  # type: ignore[arg-type]


class _PublicAt(At):
    def get(self, **options: Any) -> Array:
        return as_new(super().get(**options))

    def _update(self, combine: str, values: Any, mode: str) -> Array:
        return as_new(super()._update(combine, values, mode))


def _copy(x: Array, order: str = "C") -> Array:
    return x._snapshot() if x._is_scalar else PUBLIC["copy"](x, order=order)


def _flatten(x: Array, order: str = "C") -> Array:
    return as_new(ravel(x, order))


def _conj(x: Array) -> Array:
    """NumPy's method gives a real array itself."""
    if x._is_weak:
        return _part("conjugate", x)
    return PUBLIC["conjugate"](x) if x.dtype.kind == "c" or x._is_scalar else x


def _part(name: str, x: Array) -> Array:
    """That of a Python number is one too."""
    if x._is_weak:
        return x if name != "imag" and x.dtype.kind != "c" else weakened(FUNCTIONS[name](x))
    return PUBLIC[name](x)


def _sort(x: Array, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
    writes.update(x, lambda _, old: sort(old, int(axis), kind), as_array(x))


def _partition(x: Array, kth: ArrayLike, axis: int = -1) -> None:
    writes.update(x, lambda _, old: partition(old, kth, int(axis)), as_array(x))


def _to_numpy(x: Array, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    if copy is False and x.device.target != "cpu":
        raise ArgumentError(f"an array on {x.device} reaches NumPy only as a copy", "Leave out copy=False.")
    if x._trace:
        if is_scipy_operator_asking(sys._getframe().f_back):
            return np.empty((), object)
        x._leaving("a NumPy array")
    is_copy = copy or (dtype is not None and dtype != x.dtype)
    return np.asarray(exports.laid_out(x), dtype, copy=copy) if is_copy else exports.lend(x)


add_members(Operators, __array_ufunc__=array_ufunc, __array_function__=array_function)
add_members(Operators, _apply_operator=staticmethod(python_operator))
for _name in (*_IN_PLACE, *(f"r{name}" for name in _IN_PLACE), *_OTHER_OPERATORS):
    add_members(Array, **{f"__{_name}__": _operator(f"__{_name}__")})
add_members(Array, **{name: _method(name) for name in _AS_FUNCTIONS})
add_members(Array, **{name: _method(name, takes_many=True) for name in ("reshape", "transpose")})
add_members(Array, **{f"__i{operator}__": _in_place(name) for operator, name in _IN_PLACE.items()})
add_members(Array, T=property(_method("transpose")), mT=property(_method("matrix_transpose")), at=property(_Indexer))
add_members(Array, real=_settable(lambda x: _part("real", x)), imag=_settable(lambda x: _part("imag", x)))
add_members(Array, flat=_settable(views.flat), shape=vars(Array)["shape"].setter(views.set_shape), view=views.view)
add_members(Array, flags=property(flags.Flags), setflags=flags.setflags, fill=writes.fill)
add_members(Array, copy=_copy, flatten=_flatten, conj=_conj, conjugate=_conj, sort=_sort, partition=_partition)
add_members(Array, __getitem__=views.getitem, __setitem__=writes.setitem, __round__=rounded, __array__=_to_numpy)
for _kind in (Tracer, Variable):  # NumPy itself indexes a plain array, whatever the key.
    add_members(_kind, __getitem__=with_recipes(views.getitem))
add_members(Array, __array_namespace__=array_namespace, __copy__=lambda x: x if x._is_scalar else PUBLIC["copy"](x))
