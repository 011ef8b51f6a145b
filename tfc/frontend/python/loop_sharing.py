"""Arrays that a compiled loop passes from name to name. The op carries values, where Python's names share memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.elementwise import minimum, where
from tfc.frontend.mutation.memory import Memory, memory_of, place_of, refuse_traced_write
from tfc.frontend.mutation.write_back import write
from tfc.frontend.python.blocks import Block, may_share
from tfc.frontend.python.branches import MAY_BE_ONE
from tfc.frontend.python.merging import Part, Path, Slot
from tfc.frontend.python.places import Surroundings
from tfc.ir.dims import Dim
from tfc.ir.errors import AliasError, MismatchError
from tfc.ir.relations import at_most

_HINT = "Assign a copy to it, or write x = x + y for x += y."


def _closure(start: Iterable[int], step: Callable[[int], Iterable[int]]) -> list[int]:
    found = list(start)
    for each in found:
        found += (other for other in step(each) if other not in found)
    return found


class SharedAtFirst(MismatchError, AliasError):
    """The first value of a name is the trouble."""


class Sharing:
    """It raises where a write in some step would reach an array by a way that the op does not have."""

    def __init__(
        self,
        around: Surroundings,
        block: Block,
        slots: Sequence[Slot],
        entered: dict[Path, Array],
        reached_otherwise: Callable[[], list[Any]],
    ) -> None:
        self._block, self._reached_otherwise = block, cache(reached_otherwise)
        self._slots = slots = [slot for slot in slots if slot.strides is not None or slot.used[0].array.ndim]
        self._firsts: list[Any] = [slot.parts[0] for slot in slots]
        self._givens: list[Any] = [slot.parts[-1] for slot in slots]
        self._entered = [entered[slot.path] for slot in slots]
        every, homes = range(len(slots)), [memory_of(x) for x in self._entered]
        # For each name, those whose arrays it may have after a step.
        self._feeding = [[i for i in every if _may_hold(self._givens[j], homes[i], i == j)] for j in every]
        changed = (i for i in every if homes[i].writes or homes[i].is_unsettled)
        # The arrays of these are changed, in this step or a later one.
        self._hot = _closure(changed, self._feeding.__getitem__)
        self._following = {i: j for j in every for i in self._feeding[j] if self._is_passed(i, j)}
        for j in every:
            place = slots[j].path[0]
            if not place.is_own or place.name in around.site.live_at_entry:
                self._require_alone(j)

    def _is_passed(self, i: int, j: int) -> bool:
        given, first = self._givens[j], self._firsts[i]
        if given is None or given.value is not self._entered[i] or first is None or self._firsts[j] is None:
            return False
        return first.array._type == self._firsts[j].array._type == self._entered[i]._type

    def _cycle(self, i: int) -> list[int]:
        """The names that an array has in turn, if it comes back."""
        found = _closure([i], lambda each: [self._following[each]] if each in self._following else [])
        return found if self._following.get(found[-1]) == i else []

    def _require_alone(self, j: int) -> None:
        block, first, given, name = self._block, self._firsts[j], self._givens[j], self._slots[j].name
        message = f"this loop assigns to {name}, and changes in place an array that {name} may share with another name"
        outside, is_hot = block.outside_memories(given), j in self._hot
        if (is_hot and (outside or _is_shared(j, self._givens))) or not block.memories.keys().isdisjoint(outside):
            raise AliasError(message, _HINT)
        if first is None:
            return
        if is_hot and type(first.value) is np.ndarray:
            refuse_traced_write(first.value)
        if first.memory is not None and type(first.value) is not np.ndarray:
            is_written = any(map(first.memory.may_be, block.memories))
            # After a step of Python's own, the name may have an array to itself.
            is_lost = is_hot and not self._cycle(j) and first.memory.is_argument
            if is_written or is_lost or (is_hot and (_is_shared(j, self._firsts) or self._has_other_name(first))):
                raise SharedAtFirst(message, _HINT)

    def _has_other_name(self, first: Part) -> bool:
        """One that the body can use, and that is not carried."""
        others = (x for x in self._reached_otherwise() if issubclass(type(x), Array))
        return any(memory_of(x).may_be(memory_of(first.value)) for x in others)

    def finish(self, leaves: dict[Path, Any], taken: Array | Dim, takes_a_step: bool) -> None:
        """`leaves` are the results of the op, after so many steps."""
        results, every = [leaves[slot.path] for slot in self._slots], range(len(self._slots))
        settled = self._write_back(leaves, results, taken)
        feeders = [_closure(self._feeding[j], self._feeding.__getitem__) for j in every]
        idle: Any = None
        for j in set(every) - settled:
            home = place_of(results[j]).memory
            sure = [x for i in (j, *feeders[j]) for x in self._block.outside_memories(self._givens[i])]
            sure += [x for i in feeders[j] for x in self._block.outside_memories(self._firsts[i])]
            for memory in dict.fromkeys(sure):
                memory.doubt(home, MAY_BE_ONE)
            first = self._firsts[j]
            if not takes_a_step and first is not None and first.memory is not None and first.memory not in sure:
                idle = idle or [at_most(1, measure(minimum(taken, 1), 1) if isinstance(taken, Array) else taken)]
                first.memory.doubt(home, MAY_BE_ONE._replace(doubt=idle))
        for a, b in itertools.combinations(set(every) - settled, 2):
            pairs = [(i, j) for i in (a, *feeders[a]) for j in (b, *feeders[b]) if i != j]
            homes = place_of(results[a]).memory, place_of(results[b]).memory
            if any(may_share(self._givens[i], self._givens[j]) for i, j in pairs):
                homes[0].doubt(homes[1], MAY_BE_ONE)
            elif not any(self._come_from_one(i, j) for i, j in pairs):
                homes[0].differs_from(homes[1])

    def _come_from_one(self, i: int, j: int) -> bool:
        outside = any(map(self._block.outside_memories, (self._givens[i], self._givens[j])))
        return outside or may_share(self._firsts[i], self._firsts[j])

    def _write_back(self, leaves: dict[Path, Any], results: list[Array], taken: Array | Dim) -> set[int]:
        """To the first arrays. Returns the names that are known to have one of those."""
        settled = set[int]()
        for i in self._hot:
            if (first := self._firsts[i]) is None or first.memory is None:
                continue
            if not (cycle := self._cycle(i)):
                message = (
                    f"this loop changes {self._slots[i].name} in place and assigns to it, and its first array is used"
                )
                first.memory.invalidate(AliasError(message, "Copy it before the loop."))
                continue
            turn = (taken if isinstance(taken, Array) else as_size(taken)) % len(cycle) if cycle[1:] else 0
            if type(turn) is int:
                value = results[cycle[turn]]
                leaves[self._slots[cycle[turn]].path] = first.value
                settled.add(cycle[turn])
            else:
                value = results[i]
                for later, j in enumerate(cycle[1:], 1):
                    value = where(turn == later, results[j], value)
            write(first.value, value)
        return settled


def _may_hold(given: Part | None, home: Memory, is_own: bool) -> bool:
    if given is None:
        return is_own
    return isinstance(given.value, Array) and given.memory is not None and given.memory.may_be(home)


def _is_shared(j: int, parts: list[Part | None]) -> bool:
    return any(may_share(parts[j], other) for i, other in enumerate(parts) if i != j)
