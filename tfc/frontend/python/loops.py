"""`for` and `while`, and the loops of `sum`, `any` and `all`."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from tfc.frontend.python.branches import Way, not_, then, truth
from tfc.frontend.python.compiled_loops import Course
from tfc.frontend.python.jumps import BREAK, CONTINUE, DONE, END, Jump, Site, done_unless, renamed
from tfc.frontend.python.notes import is_staging
from tfc.frontend.python.scheduling import For, While, goes_on
from tfc.frontend.python.steps import steps_of
from tfc.ir.errors import TracerError


def for_(site: tuple[Any, ...], items: Any, body: Callable[[Any], Jump | None]) -> Jump | None:
    return _through(Site(*site), items, body, lambda item: renamed(body(item), CONTINUE, END))


def _through(site: Site, items: Any, body: Any, step: Callable[[Any], Jump | None]) -> Jump | None:
    if is_staging() and (steps := steps_of(items)) is not None:
        return For(site, body, step, steps).run(None)
    jump: Jump | None = None
    for item in items:
        jump = step(item) if jump is None else then(site, jump, partial(step, item), [body], [item])
        if not goes_on(jump):
            break
        if jump is not None and isinstance(items, Iterator):
            message = "traced values decide when this loop ends, so tfc cannot tell how far to advance its iterator"
            raise TracerError(message, "Make a list of its items first, or loop over a range.")
    return jump


def is_built_in(function: Any, name: str) -> bool:
    return function is getattr(builtins, name) and is_staging()


def fold(number: int, has_loop: bool, items: Any, add: Callable[[Any, Any], Any], start: Any) -> Any:
    """The loop of `sum(... for ...)`."""
    if (steps := steps_of(items)) is None:
        return reduce(add, items, start)
    state = {"the sum": start}

    def step(item: Any) -> None:
        state["the sum"] = add(state["the sum"], item)

    For(Site(number, has_loop), add, step, steps, state).run(None)
    return state["the sum"]


def search(number: int, has_loop: bool, items: Any, test: Callable[[Any], Any], decides: bool) -> Any:
    """The loop of `any(... for ...)` or of `all`, which stops at the first item that `decides`."""

    def step(item: Any) -> Jump | None:
        holds = truth(test(item))
        return renamed(done_unless(not_(holds) if decides else holds), DONE, BREAK)

    jump = _through(Site(number, has_loop), items, test, step)
    is_decided = jump is not None and (END not in jump.kinds or jump.kind == BREAK)
    return is_decided if decides else not_(is_decided)


def while_(site: tuple[Any, ...], test: Callable[[], Any], body: Callable[[], Jump | None]) -> Jump | None:
    def step(_: Any = None) -> Jump | None:
        if (jump := renamed(body(), CONTINUE, END)) is None:
            return done_unless(test())
        at_test = Site(*site)._replace(live_at_entry=Site(*site).live_at_continue)
        return then(at_test, jump, lambda: done_unless(test()), [test], ())

    jump = done_unless(test())
    if is_staging():
        jump = While(Course(Site(*site), [body, test], (), step, None)).run(jump)
    while goes_on(jump):
        jump = step()
    return renamed(jump, DONE, END)


def after_loop(site: tuple[Any, ...], jump: Jump | None, otherwise: Way) -> Jump | None:
    if otherwise is None:
        return renamed(jump, BREAK, END)
    return renamed(then(site, renamed(jump, BREAK, DONE), otherwise), DONE, END)
