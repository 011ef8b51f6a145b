"""`raise` and `try` around traced branches. A `raise` that data may lead to becomes a check."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import current_attempt, require_python
from tfc.frontend.core.callers import Owner, owner_of
from tfc.frontend.core.conversion import check
from tfc.frontend.core.trace import current_trace
from tfc.frontend.python.notes import attempt, notes, setting
from tfc.ir.errors import RaisedError, TracerError, name_for_raising
from tfc.ir.source import SourceLine, blaming

_FROM_A_BODY = "comes_from_a_traced_body"


def raised(make: Callable[[], Any]) -> Any:
    if (current := current_attempt()) is None or current_trace() is None:
        return make()
    with setting(current, is_describing=True):
        error = make()
    notes().raised = error = error() if isinstance(error, type) and issubclass(error, BaseException) else error
    return error


def _is_caught(error: BaseException, handlers: Callable[[], Any]) -> bool:
    with suppress(NameError, TypeError):
        return isinstance(error, handlers())
    return True


def raise_unless(condition: Array, error: Exception) -> None:
    where, step = None, error.__traceback__
    while step is not None:
        if owner_of(step.tb_frame.f_globals) is Owner.USER:
            where = SourceLine(step.tb_frame.f_code.co_filename, step.tb_lineno, step.tb_frame.f_code.co_name)
        step = step.tb_next
    if any(_is_caught(error, each) for each in notes().handlers):
        message = (
            f"traced values decide whether this {type(error).__name__} is raised, and compiled code cannot catch it"
        )
        raise TracerError(message, "Test the condition with an if, in the place of try.", where)
    with blaming(where):
        check(condition, RaisedError, f"{name_for_raising(type(error))}: {error}")


@contextmanager
def from_a_body() -> Iterator[None]:
    """Python might never have run the code in which tracing fails. So the function must not handle that error."""
    try:
        yield
    except Exception as error:
        vars(error)[_FROM_A_BODY] = error is not notes().raised
        raise


@contextmanager
def trying(handlers: Callable[[], Any]) -> Iterator[None]:
    if current_attempt() is None:
        yield
        return
    require_python("compiled code cannot catch an error")
    try:
        with setting(notes(), handlers=[*notes().handlers, handlers]):
            yield
    except Exception as error:
        if vars(error).get(_FROM_A_BODY) and _is_caught(error, handlers):
            attempt().final_checks.append(_raiser(error))
        raise


def _raiser(error: Exception) -> Callable[[], None]:
    def fail() -> None:
        raise error

    return fail
