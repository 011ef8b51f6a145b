"""`type(n) is int` for a traced number. No object can answer for `type` as it can for `isinstance`.

So while a function that makes such a test is traced, its module has a `type` of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tfc.ir.locks import new_lock

_lock = new_lock()
_users = Counter[int]()


class _Asking(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and hasattr(type(args[0]), "_stands_for"):
            return args[0]._stands_for()
        return type(*args, **kwargs)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, type)

    def __subclasscheck__(cls, subclass: Any) -> bool:
        return issubclass(subclass, type)


class Type(type, metaclass=_Asking):
    """As the built-in, but for tfc's traced values."""


@contextmanager
def answered_in(namespaces: Sequence[dict[str, Any]]) -> Iterator[None]:
    with _lock:
        _users.update(map(id, namespaces))
        for namespace in namespaces:
            namespace["type"] = Type
    try:
        yield
    finally:
        with _lock:
            _users.subtract(map(id, namespaces))
            for namespace in namespaces:
                if not _users[id(namespace)]:
                    namespace.pop("type", None)
