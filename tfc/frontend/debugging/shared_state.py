"""A callback runs after the whole trace. So the traced function would read its own variables as they were before."""

from __future__ import annotations

import dis
import sys
import traceback
import types
from collections.abc import Iterator, MutableSequence, MutableSet
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core.bytecode import is_read_later, names_in, parts_of
from tfc.frontend.core.callers import Owner, owner_of
from tfc.frontend.core.trace import current_trace
from tfc.frontend.tracing.function import TracedFunction
from tfc.ir.errors import EffectError

_CHANGING_METHODS = frozenset({"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop"})
# Of the calls that are followed from a callback.
_DEPTH = 2


class _Variable(str):
    pass


def _is_users_object(x: Any) -> bool:
    module = sys.modules.get(type(x).__module__)
    return module is not None and owner_of(vars(module)) is Owner.USER


def _stores(function: types.FunctionType, kind: str) -> set[str]:
    codes = function.__code__, *parts_of(function.__code__)
    return {step.argval for code in codes for step in dis.get_instructions(code) if step.opname == kind}


def _may_change(function: Any) -> bool:
    if type(function) is not types.FunctionType:
        return getattr(function, "__name__", None) in _CHANGING_METHODS
    names = names_in(function.__code__)
    return bool(names.may_write or _CHANGING_METHODS & names.attributes or _stores(function, "STORE_ATTR"))


def _effects(callback: Any, depth: int = _DEPTH) -> Iterator[Any]:
    """The objects that it holds, if its code looks as if it changes any, and the outer variables that it sets."""
    if type(callback) is partial:
        held, callback = [*callback.args, *callback.keywords.values()], callback.func
    elif type(callback) is types.FunctionType:
        held = []
        for cell in callback.__closure__ or ():
            with suppress(ValueError):  # It is not assigned yet.
                held.append(cell.cell_contents)
        yield from map(_Variable, _stores(callback, "STORE_DEREF") & set(callback.__code__.co_freevars))
    else:
        method = callback.__call__ if _is_users_object(callback) else callback
        held, callback = [getattr(method, "__self__", None)], getattr(method, "__func__", method)
    yield from held if _may_change(callback) else ()
    named = names_in(callback.__code__).attributes if type(callback) is types.FunctionType else frozenset()
    methods = (types.MethodType(own, x) for x in filter(_is_users_object, held) for own in _functions_of(x, named))
    for inner in (callback, *filter(callable, held), *methods) if depth else ():
        yield from _effects(inner, depth - 1)


def _functions_of(x: Any, names: frozenset[str]) -> list[types.FunctionType]:
    return [own for name in names if type(own := getattr(type(x), name, None)) is types.FunctionType]


def _frames_being_traced() -> list[types.FrameType]:
    """The user's, inside the outermost trace without values."""
    frames, count = list[types.FrameType](), 0
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is TracedFunction.__init__.__code__ and frame.f_locals["trace"].is_staged:
            count = len(frames)
        elif owner_of(frame.f_globals) is Owner.USER:
            frames.append(frame)
    return frames[:count]


def refuse_shared_state(callback: Any) -> None:
    if current_trace() is None:  # It runs at once.
        return
    effects, kinds = list(_effects(callback)), (MutableSequence, MutableSet, dict, np.ndarray)
    changed = {id(x) for x in effects if isinstance(x, kinds) or _is_users_object(x)}
    rebound = {x for x in effects if type(x) is _Variable}
    for frame in _frames_being_traced() if changed or rebound else ():
        for name, value in frame.f_locals.items():
            is_own = name not in frame.f_code.co_freevars
            is_changed = id(value) in changed or (name in rebound and name in frame.f_code.co_cellvars)
            if is_own and is_changed and is_read_later(frame, name):
                message = f"the callback changes {name}, which {frame.f_code.co_name} reads before the callback has run"
                raise EffectError(message, f"Make {name} outside the traced function, and read it after the call.")
