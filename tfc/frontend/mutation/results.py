"""Results that are arrays of their own. Inside tfc, functions pass arrays on as values, and return them unchanged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.mutation.layouts import Strides, strides_of


def as_new(x: Any, strides: Strides = None) -> Array:
    result = x._snapshot()
    if x._place is not None and x._place.memory.exports:
        if result._host is None:
            result._resident = x._copy_of_data()
        else:
            result._host = result._host.copy()
    result._strides = strides
    return result


def arrays_without_axes(leaves: Iterable[Any]) -> list[int]:
    """Their positions. Unlike scalars, they change in place."""
    return [i for i, leaf in enumerate(leaves) if strides_of(leaf) == ()]


def keep_mutable(results: list[Array], positions: Sequence[int]) -> list[Array]:
    for i in positions:
        results[i] = as_new(results[i], ())
    return results


def each_array(function: Callable[[Array], Array], results: Any) -> Any:
    """For one result, or a tuple, named tuple or list of them."""
    if isinstance(results, Array):
        return function(results)
    if isinstance(results, tuple | list):
        items = [each_array(function, item) for item in results]
        return results._make(items) if hasattr(results, "_make") else type(results)(items)
    return results
