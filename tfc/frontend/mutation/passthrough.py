"""The results of a branch or a checkpoint that, in Python, would be arrays of its caller, or views of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.trace import current_trace
from tfc.frontend.mutation.aliases import Link
from tfc.frontend.mutation.memory import Memory, is_from_outside, place_of, writes_to

_MAY_SHARE = Link(
    "this changes one of two arrays that may share memory through a branch or a checkpoint, and the other is used",
    "Copy the result, or write x = x + y for x += y.",
)


class Passthrough:
    """The arrays that a function gets, from before it runs, and those of its caller that they stand for."""

    def __init__(self, given: Sequence[Any], callers: Sequence[Any]) -> None:
        pairs = [(x, own) for x, own in zip(given, callers) if isinstance(own, Array) and isinstance(x, Array)]
        self._by_identity = {id(x): (x, own, writes_to(x)) for x, own in pairs if not own._is_scalar}

    def among(self, results: Sequence[Any]) -> dict[int, Array]:
        """By the position of each result that is one of them, the caller's."""
        return {i: self._by_identity[id(x)][1] for i, x in enumerate(results) if id(x) in self._by_identity}

    def changed_among(self, results: Sequence[Any]) -> dict[int, Array]:
        """`u = update(u)` leaves `u` the array that it was."""
        found = self.among(results).items()
        return {i: own for i, own in found if writes_to(results[i]) > self._by_identity[id(results[i])][2]}

    def memories_behind(self, results: Sequence[Any]) -> dict[int, Memory]:
        """In the function's trace: by the position of each result that lies in a memory from outside, that memory."""
        callers = {x._place.memory: own for x, own, _ in self._by_identity.values() if x._place is not None}
        found, trace = {i: place_of(own).memory for i, own in self.among(results).items()}, current_trace()
        for i, x in enumerate(results):
            if i in found or not isinstance(x, Array) or x._is_scalar:
                continue
            if x._place is not None and x._place.memory in callers:
                found[i] = place_of(callers[x._place.memory]).memory
            elif trace is not None and is_from_outside(x, trace):
                found[i] = place_of(x).memory
        return found


def keep_apart(result: Array, memories: Iterable[Memory]) -> None:
    """`result` is a new array where Python's might not be. To change one and then use the other is an error."""
    for memory in dict.fromkeys(memories):
        memory.doubt(place_of(result).memory, _MAY_SHARE)
