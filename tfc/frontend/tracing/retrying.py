"""Tracing a function again, for as long as each try learns something."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

from tfc.frontend.core.attempts import Attempt, Lessons, Restart, current_attempt
from tfc.frontend.core.callers import package_of
from tfc.frontend.environment.walk import KNOWN_LIBRARIES
from tfc.frontend.environment.watch import Watch
from tfc.ir.errors import AliasError, Error, LimitError, Refusal

T = TypeVar("T")

_lessons: weakref.WeakKeyDictionary[CodeType, Lessons] = weakref.WeakKeyDictionary()


def _innermost(function: Any) -> Any:
    function = inspect.unwrap(function)
    return _innermost(function.func) if hasattr(function, "func") and callable(function.func) else function


def lessons_outside_jit(function: Any) -> Lessons:
    """There its Python runs at each call and has values, so it runs as it is until that fails."""
    inner = _innermost(function)
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    return _lessons.setdefault(code, Lessons(converts=False)) if isinstance(code, CodeType) else Lessons(converts=False)


def _may_come_from_a_loop(error: Exception, attempt: Attempt) -> bool:
    """Unrolling a long loop takes long, so an ordinary mistake must not lead to it."""
    if isinstance(error, Error) and not isinstance(error, Refusal):
        return isinstance(error, AliasError)
    is_forgotten = type(error) is NameError and "free variable" in str(error)
    may_be_taken_over = bool(attempt.lessons.owned) and isinstance(error, Refusal | AttributeError)
    return attempt.has_hidden_values or is_forgotten or may_be_taken_over


def retrying(function: Any, lessons: Lessons, trace: Callable[[Attempt], T], watch: Callable[[], Watch]) -> T:
    """`watch` gives that of the try under way, which can undo it."""
    package, unrolls = package_of(getattr(_innermost(function), "__globals__", {})), False
    while True:
        attempt = Attempt(lessons, unrolls, "" if package in KNOWN_LIBRARIES else package)
        try:
            with attempt.active():
                result = trace(attempt)
                for check in attempt.final_checks + attempt.lasting_checks:
                    check()
            if not attempt.is_void:
                return result
        except Restart as restart:
            if restart.attempt is not attempt:
                watch().start_again()
                raise
        except Exception as error:
            if not attempt.may_restart:
                raise
            if attempt.is_void:
                pass
            elif not lessons.converts:
                if not isinstance(error, Refusal) or unrolls:
                    raise
                lessons.converts = True
            elif isinstance(error, LimitError) and isinstance(error.__cause__, RecursionError):
                # A converted call takes several frames.
                lessons, unrolls = Lessons(converts=False), True
            elif attempt.may_unroll and attempt.has_compiled_by_choice and _may_come_from_a_loop(error, attempt):
                lessons.owned.clear()
                unrolls = True
            else:
                raise
        finally:
            attempt.final_checks, attempt.lasting_checks, attempt.notes = [], [], None  # They hold arrays.
        watch().start_again()


def in_an_attempt(function: Any, trace: Callable[[], T], *given: Any) -> T:
    """For a body, which inside another trace is a part of that one's try."""
    if current_attempt() is not None:
        return trace()
    watch = Watch(function, *given)

    def run(attempt: Attempt) -> T:
        attempt.may_restart = not watch.iterator
        return trace()

    return retrying(function, lessons_outside_jit(function), run, lambda: watch)
