"""Standing in for a function of another library, in just the calls that it could not serve."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any


def replace(owner: Any, name: str, own: Callable[..., Any], when: Callable[..., bool]) -> None:
    """`when` gets the arguments of each call. `own` gets the library's function before them."""
    original = getattr(owner, name)
    if is_of_class := inspect.ismethod(original):
        original = original.__func__

    @functools.wraps(original)
    def either(*args: Any, **kwargs: Any) -> Any:
        return own(original, *args, **kwargs) if when(*args, **kwargs) else original(*args, **kwargs)

    for member in ("cache_clear", "cache_info"):
        if hasattr(original, member):
            setattr(either, member, getattr(original, member))
    setattr(owner, name, classmethod(either) if is_of_class else either)
