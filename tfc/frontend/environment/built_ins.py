"""`type(n) is int` and `hasattr(n, "__len__")` for a traced number. No object can answer these as it can `isinstance`.

So while a function that asks them is traced, its module has versions of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, get_args

from tfc.ir.locks import new_lock

_lock = new_lock()
_users = Counter[tuple[int, str]]()


def _class_of(x: Any) -> type:
    return x._stands_for() if hasattr(type(x), "_stands_for") else type(x)


class _Asking(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return _class_of(*args) if len(args) == 1 else type(*args, **kwargs)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, type)

    def __subclasscheck__(cls, subclass: Any) -> bool:
        return issubclass(subclass, type)


class _Type(type, metaclass=_Asking):
    pass


def _hasattr(x: Any, name: str, /) -> bool:
    return hasattr(x, name) if _class_of(x) is type(x) else name in dir(_class_of(x))


def _isinstance(x: Any, classes: Any, /) -> bool:
    """Python's own also asks the real class, and that of a traced scalar has the methods of an array."""
    if _class_of(x) is type(x):
        return isinstance(x, classes)
    if several := classes if isinstance(classes, tuple) else get_args(classes):
        return any(_isinstance(x, each) for each in several)
    is_protocol = classes.__module__ in ("collections.abc", "typing")
    return issubclass(_class_of(x), classes) or (not is_protocol and isinstance(x, classes))


STAND_INS: dict[str, Any] = {"type": _Type, "hasattr": _hasattr, "isinstance": _isinstance}


@contextmanager
def standing_in(places: Sequence[tuple[dict[str, Any], str]]) -> Iterator[None]:
    """For each of these built-ins, in the module with these globals."""
    with _lock:
        for namespace, name in places:
            _users[id(namespace), name] += 1
            namespace[name] = STAND_INS[name]
    try:
        yield
    finally:
        with _lock:
            for namespace, name in places:
                _users[id(namespace), name] -= 1
                if not _users[id(namespace), name]:
                    del _users[id(namespace), name], namespace[name]
