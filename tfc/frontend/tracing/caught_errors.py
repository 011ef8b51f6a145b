"""tfc's refusals are `TypeError`s too. Code that catches one by chance takes a way that it never takes under NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tfc.frontend.core.callers import Owner, owner_of
from tfc.ir.errors import Error, Refusal, refusals

# Code that names one of these knows that it may be traced.
_ON_PURPOSE = frozenset({"Error", "TracerError", "UnsupportedError", "raises"})


def _was_caught_by_chance(error: Error) -> bool:
    """A traceback starts at the frame that caught its error."""
    frame = error.__traceback__ and error.__traceback__.tb_frame
    return (
        frame is not None and owner_of(frame.f_globals) is Owner.USER and _ON_PURPOSE.isdisjoint(frame.f_code.co_names)
    )


@contextmanager
def raising_swallowed() -> Iterator[None]:
    outer, made = refusals.get(), list[Refusal]()
    token = refusals.set(made)
    try:
        yield
        for error in filter(_was_caught_by_chance, made):
            error.add_note("The function caught this error. To go on without the value, catch tfc.Error by its name.")
            raise error
    except Refusal as error:
        if outer is not None:
            outer.append(error)
        raise
    finally:
        made.clear()  # Their frames hold arrays.
        refusals.reset(token)
