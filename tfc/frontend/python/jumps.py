"""How a block ends. None stands for its end, and a `Jump` for any other way, or for one that data chooses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from tfc.frontend.core.conversion import weakened
from tfc.frontend.functions.elementwise import where

# A loop is `DONE` when its test has failed.
END, CONTINUE, BREAK, RETURN, DONE = range(5)
# For a value that nothing will read.
UNUSED: Any = object()
Names = frozenset[str]


class Site(NamedTuple):
    """What the source says of the variables of one branch or loop. Those that are live may be read later."""

    number: int = -1
    has_loop: bool = False
    own: Names = Names()
    assigned: Names = Names()
    # Each read of these asks whether it has a value.
    unsure: Names = Names()
    live_at_entry: Names = Names()
    live_at_end: Names = Names()
    live_at_continue: Names = Names()
    live_at_break: Names = Names()
    live_at_return: Names = Names()
    # For a loop, after its last step. There `live_at_end` is after any step.
    live_when_done: Names = Names()

    def live_after(self, kinds: Iterable[int]) -> Names:
        live = self.live_at_end, self.live_at_continue, self.live_at_break, self.live_at_return, self.live_at_end
        return Names().union(*(live[kind] for kind in kinds))


class Jump(NamedTuple):
    kinds: frozenset[int]
    # Which of those it is: an int, or if there are several, a traced one.
    kind: Any
    value: Any = UNUSED


def jump_of(kinds: Iterable[int], kind: Any, value: Any = UNUSED) -> Jump | None:
    kinds = frozenset(kinds)
    if kinds == {END}:
        return None
    return Jump(kinds, kind if len(kinds) > 1 else min(kinds), value if RETURN in kinds else UNUSED)


def spelled_out(jump: Jump | None) -> Jump:
    return jump or Jump(frozenset([END]), END)


def renamed(jump: Jump | None, old: int, new: int) -> Jump | None:
    if jump is None or old not in jump.kinds:
        return jump
    kinds = jump.kinds - {old} | {new}
    return jump_of(kinds, weakened(where(jump.kind == old, new, jump.kind)) if len(kinds) > 1 else new, jump.value)


def done_unless(holds: Any) -> Jump | None:
    if isinstance(holds, bool):
        return None if holds else jump_of([DONE], DONE)
    return jump_of([END, DONE], weakened(where(holds, END, DONE)))


def returning(value: Any) -> Jump:
    return Jump(frozenset([RETURN]), RETURN, value)


def breaking() -> Jump:
    return Jump(frozenset([BREAK]), BREAK)


def continuing() -> Jump:
    return Jump(frozenset([CONTINUE]), CONTINUE)
