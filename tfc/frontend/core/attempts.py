"""One try at tracing a function. What it finds out too late, it leaves as a lesson for the next try."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tfc.ir import ops
from tfc.ir.contexts import holding
from tfc.ir.module import Value


@dataclass
class Lessons:
    # Whether the user's functions run with their source rewritten.
    converts: bool = True
    # The places in the source whose new NumPy arrays must be tfc's.
    owned: set[int] = field(default_factory=set)
    # The loops to compile from their first step, each with a number of steps that it has reached.
    long_loops: dict[int, int] = field(default_factory=dict)
    # By the position of an integer argument that is used as a size, whether it has only been a bound of a loop.
    integers: dict[int, bool] = field(default_factory=dict)
    # Whether the function may change NumPy arrays outside it, which a second try must find as they were.
    may_change_numpy: bool = True


class Restart(BaseException):
    """No handler of errors may take it for one."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt, attempt.is_void = attempt, True


class Attempt:
    # What stands for a callable. The room of Python's own constructs provides it.
    resolve: ClassVar[Callable[[Any], Any]]

    def __init__(self, lessons: Lessons, unrolls: bool, package: str) -> None:
        self.lessons, self.parent, self.package = lessons, current_attempt(), package
        # Whether loops run in Python wherever they can, and whether any that could has been compiled.
        self.unrolls, self.has_compiled_by_choice = unrolls, False
        # Whether such a loop has given a traced value where Python's would have given a plain one.
        self.has_hidden_values = False
        # Whether a failure may be followed by a try that unrolls, and whether this one is known to be of no use.
        self.may_unroll, self.is_void = True, False
        # Whether a second run would find all as the first did. An iterator cannot be turned back.
        self.may_restart = True
        # Under `jit`: whether the function has changed anything outside, and whether its trace serves one call only.
        self.outside_has_changed: Callable[[], bool] | None = None
        self.is_spent = False
        # By their identities, where NumPy's arrays were made.
        self.sites: dict[int, int] = {}
        # The arguments of `jit` whose values can be had, with their positions.
        self.integers: dict[Value, int] = {}
        # Whether the body of a Python loop or branch is being traced, and whether Python could run it.
        self.is_in_block = self.is_optional = False
        # The ways in which compiled code might fail where Python would not. A loop of few steps is unrolled for these.
        self.cautions: list[str] = []
        # Whether an error's message is being made, which may describe a value that it lacks.
        self.is_describing = False
        # They raise if an assumption has turned out false. A body that is traced anew drops its final ones.
        self.final_checks: list[Callable[[], None]] = []
        self.lasting_checks: list[Callable[[], None]] = []
        # For the log: the long loops that Python had to run, each with the reason.
        self.unrolled: list[str] = []
        # For the room of Python's own constructs.
        self.notes: Any = None

    def active(self) -> AbstractContextManager[None]:
        return holding(_current, self)


_current: ContextVar[Attempt | None] = ContextVar("attempt", default=None)
current_attempt = _current.get


def as_written(function: Any) -> Any:
    """What a trace calls in the place of a function that the user gave."""
    attempt = current_attempt()
    return Attempt.resolve(function) if attempt is not None and attempt.lessons.converts else function


def is_describing() -> bool:
    return (attempt := current_attempt()) is not None and attempt.is_describing


def base_of(array: np.ndarray) -> np.ndarray:
    return array.base if isinstance(array.base, np.ndarray) else array


def take_over(array: np.ndarray) -> None:
    """If the traced function made this array, start again and make it tfc's. Otherwise return."""
    attempt = current_attempt()
    while attempt is not None:
        site = attempt.sites.get(id(base_of(array)))
        if site is not None and site not in attempt.lessons.owned and attempt.may_restart:
            attempt.lessons.owned.add(site)
            raise Restart(attempt)
        attempt = attempt.parent


def integers_behind(x: Any) -> set[int]:
    """The positions of the integer arguments that a traced value is computed from. Empty if it needs more."""
    attempt, found, seen = current_attempt(), set[int](), set[Value]()
    if attempt is None or not attempt.integers or not attempt.may_restart:
        return found
    pending = [(x._value, x._trace)]
    while pending:
        value, trace = pending.pop()
        if not isinstance(value, Value):
            return set()
        if value in seen:
            continue
        seen.add(value)
        if value in attempt.integers:
            found.add(attempt.integers[value])
        elif (producer := value.producer) is not None:
            if producer.op is ops.size and not producer.attributes["value"].symbols <= trace.scope.example.keys():
                return set()
            pending += ((operand, trace) for operand in producer.operands)
        elif (outer := next((array for array, own in trace.lifted.values() if own == value), None)) is None:
            return set()
        elif outer._trace is not None:
            pending.append((outer._value, outer._trace))
    return found


def ask_for_value(x: Any, as_bound: bool = False) -> None:
    """If the value of `x` follows from integer arguments, start again with those as sizes. Otherwise return."""
    if (attempt := current_attempt()) is not None and (positions := integers_behind(x)):
        attempt.lessons.integers |= dict.fromkeys(positions, as_bound)
        raise Restart(attempt)


class NotAsPython(BaseException):
    """Compiled code might do something else here, and Python can run the loop or the branch around it itself."""


def require_python(what: str) -> None:
    if (attempt := current_attempt()) is not None and attempt.is_optional:
        raise NotAsPython(what)


def require_python_unless_long(what: str) -> None:
    if (attempt := current_attempt()) is not None and attempt.is_optional:
        attempt.cautions.append(what)


def is_in_block() -> bool:
    return (attempt := current_attempt()) is not None and attempt.is_in_block
