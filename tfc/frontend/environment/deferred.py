"""The functions that a trace hands to `tfc.debug.callback`.

They run with the program, and read and change Python's state as it is then. So the trace does not depend on what only
they can reach.
"""

from __future__ import annotations

import types
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

_collecting: ContextVar[tuple[Deferred, ...]] = ContextVar("collecting_callbacks", default=())


class Deferred:
    def __init__(self) -> None:
        # Functions, methods and partials, by identity. An object with `__call__` may hold what the trace reads too.
        self.callables: dict[int, Any] = {}
        # For the functions that are written inside others.
        self.codes: frozenset[types.CodeType] = frozenset()
        # The identity of the object of each method, with the method's name.
        self.methods: set[tuple[int, str]] = set()

    def add(self, function: Any) -> None:
        kind = type(function)
        if kind is types.FunctionType:
            self.codes |= {function.__code__}
        elif kind is partial:
            self.add(function.func)
        elif kind in (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType):
            self.methods.add((id(function.__self__), getattr(function, "__name__", "")))
            if kind is types.MethodType:
                self.add(function.__func__)
        else:
            if type(method := kind.__call__) is types.FunctionType:
                self.add(method)
            return
        self.callables[id(function)] = function

    @contextmanager
    def collecting(self) -> Iterator[None]:
        token = _collecting.set((*_collecting.get(), self))
        try:
            yield
        finally:
            _collecting.reset(token)


def defer(function: Any) -> None:
    for each in _collecting.get():
        each.add(function)
