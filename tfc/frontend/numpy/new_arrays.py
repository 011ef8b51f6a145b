"""The wrapper of public functions that are not NumPy's, and whose results are always arrays of their own."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tfc.frontend.mutation.results import as_new, each_array
from tfc.frontend.recipes.book import with_recipes

F = TypeVar("F", bound=Callable[..., Any])


def giving_new_arrays(function: F, module: str | None = None) -> F:
    """`module` is where pickle will find the wrapper, if that is not in the place of `function`."""

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        return each_array(as_new, function(*args, **kwargs))

    public.__module__ = module or function.__module__
    return cast(F, with_recipes(public))
