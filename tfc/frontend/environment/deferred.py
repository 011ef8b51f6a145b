"""The functions that a trace hands to `tfc.debug.callback`.

They run with the program, and read and change Python's state as it is then. So the trace does not depend on what only
they can reach.
"""

from __future__ import annotations

import types
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Any

from tfc.frontend.core.bytecode import Written, written_at
from tfc.ir.contexts import holding

_collecting: ContextVar[tuple[Deferred, ...]] = ContextVar("collecting_callbacks", default=())


class Deferred:
    def __init__(self) -> None:
        # Functions, methods and partials, by identity. An object with `__call__` may hold what the trace reads too.
        self.callables: dict[int, Any] = {}
        # For the functions that are written inside others.
        self.codes: frozenset[Written] = frozenset()
        # Those that the trace has called itself, whether they are callbacks or not.
        self.called: set[Written] = set()
        # The identity of the object of each method, with the method's name.
        self.methods: set[tuple[int, str]] = set()

    def add(self, function: Any) -> None:
        kind = type(function)
        if kind is types.FunctionType:
            self.codes |= {written_at(function.__code__)}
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

    def without_called(self) -> Deferred:
        rest = Deferred()
        for function in self.callables.values():
            if self.called.isdisjoint(_codes_behind(function)):
                rest.add(function)
        rest.codes |= self.codes - self.called
        return rest

    def collecting(self) -> AbstractContextManager[None]:
        return holding(_collecting, (*_collecting.get(), self))


def _codes_behind(function: Any) -> frozenset[Written]:
    (alone := Deferred()).add(function)
    return alone.codes


def note_called(function: types.FunctionType) -> None:
    for each in _collecting.get():
        each.called.add(written_at(function.__code__))


def defer(function: Any) -> None:
    for each in _collecting.get():
        each.add(function)
