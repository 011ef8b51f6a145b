"""`tfc.debug.callback`."""

from __future__ import annotations

import types
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.trace import resumed
from tfc.frontend.debugging.observing import is_number, is_operand, observe
from tfc.frontend.debugging.shared_state import refuse_shared_state
from tfc.frontend.environment.deferred import defer
from tfc.ir import ops
from tfc.ir.errors import DTypeError
from tfc.ir.ops.custom import HostFunction


def _identity(x: Any) -> Hashable:
    """Each trace makes its lambdas, methods and partials anew. Those of the same parts do the same."""
    kind = type(x)
    if kind is types.FunctionType:
        defaults = (*(x.__defaults__ or ()), *(x.__kwdefaults__ or {}).values())
        return id(x.__code__), id(x.__globals__), tuple(map(id, (*(x.__closure__ or ()), *defaults)))
    if kind is partial:
        return _identity(x.func), tuple(map(_identity, (*x.args, *x.keywords.values()))), tuple(x.keywords)
    return x if kind in (str, types.MethodType, types.BuiltinMethodType) else id(x)


class _Call:
    """From the operands of the op to a call of the user's function. It keeps alive what its key knows by identity."""

    def __init__(self, function: Callable[..., Any], leaves: list[Any], structure: pytrees.Structure) -> None:
        self._function, self._structure = function, structure
        self._fixed = {i: leaf for i, leaf in enumerate(leaves) if not is_operand(leaf)}
        self._numbers = frozenset(i for i, leaf in enumerate(leaves) if is_number(leaf))
        fixed = tuple((i, _identity(leaf)) for i, leaf in self._fixed.items())
        self._key = _identity(function), structure, pytrees.exact_keys(structure), fixed, self._numbers

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Call) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __call__(self, *arrays: np.ndarray) -> tuple[()]:
        given = iter(arrays)

        def leaf(i: int) -> Any:
            if i in self._fixed:
                return self._fixed[i]
            # A copy, since the program goes on to use that memory for other values.
            return next(given).item() if i in self._numbers else np.array(next(given), order="C")

        args, kwargs = self._structure.unflatten(map(leaf, range(self._structure.num_leaves)))
        with resumed(None):  # A derivative outside `jit` may be tracing, and the function is no part of it.
            self._function(*args, **kwargs)
        return ()


def callback(
    fn: Callable[..., Any], /, *args: Any, ordered: bool = False, partitioned: bool = False, **kwargs: Any
) -> None:
    """Call `fn(*args, **kwargs)` with NumPy arrays each time that the program gets here, from compiled code too.

    Calls are always in order, so `ordered` and `partitioned` are needed for nothing, and are here for JAX's code.
    """
    if not callable(fn):
        hint = "Write tfc.debug.callback(fn, x), and not tfc.debug.callback(fn(x))."
        raise DTypeError(f"tfc.debug.callback takes a function first, not a {type(fn).__name__}", hint)
    refuse_shared_state(fn)
    defer(fn)
    leaves, structure = pytrees.flatten((args, kwargs))
    function = HostFunction("callback", _Call(fn, leaves, structure))
    observe(ops.callback, list(filter(is_operand, leaves)), function=function)
