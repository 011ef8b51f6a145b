"""What converted code calls in the place of a callable."""

from __future__ import annotations

import functools
import sys
from types import BuiltinFunctionType, CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from tfc.frontend.core.attempts import Attempt, current_attempt, require_python
from tfc.frontend.core.callers import Owner, owner_of, package_of
from tfc.frontend.core.sparsity import is_scipy_class
from tfc.frontend.environment.deferred import note_called
from tfc.frontend.python import effects, generators, libraries
from tfc.frontend.python.built_ins import BUILT_INS
from tfc.frontend.python.maths import MATHS
from tfc.frontend.source.conversion import converted

# Converted code finds its helpers here.
HELPERS = CellType()
_REPLACED = {id(function): own for function, own in (BUILT_INS | MATHS).items()}
# What such an array holds at first would become a constant of the program.
_BLANK = {id(np.empty): np.zeros, id(np.empty_like): np.zeros_like}
# Their functions do nothing but give a result, or change what they are given.
_WITHOUT_EFFECTS = frozenset(
    {"builtins", "math", "cmath", "operator", "_operator", "functools", "_functools", "itertools", "copy"}
    | {"collections", "dataclasses", "typing", "numpy", "scipy", "tfc", "einops", "opt_einsum", "autoray"}
)


def _is_users(namespace: dict[str, Any], attempt: Attempt) -> bool:
    owner = owner_of(namespace)
    return owner is Owner.USER or (owner is Owner.LIBRARY and package_of(namespace) == attempt.package)


def _converted(function: FunctionType) -> FunctionType:
    note_called(function)
    return converted(function, HELPERS)


def call(function: Any) -> Any:
    attempt, kind = current_attempt(), type(function)
    if attempt is None or not attempt.lessons.converts:
        return function
    if (own := _REPLACED.get(id(function))) is not None:
        return own
    if kind is FunctionType and _is_users(function.__globals__, attempt):
        return _converted(function)
    if (own := generators.drawing(function) or effects.deferred(function)) is not None:
        return own
    if kind is MethodType:
        inner = call(function.__func__)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if kind is np.vectorize:
        return libraries.of_vectorized(function)
    if kind is functools.partial:
        return functools.partial(call(function.func), *function.args, **function.keywords)
    if kind is BuiltinFunctionType and type(function.__self__) is np.ndarray:
        return libraries.of_ndarray(function)
    if (own := _of_users_class(function, attempt)) is not None:
        return own
    return _of_library(_BLANK.get(id(function), function))


def _of_users_class(function: Any, attempt: Attempt) -> Any:
    """An instance that is called, or a class, whose `__init__` may need converting."""
    special = type(function).__call__
    if type(special) is FunctionType and _is_users(special.__globals__, attempt):
        return MethodType(_converted(special), function)
    if not isinstance(function, type) or special is not type.__call__:
        return None
    start = function.__init__  # type: ignore[misc]
    if (
        type(start) is not FunctionType
        or not _is_users(start.__globals__, attempt)
        or function.__new__ is not object.__new__
    ):
        module = sys.modules.get(function.__module__)
        return function if module is None or _is_users(vars(module), attempt) else None

    def make(*args: Any, **kwargs: Any) -> Any:
        instance: Any = object.__new__(function)
        _converted(start)(instance, *args, **kwargs)
        return instance

    return make


def _module_of(function: Any) -> str:
    if type(function) is FunctionType:
        is_wrapper = package_of(function.__globals__) == "tfc"
        return "tfc" if is_wrapper else str(function.__module__)
    if type(function).__module__.partition(".")[0] == "tfc":
        return "tfc"
    holder = getattr(function, "__self__", None) if type(function) is BuiltinFunctionType else None
    return str(getattr(function, "__module__", None) or type(function if holder is None else holder).__module__)


def _of_library(function: Any) -> Any:
    package, _, inside = _module_of(function).partition(".")
    if package == "numpy" and isinstance(name := getattr(function, "__name__", None), str):
        is_method = isinstance(getattr(function, "__self__", None), np.ufunc | np.generic)
        return function if is_method else libraries.of_numpy(function, f"{inside}.{name}".removeprefix("."))
    if package == "scipy" and inside.startswith("sparse.linalg") and hasattr(function, "__name__"):
        return libraries.of_sparse_linalg(function)
    if (
        package == "scipy"
        and hasattr(function, "__name__")
        and (not isinstance(function, type) or is_scipy_class(function))
    ):
        return libraries.of_scipy(function)
    if package not in _WITHOUT_EFFECTS and type(function) is not type(functools.cache(abs)):
        require_python(f"{function} may have effects")
    return function
