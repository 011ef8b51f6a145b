"""Locks that a forked child finds open. The thread that held one does not exist there, and would never release it."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_locks: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock(reentrant: bool = False) -> Any:
    _locks.add(lock := threading.RLock() if reentrant else threading.Lock())
    return lock


def in_forked_child(function: Callable[[], None]) -> Callable[[], None]:
    """A decorator for what must run in the child, right after a fork."""
    if os.name == "posix":
        os.register_at_fork(after_in_child=function)
    return function


@in_forked_child
def _open_all() -> None:
    for lock in _locks:
        lock._at_fork_reinit()  # As `logging` does with its own.


class cached_property(functools.cached_property[T]):
    """That of Python 3.12. The one of 3.11 computes under a lock, which all instances share."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))
