"""A body is traced once, and runs any number of times. So tracing it must leave the outside as it was."""

from __future__ import annotations

import inspect
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any, TypeVar

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import current_attempt
from tfc.frontend.core.bytecode import is_part, is_read_later
from tfc.frontend.core.callers import users_frames
from tfc.frontend.core.constants import Constants, current_constants
from tfc.frontend.core.trace import current_trace
from tfc.frontend.environment import world
from tfc.frontend.environment.probes import Probe
from tfc.frontend.environment.watch import Watch
from tfc.frontend.tracing.function import TracedFunction
from tfc.frontend.tracing.retrying import in_an_attempt
from tfc.frontend.tracing.staging import canonical
from tfc.ir.errors import EffectError
from tfc.ir.source import SourceLine, is_user_file
from tfc.ir.structure import function_key

T = TypeVar("T", bound=TracedFunction)

_constants: weakref.WeakKeyDictionary[CodeType, Constants] = weakref.WeakKeyDictionary()
_DRAW_HINT = "Draw the numbers for all steps beforehand, and pass them in."
_CHANGE_HINT = "Keep it in a tfc.Array, or pass it in and return it."


def line_of(function: Any) -> SourceLine | None:
    code = getattr(getattr(function, "func", function), "__code__", None)
    is_users = code is not None and is_user_file(code.co_filename)
    return SourceLine(code.co_filename, code.co_firstlineno, code.co_name) if code and is_users else None


@contextmanager
def constants_of(function: Any) -> Iterator[None]:
    """Outside `jit` a body is traced at each call, and one that calls a jitted function is compiled. So there too,
    constants that change become hidden arguments."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or current_constants() is not None:
        yield
        return
    constants = _constants[code] = Constants(_constants.get(code))
    with constants.active():
        yield


def without_effects(what: str, function: Any, trace: Callable[[], T], *given: Any) -> T:
    """`trace()`, which runs `function` on the objects `given`, and only once: two runs might undo each other."""
    with constants_of(function):
        if current_attempt() is not None:  # Deep nests have no frames to spare.
            return _checked(what, function, trace, given)
        return in_an_attempt(function, lambda: _checked(what, function, trace, given), *given)


def _checked(what: str, function: Any, trace: Callable[[], T], given: tuple[Any, ...]) -> T:
    """A second trace tells a cache that fills from a change."""
    first = Watch(function, *given)
    with first.tracing():
        body = trace()
    changes = [probe for probe in _changes(first) if not probe.is_filled()]
    if log := next(filter(_is_read_around, first.grown_logs()), None):
        message = f"{what} appends to {log}, which is read later, but it is traced once for all its runs"
        raise EffectError(message, "Write to a tfc.Array, or use tfc.scan.", line_of(function))
    if not (_changes(first) or first.drawn or first.questions or first.unwatched):
        return body
    second = Watch(function, *given)
    if not changes:
        with second.tracing():
            again = trace()
        changes = _changes(second)
    entropy = [question for question in second.questions if question.what is world.ENTROPY]
    if changes:
        problem, hint, where = f"changes {changes[0].name}", _CHANGE_HINT, None
    elif second.drawn or entropy:
        problem, hint, where = world.ENTROPY, _DRAW_HINT, entropy[0].where if entropy else None
    elif second.advanced:
        problem, hint, where = f"advances {second.advanced}", "Take its items beforehand, and pass them in.", None
    elif (second.questions or second.unwatched) and _key(body) != _key(again):
        problem, where = second.questions[0] if second.questions else (f"reads {second.unwatched}", None)
        hint = "Read it beforehand, and pass it in."
    else:
        return again
    first.restore()
    raise EffectError(f"{what} {problem}, but it is traced once for all its runs", hint, where or line_of(function))


def _is_read_around(variable: str) -> bool:
    """Whether it is a variable of the function that is being traced around the body, which goes on to read it."""
    wholes = (frame for frame in users_frames(sys._getframe()) if not is_part(frame.f_code))
    frame = next(wholes, None) if current_trace() else None
    return frame is not None and variable in frame.f_code.co_cellvars and is_read_later(frame, variable)


def _changes(watch: Watch) -> list[Probe]:
    """The trace itself follows writes to tfc's arrays."""
    return [probe for probe in watch.changed if not isinstance(probe.array, Array)]


def _key(body: TracedFunction) -> Hashable:
    constants = (x._data.tobytes() for x in body.captured if x._trace is None and x._data is not None)
    return function_key(canonical(body.function)), *constants
