"""Noticing that traced code asks the world: a clock, a source of entropy or a file. No state shows those."""

from __future__ import annotations

import builtins
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

from tfc.frontend.core.callers import Owner, owner_of, package_of, users_frames
from tfc.ir.source import SourceLine

CLOCK, ENTROPY, FILE = "reads the clock", "draws random numbers", "reads a file"

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime")
_SOURCES: dict[Any, str] = {
    **{getattr(time, name + unit, None): CLOCK for name in _CLOCKS for unit in ("", "_ns")},
    **dict.fromkeys((time.localtime, time.gmtime, time.strftime), CLOCK),
    os.urandom: ENTROPY,
    **dict.fromkeys((builtins.open, builtins.input, os.stat, os.lstat, os.access, os.listdir, os.scandir), FILE),
}
_CLOCK_METHODS = ("datetime.now", "datetime.utcnow", "datetime.today", "date.today")


class Question(NamedTuple):
    what: str
    where: SourceLine | None


class _Listener:
    """A profile function, which Python calls for each call of a built-in."""

    def __init__(self) -> None:
        self.questions: list[Question] = []

    def __call__(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call":
            what = _SOURCES.get(function) or (function.__qualname__ in _CLOCK_METHODS and CLOCK)
            if what and _is_for_user(frame, what):
                self.questions.append(Question(what, _line_of_user(frame)))
        elif event == "call" and _seeds_from_entropy(frame):
            self.questions.append(Question(ENTROPY, _line_of_user(frame)))


def _seeds_from_entropy(frame: FrameType) -> bool:
    """Python's generator takes its entropy in C, with no call of a built-in."""
    is_seed = frame.f_code.co_name == "seed" and package_of(frame.f_globals) == "random"
    return is_seed and frame.f_locals.get("a") is None


def _line_of_user(innermost: FrameType) -> SourceLine | None:
    frames = users_frames(innermost)
    return next((SourceLine(each.f_code.co_filename, each.f_lineno, each.f_code.co_name) for each in frames), None)


def _is_for_user(innermost: FrameType, what: str) -> bool:
    """Logs and progress bars read the clock for themselves, and so do imports and tfc's compiler."""
    if what is CLOCK:
        return owner_of(innermost.f_globals) is Owner.USER
    frame: FrameType | None = innermost
    while frame is not None and owner_of(frame.f_globals) is not Owner.USER:
        is_passing_on = frame.f_globals.get("__name__") == "tfc.frontend.python.libraries"
        if not is_passing_on and package_of(frame.f_globals) in (
            "tfc",
            "importlib",
            "_frozen_importlib",
            "linecache",
            "logging",
        ):
            return False
        frame = frame.f_back
    return True


@contextmanager
def questions() -> Iterator[list[Question]]:
    """The list holds them once the block has ended."""
    found, outer = list[Question](), sys.getprofile()
    if outer is not None and not isinstance(outer, _Listener):
        # A profiler is in the way, so the worst is assumed.
        yield [Question(CLOCK, None)]
        return
    listener = outer or _Listener()
    start = len(listener.questions)
    sys.setprofile(listener)
    try:
        yield found
    finally:
        sys.setprofile(outer)
        found += listener.questions[start:]
