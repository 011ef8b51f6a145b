"""What one try at a trace keeps about the Python that it runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tfc.frontend.core.attempts import Attempt, current_attempt
from tfc.frontend.core.trace import current_trace


@dataclass
class Notes:
    # Whether a Python loop or branch has been compiled, and whether anything is shown as the program runs.
    has_compiled: bool = False
    shows_later: bool = False
    compiled_loops: int = 0
    # How often the loops that Python is running repeat the code under way, and whether one of those needs no trace.
    repeats: int = 1
    is_plain: bool = False
    # The loops that only Python could run, each with whether it was taken to be short.
    refused: set[tuple[int, bool]] = field(default_factory=set)
    # By its site, what a loop was last found to carry. So an inner loop is traced once for each trace of the outer.
    carried: dict[int, Any] = field(default_factory=dict)
    # For each `try` under way, what it catches. And the exception of the last `raise`.
    handlers: list[Callable[[], Any]] = field(default_factory=list)
    raised: BaseException | None = None
    # By their identities, the arrays that stand for NumPy's arrays, and for the states of its generators.
    stand_ins: dict[Hashable, Any] = field(default_factory=dict)
    generators: dict[int, Any] = field(default_factory=dict)
    # By the identity of each generator and file that the function has made, the serial of the trace that made it.
    births: dict[int, int] = field(default_factory=dict)
    # The surroundings of the loops that are being traced, from the outermost on.
    loops: list[Any] = field(default_factory=list)
    # What stands for the items of each list that has had a traced index, and by identity, the reads that may be None.
    lists: list[Any] = field(default_factory=list)
    maybe_none: dict[int, Any] = field(default_factory=dict)


def attempt() -> Attempt:
    current = current_attempt()
    assert current is not None
    return current


def notes() -> Notes:
    current = attempt()
    current.notes = current.notes or Notes()
    return current.notes


def is_staging() -> bool:
    """Whether a branch or a loop can become an op here."""
    trace = current_trace()
    return trace is not None and trace.is_staged and current_attempt() is not None


@contextmanager
def setting(holder: Any, **values: Any) -> Iterator[None]:
    before = {name: getattr(holder, name) for name in values}
    vars(holder).update(values)
    try:
        yield
    finally:
        vars(holder).update(before)
