"""What happens when one of NumPy's functions meets a tfc array."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.callers import is_library_calling
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.numpy.public import PUBLIC
from tfc.ir.errors import UnsupportedError


class _IsTraced(Exception):
    pass


def _for_numpy(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(_for_numpy, x))
    if type(x) is dict:
        return {key: _for_numpy(value) for key, value in x.items()}
    if isinstance(x, Array) and x._trace is None:
        return np.asarray(x)[()] if x._is_scalar else np.asarray(x)
    if isinstance(x, Operators):
        raise _IsTraced
    return x


def _public_name(name: str, original: Any) -> str:
    """A ufunc need not know its module. SciPy wraps some of its own, whose names then start with an underscore."""
    ufunc = getattr(original, "__self__", original)
    if not isinstance(ufunc, np.ufunc) or getattr(np, ufunc.__name__, None) is ufunc:
        return f"numpy.{name}"
    for module in ("scipy.special", "scipy.special._ufuncs"):
        if getattr(sys.modules.get(module), ufunc.__name__, None) is ufunc:
            return f"scipy.special.{name.lstrip('_').replace('riemann_zeta', 'zeta')}"
    return f"the ufunc {name}"


def no_version_of(name: str) -> UnsupportedError:
    hint = "Write it with functions that tfc has. Where no derivative is needed, call it outside jit."
    return UnsupportedError(f"tfc has no version of {name}", hint)


def call_named(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], original: Any = None) -> Any:
    if name not in PUBLIC:
        raise no_version_of(_public_name(name, original))
    return PUBLIC[name](*args, **kwargs)


def array_ufunc(_: Operators, ufunc: np.ufunc, how: str, *inputs: Any, **kwargs: Any) -> Any:
    if how == "__call__":
        return _answer(ufunc.__name__, ufunc, inputs, kwargs)
    options = {"axis": 0, **kwargs} if how in ("reduce", "accumulate") else kwargs
    return _answer(f"{ufunc.__name__}.{how}", getattr(ufunc, how), inputs, options)


def array_function(_: Operators, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _answer(_name_of(function), function, args, kwargs)


@functools.lru_cache(1 << 10)
def _name_of(function: Any) -> str:
    return f"{function.__module__}.{function.__name__}".removeprefix("numpy.")


def _answer(name: str, original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """tfc's version. But an array with values is NumPy's own to a library, and to a function that tfc lacks.

    A library hands on what NumPy's functions return to its compiled code, which takes nothing else.
    """
    lack: UnsupportedError | None = None
    if not is_library_calling(sys._getframe(1).f_back):
        try:
            return PUBLIC[name](*args, **kwargs) if name in PUBLIC else call_named(name, args, kwargs, original)
        except UnsupportedError as error:
            lack = error
    try:
        plain, options = _for_numpy((args, kwargs))
    except _IsTraced:
        if lack is not None:
            raise lack from None
        return call_named(name, args, kwargs, original)
    result = original(*plain, **options)
    # In `x += y`, and for any `out`, the result is the array that was given.
    outs = zip(*(x if type(x) is tuple else (x,) for x in (options.get("out"), kwargs.get("out"))))
    return next((given for lent, given in outs if lent is result is not None), result)
