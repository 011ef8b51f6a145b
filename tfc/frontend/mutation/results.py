"""Results that are arrays of their own. Inside tfc, functions pass arrays on as values, and return them unchanged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tfc.frontend.array import Array
from tfc.frontend.mutation.layouts import Strides, strides_of


def as_new(x: Any, strides: Strides = None) -> Array:
    result = x._snapshot()
    if x._place is not None and x._place.memory.loans:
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


class Passed:
    """The arrays that a function gets, from before it runs, and those of its caller that they stand for."""

    def __init__(self, given: Sequence[Any], callers: Sequence[Any]) -> None:
        pairs = [(x, own) for x, own in zip(given, callers) if isinstance(own, Array) and isinstance(x, Array)]
        self._by_identity = {id(x): (own, _writes_to(x), x) for x, own in pairs if not own._is_scalar}

    def among(self, results: Sequence[Any]) -> dict[int, Array]:
        """By the position of each result that is one of them, the caller's."""
        return {i: self._by_identity[id(x)][0] for i, x in enumerate(results) if id(x) in self._by_identity}

    def changed_among(self, results: Sequence[Any]) -> dict[int, Array]:
        """`u = update(u)` leaves `u` the array that it was."""
        found = self.among(results).items()
        return {i: own for i, own in found if _writes_to(results[i]) > self._by_identity[id(results[i])][1]}


def _writes_to(x: Array) -> int:
    return 0 if x._place is None else x._place.memory.writes


def each_array(function: Callable[[Array], Array], results: Any) -> Any:
    """For one result, or a tuple, named tuple or list of them."""
    if isinstance(results, Array):
        return function(results)
    if isinstance(results, tuple | list):
        items = [each_array(function, item) for item in results]
        return results._make(items) if hasattr(results, "_make") else type(results)(items)
    return results
